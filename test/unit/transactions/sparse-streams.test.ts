// Streams with less in them than a current Debezium sends, as old releases and generated test data have.
import t from 'tap'
import type { Struct, TopicPartition } from '../../../sdk/index.ts'
import type { Written } from '../../support/model-source.ts'
import { Driver } from './driver.ts'

/** How a stream spells its `n`th transaction. A step is a record's place in it: 0 for BEGIN, 9 for END. */
interface Spelling {
  id(n: number, step: number): string
  source(n: number, step: number): Struct
}

const lsn = (n: number, step: number) => 100 * n + step
const withLsn = (n: number, step: number) => ({ lsn: lsn(n, step) })

const SPELLINGS: Record<string, Spelling> = {
  'an id with the LSN of each record': { id: (n, step) => `${n}:${lsn(n, step)}`, source: withLsn },
  'an id with the LSN of the commit': { id: (n) => `${n}:${lsn(n, 9)}`, source: withLsn },
  'an id with the LSN of the BEGIN': { id: (n) => `${n}:${lsn(n, 0)}`, source: withLsn },
  'one LSN for the whole transaction': { id: (n) => `${n}:${lsn(n, 0)}`, source: (n) => withLsn(n, 0) },
  'an LSN in the id alone': { id: (n) => `${n}:${lsn(n, 0)}`, source: () => ({}) },
  'an id with the LSN of the commit, on rows logged before the previous commit': {
    id: (n) => `${n}:${lsn(n + 5, 9)}`,
    source: withLsn,
  },
  'a plain xid and a sequence, as in Debezium 1.9': {
    id: (n) => String(1000 - n),
    source: (n, step) => ({
      lsn: lsn(n, step),
      sequence: `[${n === 1 ? null : `"${lsn(n + 5, 9)}"`},"${lsn(n, step)}"]`,
    }),
  },
  'a plain xid and an LSN': { id: (n) => String(1000 - n), source: withLsn },
  'a name and no position': { id: (n) => `tx-${n}`, source: () => ({}) },
  'a UUID and no position': { id: (n) => `3e11fa47-71ca-11e1-9e33-${String(n).padStart(12, '0')}`, source: () => ({}) },
}

const LAYOUTS: Record<string, Record<string, number>> = {
  separate: { 'bank.transaction': 1, 'bank.public.a': 2, 'bank.public.b': 1 },
  mixed: { 'bank.all': 1 },
  keyed: { 'bank.all': 3 },
}

interface Style {
  spelling?: Spelling
  layout?: string
  hasBegins?: boolean
  /** Between one record's Kafka timestamp and the next. */
  gapMs?: number
}

function setUp({ spelling = Object.values(SPELLINGS)[0], layout = 'separate', hasBegins = true, gapMs = 1 }: Style) {
  const markerTopic = layout === 'separate' ? 'bank.transaction' : 'bank.all'
  let clock = 0
  const write = (n: number, topic: string, value: Struct, change?: string): Written => {
    if (layout !== 'separate') topic = markerTopic
    const partition = n % LAYOUTS[layout][topic]
    return { topic, partition, timestamp: (clock += gapMs), key: null, value, headers: [], change }
  }
  const transaction = (n: number) => {
    const begin = write(n, markerTopic, { status: 'BEGIN', id: spelling.id(n, 0) })
    const rows = ['a', 'b', 'a'].map((table, index) => {
      const step = index + 1
      const source = { name: 'bank', schema: 'public', table, ts_ms: n, ...spelling.source(n, step) }
      const block = { id: spelling.id(n, step), total_order: step, data_collection_order: step === 3 ? 2 : 1 }
      return write(n, `bank.public.${table}`, { op: 'c', after: { step }, source, transaction: block }, `${n}.${step}`)
    })
    const data_collections = [
      { data_collection: 'public.a', event_count: 2 },
      { data_collection: 'public.b', event_count: 1 },
    ]
    const end = write(n, markerTopic, { status: 'END', id: spelling.id(n, 9), event_count: 3, data_collections })
    return [...(hasBegins ? [begin] : []), ...rows, end]
  }
  const snapshotRow = (table: string, snapshot: string) =>
    write(0, `bank.public.${table}`, { op: 'r', source: { schema: 'public', table, snapshot } }, table)
  const sink = (seed = 1, startAt?: (origin: TopicPartition) => number) =>
    new Driver({
      partitions: LAYOUTS[layout],
      config: { 'transaction.topic': markerTopic },
      needsParents: ({ change }) => change === 'b',
      seed,
      startAt,
    })
  return { transaction, snapshotRow, sink }
}

const range = (from: number, to: number) => Array.from({ length: to - from + 1 }, (_, index) => from + index)
const changes = ({ applied }: Driver) => applied.map(({ records }) => records.map(({ change }) => change).join(' '))
const whole = (numbers: number[]) => numbers.map((n) => `${n}.1 ${n}.2 ${n}.3`)

for (const [name, spelling] of Object.entries(SPELLINGS)) {
  await t.test(name, async (t) => {
    for (const layout of ['separate', 'mixed']) {
      for (const [seed, style] of [{ gapMs: 0 }, { gapMs: 60_000 }, { hasBegins: false }].entries()) {
        const { transaction, sink } = setUp({ spelling, layout, ...style })
        const driver = sink(seed).produce(range(1, 200).flatMap(transaction))
        driver.churn(60, { restarts: 0.1 }).settle()
        driver.produce(transaction(200)).settle().restart()
        driver.produce(range(20, 203).flatMap(transaction)).churn(60).settle()
        const label = `${layout} ${JSON.stringify(style)}, with resends`
        t.strictSame([changes(driver), driver.lag], [whole(range(1, 203)), 0], label)
      }
    }
  })
}

await t.test('in a keyed topic, the lack of a sequence does not prove that a transaction is the first', async (t) => {
  const { transaction, sink } = setUp({ layout: 'keyed' })
  const [first, second] = [transaction(1), transaction(2)]
  const driver = sink().produce(second).settle({ until: 0 })
  t.strictSame(changes(driver.produce(first).settle()), whole([1, 2]))
})

await t.test('ids that are too many to store, with no position and no source time', async (t) => {
  const { transaction, sink } = setUp({ spelling: { id: (n) => `tx-${n}`, source: () => ({ ts_ms: 0 }) } })
  const driver = sink().produce(range(1, 600).flatMap(transaction))
  for (const { origin } of driver.stored) driver.read(origin)
  driver.dieAfter(500).settle()
  t.strictSame([changes(driver), driver.lag], [whole(range(1, 600)), 0], 'a restart in mid-batch doubles nothing')
})

await t.test('a keyed topic with plain ids', async (t) => {
  const { transaction, sink } = setUp({ layout: 'keyed', spelling: SPELLINGS['a plain xid and an LSN'], gapMs: 0 })
  const driver = sink().produce(range(1, 30).flatMap(transaction))
  t.strictSame(changes(driver.churn(60).settle()), whole(range(1, 30)), 'is merged by LSN')

  const bare = setUp({ layout: 'keyed', spelling: SPELLINGS['a name and no position'] })
  t.throws(() => bare.sink().produce(bare.transaction(1)).settle(), /tx-1 has no position in the source's log/)
})

await t.test(
  'in a keyed topic, a second transaction that names no predecessor is not taken for a resend',
  async (t) => {
    const source = (n: number, step: number) => ({ lsn: lsn(n, step), sequence: `[null,"${lsn(n, step)}"]` })
    const { transaction, sink } = setUp({ layout: 'keyed', spelling: { id: (n) => `${n}:${lsn(n, 9)}`, source } })
    const [first, second] = [transaction(1), transaction(2)]
    const driver = sink().produce(second).settle().produce(first)
    t.throws(() => driver.settle(), /Transaction 1 turned up/)
  },
)

await t.test('a transaction that begins before an earlier one ends has not lost its END', async (t) => {
  const { transaction, sink } = setUp({})
  const records = [transaction(1), transaction(2)]
  const interleaved = range(0, 4).flatMap((step) => records.map((it) => it[step]))
  const byTransaction = (x: Written, y: Written) => (x.change && y.change ? x.change.localeCompare(y.change) : 0)
  const markers = interleaved.filter(({ change }) => !change)
  const rows = interleaved.filter(({ change }) => change).sort(byTransaction)
  t.strictSame(changes(sink().produce(markers).produce(rows).settle()), whole([1, 2]))
})

await t.test('with no BEGINs, a start in mid-stream excuses no transaction that came later', async (t) => {
  const { transaction, sink } = setUp({ hasBegins: false })
  const before = [1, 2].flatMap(transaction)
  const driver = sink(
    1,
    ({ topic, partition }) => before.filter((it) => it.topic === topic && it.partition === partition).length,
  )
  driver.produce(before).settle().produce(transaction(3)).settle()
  const fourth = transaction(4)
  const isLate = ({ topic }: Written) => topic === 'bank.public.a'
  t.strictSame(changes(driver.produce(fourth.filter((it) => !isLate(it))).settle()), whole([3]))
  t.strictSame(changes(driver.produce(fourth.filter(isLate)).settle()), whole([3, 4]))
})

await t.test('a snapshot that marks neither its first row nor its last ends after a silence', async (t) => {
  const { snapshotRow, sink } = setUp({})
  const driver = sink().produce([snapshotRow('b', 'true'), snapshotRow('a', 'true')])
  t.strictSame(changes(driver.settle({ until: 0 })), ['a'])
  t.strictSame([changes(driver.settle()), driver.lag], [['a', 'b'], 0])

  const marked = sink().produce([snapshotRow('a', 'first'), snapshotRow('b', 'true')])
  marked.settle().restart()
  t.strictSame(changes(marked.settle()), ['a'], 'one that marked its first row will mark its last')
})
