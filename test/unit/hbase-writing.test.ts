import { setImmediate as nextTurn } from 'node:timers/promises'
import fc from 'fast-check'
import t from 'tap'
import { CellType, decodeCells, encodeCells } from '../../connectors/hbase/client/cells.ts'
import { countFrom, OffsetSpans } from '../../connectors/hbase/offset-spans.ts'
import { fingerprintOf, RecentCells, REMEMBERED_CELLS } from '../../connectors/hbase/recent-cells.ts'
import { encodeShare } from '../../connectors/hbase/client/multi.ts'
import { messageType } from '../../connectors/hbase/client/protocol.ts'
import { VersionWriter } from '../../connectors/hbase/version-writer.ts'

const origin = { topic: 'archive', partition: 0 }
const blockOf = (row: string, version: number, value = '') =>
  encodeCells([{ row, family: 'f', qualifier: 'q', version, type: CellType.put, value: Buffer.from(value) }])
const itemOf = (row: string, offset: number) => ({
  target: { table: 'archive', families: ['f'] },
  key: row,
  data: blockOf(row, 1, String(offset)),
  origin,
  offset: BigInt(offset),
  transaction: null,
})

async function* chunksOf(rows: string[][]) {
  let offset = 0
  for (const chunk of rows) yield chunk.map((row) => itemOf(row, offset++))
}

t.test(
  'however requests overtake each other, the last record of each cell stays, and collisions are counted',
  async (t) => {
    const chunks = fc.array(fc.array(fc.constantFrom(...'abcdefgh'), { minLength: 1, maxLength: 3 }), { maxLength: 8 })
    let mostAtOnce = 0
    const property = fc.asyncProperty(chunks, fc.infiniteStream(fc.nat(4)), async (rows, delays) => {
      const stored = new Map<string, number>()
      let [underWay, collisions] = [0, 0]
      const mutate = async (mutations) => {
        mostAtOnce = Math.max(mostAtOnce, ++underWay)
        for (let turns = delays.next().value; turns > 0; turns--) await nextTurn()
        for (const { row, block } of mutations.toReversed())
          stored.set(row, Number(String(decodeCells(block)[0].value)))
        underWay--
      }
      await new VersionWriter({ mutate }, (count) => (collisions += count)).write(chunksOf(rows))
      const all = rows.flat()
      const isLast = all.every((row) => stored.get(row) === all.lastIndexOf(row))
      return isLast && underWay === 0 && collisions === all.length - stored.size
    })
    await t.resolves(fc.assert(property, { seed: 11, numRuns: 500 }))
    t.equal(mostAtOnce, 2)
  },
)

t.test('a write that fails waits for the chunk that is under way, and starts no other', async (t) => {
  const landed: string[] = []
  const mutate = async ([{ row }]) => {
    await nextTurn()
    if (row === 'a') throw new Error('refused')
    await nextTurn()
    landed.push(row)
  }
  await t.rejects(new VersionWriter({ mutate }, () => undefined).write(chunksOf([['a'], ['b'], ['c']])), /refused/)
  t.same(landed, ['b'])
})

t.test("a region's actions are the same bytes whether or not they were encoded ahead", async (t) => {
  const region = { type: 1, name: Buffer.from('t,,1') }
  for (const [count, lastCells] of [
    [1, 1],
    [128, 1],
    [129, 1],
    [1000, 1],
    [1001, 1],
    [5, 2],
  ]) {
    const cellCounts = Array.from({ length: count }, (_, at) => (at === count - 1 ? lastCells : 1))
    const puts = cellCounts.map(
      (cellCount) => ({ kind: 'put', table: 't', row: 'r', block: Buffer.alloc(0), cellCount }) as const,
    )
    const actions = cellCounts.map((cellCount, index) => ({ index, mutation: { type: 2, cellCount } }))
    t.same(Buffer.from(encodeShare(region, puts)), messageType('RegionActions').encode({ region, actions }).finish())
  }
})

t.test('a fingerprint goes by table, row and version, and not by the value', async (t) => {
  const prints = new Set<number>()
  for (let index = 0; index < 100_000; index++) {
    prints.add(fingerprintOf(`t${index % 10}`, blockOf(String(Math.floor(index / 100)), Math.floor(index / 10) % 10)))
  }
  t.equal(prints.size, 100_000)
  t.ok(prints.has(fingerprintOf('t3', blockOf('7', 5, 'another value'))))
})

t.test('the latest cells are remembered, and a replay is no collision', async (t) => {
  const recent = new RecentCells()
  const count = 2 * REMEMBERED_CELLS + 10
  const printAt = (index: number) => fingerprintOf('t', blockOf(String(index), 1))
  t.notOk(Array.from({ length: count }, (_, index) => recent.overwrites(printAt(index), BigInt(index))).includes(true))
  t.equal(recent.overwrites(printAt(count - 1), BigInt(count - 1)), false)
  t.equal(recent.overwrites(printAt(count - REMEMBERED_CELLS), BigInt(count)), true)
  t.equal(recent.overwrites(printAt(0), BigInt(count + 1)), false, 'the oldest are forgotten')
})

t.test('spans count the offsets that a list would', async (t) => {
  const origins = [origin, { topic: 'archive', partition: 1 }]
  const record = fc.record({ origin: fc.constantFrom(...origins), offset: fc.bigInt(0n, 9n) })
  const property = fc.property(fc.array(fc.array(record)), fc.bigInt(0n, 10n), (chunks, first) => {
    const spans = chunks.reduce((all, chunk) => all.add(chunk), new OffsetSpans())
    const { count, end } = countFrom(first, spans.topics.get('archive')?.get(0) ?? [])
    const fresh = chunks.flat().filter((one) => one.origin === origin && one.offset >= first)
    const highest = Math.max(Number(first) - 1, ...fresh.map(({ offset }) => Number(offset)))
    return count === BigInt(fresh.length) && end === BigInt(highest + 1)
  })
  t.doesNotThrow(() => fc.assert(property, { seed: 11, numRuns: 500 }))
})
