import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import t, { type Test } from 'tap'
import { BLANK_MARK, Kind, type Mark } from '../../../runtime/transactions/marks/mark.ts'
import { postgres } from '../../../runtime/transactions/sources/postgres.ts'
import { createSequencer, transactionConfig } from '../../../runtime/transactions/index.ts'
import type { Arrival, SpillStore } from '../../../runtime/transactions/contract.ts'

setFlagsFromString('--expose-gc')
const collectGarbage = runInNewContext('gc') as () => void

function heapUsed() {
  collectGarbage()
  return process.memoryUsage().heapUsed
}

// Holding even 10 bytes for each record would break the bound.
const RECORDS = 400_000
const MAX_GROWTH = 4_000_000
const BUDGET = 1_000_000
const BATCH = 2000

const [markers, first, second] = [
  { topic: 'x.transaction', partition: 0 },
  { topic: 'x.public.a', partition: 0 },
  { topic: 'x.public.a', partition: 1 },
]
type Origin = typeof markers

const base = { ...BLANK_MARK, source: postgres }
const row = (id: number, order: number, start = 'one'): Mark => {
  const place = BigInt(id * 10 + order)
  return {
    ...base,
    kind: Kind.row,
    id: String(id),
    commit: place + 1n,
    previous: BigInt(id === 1 ? 0 : id * 10),
    place,
    order,
    tableOrder: order,
    table: 'public.a',
    start,
    hasKey: true,
  }
}
const marker = (kind: Kind, id: number, count: number): Mark => {
  const commit = kind === Kind.end ? BigInt(id * 10 + Math.max(count + 1, 10)) : -1n
  return { ...base, kind, id: String(id), commit, tables: ['public.a'], counts: [count] }
}

/** Records are functions of their offset, so that a spilled piece is two numbers, as small as on a disk. */
function setUp(markAt: (origin: Origin, offset: number) => Mark) {
  const make = (origin: Origin, from: number, count: number): Arrival[] =>
    Array.from({ length: count }, (_, index) => {
      const offset = from + index
      return {
        origin,
        offset: BigInt(offset),
        timestamp: 0,
        mark: markAt(origin, offset),
        outputs: [],
        failure: null,
        size: 400,
      }
    })
  const piece = (origin: Origin, from: number, count: number) => ({ read: () => make(origin, from, count), free() {} })
  const store = {
    put: (arrivals) => piece(arrivals[0].origin, Number(arrivals[0].offset), arrivals.length),
  } as SpillStore
  const sequencer = createSequencer({
    config: transactionConfig.parse({ 'transaction.topic': markers.topic }),
    positions: [markers, first, second].map((origin) => ({ origin, resumeOffset: 0n })),
    isDataTopic: (topic) => topic === first.topic,
    store,
    subscription: '',
    notify() {},
    omit() {},
  })
  const ends = new Map<Origin, bigint>([markers, first, second].map((origin) => [origin, 0n]))
  const before = heapUsed()
  const outcome = { growth: 0, heldBytes: 0, rows: 0, units: 0, isInOrder: true }
  const measure = () => (outcome.growth = Math.max(outcome.growth, heapUsed() - before))

  function feed(origin: Origin, count: number) {
    for (let from = Number(ends.get(origin)), to = from + count; from < to; from += BATCH) {
      const size = Math.min(BATCH, to - from)
      ends.set(origin, BigInt(from + size))
      sequencer.accept(origin, make(origin, from, size), BigInt(from + size))
      sequencer.spill(BUDGET)
    }
    measure()
  }

  function drain() {
    let place = -1n
    for (let now = 0, idle = 0; idle < 200; now += 100) {
      const batch = sequencer.take(BUDGET, now)
      outcome.heldBytes = Math.max(outcome.heldBytes, sequencer.heldBytes())
      idle = batch ? 0 : idle + 1
      for (const unit of batch?.units ?? []) {
        outcome.units++
        for (const piece of unit.pieces()) {
          for (const { mark } of piece as Arrival<Mark>[]) {
            outcome.isInOrder &&= mark.place > place
            place = mark.place
            if (++outcome.rows === RECORDS / 2 && outcome.units === 1) measure()
          }
        }
      }
      batch?.done()
      const request = sequencer.needs().endOffsetsRequest
      if (request !== undefined) sequencer.endOffsets(request, new Map(ends))
    }
    measure()
  }
  return { feed, drain, outcome }
}

function check(t: Test, outcome: ReturnType<typeof setUp>['outcome'], units: number) {
  t.match(outcome, { rows: RECORDS, units, isInOrder: true })
  t.ok(outcome.growth < MAX_GROWTH, `the heap grew by ${outcome.growth} bytes`)
  t.ok(outcome.heldBytes < 2 * BUDGET, `it held ${outcome.heldBytes} bytes`)
}

await t.test('a transaction far larger than the budget', async (t) => {
  const { feed, drain, outcome } = setUp((origin, offset) =>
    origin === markers ? marker(offset ? Kind.end : Kind.begin, 1, RECORDS) : row(1, 2 * offset + origin.partition + 1),
  )
  feed(first, RECORDS / 2)
  feed(second, RECORDS / 2)
  feed(markers, 2)
  drain()
  check(t, outcome, 1)
})

await t.test('one that the source resent from its middle', async (t) => {
  const [crashAt, overlap] = [RECORDS / 4, 1000]
  const { feed, drain, outcome } = setUp((origin, offset) => {
    if (origin === markers) return marker(offset ? Kind.end : Kind.begin, 1, RECORDS)
    const index = offset < crashAt ? offset : offset - overlap
    return row(1, 2 * index + origin.partition + 1, offset < crashAt ? 'one' : 'two')
  })
  feed(first, RECORDS / 2 + overlap)
  feed(second, RECORDS / 2 + overlap)
  feed(markers, 2)
  drain()
  check(t, outcome, 1)
})

await t.test('a backlog of small transactions in which one partition is far behind', async (t) => {
  const { feed, drain, outcome } = setUp((origin, offset) =>
    origin === markers
      ? marker(offset % 2 ? Kind.end : Kind.begin, (offset >> 1) + 1, 2)
      : row(offset + 1, origin.partition + 1),
  )
  feed(markers, RECORDS)
  feed(first, RECORDS / 2)
  drain()
  t.equal(outcome.units, 0)
  feed(second, RECORDS / 2)
  drain()
  check(t, outcome, RECORDS / 2)
})
