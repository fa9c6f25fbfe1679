import t from 'tap'
import { uniqueName } from '../../support/kafka.ts'
import { startProxy } from '../../support/proxy.ts'
import { until } from '../../support/wait.ts'
import { startWorker } from '../../support/worker.ts'
import { shortNotes } from './notes.ts'

const worker = await startWorker(t)
t.jobs = 5

async function watch(t, config) {
  const name = uniqueName('health')
  await worker.create(name, config)
  t.teardown(() => worker.remove(name))
  const path = `/connectors/${name}`
  const health = async () => (await worker.call('GET', `${path}/progress`)).health
  const metric = async () => {
    const text = await (await fetch(`${worker.url}/metrics`)).text()
    return new RegExp(`^penstock_health\\{connector="${name}"\\} (\\d)`, 'm').exec(text)?.[1]
  }
  /** Waits until `/progress` has this level and these reasons, and the metric agrees. */
  async function becomes(level: string, ...codes: string[]) {
    const isSo = async () => {
      const now = await health()
      const matches = now.level === level && String(now.reasons.map(({ code }) => code)) === String(codes)
      return matches && ['ok', 'warning', 'down'][await metric()] === level && now
    }
    return (await until(isSo, { intervalMs: 250, what: async () => [level, codes, await health()] })).reasons
  }
  return { name, path, becomes }
}

for (const [fault, level, code] of [
  ['refuse', 'down', 'outage'],
  ['stall', 'warning', 'waiting'],
] as const) {
  t.test(`a target whose connections ${fault} shows on a quiet stream`, async (t) => {
    const notes = await shortNotes(t)
    const proxy = await startProxy(t, notes.db)
    await notes.send([1, 'one'])
    const { name, becomes } = await watch(t, { ...notes.config, 'connection.url': notes.db.urlVia(proxy.port) })
    await worker.untilApplied(name, async () => (await notes.kafka.lag(`connect-${name}`, [notes.topic])) === 0)
    await becomes('ok')
    await proxy[fault]()
    const faultAt = Date.now()
    t.match(await becomes(level, code), [{ cause: /Postgres/ }])
    t.comment(`It showed after ${Date.now() - faultAt} ms`)
    await proxy.restore()
    await becomes('ok')
  })
}

t.test('one missing topic among others shows, until it is made', async (t) => {
  const [notes, absent] = [await shortNotes(t), uniqueName('absent')]
  const { becomes } = await watch(t, { ...notes.config, topics: `${notes.topic},${absent}` })
  t.match(await becomes('warning', 'topic-missing'), [{ cause: `Kafka has no topic ${absent}` }])
  await notes.kafka.createTopics({ [absent]: 1 })
  await becomes('ok')
})

t.test('rows that were skipped show after a restart too, and one that failed the task does not', async (t) => {
  const notes = await shortNotes(t)
  await notes.send([1, 'too long'])
  const { name, path, becomes } = await watch(t, { ...notes.config, 'errors.tolerance': 'none' })
  await becomes('down', 'failed')
  await worker.call('PATCH', `${path}/config`, { 'errors.tolerance': 'all' })
  const [before] = await becomes('warning', 'records-lost')
  await until(async () => (await notes.kafka.lag(`connect-${name}`, [notes.topic])) === 0)
  await worker.call('POST', `${path}/tasks/0/restart`)
  t.strictSame(await becomes('warning', 'records-lost'), [before])
  t.match(before.cause, /^1 record could not be written: .*too long/)
})

t.test('retention shows as it nears the lag, and when it has overtaken it', async (t) => {
  const notes = await shortNotes(t)
  const [topic, day] = [await notes.kafka.topic(1, { 'retention.ms': '86400000' }), 86_400_000]
  const { name, path, becomes } = await watch(t, { ...notes.config, topics: topic })
  await notes.kafka.produce(topic, [{ value: '{"id":1}' }])
  await worker.untilApplied(name, async () => (await notes.kafka.lag(`connect-${name}`, [topic])) === 0)
  await worker.call('PUT', `${path}/stop`)
  await becomes('warning', 'stopped')
  await notes.kafka.produce(topic, Array(3).fill({ value: '{"id":2}', timestamp: Date.now() - 0.8 * day }))
  t.match(await becomes('warning', 'retention', 'behind', 'stopped'), [{ cause: `${topic}:0`, cure: 'retention.ms' }])
  await notes.kafka.admin.deleteTopicRecords({ topic, partitions: [{ partition: 0, offset: '3' }] })
  t.match(await becomes('down', 'retention', 'behind', 'stopped'), [{ cause: 'deleted 2 unread records' }])
})
