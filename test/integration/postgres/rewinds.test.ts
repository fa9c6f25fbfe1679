// Old changes that meet rows from a later time.
import t from 'tap'
import { seededRandom } from '../../../dev/bench/streams/random.ts'
import { UNAVAILABLE_VALUE } from '../../../sdk/index.ts'
import { freshDatabase } from '../../support/postgres.ts'
import { int32, range, sourceTable, text } from './records.ts'
import { rig } from './rig.ts'

const db = await freshDatabase(t)
const T = 'CREATE TABLE t (id int PRIMARY KEY, title text, body text); CREATE TABLE log (n int)'
const source = sourceTable('t', { id: int32, title: text, body: text })
const log = sourceTable('log', { n: int32 }, [])

/** With a key that can be deferred, Postgres sends whole rows. With any other it may leave a large value out. */
function history(random, kind: 'keys stay' | 'keys move' | 'keys are deferred') {
  let rows = new Map()
  let serial = 0
  const isWhole = kind === 'keys are deferred'
  const old = (row) => (isWhole ? row : { id: row.id })
  function statement() {
    const [id, other, choice, title] = [random(5), random(5), random(8), `t${++serial}`]
    const row = rows.get(id)
    if (!row || choice === 0) {
      rows.set(id, { id, title, body: `b${serial}` })
      return [row ? source.update(rows.get(id), isWhole ? row : undefined) : source.create(rows.get(id))]
    }
    if (isWhole && choice === 1) {
      const before = [...rows.values()]
      const shifted = before.map((each) => ({ ...each, id: (each.id + 1 + (other % 4)) % 5 }))
      rows = new Map(shifted.map((each) => [each.id, each]))
      return before.flatMap((each, index) => source.changeKey(each, shifted[index]))
    }
    rows.delete(id)
    if (choice < 3) return [source.delete(old(row))]
    const after = { ...row, id: kind !== 'keys stay' && !rows.has(other) ? other : id, title }
    rows.set(after.id, after)
    const sent = isWhole ? after : { ...after, body: UNAVAILABLE_VALUE }
    return after.id === id ? [source.update(sent, isWhole ? row : undefined)] : source.changeKey(old(row), sent)
  }
  const transactions = Array.from({ length: 30 }, () => Array.from({ length: 1 + random(4) }, statement).flat())
  return { transactions, expected: [...rows.values()].map((row) => Object.values(row).join('|')).sort() }
}

t.test('a replay from anywhere ends with every value in its own row', async (t) => {
  const kinds = ['keys stay', 'keys move', 'keys are deferred', 'keys move'] as const
  for (const seed of process.env.SEED ? [Number(process.env.SEED)] : range(Number(process.env.RUNS ?? 4))) {
    const random = seededRandom(seed)
    const { transactions, expected } = history(random, kinds[seed % 4])
    const { task, rows } = await rig(t, db, T)
    await task.writeAll(transactions)
    for (const from of [random(30), 0, random(30), 'reset']) {
      let at = from === 'reset' ? 0 : from
      if (from === 'reset') await task.resetOffsets()
      else await task.setOffset(transactions.slice(0, at).flat().length)
      while (at < 30) await task.writeAll(transactions.slice(at, (at += 1 + random(15))))
      t.same(await rows('SELECT * FROM t ORDER BY 1'), expected, `seed ${seed}, from ${from}`)
    }
  }
})

t.test('a replay moves the left-out value of a new row, and not that of a later row at its key', async (t) => {
  const { task, rows } = await rig(t, db, T)
  const create = (id, body) => source.create({ id, body })
  const move = (id, to) => source.changeKey({ id }, { id: to, body: UNAVAILABLE_VALUE })
  const all = [[create(1, 'a'), ...move(1, 2), create(3, 'b'), ...move(3, 1)]]
  await task.writeAll(all)
  await task.resetOffsets()
  await task.writeAll(all)
  t.same(await rows('SELECT id, body FROM t ORDER BY 1'), ['1|b', '2|a'])
})

t.test('a replay of two rows that share a key gets past a later row at that key', async (t) => {
  const { task, rows } = await rig(t, db, T)
  const row = (id, body) => ({ id, body })
  const move = (id, to, body) => source.changeKey(row(id, body), row(to, body))
  const all = [
    [source.create(row(1, 'a')), source.create(row(5, 'b'))],
    [...move(5, 2, 'b'), ...move(1, 2, 'a'), ...move(2, 3, 'b')],
  ]
  await task.writeAll(all)
  await task.setOffset(2)
  await task.writeAll(all.slice(1))
  t.same(await rows('SELECT id, body FROM t ORDER BY 1'), ['2|a', '3|b'])
})

t.test('a replay from the beginning moves no value that a key has only later', async (t) => {
  const { task, rows } = await rig(t, db, T)
  const create = (id, body) => [source.create({ id, body })]
  const move = (id, to) => source.changeKey({ id }, { id: to, body: UNAVAILABLE_VALUE })
  const all = [create(3, 'x'), [source.delete({ id: 3 })], create(1, 'a'), move(1, 2), move(2, 3), create(2, 'c')]
  await task.writeAll(all)
  for (const goBack of [() => task.setOffset(0), () => task.resetOffsets()]) {
    await goBack()
    await task.writeAll(all)
    t.same(await rows('SELECT id, body FROM t ORDER BY 1'), ['2|c', '3|a'])
  }
})

t.test('a replay goes on past a key change in a table that has ended empty', async (t) => {
  const { task, rows } = await rig(t, db, T)
  const later = [source.changeKey({ id: 1 }, { id: 2, body: UNAVAILABLE_VALUE }), [source.delete({ id: 2 })]]
  await task.write([source.create({ id: 1, body: 'a' })], ...later)
  await task.setOffset(1)
  for (const transaction of later) await task.write(transaction)
  t.same(await rows('SELECT * FROM t'), [])
})

t.test('a replay mends rows, and a new update still needs its row', async (t) => {
  const { task, rows, sql } = await rig(t, db, T)
  const update = (id) => [source.update({ id, title: 'new', body: UNAVAILABLE_VALUE })]
  await task.write([source.create({ id: 1, body: 'a' })], update(1))
  await sql("UPDATE t SET title = 'spoilt'")
  await task.setOffset(1)
  await task.write(update(1))
  t.same(await rows('SELECT * FROM t'), ['1|new|a'])
  await t.rejects(task.write(update(2)), /sent no value for "body"/)
})

t.test('a replay from the beginning that lacks the whole row stops', async (t) => {
  const { task, sql } = await rig(t, db, T)
  const update = [source.update({ id: 1, body: UNAVAILABLE_VALUE })]
  await task.write([source.create({ id: 1, body: 'a' })], update)
  await sql('DELETE FROM t')
  await task.setOffset(0)
  await t.rejects(task.write(update), /sent no value for "body"/, 'as when compaction has left only the update')
})

t.test('three rows share a key, and one is updated meanwhile', async (t) => {
  const { task, rows } = await rig(t, db, T)
  const row = (id, body) => ({ id, body })
  const move = (id, to, body) => source.changeKey(row(id, body), row(to, body))
  const update = (id, was, body) => source.update(row(id, body), row(id, was))
  const all = [
    ['a', 'b', 'c'].map((body, place) => source.create(row(place + 1, body))),
    [...move(2, 1, 'b'), ...move(3, 1, 'c'), update(1, 'c', 'C'), ...move(1, 4, 'a'), ...move(1, 5, 'b')],
    [...move(4, 1, 'a'), update(1, 'C', 'D'), ...move(1, 2, 'a')],
  ]
  for (const pass of ['at first', 'after a reset']) {
    await task.writeAll(all)
    t.same(await rows('SELECT id, body FROM t ORDER BY 1'), ['1|D', '2|a', '5|b'], pass)
    await task.resetOffsets()
  }
  await task.writeAll(all)
  const unclear = [...move(2, 1, 'a'), update(1, 'a', 'A'), ...move(1, 3, 'A')]
  await t.rejects(task.write(unclear), /Two rows of .* share a key, and it is unclear/)
})

t.test('rows that one task has put into an emptied table do not make another task keep it', async (t) => {
  const { task, newTask, rows, sql } = await rig(t, db, T)
  const inserts = [1, 2].map((n) => [log.create({ n })])
  await task.writeAll(inserts)
  await sql('DELETE FROM log')
  await task.resetOffsets()
  const other = Object.assign(newTask(), { nextOffset: 1 })
  await other.open([{ topic: 'origin', partition: 1 }])
  await task.write(inserts[0])
  const checkpoint = [{ topic: 'origin', partition: 1, state: '2' }]
  await other.sink.write(Object.assign(await other.batchOf([inserts[1]]), { checkpoint }), new AbortController().signal)
  t.same(await rows('SELECT * FROM log ORDER BY 1'), ['1', '2'])
})

t.test('a table with no key gets no row twice, and loses none', async (t) => {
  const { task, rows, sql } = await rig(t, db, T)
  const inserts = [1, 2, 3, 4, 5, 6].map((n) => [log.create({ n })])
  const replay = async (from, to) => {
    await task.setOffset(from)
    await task.writeAll(inserts.slice(from, to))
    return (await rows('SELECT * FROM log ORDER BY 1')).join()
  }
  await task.writeAll(inserts.slice(0, 2))
  t.equal(await replay(0, 3), '1,2,3')
  await task.resetOffsets()
  await task.writeAll(inserts.slice(0, 3))
  t.same(await rows('SELECT * FROM log ORDER BY 1'), ['1', '2', '3'], 'after a reset')
  await sql('DELETE FROM log')
  t.equal(await replay(0, 3), '1,2,3', 'an emptied table is filled again')
  await task.setOffset(6)
  t.equal(await replay(2, 4), '1,2,3,4', 'a jump can be taken back')
  t.equal(await replay(5, 6), '1,2,3,4,6')
  await t.rejects(replay(3, 6), /across records that were skipped/)
  t.equal(await replay(6, 6), '1,2,3,4,6', 'and they can be moved forward again')
})
