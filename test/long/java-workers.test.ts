// Against a real worker of Java Kafka Connect, with Debezium's JDBC sink.
import t from 'tap'
import { ConnectApi } from '../../dev/services/connect-api.ts'
import { debeziumJdbcSink, debeziumPostgresSource, type ConnectAddress } from '../../dev/services/servers/connect.ts'
import { workerProperties } from '../../dev/services/worker-properties.ts'
import { uniqueName } from '../support/kafka.ts'
import { freshDatabase } from '../support/postgres.ts'
import { privateServer } from '../support/services.ts'
import { until } from '../support/wait.ts'
import { startWorker } from '../support/worker.ts'
import { asVariables, penstock } from '../integration/cluster/command.ts'
import { openLedger } from '../integration/cluster/ledger.ts'

const ledger = await openLedger(t, 2)
const { database, kafka, topic } = ledger
const origin = await freshDatabase(t)
const plugins = [await debeziumJdbcSink(), await debeziumPostgresSource()]
// Java is exact only if each side has the time to commit before it hands over.
const properties = { 'task.shutdown.graceful.timeout.ms': 50_000, 'offset.flush.timeout.ms': 50_000 }
const server = await privateServer<ConnectAddress>(t, 'connect', { plugins, properties })
const java = new ConnectApi(server.address.url)
const { groupId } = server.address
const [sink, source] = [uniqueName('sink'), uniqueName('source')]
const config = {
  'connector.class': 'io.debezium.connector.jdbc.JdbcSinkConnector',
  'connection.url': `jdbc:postgresql://${database.host}:${database.port}/${database.name}`,
  'connection.username': database.user,
  'connection.password': 'unused',
  'tasks.max': 2,
  topics: topic,
}
const runsOnJava = (name: string, tasks: number) =>
  until(
    async () =>
      (await java.status(name)).tasks.filter((task) => task.state === 'RUNNING' && java.url.endsWith(task.worker_id))
        .length === tasks,
    { what: () => java.status(name) },
  )
// Java answers 500 while it expects a rebalance.
const configOnJava = (name: string) => until(() => java.call('GET', `/connectors/${name}/config`))
const recordsOf = async (name: string) =>
  (await kafka.read(`${groupId}-configs`)).filter(({ key }) => String(key).includes(name)).length

await java.create(sink, config)
await java.create(source, {
  'connector.class': 'io.debezium.connector.postgresql.PostgresConnector',
  'database.hostname': origin.host,
  'database.port': origin.port,
  'database.user': origin.user,
  'database.password': 'unused',
  'database.dbname': origin.name,
  'plugin.name': 'pgoutput',
  'slot.name': source,
  'topic.prefix': source,
})
await Promise.all([runsOnJava(sink, 2), runsOnJava(source, 1)])
const stopStream = ledger.stream()
await ledger.flows('from Java')

t.test('a worker refuses to join Java workers', async (t) => {
  const { ended } = penstock(t, ['worker'], asVariables(workerProperties(kafka.bootstrap, groupId, 0)))
  t.match(await ended, { code: 1, stderr: /in use by Java Kafka Connect workers[^]*Stop every Java worker/ })
  await ledger.flows('from Java still')
})

t.test('it takes over in mid-stream, and hands back', async (t) => {
  const sourceConfig = await configOnJava(source)
  await server.stop()
  const sourceRecords = await recordsOf(source)
  const worker = await startWorker(t, { groupId, properties })
  await worker.untilTasks(sink, 'RUNNING', 2)
  await ledger.flows('from Penstock')
  t.match(await worker.status(source), {
    connector: { state: 'FAILED', trace: /only sink connectors/ },
    tasks: { length: 0 },
  })
  t.strictSame(await worker.call('GET', `/connectors/${source}/config`), sourceConfig)
  await worker.call('PATCH', `/connectors/${sink}/config`, { 'tasks.max': 1 })
  await ledger.flows('after a change of config')
  t.equal(await worker.stop(), 0)
  t.equal(await recordsOf(source), sourceRecords, 'nothing was written about the source')

  await server.start()
  await Promise.all([runsOnJava(sink, 1), runsOnJava(source, 1)])
  t.match(await configOnJava(sink), { 'tasks.max': '1' })
  await ledger.flows('from Java again')
})

t.test('penstock migrate', async (t) => {
  const worker = await startWorker(t)
  const between = (from: ConnectApi, to: ConnectApi, ...args: string[]) =>
    penstock(t, ['migrate', '--from', from.url, '--to', to.url, ...args]).ended
  const migrate = (...args: string[]) => between(java, worker, ...args)
  const names = async (api: ConnectApi) => (await api.call<string[]>('GET', '/connectors')).sort()
  const doomed = uniqueName('doomed')
  const tooManyReplicas = {
    'errors.deadletterqueue.topic.name': doomed,
    'errors.deadletterqueue.topic.replication.factor': 9,
  }
  await java.create(doomed, { ...config, ...tooManyReplicas })
  await until(() => java.failure(doomed))

  const report = await migrate()
  t.match(report, { code: 0, stdout: `${sink}: can move` })
  t.match(report.stdout, `${source}: stays\n  - It is a source connector`)
  t.match(await migrate(sink, source), { code: 1, stderr: /cannot move, so nothing was changed/ })
  t.match(await migrate(doomed), { code: 1, stderr: /A new task has failed[^]*It is back on/ })
  t.strictSame([await names(java), await names(worker)], [[doomed, sink, source], []])
  await until(async () => (await java.status(doomed)).connector.state === 'RUNNING')

  t.match(await migrate(sink), { code: 0, stdout: `${sink}: moved` })
  t.match(await between(worker, java, sink), { code: 1, stderr: /is not a Penstock worker, so nothing was changed/ })
  t.match(await between(worker, worker, '--all'), { code: 0, stdout: /Nothing was changed\. No sink can move\./ })
  t.strictSame([await names(java), await names(worker)], [[doomed, source], [sink]])
  await ledger.flows('after the move')
  await stopStream()
  await ledger.isExact(t, 'through all the changes of hands, every record was applied once')
})
