import { setImmediate as settle } from 'node:timers/promises'
import fc from 'fast-check'
import t from 'tap'
import { assignTasks, type Claim } from '../../runtime/cluster/assignment.ts'
import type { Entry } from '../../runtime/cluster/backend.ts'
import { configEntries, ConfigState } from '../../runtime/cluster/config-topic.ts'
import { TaskSlot } from '../../runtime/cluster/task-slot.ts'

const seeded = { seed: 6, numRuns: 400 }
const tasksOf = (counts: number[]) =>
  counts.flatMap((count, c) => Array.from({ length: count }, (_, n) => `c-${c}-${n}`))
const anyTasks = fc.array(fc.nat(6), { maxLength: 8 }).map(tasksOf)
const nextRound = (wanted: string[], claims: Claim[]) =>
  assignTasks(wanted, claims).map(({ tasks }) => ({ tasks, generation: 9 }))
const idle = (workers: number): Claim[] => Array.from({ length: workers }, () => ({ tasks: [], generation: -1 }))

t.test('assignment', async (t) => {
  const anyClaims = fc.array(fc.record({ tasks: fc.subarray(tasksOf([3, 6, 1, 4, 2])), generation: fc.nat(3) }), {
    minLength: 1,
    maxLength: 6,
  })
  const holds = (name: string, property: Parameters<typeof fc.assert>[0]) =>
    t.doesNotThrow(() => void fc.assert(property, seeded), name)

  holds(
    'no task goes to two workers, or to one while only others hold it',
    fc.property(anyTasks, anyClaims, (wanted, claims) => {
      const shares = assignTasks(wanted, claims)
      const given = shares.flatMap(({ tasks }) => tasks)
      const isFree = (task: string) => claims.every(({ tasks }) => !tasks.includes(task))
      const mayRun = (task: string, at: number) =>
        wanted.includes(task) && (isFree(task) || claims[at].tasks.includes(task))
      return (
        new Set(given).size === given.length && shares.every(({ tasks }, at) => tasks.every((task) => mayRun(task, at)))
      )
    }),
  )
  holds(
    'two rounds give out every task evenly, and a third changes nothing',
    fc.property(anyTasks, anyClaims, (wanted, claims) => {
      const second = nextRound(wanted, nextRound(wanted, claims))
      const sizes = second.map(({ tasks }) => tasks.length)
      const sorted = (round: Claim[]) => JSON.stringify(round.map(({ tasks }) => tasks.toSorted()))
      const isWhole = sizes.reduce((a, b) => a + b) === wanted.length
      return (
        isWhole && Math.max(...sizes) - Math.min(...sizes) <= 1 && sorted(nextRound(wanted, second)) === sorted(second)
      )
    }),
  )
  holds(
    'a worker that leaves moves only its own tasks',
    fc.property(anyTasks, fc.integer({ min: 2, max: 6 }), fc.nat(), (wanted, workers, pick) => {
      const left = nextRound(wanted, idle(workers)).toSpliced(pick % workers, 1)
      return assignTasks(wanted, left).every(({ tasks }, at) => left[at].tasks.every((task) => tasks.includes(task)))
    }),
  )
  holds(
    'a worker that joins takes no more than its share',
    fc.property(anyTasks, fc.integer({ min: 1, max: 6 }), (wanted, workers) => {
      const shares = assignTasks(wanted, [...nextRound(wanted, idle(workers)), ...idle(1)])
      return shares.flatMap(({ releasing }) => releasing).length === Math.floor(wanted.length / (workers + 1))
    }),
  )
  t.strictSame(
    assignTasks(tasksOf([2, 2]), idle(2)).map(({ tasks }) => tasks),
    [
      ['c-0-0', 'c-1-0'],
      ['c-0-1', 'c-1-1'],
    ],
    "a connector's tasks are spread",
  )
  const [zombie, owner] = assignTasks(
    ['a-0'],
    [3, 5].map((generation) => ({ tasks: ['a-0'], generation })),
  )
  t.strictSame([zombie.tasks, owner.tasks], [[], ['a-0']], 'the later of two claims counts')
})

t.test('the config topic', async (t) => {
  const read = (entries: Entry[]) => {
    const state = new ConfigState()
    entries.forEach((entry, offset) => state.apply(entry, offset))
    return state
  }
  const { connector, tasks, target, removal } = configEntries
  const name = 'task-a-1'

  t.match(read([connector(name, { a: '1' }), ...tasks(name, [{}, {}])]).get(name), {
    target: 'STARTED',
    taskConfigs: { length: 2 },
  })
  t.strictSame(
    read([connector(name, {}), ...tasks(name, [{}]).slice(0, -1)]).get(name)?.taskConfigs,
    [],
    'tasks wait for their commit',
  )
  t.match(
    read([target(name, 'PAUSED'), ...tasks(name, [{ n: '0' }]), connector(name, { a: '2' })]).get(name),
    { config: { a: '2' }, target: 'PAUSED', taskConfigs: [{ n: '0' }] },
    'compaction may leave the connector behind its tasks',
  )
  t.strictSame(
    read([
      connector(name, {}),
      ...tasks(name, [{}]),
      target(name, 'PAUSED'),
      ...removal(name),
      connector(name, {}),
    ]).get(name),
    { name, config: {}, revision: 6, target: 'STARTED', taskConfigs: [] },
    'a deleted connector leaves nothing to the next of its name',
  )
  t.strictSame(target('a', 'STOPPED').value, { state: 'PAUSED', 'state.v2': 'STOPPED' })
  t.equal(
    read([connector('a', {}), { key: 'target-state-a', value: { state: 'PAUSED' } }]).get('a')?.target,
    'PAUSED',
    'from an old worker',
  )
  const noise = [
    { key: 'session-key', value: { key: 'x' } },
    { key: 'tasks-fencing-a', value: { 'task-count': 3 } },
    { key: 'connector-a', value: { properties: 7 } },
    { key: 'commit-a', value: { tasks: 2 ** 40 } },
  ]
  t.match(read([connector('a', { b: 'c' }), ...noise]).all(), [{ config: { b: 'c' }, taskConfigs: { length: 0 } }])
})

t.test('a task slot', async (t) => {
  function rig() {
    const calls: string[] = []
    const runs: { fail(): void }[] = []
    const world = { secret: 'one', stopping: Promise.resolve(), isVacant: false, hasLapsed: false }
    const slot = new TaskSlot({
      graceMs: 5000,
      hasLapsed: () => world.hasLapsed,
      resolve: async (config) => {
        if (config.a === 'unreadable') throw new Error('no such file')
        return { ...config, secret: world.secret }
      },
      start({ config, startPaused, onStatus }) {
        calls.push(`start ${config.a} ${config.secret}${startPaused ? ' paused' : ''}`)
        onStatus({ state: startPaused ? 'PAUSED' : 'RUNNING' })
        runs.push({ fail: () => onStatus({ state: 'FAILED', trace: 'why' }) })
        const note = (call: string) => () => void calls.push(call)
        const stop = (graceMs: number) => (calls.push(`stop ${graceMs}`), world.stopping)
        return { pause: note('pause'), resume: note('resume'), stop } as never
      },
      onStatus: () => undefined,
      onVacant: () => (world.isVacant = true),
    })
    const order = (a: string, revision: number, isPaused = false) => slot.order({ config: { a }, revision, isPaused })
    return { slot, calls, runs, world, order }
  }

  t.test('restarts only for a config that resolves differently', async (t) => {
    const { slot, calls, world, order } = rig()
    await order('x', 1)
    await order('x', 2)
    await order('x', 2, true)
    await slot.refresh()
    world.secret = 'two'
    await slot.refresh()
    await order('x', 2)
    t.strictSame(calls, ['start x one', 'pause', 'stop 5000', 'start x two paused', 'resume'])
  })

  t.test('starts the latest order, and only once the old run has stopped', async (t) => {
    const { slot, calls, runs, world, order } = rig()
    await order('x', 1)
    let finish = () => {}
    world.stopping = new Promise((resolve) => (finish = resolve))
    void order('y', 2)
    await settle()
    const done = order('z', 3)
    runs[0].fail()
    await settle()
    t.strictSame([calls, slot.status], [['start x one', 'stop 5000'], { state: 'UNASSIGNED' }])
    finish()
    await done
    t.strictSame(calls.slice(2), ['start z one'])
    await slot.order(null)
    t.ok(world.isVacant)
  })

  t.test('stays failed through a suspension, until it is restarted or its config is written', async (t) => {
    const { slot, runs, order } = rig()
    await order('x', 1)
    runs[0].fail()
    slot.suspend('Kafka is away')
    await order('x', 1)
    t.strictSame([runs.length, slot.status], [1, { state: 'FAILED', trace: 'why' }])
    await slot.restart()
    runs[1].fail()
    await order('x', 2)
    t.strictSame([runs.length, slot.status], [3, { state: 'RUNNING' }])
    await order('unreadable', 3)
    t.match(slot.status, { state: 'FAILED', trace: /no such file/ })
  })

  t.test('starts nothing while the session has lapsed, and starts once the worker is back', async (t) => {
    const { slot, calls, world, order } = rig()
    world.hasLapsed = true
    await order('x', 1)
    t.strictSame(calls, [])
    slot.suspend('Kafka is away')
    world.hasLapsed = false
    await order('x', 1)
    t.strictSame(calls, ['start x one'])
  })

  t.test('aborts at once when suspended, says why, and starts again', async (t) => {
    const { slot, calls, order } = rig()
    await order('x', 1)
    slot.suspend('Kafka is away')
    t.strictSame([calls[1], slot.status], ['stop 0', { state: 'RUNNING', trace: 'Kafka is away' }])
    await order('x', 1)
    t.strictSame([calls.at(-1), slot.status], ['start x one', { state: 'RUNNING' }])
  })
})
