import { isDeepStrictEqual } from 'node:util'
import fc from 'fast-check'
import t from 'tap'
import { SourceHighWater } from '../../../runtime/transactions/high-water/source-marks.ts'
import { digestOf } from '../../../runtime/transactions/marks/digest.ts'
import { BLANK_MARK, Kind, Trait, type Mark } from '../../../runtime/transactions/marks/mark.ts'
import { binlog, mariadb, mysql as mysqlGtids } from '../../../runtime/transactions/sources/mysql.ts'
import { oracle as oracleSource } from '../../../runtime/transactions/sources/oracle.ts'
import { postgres } from '../../../runtime/transactions/sources/postgres.ts'
import type { Source } from '../../../runtime/transactions/sources/source.ts'
import { sqlServer } from '../../../runtime/transactions/sources/sqlserver.ts'
import { toStored } from '../../../runtime/transactions/checkpoint.ts'
import { IndexedRecord } from '../../../sdk/index.ts'
import { createMarking, formatOf, skippedRecords, transactionConfig } from '../../../runtime/transactions/index.ts'
import { Decimal } from '../../../sdk/index.ts'
import type { SinkRecord, Struct, Value } from '../../../sdk/index.ts'

const marking = createMarking(transactionConfig.parse({ 'transaction.topic': 'x.transaction' }))

function read(value: Value, topic = 'x.transaction', key: Value = null) {
  const origin = { topic, partition: 0 }
  const record: SinkRecord = {
    ...origin,
    origin,
    offset: 0n,
    timestamp: 0,
    key,
    value,
    headers: [],
    keySchema: null,
    valueSchema: null,
  }
  return marking.read(new IndexedRecord().adopt(record)) as Mark
}

const copyOf = (mark: Mark) => Object.fromEntries(Object.keys(BLANK_MARK).map((field) => [field, mark[field]]))

const end = (id: string, ...tables: string[]) => ({
  status: 'END',
  id,
  event_count: tables.length,
  data_collections: tables.map((data_collection) => ({ data_collection, event_count: 1n })),
})
const row = (id: string, source: Struct) => ({
  op: 'u',
  source,
  transaction: { id, total_order: 2n, data_collection_order: 1 },
})

await t.test('a row and its END agree on the transaction and the table', async (t) => {
  const uuid = '3E11FA47-71CA-11E1-9E33-C80AA9429562'
  const mysql = { db: 'shop', table: 'a', file: 'log.1', pos: 9, row: 0 }
  const oracle = { db: 'PDB', schema: 'SHOP', table: 'A', scn: '7', commit_scn: '9007199254740993' }
  const cases: [Source, string, string, string, Struct][] = [
    [postgres, '571:40', '571:9007199254740993', 'public.a', { db: 'shop', schema: 'public', table: 'a' }],
    [mysqlGtids, `${uuid}:23`, `${uuid}:23`, 'shop.a', mysql],
    [mysqlGtids, `${uuid}:tag:23`, `${uuid}:tag:23`, 'shop.a', mysql],
    [mariadb, '0-1-5', '0-1-5', 'shop.a', mysql],
    [binlog, 'file=log.1,pos=4', 'file=log.1,pos=4', 'shop.a', mysql],
    [oracleSource, '0a001b00c5030000', '0a001b00c5030000', 'PDB.SHOP.A', oracle],
    [oracleSource, '5.6.641', '5.6.641', 'PDB.SHOP.A', oracle],
    [
      sqlServer,
      '00000025:00000d08:0025',
      '00000025:00000d08:0025',
      'shop.dbo.a',
      { db: 'shop', schema: 'dbo', table: 'a', change_lsn: 'fffffff5:00000d08:0021' },
    ],
  ]
  for (const [kind, rowId, endId, table, source] of cases) {
    const marks = [read(row(rowId, source), 'x.a'), read(end(endId, table))]
    t.strictSame([marks[0].source, marks[0].id, [marks[0].table]], [kind, marks[1].id, marks[1].tables], endId)
    const unpacked = marking.unpack(structuredClone(marking.pack(marks)))
    t.strictSame(
      marks.map((_, index) => copyOf(unpacked.at(index))),
      marks,
    )
  }
  t.equal(read(end('571:9007199254740993')).commit, 9007199254740993n)
  t.equal(read(row('5.6.641', oracle)).commit, 9007199254740993n)
})

await t.test('records outside transactions', async (t) => {
  const source = { file: 'log.1', pos: 9n }
  const kinds: [string, Mark, Kind, boolean][] = [
    ['tombstone', read(null), Kind.tombstone, false],
    ['heartbeat', read({ ts_ms: 1n }, 'beat.x', { serverName: 'x' }), Kind.heartbeat, false],
    ['a row that only looks like one', read({ ts_ms: 1n }, 'x.ticks'), Kind.loose, true],
    ['a row that only looks like a marker', read({ status: 'END', id: '1' }, 'x.jobs'), Kind.loose, true],
    ['text', read('hello'), Kind.loose, true],
    ['snapshot', read({ op: 'r', source: { snapshot: 'last' } }), Kind.snapshot, true],
    ['snapshot as inserts', read({ op: 'c', source: { snapshot: 'true' } }), Kind.snapshot, true],
    ['incremental snapshot', read({ op: 'r', source: { snapshot: 'incremental' } }), Kind.loose, true],
    ['DDL', read({ ddl: 'ALTER', source }), Kind.event, true],
    ['DDL of a snapshot', read({ ddl: 'CREATE', source: { ...source, snapshot: 'true' } }), Kind.loose, true],
    ["MariaDB's truncate", read({ ...row('0-1-5', source), op: 't' }), Kind.event, true],
  ]
  for (const [name, mark, kind, isData] of kinds) t.strictSame([mark.kind, marking.isData(mark)], [kind, isData], name)
  t.equal(read({ op: 'c', source: {}, transaction: null }).trait, Trait.unattributed)
})

await t.test('a record whose place cannot be told is refused', async (t) => {
  t.throws(() => read(end('')), /its transaction id is/)
  t.throws(() => read({ ...end('1:2'), event_count: 3 }), /lists no data_collections/)
  t.throws(() => read({ op: 'c', source: { table: 'a' }, transaction: { id: '1:2' } }), /total_order is not a count/)
  t.throws(() => read(row('lsid-9:4', { collection: 'a' })), /no source\.table/)
  t.throws(() => read(end('1:2'), 'y.transaction'), /transaction\.topic is x\.transaction/)
  t.throws(() => read({ schema: null, payload: end('1:2') }), { hint: /schemas\.enable=true/ })
  t.throws(() => read(JSON.stringify(end('1:2'))), { hint: /JsonConverter/ })
})

await t.test('the settings', async (t) => {
  const format = (raw: Record<string, string>) => formatOf(transactionConfig.parse(raw))
  t.strictSame([format({}), format({ 'transaction.topic': ' x ' })], [null, 'debezium'])
  t.throws(() => format({ 'transaction.format': 'debezium' }), /needs transaction\.topic/)
  t.throws(() => format({ 'transaction.topic': 'a,b' }), /name of one topic/)
  const isSkipped = skippedRecords(transactionConfig.parse({ 'transaction.skip': '571, x.a:2:40' }))
  t.strictSame(
    [40n, 41n].map((offset) => isSkipped({ topic: 'x.a', partition: 2 }, offset)),
    [true, false],
  )
})

await t.test('applied GTIDs keep their holes, and stay small', async (t) => {
  const at = (stream: string, commit: bigint) => ({
    ...BLANK_MARK,
    source: mysqlGtids,
    id: `${stream}:${commit}`,
    stream,
    commit,
  })
  const keepsHoles = fc.property(fc.array(fc.bigInt(2n, 24n), { maxLength: 40 }), (added) => {
    const marks = new SourceHighWater()
    for (const number of [1n, ...added]) marks.advance(at('s', number), 0, false)
    const loaded = new SourceHighWater(marks.save())
    const numbers = Array.from({ length: 30 }, (_, index) => BigInt(index + 2))
    return numbers.every((it) => loaded.covers(at('s', it)) === added.includes(it))
  })
  t.equal(fc.check(keepsHoles, { seed: 1 }).failed, false)

  const marks = new SourceHighWater()
  const server = (index: number) => String(index).padEnd(36, '-')
  for (let index = 0; index < 50; index++) {
    for (let number = 0n; number < 100n; number++) marks.advance(at(server(index), 10n ** 11n + 2n * number), 0, false)
  }
  t.ok(
    JSON.stringify(toStored({ source: { marks: marks.save() } })).length < 2800,
    'Kafka keeps 4,096 bytes with an offset',
  )
  t.ok(marks.covers(at(server(49), 10n ** 11n)))
})

await t.test('a digest tells values apart', async (t) => {
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.oneof(
        fc.constant(null),
        fc.boolean(),
        fc.integer(),
        fc.bigInt(),
        fc.string({ unit: 'binary' }),
        fc.uint8Array(),
      ),
      fc.array(tie('value'), { maxLength: 3 }),
      fc.record({ a: tie('value'), b: tie('value') }, { noNullPrototype: true }),
    ),
  }))
  const isExact = fc.property(value, value, (one, other) => {
    const isStable = digestOf([one]) === digestOf([structuredClone(one)])
    return isStable && (digestOf([one]) === digestOf([other])) === isDeepStrictEqual(one, other)
  })
  t.equal(fc.check(isExact, { seed: 1, numRuns: 2000 }).failed, false)

  const near = [
    ['ab', 'c'],
    ['a', 'bc'],
    ['c', 'ab'],
    [new Decimal(15n, 1)],
    [new Decimal(150n, 2)],
    [null, 1n],
    [1n, null],
  ]
  const rows = Array.from({ length: 200_000 }, (_, id) => [{ id: BigInt(id), name: `row ${id % 1000}` }])
  const digests = [...near, ...rows].map(digestOf)
  t.equal(new Set(digests).size, digests.length)
  t.equal(digestOf(['public.a', 'c', { id: 1n }]), -8540849991910083137n, 'and stays as checkpoints have stored it')
})
