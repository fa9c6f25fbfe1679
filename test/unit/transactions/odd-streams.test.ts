// Streams that the model source does not write: ids with no position, renamed topics, positions that fall.
import t from 'tap'
import type { Written } from '../../support/model-source.ts'
import { Driver } from './driver.ts'

const MARKERS = 's.transaction'
const GTID = '3e11fa47-71ca-11e1-9e33-c80aa9429562:'
let clock = 1e6

interface Placing {
  topic?: string
  partition?: number
  start?: string
  hasKey?: boolean
  inTable?: number
}

function marker(status: 'BEGIN' | 'END', id: string, counts?: Record<string, number>) {
  const collections = counts && Object.entries(counts).map(([name, n]) => ({ data_collection: name, event_count: n }))
  const total = collections?.reduce((sum, it) => sum + it.event_count, 0)
  const value = { status, id, ts_ms: 1000, event_count: total ?? null, data_collections: collections ?? null }
  return { topic: MARKERS, partition: 0, timestamp: clock++, key: { id }, headers: [], value } as Written
}

function row(id: string, table: string, key: number, order: number, source: object, placing: Placing = {}) {
  const { topic = `s.p.${table}`, partition = 0, start, hasKey = true, inTable = order } = placing
  const value = {
    ...{ op: 'c', before: null, after: { id: key } },
    source: { name: 's', schema: 'p', table, ts_ms: 1000, ...source },
    transaction: { id, total_order: order, data_collection_order: inTable },
  }
  const headers = start ? [{ key: '__debezium.context.runId', value: start, schema: null }] : []
  const change = `${table}${key}`
  return { topic, partition, timestamp: clock++, key: hasKey ? { id: key } : null, headers, change, value } as Written
}

const oneRow = (id: string, table: string, key: number, source: object) => [
  marker('BEGIN', id),
  row(id, table, key, 1, source),
  marker('END', id, { [`p.${table}`]: 1 }),
]
const onOracle = (n: number, table: string) => oneRow(`t${n}`, table, n, { commit_scn: `${n}5`, scn: `${n}4` })
const atLsn = (n: number) => ({ lsn: n * 100, sequence: `[${n > 1 ? `"${n * 100 - 50}"` : null},"${n * 100}"]` })
const onPostgres = (n: number, placing?: Placing) => [
  marker('BEGIN', `${n}:${n * 100}`),
  row(`${n}:${n * 100}`, 'a', n, 1, atLsn(n), placing),
  marker('END', `${n}:${n * 100 + 50}`, { 'p.a': 1 }),
]

const driverOf = (topics: Record<string, number>, config = {}) =>
  new Driver({ partitions: { [MARKERS]: 1, ...topics }, config: { 'transaction.topic': MARKERS, ...config } })
const appliedBy = ({ applied }: Driver) =>
  applied.map(({ records }) => records.map(({ change }) => change).join('+')).join(' ')
const TWO_TABLES = { 's.p.a': 1, 's.p.b': 1 }

await t.test('a table joins after ENDs that had no position, since their rows were not read', async (t) => {
  const driver = driverOf(TWO_TABLES).subscribe(['s.p.a'])
  driver.produce([...onOracle(1, 'a'), ...[2, 3, 4].flatMap((n) => onOracle(n, 'b'))]).settle()
  t.equal(appliedBy(driver.subscribe(['s.p.a', 's.p.b']).settle()), 'a1 b2 b3 b4')
})

await t.test('the row of a table that is not waited for follows an END with no position', async (t) => {
  const driver = driverOf(TWO_TABLES, { 'transaction.tables': 'p.a' }).produce(onOracle(1, 'a'))
  const [begin, late, end] = onOracle(2, 'b')
  t.equal(appliedBy(driver.produce([begin, end]).settle().produce([late]).settle()), 'a1 b2')
})

await t.test('a topic that only looks like a table of its own has the rows of another', async (t) => {
  const driver = driverOf({ 's.p.a': 1, 's.p.all': 1 }).produce(onPostgres(1)).settle()
  driver.produce([
    marker('BEGIN', '2:200'),
    row('2:200', 'a', 2, 1, atLsn(2)),
    row('2:201', 'shard', 2, 2, { ...atLsn(2), lsn: 201 }, { topic: 's.p.all', inTable: 1 }),
    marker('END', '2:250', { 'p.a': 1, 'p.shard': 1 }),
  ])
  t.strictSame(appliedBy(driver.settle()).split(/[ +]/), ['a1', 'a2', 'shard2'])
})

await t.test('a position or a time that falls drops nothing, unless it is a commit position', async (t) => {
  for (const sources of [
    ['100', '90', '110'].map((scn) => ({ scn })),
    [1005, 1003, 1010].map((ts_ms) => ({ ts_ms })),
  ]) {
    const driver = driverOf(TWO_TABLES)
    sources.forEach((source, n) => driver.produce(oneRow(`t${n}`, 'a', n, source)).settle())
    t.equal(appliedBy(driver), 'a0 a1 a2')
  }
})

await t.test('a GTID fills the oldest of many holes', async (t) => {
  const numbers = [...Array.from({ length: 14 }, (_, n) => 2 * n + 1), 2, 28]
  const driver = driverOf(TWO_TABLES)
  for (const n of numbers) driver.produce(oneRow(GTID + n, 'a', n, { pos: clock, row: 0 })).settle()
  t.equal(appliedBy(driver), numbers.map((n) => `a${n}`).join(' '))
})

await t.test('with no BEGINs, rows from before a renumbering are read before the END is believed', async (t) => {
  const driver = driverOf({ 's.p.a': 2 }).produce(onPostgres(1)).settle()
  driver.produce([row('2:200', 'a', 2, 1, atLsn(2), { start: 'x' })])
  clock += 9000
  driver.produce([
    row('2:200', 'a', 3, 1, atLsn(2), { start: 'y', partition: 1 }),
    marker('END', '2:250', { 'p.a': 1 }),
  ])
  driver.read({ topic: MARKERS, partition: 0 })
  driver.read({ topic: 's.p.a', partition: 1 })
  driver.write()
  t.equal(appliedBy(driver.settle()), 'a1 a2+a3')
})

await t.test('SQL Server sends again more rows with no key than are remembered one by one', async (t) => {
  const id = '00000025:00000008:0020'
  const sourceOf = (n: number) => ({ db: 'd', change_lsn: `00000025:00000007:${n.toString(16).padStart(4, '0')}` })
  const sent = (start: string) => [
    marker('BEGIN', id),
    ...Array.from({ length: 60 }, (_, n) =>
      row(id, 'a', n, n + 1, sourceOf(n + 1), { topic: 's.d.p.a', partition: n % 2, hasKey: false, start }),
    ),
    marker('END', id, { 'd.p.a': 60 }),
  ]
  const driver = driverOf({ 's.d.p.a': 2 }).produce(sent('x')).settle()
  clock += 9000
  driver.produce(sent('y')).settle()
  t.strictSame([driver.applied.flatMap(({ records }) => records).length, driver.accounts.repeats], [60, 60])
})
