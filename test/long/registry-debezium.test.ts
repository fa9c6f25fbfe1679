import t from 'tap'
import { accountCount, Auditor, openAccounts, schema, tables, Teller } from '../../dev/demo/bank.ts'
import { ConnectApi } from '../../dev/services/connect-api.ts'
import { createDatabase, execute, fingerprint, withConnection } from '../../dev/services/database.ts'
import { debeziumPostgresSource, type ConnectAddress } from '../../dev/services/servers/connect.ts'
import type { PostgresAddress } from '../../dev/services/servers/postgres.ts'
import { apicurioConverters, type RegistryAddress } from '../../dev/services/servers/registry.ts'
import { connectKafka, uniqueName } from '../support/kafka.ts'
import { freshDatabase } from '../support/postgres.ts'
import { startProxy } from '../support/proxy.ts'
import { anyServer, privateServer } from '../support/services.ts'
import { Hopeless, until } from '../support/wait.ts'
import { startWorker } from '../support/worker.ts'
import { createConverter } from '../unit/converters/create.ts'
import { framed } from '../integration/registry-stub.ts'

const APICURIO = 'io.apicurio.registry.utils.converter.AvroConverter'

const kafka = await connectKafka(t)
const plugins = [await debeziumPostgresSource(), await apicurioConverters()]
const [registry, postgres, java] = await Promise.all([
  anyServer<RegistryAddress>(t, 'registry'),
  // A new replication slot waits for every open transaction of its server, so the source gets one of its own.
  privateServer<PostgresAddress>(t, 'postgres'),
  privateServer<ConnectAddress>(t, 'connect', { plugins, properties: { 'plugin.discovery': 'hybrid_warn' } }),
])
const debezium = new ConnectApi(java.address.url)

const forBoth = (converter, settings = {}) =>
  Object.fromEntries(
    ['key', 'value'].flatMap((role) => [
      [`${role}.converter`, converter],
      ...Object.entries(settings).map(([key, value]) => [`${role}.converter.${key}`, value]),
    ]),
  )

const apicurioFraming = { 'apicurio.registry.url': registry.apicurioUrl, 'apicurio.registry.auto-register': 'true' }
const inlineFraming = { ...apicurioFraming, 'apicurio.registry.headers.enabled': 'false' }
const confluentFraming = {
  ...inlineFraming,
  'apicurio.registry.as-confluent': 'true',
  'apicurio.registry.use-id': 'contentId',
}

/** Starts Debezium on a database, and gives the prefix of its topics. */
async function capture(source, config) {
  const prefix = uniqueName('avro')
  await debezium.create(prefix, {
    'connector.class': 'io.debezium.connector.postgresql.PostgresConnector',
    'plugin.name': 'pgoutput',
    'database.hostname': source.host,
    'database.port': source.port,
    'database.user': source.user,
    'database.password': 'unused',
    'database.dbname': new URL(source.url).pathname.slice(1),
    'slot.name': prefix,
    'publication.name': prefix,
    'topic.prefix': prefix,
    'schema.name.adjustment.mode': 'avro',
    'poll.interval.ms': 20,
    'topic.creation.default.replication.factor': 1,
    'topic.creation.default.partitions': 1,
    ...config,
  })
  return prefix
}

async function whileCapturing(prefix, condition) {
  const failure = await debezium.failure(prefix)
  if (failure) throw new Hopeless(failure)
  return condition()
}

async function newSource(sql) {
  const name = uniqueName('source')
  const url = await createDatabase(postgres.address, name)
  await execute(url, sql)
  return { ...postgres.address, url }
}

t.test('every framing of Avro gives the row and the schema that JSON gives', async (t) => {
  const source = await newSource(`
    CREATE TYPE mood AS ENUM ('calm', 'cross');
    CREATE TABLE shapes (
      id bigint PRIMARY KEY, small smallint NOT NULL, price numeric(30, 2), free numeric, ratio real, wide float8,
      flag boolean, day date, at timestamp, zoned timestamptz, clock time, blob bytea, doc jsonb, ref uuid, mood mood,
      list int[], tier text DEFAULT 'basic', fee numeric(6, 2) NOT NULL DEFAULT 1.28, count bigint DEFAULT 7);
    INSERT INTO shapes VALUES (9007199254740993, -3, 1234567890123456789012345678.91, -0.000012, 0.1, 'NaN', true,
      '2024-02-29', '2024-02-29 12:34:56.789012', '2024-02-29 12:34:56.789012Z', '23:59:59.999999', '\\x00ff', '{"a": 1}',
      '3f2b8c1e-0a4d-4b7e-9c55-1d2e3f4a5b6c', 'cross', '{1,NULL}', 'Zürich ✓', 2.5, 8)`)
  const firstRow = async (written, converter, config) => {
    const prefix = await capture(source, { ...written, 'snapshot.mode': 'initial_only' })
    const topic = `${prefix}.public.shapes`
    const read = async () => (await kafka.admin.listTopics()).includes(topic) && (await kafka.read(topic))[0]
    const record = await until(() => whileCapturing(prefix, read), `a row in ${topic}`)
    await debezium.remove(prefix)
    const headers = Object.entries(record.headers).map(([key, bytes]) => ({ key, bytes }))
    const key = await (await createConverter(converter, config, 'key'))(record.key, topic, headers)
    const { schema, value } = await (await createConverter(converter, config))(record.value, topic, headers)
    const parts = schema.fields.map(({ name, schema }) => [name, { ...schema, name: schema.name?.replace(prefix, '') }])
    return { key: key.value, after: value.after, name: schema.name.replace(prefix, ''), parts }
  }
  const fromJson = await firstRow(forBoth('org.apache.kafka.connect.json.JsonConverter'), 'JsonConverter', {})
  t.strictSame(fromJson.key, { id: 9007199254740993n })
  // One at a time, as this registry's database locks up when two schemas are registered at once.
  const confluent = { 'schema.registry.url': registry.confluentUrl }
  t.strictSame(await firstRow(forBoth(APICURIO, confluentFraming), 'avro.AvroConverter', confluent), fromJson)
  for (const framing of [apicurioFraming, inlineFraming, confluentFraming]) {
    t.strictSame(await firstRow(forBoth(APICURIO, framing), 'converter.AvroConverter', framing), fromJson)
  }
})

t.test("the registry's own word that it has no such schema makes a bad record, and a wrong URL does not", async (t) => {
  const unknown = framed(2 ** 30)
  for (const [converter, key, url, others] of [
    ['avro.AvroConverter', 'schema.registry.url', registry.confluentUrl, {}],
    ['converter.AvroConverter', 'apicurio.registry.url', registry.apicurioUrl, confluentFraming],
  ]) {
    const read = async (at) => (await createConverter(converter, { ...others, [key]: at }))(unknown)
    await t.rejects(read(url), { name: 'BadRecordError', message: /has no schema/ })
    await t.rejects(read(`${url}/nonesuch`), { name: 'RetriableError' })
  }
})

t.test('the bank reaches Postgres with transactions whole, through an outage of the registry', async (t) => {
  const source = await newSource(`${schema}; ${openAccounts}`)
  const copy = await freshDatabase(t)
  await copy.query(schema)
  const prefix = await capture(source, {
    ...forBoth(APICURIO, confluentFraming),
    'provide.transaction.metadata': true,
    'topic.creation.groups': 'tables',
    'topic.creation.tables.include': '.*\\.public\\..*',
    'topic.creation.tables.partitions': 3,
  })
  const registryUrl = new URL(registry.confluentUrl)
  const proxy = await startProxy(t, { port: Number(registryUrl.port) })
  registryUrl.port = String(proxy.port)
  const worker = await startWorker(t)
  await worker.create('bank', {
    'connector.class': 'PostgresSink',
    'connection.url': copy.url,
    'topics.regex': `${prefix}\\.public\\..*`,
    'transaction.topic': `${prefix}.transaction`,
    'errors.tolerance': 'all',
    ...forBoth('io.confluent.connect.avro.AvroConverter', { 'schema.registry.url': registryUrl.href }),
  })
  const waitFor = (what, condition) => worker.untilApplied('bank', () => whileCapturing(prefix, condition), { what })
  await waitFor('the snapshot', async () => (await copy.query('SELECT FROM accounts')).length === accountCount)

  // The first transfer brings schemas that the worker has not met.
  proxy.refuse()
  const [teller, auditor] = [new Teller(), new Auditor()]
  const [closing, audited] = [new AbortController(), new AbortController()]
  t.teardown(() => [closing, audited].forEach((controller) => controller.abort()))
  const paying = withConnection(source.url, (client) => teller.work(client, 5, closing.signal))
  const auditing = withConnection(copy.url, (client) => auditor.work(client, 5, audited.signal))
  await waitFor('a trace', async () => /Cannot reach/.test((await worker.status('bank')).tasks[0]?.trace ?? ''))
  t.equal(auditor.applied, 0, 'nothing is applied during the outage')
  proxy.restore()

  await waitFor('a first transfer', () => auditor.applied > 0)
  const target = teller.made + 200
  await waitFor('more transfers', () => auditor.applied > target)
  closing.abort()
  await paying
  await waitFor('the last transfer', () => auditor.applied === teller.made)
  audited.abort()
  await auditing
  t.equal(auditor.torn, 0, `no torn state among ${auditor.checked}`)
  for (const table of tables) {
    const [original, copied] = await Promise.all(
      [source, copy].map(({ url }) => withConnection(url, (client) => fingerprint(client, table))),
    )
    t.equal(copied, original, table)
  }
})
