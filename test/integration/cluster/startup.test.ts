import { join } from 'node:path'
import t from 'tap'
import { ConnectApi } from '../../../dev/services/connect-api.ts'
import type { KafkaAddress } from '../../../dev/services/servers/kafka.ts'
import { connectKafka, uniqueName } from '../../support/kafka.ts'
import { freePort, privateServer, sharedKafka } from '../../support/services.ts'
import { until } from '../../support/wait.ts'
import { startWorker } from '../../support/worker.ts'
import { asVariables, penstock } from './command.ts'
import { openLedger } from './ledger.ts'

const onPort = (port: number, more: object = {}, bootstrap = sharedKafka().bootstrap) =>
  asVariables({
    'bootstrap.servers': bootstrap,
    'group.id': uniqueName('group'),
    listeners: `http://127.0.0.1:${port}`,
    ...more,
  })

t.test('a killed worker that is started again does not wait for its old session, and SIGTERM drains it', async (t) => {
  const ledger = await openLedger(t)
  const longerThanTheTest = { 'session.timeout.ms': 900_000, 'rebalance.timeout.ms': 900_000 }
  const worker = await startWorker(t, { properties: longerThanTheTest })
  const name = uniqueName('lone')
  await worker.create(name, { ...ledger.config, 'consumer.override.session.timeout.ms': 900_000 })
  const stopStream = ledger.stream()
  await ledger.flows('at first')
  await worker.restart()
  await ledger.flows('after the restart')
  await stopStream()
  await ledger.isExact(t, 'every record once')

  t.equal(await worker.stop(), 0)
  t.equal(await ledger.kafka.lag(`connect-${name}`, [ledger.topic]), 0)
  const groups = async () => (await ledger.kafka.admin.describeGroups([worker.groupId, `connect-${name}`])).groups
  await until(async () => (await groups()).every(({ members }) => members.length === 0), 'it to leave both groups')
})

t.test('Kafka is waited for, at the start and later', async (t) => {
  const broker = await privateServer<KafkaAddress>(t, 'kafka')
  const ledger = await openLedger(t, 1, await connectKafka(t, broker.address.bootstrap))
  await broker.kill()
  const port = await freePort()
  const api = new ConnectApi(`http://127.0.0.1:${port}`)
  const health = () => api.request<{ message: string }>('GET', '/health')
  const { output } = penstock(t, ['worker'], onPort(port, {}, broker.address.bootstrap))
  await until(() => output.stdout.includes('Waiting for Kafka'), { what: () => output })
  t.match(await health(), { status: 503, body: { message: broker.address.bootstrap } })

  await broker.start()
  await until(async () => (await health()).status === 200, { what: () => output })
  await api.create('a', ledger.config)
  await ledger.send()
  await until(async () => (await ledger.rows()) === 1, { what: () => output })

  await broker.kill()
  await until(async () => (await health()).status === 500)
  t.match((await api.status('a')).tasks, [{ state: 'RUNNING', trace: /Waiting for Kafka since/ }])
  await broker.start()
  await until(async () => (await api.status('a')).tasks[0].trace === undefined, { what: () => output })
  await until(() => ledger.kafka.admin.fetchTopicOffsets(ledger.topic))
  await ledger.send()
  await ledger.isExact(t, 'it goes on by itself')
})

t.test('a worker refuses to start, and says why', async (t) => {
  const kafka = await connectKafka(t)
  const refusal = async (more: object, port = 0) => penstock(t, ['worker'], onPort(port, more)).ended
  const split = await kafka.topic(2, { 'cleanup.policy': 'compact' })
  t.match(await refusal({ 'config.storage.topic': split }), { code: 1, stderr: /has 2 partitions/ })
  t.match(await refusal({ 'config.storage.topic': await kafka.topic() }), { code: 1, stderr: /cleanup\.policy=delete/ })
  t.match(await refusal({ 'config.storage.replication.factor': 3 }), { code: 1, stderr: /replication/i })

  const { port, groupId } = await startWorker(t)
  t.match(await refusal({ 'group.id': groupId }, port), { code: 1, stderr: /Cannot listen on .*EADDRINUSE/ })
})

t.test('a stray rejected promise is logged, and the worker lives', async (t) => {
  const stray = "process.on('SIGUSR2', () => Promise.reject(new Error('forgotten')))"
  const worker = await startWorker(t, {
    env: { NODE_OPTIONS: `--require=${join(t.testdir({ 'stray.cjs': stray }), 'stray.cjs')}` },
  })
  worker.daemon.signal('SIGUSR2')
  await until(() => worker.log().includes('forgotten'))
  t.equal((await worker.request('GET', '/health')).status, 200)
})

t.test('penstock run', async (t) => {
  const ledger = await openLedger(t, 2)
  const [name, groupId, port] = [uniqueName('alone'), uniqueName('group'), await freePort()]
  const saved = (config: object) => `\uFEFF${JSON.stringify({ name, config }, null, 2).replaceAll('\n', '\r\n')}`
  const folder = t.testdir({
    'worker.properties': 'log.level=WARN',
    'good.json': saved(ledger.config),
    'bad.json': saved({ ...ledger.config, 'tasks.max': 'x' }),
  })
  const start = (...files: string[]) =>
    penstock(t, ['run', ...files.map((file) => join(folder, file))], onPort(port, { 'group.id': groupId }))
  t.match(await start('bad.json').ended, {
    code: 1,
    stderr: /bad\.json, line 7: Invalid value x for configuration tasks\.max/,
  })

  for (const files of [['good.json'], ['worker.properties', 'good.json']]) {
    const { child, ended } = start(...files)
    await ledger.send(5)
    await ledger.isExact(t, files.join(' '))
    t.match((await new ConnectApi(`http://127.0.0.1:${port}`).status(name)).tasks, { length: 2 })
    child.kill('SIGTERM')
    const { code, stdout } = await ended
    t.strictSame([code, stdout.includes('"info"')], [0, files.length === 1])
  }
  t.notOk(
    (await ledger.kafka.admin.listTopics()).some((topic) => topic.includes(groupId)),
    'it makes no topics',
  )
})
