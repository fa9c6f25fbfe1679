import fc from 'fast-check'
import t from 'tap'
import hbase from '../../connectors/hbase/index.ts'
import search from '../../connectors/search/index.ts'
import topicTree from '../../connectors/topic-tree/index.ts'
import {
  BadRecordError,
  changeReader,
  FatalError,
  parseJson,
  readableJson,
  tombstoneKey,
  unwrapCloudEvent,
} from '../../sdk/index.ts'
import { testRecord } from '../../sdk/testing/records.ts'
import { recordedChanges } from '../support/recorded-changes.ts'
import { createConverter } from './converters/create.ts'

const parsed = (json) => parseJson(JSON.stringify(json))
const read = (format, value, key = null) =>
  changeReader(format)(testRecord({ value: parsed(value), valueSchema: null, key }))

/** Each change as its operation, its key and its new row. */
const outline = (changes) =>
  changes?.map(({ operation, key, after, rowSchema }) =>
    [operation, readableJson(key.value, key.schema), readableJson(after, rowSchema)].join(' '),
  )

const maxwell = { database: 'd', table: 't', ts: 1 }
const canal = { database: 'd', table: 't', isDdl: false, pkNames: ['id'] }
const goldenGate = { table: 'PDB.S.T', pos: '00000000010000000002', primary_keys: ['ID'] }
const mongo = { source: { connector: 'mongodb', db: 'd', collection: 't' } }

t.test('a row that only resembles a change stays a plain row', async (t) => {
  for (const row of [
    { id: 1, op: 'u', before: { n: 1 }, after: { n: 2 } },
    { id: 1, type: 'INSERT', data: [{ n: 1 }] },
    { database: 'd', type: 'insert', data: 'text' },
    { table: 't', op_type: 'sale' },
    { table: 't', op_type: 'sale', pos: 3 },
    { specversion: '1.0', type: 'com.example.order', data: { before: {}, after: {} } },
    { specversion: '1.0', iodebeziumop: 'c', data: { total: 3 } },
  ]) {
    t.equal(read(null, row), null, JSON.stringify(row))
  }
  t.equal(read('none', { ...maxwell, type: 'insert', data: {} }), null)
})

t.test('under a named format, a record in another is bad', async (t) => {
  for (const format of ['debezium', 'mongodb', 'goldengate', 'maxwell', 'canal']) {
    t.throws(() => read(format, { id: 1 }), new BadRecordError(`The record is no change in change.format=${format}`))
    t.throws(() => read(format, 'text'), /check value\.converter/)
    t.equal(read(format, null), null)
  }
})

t.test('Maxwell', async (t) => {
  const update = { ...maxwell, type: 'update', data: { Id: 2, v: 'a' }, old: { Id: 1 } }
  for (const key of [{ 'pk.id': 2n }, '["d","t",[{"id":2}]]', Buffer.from('{"pk.id":2}')]) {
    t.strictSame(outline(read('maxwell', update, key)), ['delete {"Id":1} null', 'create {"Id":2} {"Id":2,"v":"a"}'])
  }
  const noNulls = { ...maxwell, type: 'update', primary_key_columns: ['id'], data: { id: 1 }, old: { v: 'a' } }
  t.strictSame(outline(read('maxwell', noNulls)), ['update {"id":1} {"id":1,"v":null}'])
  const bootstrap = { ...maxwell, type: 'bootstrap-insert', position: 'binlog.000002:4', data: { v: 'a' } }
  t.hasStrict(read('maxwell', bootstrap, { _uuid: 'x' }), [
    { operation: 'read', key: { value: null }, position: (2n << 32n) + 4n },
  ])
  t.strictSame(read('maxwell', { ...maxwell, type: 'bootstrap-start', data: {} }), [])
  t.throws(() => read('maxwell', { ...update, reason: 'RecordTooLargeException' }), /sent only its key/)
})

t.test('Canal', async (t) => {
  const insert = (type, text) => ({
    ...canal,
    type: 'INSERT',
    mysqlType: { id: 'int', v: type },
    data: [{ id: '1', v: text }],
  })
  for (const [type, text, json] of [
    ['int(10) unsigned zerofill', '4294967295', '4294967295'],
    ['DECIMAL(6,3)', '1.5', '1.500'],
    ['decimal', '1.25', '1.25'],
    ['double', '1.0E10', '10000000000'],
    ["enum('7','a,b')", '2', '"a,b"'],
    ["set('a','b')", '0', '""'],
    ['varchar(4)', '1500', '"1500"'],
  ]) {
    t.strictSame(outline(read(null, insert(type, text))), [`create {"id":1} {"id":1,"v":${json}}`], type)
  }
  for (const [type, text] of [
    ['int', '1.5'],
    ['tinyint', '99999'],
    ["enum('a')", '2'],
    ['blob', '€'],
    ['double', ''],
  ]) {
    t.throws(() => read(null, insert(type, text)), /The column "v" does not fit its mysqlType/, type)
  }
  const [one, other] = ['1', '2'].map((text) => read(null, insert('int', text))[0].rowSchema)
  t.equal(one, other, 'the rows of a table share a schema')
  t.strictSame(outline(read(null, { type: 'DELETE', data: [{ id: 1 }] })), ['delete null null'], "Flink's has no names")
  t.throws(() => read(null, { ...canal, type: 'UPDATE', data: [{ v: 'a' }] }), /lacks "id", a column of its key/)
})

t.test('GoldenGate', async (t) => {
  t.hasStrict(read(null, { ...goldenGate, op_type: 'T' }), [
    { operation: 'truncate', database: 'PDB', namespace: 'S', table: 'T', position: 10_000_000_002n },
  ])
  t.strictSame(outline(read(null, { ...goldenGate, op_type: 'U', before: { ID: 1 }, after: { V: null } })), [
    'update {"ID":1} {"ID":1,"V":null}',
  ])
  t.strictSame(outline(read(null, { ...goldenGate, op_type: 'D', ID: 1, V: 'a' })), ['delete {"ID":1} null'], 'by row')
  t.throws(() => read(null, { ...goldenGate, op_type: 'X', after: { ID: 1 } }), /op_type must be/)
})

t.test('MongoDB', async (t) => {
  for (const [text, json] of [
    ['{"$date":"2031-05-10T06:07:08.123Z"}', '"2031-05-10T06:07:08.123Z"'],
    ['{"$date":{"$numberLong":"-1"}}', '"1969-12-31T23:59:59.999Z"'],
    ['{"$binary":{"base64":"AP8=","subType":"00"}}', '"AP8="'],
    ['[{"$numberInt":"1"},{"$numberDecimal":"1E+3"},{"$numberDouble":"-0.5"}]', '[1,1000,-0.5]'],
    ['[-Infinity,"NaN \\" NaN"]', '["-Infinity","NaN \\" NaN"]'],
    ['{"$timestamp":{"t":1,"i":2}}', '{"$timestamp":{"t":1,"i":2}}'],
  ]) {
    t.strictSame(outline(read(null, { ...mongo, op: 'c', after: `{"_id":1,"v":${text}}` })), [
      `create {"_id":1} {"_id":1,"v":${json}}`,
    ])
  }
  t.strictSame(outline(read(null, { ...mongo, op: 'd' }, { id: '"k"' })), ['delete {"_id":"k"} null'])
  const nested = { ...mongo, op: 'u', after: null, updateDescription: { updatedFields: '{"to.zip":1}' } }
  t.throws(() => read(null, nested, { id: '1' }), /capture\.mode=change_streams_update_full/)
})

t.test("only a MongoDB tombstone's key becomes an _id", async (t) => {
  const fromMongo = [{ key: '__debezium.context.connectorName', schema: null, value: 'mongodb' }]
  const keyOf = (id, headers = [], format = null) =>
    tombstoneKey(testRecord({ key: { id }, keySchema: null, value: null, headers }), format).value
  t.strictSame(keyOf('{"$oid": "65f0"}'), { _id: '65f0' })
  t.strictSame(keyOf('"k"', fromMongo), { _id: 'k' })
  t.strictSame(keyOf('7', [], 'mongodb'), { _id: 7n })
  t.strictSame(keyOf('7'), { id: '7' })
  t.strictSame(keyOf('1'.repeat(24), fromMongo), { id: '1'.repeat(24) }, 'an ObjectId that a transform has unwrapped')
})

t.test('a CloudEvent gives the envelope that it was made from', async (t) => {
  const convert = await createConverter('CloudEventsConverter')
  const { schema, value } = convert(recordedChanges('cloud-events')[1].value)
  const envelope = unwrapCloudEvent(testRecord({ value, valueSchema: schema })).value
  const [xid, lsn] = value.iodebeziumtxid.split(':')
  t.hasStrict(envelope, {
    op: 'c',
    source: { connector: 'postgresql', table: 't', txId: BigInt(xid), lsn: BigInt(lsn) },
    transaction: { id: `${xid}:${lsn}`, total_order: 1n, data_collection_order: 1n },
  })
  const bare = {
    specversion: '1.0',
    type: 'io.debezium.connector.mysql.DataChangeEvent',
    data: { before: { id: 1 }, after: null },
  }
  t.hasStrict(read(null, bare), [{ operation: 'delete', source: { connector: 'mysql' } }])
})

t.test('a damaged message is read or refused, and never trips a reader', async (t) => {
  const samples = ['canal', 'maxwell', 'mongodb-partial'].flatMap((name) =>
    recordedChanges(name).flatMap(({ value }) => (value ? [[name.split('-')[0], JSON.parse(value)]] : [])),
  )
  samples.push(['goldengate', { ...goldenGate, op_type: 'U', before: { ID: 1 }, after: { ID: 2 } }])
  const survives = fc.property(fc.constantFrom(...samples), fc.nat(), fc.jsonValue(), ([format, message], at, json) => {
    const names = Object.keys(message)
    try {
      outline(read(format, { ...message, [names[at % names.length]]: json }, { id: '1' }))
    } catch (error) {
      if (!(error instanceof BadRecordError || error instanceof FatalError)) throw error
    }
  })
  t.doesNotThrow(() => fc.assert(survives, { seed: 22, numRuns: 3000 }))
})

const canalStatement = (type: string, sql: string) => ({ ...canal, isDdl: true, data: null, type, sql })

t.test("Canal's drop of a table empties it, unless the table is a temporary one", async (t) => {
  const operations = (sql: string) => read('canal', canalStatement('ERASE', sql)).map(({ operation }) => operation)
  t.same(operations('DROP TABLE `t` /* generated by server */'), ['truncate'])
  t.same(operations('DROP /*!40005 TEMPORARY */ TABLE IF EXISTS `t`'), [])
  t.same(operations('DROP TEMPORARY TABLE t'), [])
})

for (const [sink, raw] of [
  [search[0], { 'connection.url': 'search:9200' }],
  [hbase[0], { 'hbase.zookeeper.quorum': 'zk', layout: 'columns' }],
  [topicTree, { 'mqtt.url': 'mqtt://broker' }],
] as const) {
  t.test(`${sink.name} refuses a statement that changes rows with no message for them`, async (t) => {
    const encode = async (format: string, value: object) => {
      const rawConfig = { ...raw, 'change.format': format }
      const encoder = await sink.encoder(sink.config.parse(rawConfig), () => null, {
        transactionFormat: null,
        rawConfig,
      })
      return [encoder(testRecord({ value: parsed(value), valueSchema: null }), { key: null, value: null }) ?? []].flat()
    }
    const refusal = { name: 'BadRecordError', message: /altered the table t/ }
    t.same(await encode('canal', canalStatement('ALTER', 'alter table t add n int')), [])
    await t.rejects(encode('canal', canalStatement('ALTER', "alter table t add tier text default 'free'")), refusal)
    await t.rejects(encode('canal', canalStatement('ERASE', 'drop table t, u')), refusal)
    await t.rejects(
      encode('maxwell', { ...maxwell, type: 'table-alter', sql: 'alter table t change v w text' }),
      refusal,
    )
    await t.rejects(encode('maxwell', { ...maxwell, type: 'table-drop', sql: 'drop table t' }), refusal)
  })
}
