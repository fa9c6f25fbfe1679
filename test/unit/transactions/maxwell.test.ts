import assert from 'node:assert/strict'
import t from 'tap'
import { seededRandom } from '../../support/model-source.ts'
import { Driver } from './driver.ts'

const config = { 'transaction.format': 'maxwell' }

/** Gives the records of a transaction's rows, each named `xid.index`. */
function rowsOf(xid: number, count: number, { numbered = true, partitionOf = () => 0 } = {}) {
  return Array.from({ length: count }, (_, index) => {
    const place = index === count - 1 ? { commit: true } : numbered ? { xoffset: BigInt(index) } : {}
    const value = { ts: 1n, xid: BigInt(xid), ...place }
    return { topic: 'maxwell', partition: partitionOf(), key: null, headers: [], value, name: `${xid}.${index}` }
  })
}

const stamped = (...records) => records.flat().map((record, index) => ({ ...record, timestamp: index }))
const namesIn = (driver) => driver.applied.map(({ records }) => records.map(({ name }) => name).join(' '))
const single = (more = {}) => new Driver({ partitions: { maxwell: 1 }, config: { ...config, ...more } })

t.test('no row is applied before its commit', async (t) => {
  const records = stamped(rowsOf(6, 1), rowsOf(7, 3))
  const driver = single().produce(records.slice(0, 3)).settle()
  t.strictSame(namesIn(driver), ['6.0'])
  t.match(driver.waitingFor, /transaction 7/)
  driver.restart()
  t.strictSame(namesIn(driver.produce(records.slice(3)).settle()), ['6.0', '7.0 7.1 7.2'])
  t.equal(driver.lag, 0)
})

t.test('a transaction that Maxwell was killed in is applied once, with what it sent again before it', async (t) => {
  const bootstrapped = { ...rowsOf(0, 1)[0], value: {}, name: 'loose' }
  const driver = single().produce(
    stamped(rowsOf(6, 1), rowsOf(7, 3).slice(0, 2), bootstrapped, rowsOf(6, 1), rowsOf(7, 3)),
  )
  t.strictSame(namesIn(driver.settle()), ['6.0', 'loose 6.0 7.0 7.1 7.2'])
  t.equal(driver.accounts.repeats, 2)
})

/** Makes the records inserts. Those at the places in `keyed` are of a table with a key. */
const inserts = (records, { keyed = [], ...more } = {}) =>
  records.map((record, at) => ({
    ...record,
    key: `{"database":"shop","table":"t",${keyed.includes(at) ? '"pk.n":1' : `"_uuid":"${at}"`}}`,
    value: { ...record.value, database: 'shop', table: 't', type: 'insert', data: { n: 1n }, ...more },
  }))
const allIn = (driver) => namesIn(driver).join(' ').split(' ').filter(Boolean).join(' ')

t.test('rows with no key are applied once when whole transactions come again, also across a restart', async (t) => {
  for (const numbered of [true, false]) {
    const sent = [...inserts(rowsOf(7, 3, { numbered }), { keyed: [1] }), ...inserts(rowsOf(6, 1))]
    // MySQL uses an xid again after its own restart.
    const records = stamped(sent, sent, inserts(rowsOf(6, 1), { ts: 9n }))
    for (let cut = 0; cut <= records.length; cut++) {
      const driver = single().produce(records.slice(0, cut)).settle()
      driver.restart()
      t.equal(allIn(driver.produce(records.slice(cut)).settle()), '7.0 7.1 7.2 6.0 7.1 6.0')
    }
  }
  const [whole, cut] = [inserts(rowsOf(6, 1)), inserts(rowsOf(7, 2))]
  const twiceKilled = single().produce(stamped(cut[0], whole, cut[0], whole, cut))
  t.equal(allIn(twiceKilled.settle()), '6.0 7.0 7.1')
})

t.test('rows with no key stop the task if nothing proves that they are new or repeated', async (t) => {
  const stop = { message: /may have sent transaction 100 before/ }
  const first = inserts(rowsOf(100, 1))
  t.throws(
    () =>
      single()
        .produce(stamped(first, inserts(rowsOf(100, 1), { data: { n: 2n } })))
        .settle(),
    stop,
  )

  const unnumbered = inserts(rowsOf(100, 3, { numbered: false }))
  t.equal(allIn(single().produce(stamped(unnumbered)).settle()), '100.0 100.1 100.2', 'equal rows are no repeats')
  const again = unnumbered.map((record) => ({ ...record, timestamp: 5000 }))
  t.throws(
    () =>
      single()
        .produce([...stamped(unnumbered[0]), ...again])
        .settle(),
    stop,
  )

  const at = (xid, offset) => inserts(rowsOf(xid, 1), { position: `binlog.000001:${offset}` })
  const many = Array.from({ length: 60 }, (_, n) => at(100 + n, 100 + n)).flat()
  const afterRestart = (last, more = {}) => {
    const records = stamped(many, last)
    const driver = single(more).produce(records.slice(0, -1)).settle()
    driver.restart()
    return allIn(driver.produce(records.slice(-1)).settle())
      .split(' ')
      .slice(many.length)
  }
  t.throws(() => afterRestart(at(100, 100)), stop)
  t.strictSame(afterRestart(at(100, 100), { 'transaction.force': '100' }), ['100.0'])
  t.strictSame(afterRestart(at(159, 159)), [])
  t.strictSame(afterRestart(at(5, 900)), ['5.0'], 'a long transaction is known to be new by its position')
})

t.test('a transaction that lacks a row holds up the rest, until it is forced or skipped', async (t) => {
  const records = stamped(rowsOf(7, 3).slice(1), rowsOf(8, 1))
  t.strictSame(namesIn(single().produce(records).settle()), [])
  t.strictSame(namesIn(single({ 'transaction.force': '7' }).produce(records).settle()), ['7.1', '7.2', '8.0'])
  t.strictSame(namesIn(single({ 'transaction.skip': '7' }).produce(records).settle()), ['8.0'])
})

t.test(
  'transactions that are dealt out to partitions are whole and in order, through spills and restarts',
  async (t) => {
    for (let seed = 1; seed <= 300; seed++) {
      const random = seededRandom(seed)
      const below = (limit) => random.below(limit)
      const options = { numbered: seed % 3 > 0, partitionOf: () => below(3) }
      // An xid is given at a transaction's start, so commits do not come in their order.
      const transactions = Array.from({ length: 20 }, (_, at) => rowsOf(at + 1 + 100 * below(2), 1 + below(4), options))
      // Every other Maxwell is killed before the commit of its tenth transaction, and starts again at its eighth.
      const cut = seed % 4 < 2 ? transactions[9].slice(0, -1) : []
      const sent = cut.length > 0 ? [...transactions.slice(0, 9), cut, ...transactions.slice(7)] : transactions
      const cutAt = transactions.slice(0, 9).flat().length
      let now = 0
      const all = sent
        .flat()
        .map((record, index) => ({ ...record, timestamp: (now += index === cutAt + cut.length ? 1000 : below(2)) }))
      const records = options.numbered ? all.toSpliced(cutAt, cut.length) : all
      const driver = new Driver({ partitions: { maxwell: 3 }, config, seed }).produce(all)
      driver
        .churn(60, { restarts: 0.05 })
        .settle({ onlyNeeded: seed % 2 === 0 })
        .settle()

      const units = driver.applied.map((unit) => unit.records)
      assert.deepEqual(
        units
          .flat()
          .map(({ name }) => name)
          .sort(),
        records.map(({ name }) => name).sort(),
        `seed ${seed}`,
      )
      let applied = 0
      for (const unit of units) {
        applied += unit.length
        const next = records[applied]
        const isPrefix = unit.every((record) => records.indexOf(record) < applied)
        assert(isPrefix && (!next || next.name.endsWith('.0')), `seed ${seed}: a unit ends after ${applied} records`)
      }
      assert.equal(driver.lag, 0)
    }
    t.pass('300 streams')
  },
)

/** A transaction of one change, in the millisecond that all of these share. A row is `[id, value]`. */
function changeOf(xid: number, partition: number, before, after, more = {}) {
  const [old, data] = [before, after].map((row) => row && { id: BigInt(row[0]), v: row[1] })
  const type = old && data ? 'update' : data ? 'insert' : 'delete'
  const [record] = rowsOf(xid, 1, { partitionOf: () => partition })
  const row = { database: 'shop', table: 't', type, data: data ?? old, ...(type === 'update' && { old }), ...more }
  return {
    ...record,
    key: '{"database":"shop","table":"t","pk.id":1}',
    value: { ...record.value, ...row },
    timestamp: 1,
  }
}
const spread = (records, more = {}, seed = 1) =>
  new Driver({ partitions: { maxwell: 3 }, config: { ...config, ...more }, seed }).produce(records)

t.test("within one millisecond, a row's changes on different partitions are in commit order", async (t) => {
  const updates = [
    changeOf(9, 0, [2, 'x'], [2, 'y']),
    changeOf(8, 0, [1, 'a'], [1, 'b']),
    changeOf(7, 1, [1, 'b'], [1, 'c']),
  ]
  t.equal(allIn(spread(updates).settle()), '9.0 8.0 7.0')
  const moved = [changeOf(9, 0, [1, 'a'], [2, 'a']), changeOf(8, 1, null, [1, 'b']), changeOf(7, 2, [2, 'a'], [2, 'c'])]
  t.match(allIn(spread(moved).settle()), /^9\.0 /, 'a key change comes before both of its keys are used')

  const thereAndBack = (first = {}, second = {}) => [
    changeOf(8, 0, [1, 'a'], [1, 'b'], first),
    changeOf(7, 1, [1, 'b'], [1, 'a'], second),
  ]
  t.throws(() => spread(thereAndBack()).settle(), { message: /nothing shows their order.* 8, 7/ })
  t.equal(allIn(spread(thereAndBack(), { 'transaction.force': '8,7' }).settle()), '7.0 8.0')
  const placed = thereAndBack({ position: 'binlog.000001:900' }, { position: 'binlog.000002:4' })
  t.equal(allIn(spread(placed).settle()), '8.0 7.0')
})

t.test('random changes of a few rows end as the source does, or stop the task', async (t) => {
  let stops = 0
  for (let seed = 1; seed <= 400; seed++) {
    const random = seededRandom(seed)
    const [hasPositions, valuesRepeat] = [seed % 4 === 0, seed % 2 === 0]
    const start = [1, 2, 3].map((id) => [id, 'start'] as const)
    const source = new Map<number, string>(start)
    let timestamp = 0
    const records = Array.from({ length: 12 }, (_, at) => {
      const [id, value] = [1 + random.below(3), valuesRepeat ? `v${random.below(2)}` : `v${at}`]
      const before = source.has(id) ? [id, source.get(id)] : null
      const after = before && valuesRepeat && random.chance(0.2) ? null : [id, value]
      if (after) source.set(id, value)
      else source.delete(id)
      const more = hasPositions ? { position: `binlog.000001:${at}` } : {}
      const record = changeOf(at + 1 + 100 * random.below(3), random.below(3), before, after, more)
      return { ...record, timestamp: (timestamp += Number(random.chance(0.2))) }
    })
    const driver = spread(records, {}, seed)
    try {
      driver
        .churn(20, { restarts: 0.05 })
        .settle({ onlyNeeded: seed % 3 === 0 })
        .settle()
    } catch (error) {
      assert(valuesRepeat && !hasPositions && /nothing shows their order/.test(error.message), `seed ${seed}: ${error}`)
      stops++
      continue
    }
    const copy = new Map<number, string>(start)
    for (const { value } of driver.applied.flatMap((unit) => unit.records)) {
      if (value.type === 'delete') copy.delete(Number(value.data.id))
      else copy.set(Number(value.data.id), value.data.v)
    }
    assert.deepEqual(copy, source, `seed ${seed}`)
  }
  t.ok(stops > 0 && stops < 100, `${stops} of the 100 streams that can be ambiguous stopped`)
})
