// Other products' formats, classes and keys, through one worker into real targets.
import t from 'tap'
import { connectKafka, uniqueName } from '../../support/kafka.ts'
import { retained } from '../../support/mqtt.ts'
import { freshDatabase } from '../../support/postgres.ts'
import { recordedChanges } from '../../support/recorded-changes.ts'
import { TestSearch } from '../../support/search.ts'
import { anyServer } from '../../support/services.ts'
import { until } from '../../support/wait.ts'
import { startWorker } from '../../support/worker.ts'
import { avroWriter, framed, startRegistryStub } from '../registry-stub.ts'
import * as records from './records.ts'

const [kafka, db, worker, registry, searchAddress, broker] = await Promise.all([
  connectKafka(t),
  freshDatabase(t),
  startWorker(t),
  startRegistryStub(t),
  anyServer(t, 'opensearch'),
  anyServer(t, 'mosquitto'),
])
const search = new TestSearch(searchAddress)
t.jobs = 6

const converters = (schemas) =>
  Object.fromEntries(
    ['key', 'value'].flatMap((role) => [
      [`${role}.converter`, 'JsonConverter'],
      [`${role}.converter.schemas.enable`, String(schemas)],
    ]),
  )
const [PLAIN, SCHEMAS] = [converters(false), converters(true)]
const CONFLUENT = {
  'connector.class': 'io.confluent.connect.jdbc.JdbcSinkConnector',
  'insert.mode': 'upsert',
  'pk.mode': 'record_key',
  'delete.enabled': 'true',
  ...SCHEMAS,
}
const DEBEZIUM = {
  'connector.class': 'io.debezium.connector.jdbc.JdbcSinkConnector',
  'insert.mode': 'upsert',
  'primary.key.mode': 'record_key',
  'delete.enabled': 'true',
  ...SCHEMAS,
}
const T = 'CREATE TABLE t (id int PRIMARY KEY, v text)'
const OID = '65f0aaaaaaaaaaaaaaaaaaa1'

const transform = (type, keys = {}) => ({
  transforms: 'x',
  ...Object.fromEntries(Object.entries({ type, ...keys }).map(([key, value]) => [`transforms.x.${key}`, value])),
})

/** Starts a connector on a topic that holds the records. Both have the name that it gives. */
async function start(t, given, configOf) {
  const name = uniqueName('dropin')
  await kafka.createTopics({ [name]: 1 })
  await kafka.produce(name, given)
  await worker.create(name, { topics: name, ...(await configOf(name)) })
  t.teardown(() => worker.remove(name))
  return name
}

const applied = (name) => worker.untilApplied(name, async () => (await kafka.lag(`connect-${name}`, [name])) === 0)

/** Each connector has a schema of its own. */
function startPostgres(t, given, config, ddl = '') {
  return start(t, given, async (name) => {
    await db.query(`CREATE SCHEMA ${name}; SET search_path = ${name}; ${ddl}`)
    return { 'connector.class': 'PostgresSink', 'connection.url': `${db.url}?currentSchema=${name}`, ...config }
  })
}

async function rowsOf(name, table = 't') {
  const rows = await db.query(
    `SELECT (SELECT json_object_agg(key, value) FROM json_each_text(to_json(r))) AS row FROM ${name}.${table} r ORDER BY r::text`,
  )
  return rows.map(({ row }) => row)
}

async function intoPostgres(t, given, config, ddl = '') {
  const name = await startPostgres(t, given, { 'table.name.format': 't', ...config }, ddl)
  await applied(name)
  return rowsOf(name)
}

/** @param suffix What follows the topic in the name of the index. */
async function intoSearch(t, given, config = {}, suffix = '') {
  const name = await start(t, given, (name) => ({
    'connector.class': 'SearchSink',
    'index.name': suffix === '' ? name : `${name}_\${table}`,
    'connection.url': searchAddress.url,
    ...config,
  }))
  t.teardown(() => search.call('DELETE', name + suffix))
  await applied(name)
  return search.byId(name + suffix)
}

async function intoTopicTree(t, given, config = {}) {
  const name = await start(t, given, (name) => ({
    'connector.class': 'TopicTreeSink',
    'mqtt.url': broker.url,
    'topic.pattern': name,
    'topic.mapping': 'ROW',
    ...config,
  }))
  await applied(name)
  return Object.values(await retained(broker.url, `${name}/#`)).map((text) => JSON.parse(text))
}

for (const [format, given, row] of [
  ['debezium', records.flink, { id: 1, v: 'c' }],
  ['debezium', records.cloudEvents, { id: 1, v: 'c' }],
  ['goldengate', records.goldengate, { ID: 1, V: 'c' }],
  ['maxwell', records.maxwell, { id: 1, v: 'c' }],
  ['canal', records.canal, { id: 1, v: 'c' }],
]) {
  t.test(`changes in the format ${format} reach each sink`, async (t) => {
    const config = { ...PLAIN, 'change.format': format }
    const hasNoKey = given === records.flink
    t.strictSame(await intoPostgres(t, given, config, T), [{ id: '1', v: 'c' }])
    t.strictSame(await intoSearch(t, given, { ...config, ...(hasNoKey && { 'id.fields': 'id' }) }), { 1: row })
    t.strictSame(await intoTopicTree(t, given, { ...config, ...(hasNoKey && { 'primary.key.fields': 'id' }) }), [row])
  })
}

t.test("GoldenGate's compressed updates keep the other columns, with no setting", async (t) => {
  const row = { ID: 1, V: 'c', W: 'y' }
  t.strictSame(await intoPostgres(t, records.compressed, PLAIN), [{ id: '1', v: 'c', w: 'y' }])
  t.strictSame(await intoSearch(t, records.compressed, PLAIN, '_t'), { 1: row })
  t.strictSame(await intoTopicTree(t, records.compressed, PLAIN), [row])
})

const SHARED_KINDS = {
  Id: '1',
  big: '18446744073709551615',
  tiny: '255',
  price: '1500.00',
  ratio: '0.1',
  part: '1.1',
  label: '007',
  note: 'é😀',
  day: '2031-05-10',
  born: '2031',
}
const STOCK = [
  { shop: '1', item: 'nut', amount: '6', bin: 'A1' },
  { shop: '1', item: 'screw', amount: '8', bin: null },
]

t.test('what a real Canal sent makes the tables that MySQL had', async (t) => {
  const name = await startPostgres(t, recordedChanges('canal'), { 'change.format': 'canal' })
  await applied(name)
  const [full, sparse] = await rowsOf(name, 'kinds')
  t.strictSame(full, {
    ...SHARED_KINDS,
    ...{ raw: '\\x00ff80', pic: '\\x89504e47', at: '2031-05-10T06:07:08.123456', span: '25:01:02.5' },
    ...{ doc: '{"a": [1, 2]}', size: "it's", tags: 'a,c', flag: 'true', mask: '1000000101' },
  })
  t.hasStrict(sparse, { price: '-0.05', label: null })
  t.strictSame(await rowsOf(name, 'stock'), STOCK)
  t.strictSame(await rowsOf(name, 'scratch'), [{ id: '3' }])
})

t.test('what a real Maxwell sent makes the tables that MySQL had', async (t) => {
  const name = await startPostgres(t, recordedChanges('maxwell'), { 'change.format': 'maxwell' })
  await applied(name)
  const [full, sparse] = await rowsOf(name, 'kinds')
  t.hasStrict({ ...full, price: Number(full.price).toFixed(2) }, { ...SHARED_KINDS, at: '2031-05-10 06:07:08.123456' })
  t.hasStrict(sparse, { price: '-0.05', label: null })
  t.strictSame(await rowsOf(name, 'stock'), STOCK)
})

t.test('what a real Flink sent fills typed columns', async (t) => {
  const ddl = 'CREATE TABLE t (id int PRIMARY KEY, v text, price numeric(10,2), at timestamp, raw bytea)'
  t.strictSame(await intoPostgres(t, recordedChanges('flink'), PLAIN, ddl), [
    { id: '1', v: 'c', price: '1500.00', at: '2031-05-10T06:07:08.123456', raw: '\\x00ff' },
  ])
})

t.test("a transaction of Maxwell's is applied whole, from any number of partitions", async (t) => {
  const [first, last] = records.maxwell
  const name = await startPostgres(t, [], { 'change.format': 'maxwell', 'transaction.order.wait.ms': '100' }, T)
  await kafka.produce(name, [first])
  await worker.untilApplied(name, async () => /transaction 6/.test((await worker.status(name)).tasks[0]?.trace ?? ''))
  t.strictSame(await rowsOf(name), [])
  await kafka.produce(name, [last])
  await applied(name)
  t.equal(await db.value(`SELECT count(DISTINCT xmin::text) || '/' || count(*) FROM ${name}.t`), '1/2')

  const topic = await kafka.topic(3)
  await kafka.produce(
    topic,
    records.maxwell.map((record, index) => ({ ...record, partition: index % 2, timestamp: 1e12 + index })),
  )
  const spread = await startPostgres(t, [], { 'change.format': 'maxwell', topics: topic, 'tasks.max': '2' }, T)
  await worker.untilApplied(spread, async () => (await kafka.lag(`connect-${spread}`, [topic])) === 0)
  t.strictSame(await rowsOf(spread), [{ id: '1', v: 'c' }])
})

t.test("Maxwell's records stop a task that was not told of them", async (t) => {
  const name = await startPostgres(t, records.maxwell, PLAIN)
  t.match(await until(() => worker.failure(name)), /change\.format=maxwell/)
})

t.test("what Debezium's real MongoDB connector sent keeps its types, and loses a field that was unset", async (t) => {
  const config = { 'change.format': 'mongodb' }
  const expected = { _id: OID, v: 'blue', big: '9007199254740993', price: '12.50', raw: '\\x00ff', gone: null }
  for (const [file, converter] of [
    ['mongodb-full', SCHEMAS],
    ['mongodb-partial', PLAIN],
  ]) {
    const rows = await intoPostgres(t, recordedChanges(file), { ...converter, ...config })
    t.equal(rows.length, 2)
    t.hasStrict(rows, [{ _id: '4', ratio: 'NaN' }, expected], file)
    t.equal(new Date(rows[1].at).toISOString(), '2031-05-10T06:07:08.123Z')
  }
  const documents = await intoSearch(t, recordedChanges('mongodb-full').slice(0, -1), SCHEMAS)
  t.strictSame(Object.keys(documents), [OID])
  t.hasStrict((await intoSearch(t, recordedChanges('mongodb-partial').slice(0, -1), PLAIN))[OID], {
    v: 'blue',
    n: 7,
    gone: null,
  })
  t.hasStrict(documents[OID], { v: 'blue', at: '2031-05-10T06:07:08.123Z', to: { zip: 150 } })
  t.notOk('gone' in documents[OID])
})

t.test("a MongoDB tombstone deletes its document when compaction has taken the delete's event", async (t) => {
  const [, green, grey, , , ofGreen, , ofGrey] = recordedChanges('mongodb-full')
  const config = { ...SCHEMAS, 'change.format': 'mongodb' }
  t.strictSame(await intoPostgres(t, [green, grey, ofGreen, ofGrey], config), [])
  t.strictSame(await intoSearch(t, [green, grey, ofGreen, ofGrey], config), {})
})

t.test("ExtractNewDocumentState feeds Debezium's sink", async (t) => {
  const unwrap = transform('io.debezium.connector.mongodb.transforms.ExtractNewDocumentState')
  const rows = await intoPostgres(t, recordedChanges('mongodb-full').slice(0, -1), {
    ...DEBEZIUM,
    ...unwrap,
    'schema.evolution': 'basic',
  })
  t.equal(rows.length, 1)
  t.hasStrict(rows[0], { id: OID, v: 'blue', big: '9007199254740993', at: '2031-05-10T06:07:08.123' })
})

t.test("what Debezium's real CloudEvents converter sent is read by its schema, or not at all", async (t) => {
  const given = recordedChanges('cloud-events')
  t.strictSame(
    await intoPostgres(t, given, { ...PLAIN, 'value.converter': 'io.debezium.converters.CloudEventsConverter' }),
    [{ id: '1', v: 'c', price: '1500.00', at: '2031-05-10T06:07:08.123456' }],
  )
  const name = await startPostgres(t, given, PLAIN)
  t.match(await until(() => worker.failure(name)), /value\.converter=io\.debezium\.converters\.CloudEventsConverter/)
})

t.test('older keys and other classes decide what is written', async (t) => {
  const unwrap = (keys) => ({ ...CONFLUENT, ...transform('ExtractNewRecordState', keys) })
  const [one, two] = [
    { id: '1', v: 'a' },
    { id: '2', v: 'b' },
  ]
  const withDeleted = 'CREATE TABLE t (id int PRIMARY KEY, v text, __deleted text)'
  const byValue = { ...DEBEZIUM, 'primary.key.mode': 'record_value', 'primary.key.fields': 'id' }
  const aiven = { ...CONFLUENT, 'connector.class': 'io.aiven.connect.jdbc.JdbcSinkConnector' }
  const ignoring = transform('io.confluent.connect.transforms.TombstoneHandler', { behavior: 'ignore' })
  const cases = [
    [
      records.fourEvents,
      unwrap({ 'delete.handling.mode': 'rewrite' }),
      withDeleted,
      [
        { ...one, __deleted: 'false' },
        { ...two, __deleted: 'true' },
      ],
    ],
    [records.fourEvents, unwrap({ 'delete.handling.mode': 'drop', 'drop.tombstones': 'true' }), T, [one, two]],
    [records.fourEvents, { ...byValue, ...transform('ExtractNewRecordState') }, T, [one]],
    [records.fourEvents, { ...aiven, ...transform('UnwrapFromEnvelope', { 'drop.tombstones': 'false' }) }, T, [one]],
    [records.rowAndTombstone, { ...CONFLUENT, 'connector.class': 'JdbcSinkConnector', ...ignoring }, T, [one]],
    [
      records.rowAndTombstone.slice(0, 1),
      { ...SCHEMAS, ...transform('ReplaceField$Value', { blacklist: 'v' }) },
      T,
      [{ id: '1', v: null }],
    ],
    [[{ key: '1', value: '{"id":1,"v":"a"}' }], { 'input.data.format': 'JSON' }, T, [one]],
  ]
  await Promise.all(
    cases.map(async ([given, config, ddl, rows]) =>
      t.strictSame(await intoPostgres(t, given, config, ddl), rows, JSON.stringify(config)),
    ),
  )
})

t.test("Aiven's mapping and topic.index.map name the target", async (t) => {
  const given = records.rowAndTombstone.slice(0, 1)
  const name = await start(t, given, (name) => ({
    ...CONFLUENT,
    ...{ 'connection.url': db.url, 'auto.create': 'true', 'topics.to.tables.mapping': `${name}:${name}_other` },
  }))
  await applied(name)
  t.strictSame(await rowsOf('public', `${name}_other`), [{ id: '1', v: 'a' }])

  const topic = await start(t, given, (name) => ({
    'connector.class': 'io.aiven.connect.elasticsearch.ElasticsearchSinkConnector',
    ...{ 'connection.url': searchAddress.url, 'key.ignore': 'true', 'read.timeout.ms': '60000', ...SCHEMAS },
    'topic.index.map': `${name}:${name}_other`,
  }))
  t.teardown(() => search.call('DELETE', `${topic}_other`))
  await applied(topic)
  t.strictSame(Object.values(await search.byId(`${topic}_other`)), [{ id: 1, v: 'a' }])
})

t.test('the validate route takes a short class name', async (t) => {
  const config = { name: 'c', topics: 'a', 'connection.url': db.url, 'pk.mode': 'none' }
  for (const name of ['JdbcSinkConnector', CONFLUENT['connector.class']]) {
    const reply = await worker.call('PUT', '/connector-plugins/JdbcSinkConnector/config/validate', {
      ...config,
      'connector.class': name,
    })
    t.hasStrict(reply, { name: CONFLUENT['connector.class'], error_count: 0 })
  }
})

t.test("Avro's and Protobuf's types land exactly", async (t) => {
  const via = (converter) => ({
    'key.converter': 'StringConverter',
    'value.converter': converter,
    'value.converter.schema.registry.url': registry.url,
  })
  const fields = {
    id: 'int',
    at: { type: 'long', logicalType: 'timestamp-micros' },
    v: ['null', 'string', 'int'],
    n: ['null', 'int', 'double'],
  }
  const schema = { type: 'record', name: 'Row', fields: Object.entries(fields).map(([name, type]) => ({ name, type })) }
  const [id, write] = [registry.register(schema), avroWriter(schema, { wrapUnions: true })]
  const avro = [{ string: 'a' }, { int: 5 }, null].map((v, index) => ({
    key: String(index),
    value: framed(id, write({ id: index, at: 1_936_159_628_123_456n, v, n: { double: 0.5 } })),
  }))
  const rows = await intoPostgres(
    t,
    avro,
    via('AvroConverter'),
    'CREATE TABLE t (id int PRIMARY KEY, at timestamptz, v text, n numeric)',
  )
  t.strictSame(
    rows.map(({ v, n }) => [v, n]),
    [
      ['a', '0.5'],
      ['5', '0.5'],
      [null, '0.5'],
    ],
  )
  t.match(rows[0].at, /^2031-05-10T\d\d:\d\d:08\.123456/)
  const documents = Object.values(await intoSearch(t, avro, via('AvroConverter')))
  t.strictSame(
    documents.map(({ v, at }) => [v, at]),
    ['a', 5, null].map((v) => [v, '2031-05-10T06:07:08.123456Z']),
  )

  const text = `syntax = "proto3"; import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto";
    message Row { uint64 big = 1; google.protobuf.Timestamp at = 2; google.protobuf.StringValue v = 3; }`
  const body = [0, 8, ...Array(9).fill(255), 1, 18, 3, 16, 0xe8, 7, 26, 3, 10, 1, 97]
  const protobuf = [{ key: 'k', value: framed(registry.register(text), body) }]
  const [row] = await intoPostgres(t, protobuf, via('ProtobufConverter'), 'CREATE TABLE t (v text)')
  t.match(row, { big: '18446744073709551615', at: /:00\.000001/, v: /^a$/ })
  t.strictSame(Object.keys(await intoSearch(t, protobuf, via('ProtobufConverter'))), ['k'])
})
