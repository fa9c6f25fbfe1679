import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { uniqueName } from '../../support/kafka.ts'
import { startProxy } from '../../support/proxy.ts'
import { until } from '../../support/wait.ts'
import { startWorker } from '../../support/worker.ts'
import { openLedger } from './ledger.ts'

const secretsFile = join(t.testdir(), 'secrets.properties')
const worker = await startWorker(t, {
  properties: { 'config.providers': 'file', 'config.providers.file.class': 'FileConfigProvider' },
})

t.test('lowering tasks.max leaves one task, in the status and in its topic', async (t) => {
  const { config, kafka } = await openLedger(t, 3)
  const name = uniqueName('lower')
  await worker.create(name, config)
  await worker.untilTasks(name, 'RUNNING', 3)
  await worker.call('PUT', `/connectors/${name}/config`, { ...config, 'tasks.max': 1 })
  t.equal((await worker.status(name)).tasks.length, 1)

  const live = async () => {
    const last = new Map((await kafka.read(`${worker.groupId}-status`)).map(({ key, value }) => [String(key), value]))
    return [...last].filter(([key, value]) => key.includes(name) && value).map(([key]) => key)
  }
  await until(async () => (await live()).sort().join() === `status-connector-${name},status-task-${name}-0`, {
    what: live,
  })
  await worker.remove(name)
  await until(async () => (await live()).length === 0)
})

t.test('offsets outlive a delete; changing or resetting them moves the checkpoint in Postgres', async (t) => {
  const { config, database, kafka, topic, createTable, rows, send } = await openLedger(t)
  const name = uniqueName('offsets')
  const path = `/connectors/${name}`
  const refill = async (count: number) => {
    await worker.call('PUT', `${path}/resume`)
    await worker.untilApplied(name, async () => (await rows('id = 11')) > 0)
    await until(async () => (await kafka.lag(`connect-${name}`, [topic])) === 0)
    await worker.call('PUT', `${path}/stop`)
    t.equal(await rows(), count)
    await database.query(`delete from ${topic}`)
  }
  await send(10)
  await worker.create(name, config)
  await worker.untilApplied(name, async () => (await rows()) === 10)
  await worker.remove(name)
  await database.query(`drop table ${topic}`)
  await createTable()
  await send(2)
  await worker.create(name, config)
  await refill(2)

  const offsets = (offset: number) => ({
    offsets: [{ partition: { kafka_partition: 0, kafka_topic: topic }, offset: { kafka_offset: offset } }],
  })
  t.strictSame(await worker.call('GET', `${path}/offsets`), offsets(12))
  await worker.call('PATCH', `${path}/offsets`, offsets(7))
  await refill(5)
  await worker.call('DELETE', `${path}/offsets`)
  await refill(12)
  await worker.remove(name)
})

t.test('a task whose retries run out fails with the cause, and a restart revives it', async (t) => {
  const { database, topic, rows, send } = await openLedger(t)
  const proxy = await startProxy(t, database)
  const name = uniqueName('retries')
  await worker.create(name, {
    'connector.class': 'io.confluent.connect.jdbc.JdbcSinkConnector',
    'connection.url': `jdbc:postgresql://${proxy.address}/${database.name}`,
    'connection.user': database.user,
    'max.retries': 2,
    'retry.backoff.ms': 50,
    topics: topic,
  })
  await send()
  await worker.untilApplied(name, async () => (await rows()) === 1)
  await proxy.refuse()
  await send()
  t.match((await worker.untilTasks(name, 'FAILED'))[0].trace, /ECONNREFUSED/)
  await proxy.restore()
  await worker.call('POST', `/connectors/${name}/restart?includeTasks=true&onlyFailed=true`)
  await until(async () => (await rows()) === 2)
  await worker.remove(name)
})

t.test('topics are tracked, and tracked again after a reset', async (t) => {
  const { config, topic, send } = await openLedger(t)
  const name = uniqueName('topics')
  const topics = async () =>
    (await worker.call<Record<string, { topics: string[] }>>('GET', `/connectors/${name}/topics`))[name].topics
  await worker.create(name, config)
  await send()
  await until(async () => (await topics()).includes(topic))
  await worker.call('PUT', `/connectors/${name}/topics/reset`)
  t.strictSame(await topics(), [])
  await until(async () => (await send(), await topics()).includes(topic))
  await worker.remove(name)
  t.strictSame(await topics(), [])
})

t.test('what a provider resolves reaches the task, and no answer, trace, log or topic', async (t) => {
  const { config, database, kafka, rows, send } = await openLedger(t)
  const name = uniqueName('secret')
  const secret = uniqueName('hush')
  const placeholder = `\${file:${secretsFile}:database}`
  const given = { ...config, name, 'connection.url': database.url.replace(database.name, placeholder) }
  writeFileSync(secretsFile, `database=${secret}`)

  const wrong = { ...given, 'tasks.max': placeholder, 'value.converter': placeholder }
  const validation = await worker.request('PUT', '/connector-plugins/PostgresSink/config/validate', wrong)
  const refusal = await worker.request<{ message: string }>('PUT', `/connectors/${name}/config`, wrong)
  t.match(refusal, { status: 400, body: { message: `Invalid value ${placeholder} for configuration tasks.max` } })

  await worker.create(name, given)
  const trace = async () => (await worker.status(name)).tasks[0].trace
  await until(async () => (await trace())?.includes('database "[hidden]" does not exist'), { what: trace })
  const answers = [validation.body, refusal.body, await worker.call('GET', '/connectors?expand=info&expand=status')]
  const records = await Promise.all(['configs', 'status'].map((kind) => kafka.read(`${worker.groupId}-${kind}`)))
  for (const text of [
    JSON.stringify(answers),
    worker.log(),
    records
      .flat()
      .map(({ value }) => String(value))
      .join(),
  ]) {
    t.notOk(text.includes(secret))
  }

  writeFileSync(secretsFile, `database=${database.name}`)
  await worker.call('POST', `/connectors/${name}/restart`)
  await send()
  await until(async () => (await rows()) === 1, 'a restart to pick up the new value')
  await worker.remove(name)
})

t.test("a client's mistakes", async (t) => {
  const send = async (method: string, path: string, body?: string) => {
    const response = await fetch(worker.url + path, { method, body, headers: { 'content-type': 'application/json' } })
    return (await response.json()) as { error_code: number; message: string }
  }
  t.match(await send('DELETE', '/connectors'), { error_code: 405 })
  t.match(await send('GET', '/connectors/%E0%A4'), { error_code: 400 })
  for (const megabytes of [1, 20, 20]) {
    t.match(await send('POST', '/connectors', `"${'x'.repeat(megabytes << 20)}"`), { error_code: 413 })
  }
  t.match(await send('POST', '/connectors', '['.repeat(100_000)), { error_code: 400, message: /nesting/ })
  t.match(await send('GET', '/connectors/__proto__'), { error_code: 404 })
  const wrong = { 'connector.class': 'PostgresSink', topics: 'a', 'tasks.max': 'many', 'errors.tolerance': 'some' }
  const { message } = await send('PUT', '/connectors/a/config', `\uFEFF${JSON.stringify(wrong)}`)
  for (const key of ['tasks.max', 'errors.tolerance', 'connection.url']) t.match(message, key)
  const huge = {
    'connector.class': 'PostgresSink',
    'connection.url': 'postgres://localhost/none',
    topics: 'a',
    'tasks.max': 10_000,
    note: 'x'.repeat(900_000),
  }
  t.match(await send('PUT', '/connectors/a/config', JSON.stringify(huge)), { error_code: 400, message: /too large/ })
  t.strictSame(await worker.call('GET', '/connectors'), [])
})
