import { deepStrictEqual, equal, ok } from 'node:assert'
import { setImmediate as nextTurn } from 'node:timers/promises'
import fc from 'fast-check'
import t from 'tap'
import { CellType, decodeCells, encodeCells } from '../../connectors/hbase/client/cells.ts'
import { countFrom, OffsetSpans } from '../../connectors/hbase/offset-spans.ts'
import { fingerprintOf, RecentCells, REMEMBERED_CELLS } from '../../connectors/hbase/recent-cells.ts'
import { encodeShare, MULTI_LIMITS } from '../../connectors/hbase/client/multi.ts'
import { messageType } from '../../connectors/hbase/client/protocol.ts'
import { VersionWriter } from '../../connectors/hbase/version-writer.ts'
import { CellRound } from '../../connectors/hbase/cell-round.ts'
import { Delivery } from '../../connectors/hbase/client/delivery.ts'
import { intoRequests } from '../../connectors/hbase/client/lanes.ts'
import { seededRandom } from '../../dev/bench/streams/random.ts'
import { RetriableError } from '../../sdk/index.ts'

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
    const property = fc.asyncProperty(
      chunks,
      fc.infiniteStream(fc.nat(4)),
      fc.integer({ min: 1, max: 5 }),
      async (rows, delays, roundCells) => {
        const stored = new Map<string, number>()
        let [underWay, collisions] = [0, 0]
        const put = async ({ rows, blocks }) => {
          mostAtOnce = Math.max(mostAtOnce, ++underWay)
          for (let turns = delays.next().value; turns > 0; turns--) await nextTurn()
          equal(new Set(rows).size, rows.length)
          rows.forEach((row, at) => stored.set(row, Number(String(decodeCells(blocks[at])[0].value))))
          underWay--
        }
        await new VersionWriter({ put }, () => collisions++, undefined, roundCells).writeAll(chunksOf(rows))
        const all = rows.flat()
        const isLast = all.every((row) => stored.get(row) === all.lastIndexOf(row))
        return isLast && underWay === 0 && collisions === all.length - stored.size
      },
    )
    await t.resolves(fc.assert(property, { seed: 11, numRuns: 500 }))
    t.equal(mostAtOnce, 2)
  },
)

t.test('a write that fails waits for the round that is under way, and starts no other', async (t) => {
  const landed: string[] = []
  const put = async ({ rows: [row] }) => {
    await nextTurn()
    if (row === 'a') throw new Error('refused')
    await nextTurn()
    landed.push(row)
  }
  const writer = new VersionWriter({ put }, () => undefined, undefined, 1)
  await t.rejects(writer.writeAll(chunksOf([['a'], ['b'], ['c']])), /refused/)
  t.same(landed, ['b'])
  await writer.writeAll(chunksOf([['d']]))
  t.same(landed, ['b', 'd'], 'the next write has nothing of it')
})

t.test('two cells whose fingerprints are equal by chance are both kept', async (t) => {
  const round = new CellRound()
  const elsewhere = { ...itemOf('a', 2), target: { table: 'other', families: ['f'] } }
  for (const item of [itemOf('a', 0), itemOf('b', 1), elsewhere, itemOf('b', 3)]) round.add(item, 77)
  t.strictSame(round.takePuts(), {
    tables: ['archive', 'archive', 'other'],
    rows: ['a', 'b', 'a'],
    blocks: [blockOf('a', 1, '0'), blockOf('b', 1, '3'), blockOf('a', 1, '2')],
  })
})

t.test('requests keep their order and their limits, and none is a small remainder', async (t) => {
  const limits = { actions: 10, bytes: 100 }
  const property = fc.property(fc.array(fc.nat(120), { size: 'medium' }), (sizes) => {
    const blocks = sizes.map((size) => Buffer.alloc(size))
    const requests = intoRequests(blocks, limits)
    deepStrictEqual(requests.flat(), blocks)
    ok(requests.every((one) => one.length === 1 || (one.length <= 10 && Buffer.concat(one).length <= 100)))
  })
  t.doesNotThrow(() => fc.assert(property, { seed: 11 }))
  t.same(
    intoRequests(Array(11).fill(Buffer.alloc(1)), limits).map(({ length }) => length),
    [6, 5],
  )
})

t.test('whatever fails, each put lands once, in the region that has its row', async (t) => {
  const busy = { className: 'org.apache.hadoop.hbase.RegionTooBusyException', trace: '' }
  const regionOf = (row: string) => regions[row.charCodeAt(0) % regions.length]
  const regions = [...'aabab'].map((server, at) => ({ table: 't', server, specifier: { name: Buffer.of(at) } }))
  const count = fc.constantFrom(1, 30, 3 * MULTI_LIMITS.actions)
  const property = fc.asyncProperty(count, fc.nat(), async (length, seed) => {
    const random = seededRandom(seed)
    const rows = Array.from({ length }, (_, at) => String.fromCharCode(random(250)) + String(at))
    const [landed, known] = [[], new Set(regions.filter(() => random(2)))]
    const call = async (server, _method, request, cells) => {
      if (random(6) === 0) throw new RetriableError('It is away')
      const sent = cells.map((block) => decodeCells(block)[0].row).values()
      const answer = (share) => {
        const { region, actions } = messageType('RegionActions').decode(share)
        const own = actions.map(() => sent.next().value)
        ok(own.every((row) => regionOf(row) === regions[region.name[0]] && regionOf(row).server === server))
        if (random(6) === 0) return { exception: busy, outcomes: [] }
        const outcomes = actions.map(({ index }) => ({ index, exception: random(50) === 0 ? busy : null }))
        for (const { index, exception } of outcomes) if (!exception) landed.push(own[index])
        return { outcomes }
      }
      return { body: { regions: request.regions.map(answer) } }
    }
    const locator = {
      cached: (_table, row) => (known.has(regionOf(row)) ? regionOf(row) : undefined),
      async lookUp(_table, row) {
        if (random(10) === 0) throw new RetriableError('It is on no server')
        known.add(regionOf(row))
        return regionOf(row)
      },
      forget: (region) => known.delete(region),
    }
    const puts = { tables: rows.map(() => 't'), rows, blocks: rows.map((row) => blockOf(row, 1)) }
    const delivery = new Delivery({ call }, locator).addPuts(puts)
    const isDone = () =>
      delivery.attempt().then(
        () => true,
        (error) => equal(error.name, 'RetriableError', error),
      )
    while (!(await isDone()));
    deepStrictEqual(landed.sort(), rows.toSorted())
  })
  await t.resolves(fc.assert(property, { seed: 11, numRuns: 30 }))
})

t.test("a region's actions are the same bytes whether or not they were encoded ahead", async (t) => {
  const region = { type: 1, name: Buffer.from('t,,1') }
  for (const [count, lastCells] of [
    [1, 1],
    [128, 1],
    [129, 1],
    [MULTI_LIMITS.actions, 1],
    [MULTI_LIMITS.actions + 1, 1],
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

t.test('the latest cells are remembered, each with its offset', async (t) => {
  const recent = new RecentCells()
  const count = 2 * REMEMBERED_CELLS + 10
  const printAt = (index: number) => fingerprintOf('t', blockOf(String(index), 1))
  t.notOk(
    Array.from({ length: count }, (_, index) => recent.replace(printAt(index), BigInt(index))).some(
      (offset) => offset !== undefined,
    ),
  )
  t.equal(recent.replace(printAt(count - 1), BigInt(count - 1)), BigInt(count - 1))
  t.equal(recent.replace(printAt(count - REMEMBERED_CELLS), BigInt(count)), BigInt(count - REMEMBERED_CELLS))
  t.equal(recent.replace(printAt(0), BigInt(count + 1)), undefined, 'the oldest are forgotten')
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
