import t from 'tap'
import { uniqueName } from '../../support/kafka.ts'
import { until } from '../../support/wait.ts'
import { startWorker, type TestWorker } from '../../support/worker.ts'
import { openLedger } from './ledger.ts'

const ledger = await openLedger(t, 6)
const name = uniqueName('ledger')
const first = await startWorker(t)
const workers = [first]
const idOf = (worker: TestWorker) => new URL(worker.url).host
const without = (worker: TestWorker) => workers.filter((other) => other !== worker)

/** Waits until each of these workers says that they run the six tasks in equal shares. Gives each task's worker. */
async function settled(among: TestWorker[]) {
  const owners = async (worker: TestWorker) =>
    (await worker.status(name)).tasks.map((task) => (task.state === 'RUNNING' ? task.worker_id : task.state))
  return until(
    async () => {
      const views = await Promise.all(among.map(owners))
      const isEven = among.every((worker) => views[0].filter((id) => id === idOf(worker)).length === 6 / among.length)
      return isEven && views.every((view) => view.join() === views[0].join()) && views[0]
    },
    { what: () => Promise.all(among.map((worker) => worker.status(name))), intervalMs: 100 },
  )
}

async function leader() {
  const { connector } = await first.status(name)
  return workers.find((worker) => idOf(worker) === connector.worker_id)!
}

const startsOn = (worker: TestWorker) =>
  worker
    .log()
    .split('\n')
    .filter((line) => line.includes('Starting a task')).length

await first.create(name, ledger.config)
const stopStream = ledger.stream()

t.test('workers that join take a share, and no task that stays is stopped', async (t) => {
  await settled(workers)
  for (let more = 2; more > 0; more--) {
    const before = workers.map(startsOn)
    workers.push(await startWorker(t.parent!, { groupId: first.groupId }))
    await settled(workers)
    t.strictSame(workers.map(startsOn), [...before, 6 / workers.length])
  }
  await ledger.flows('on three workers')
})

t.test('the tasks of a killed worker move, and the others stay', async (t) => {
  const before = await settled(workers)
  const [victim] = without(await leader())
  await victim.kill()
  const after = await settled(without(victim))
  t.strictSame(
    after.filter((_, task) => before[task] !== idOf(victim)),
    before.filter((id) => id !== idOf(victim)),
  )
  await ledger.flows('after a kill')
  await victim.start()
  await settled(workers)
})

t.test('a frozen leader is replaced, and a request that it holds is answered by the next', async (t) => {
  const frozen = await leader()
  const others = without(frozen)
  frozen.freeze()
  const [late, config] = [uniqueName('late'), { ...ledger.config, 'tasks.max': '1' }]
  const created = await others[0].request('POST', '/connectors', { name: late, config, initial_state: 'STOPPED' })
  t.equal(created.status, 201)
  await settled(others)
  await ledger.flows('while a worker is frozen')
  await others[1].remove(late)

  frozen.thaw()
  await settled(workers)
  await ledger.flows('after it woke')
  t.strictSame(await frozen.call('GET', '/connectors'), [name], 'it does not act on the request when it wakes')
})

t.test('a rolling restart', async (t) => {
  for (const worker of workers) {
    t.equal(await worker.stop(), 0)
    await settled(without(worker))
    await ledger.flows('without a worker')
    await worker.start()
    await settled(workers)
  }
})

t.test('the leader dies during config writes', async (t) => {
  const victim = await leader()
  const others = without(victim)
  const names: string[] = []
  const statuses = new Set<number>()
  let isDead = false
  const write = async (via: TestWorker) => {
    for (let last = false; !last;) {
      last = isDead
      const body = { name: uniqueName('write'), config: ledger.config, initial_state: 'STOPPED' }
      names.push(body.name)
      statuses.add((await via.request('POST', '/connectors', body)).status)
    }
  }
  const writing = Promise.all([...others, ...others].map(write))
  await until(() => names.length > 12, { intervalMs: 1 })
  await victim.kill()
  isDead = true
  await writing
  t.strictSame([...statuses], [201], 'every request waits and succeeds, even one that had been written already')
  await victim.start()
  for (const worker of workers)
    t.strictSame((await worker.call<string[]>('GET', '/connectors')).sort(), [name, ...names].sort())
  await settled(workers)
})

t.test('after all that', async (t) => {
  await stopStream()
  await ledger.isExact(t, 'every record was applied exactly once')
})
