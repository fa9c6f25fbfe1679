// Old changes that meet rows from a later time.
import t from 'tap'
import { seededRandom } from '../../../dev/bench/streams/random.ts'
import { UNAVAILABLE_VALUE } from '../../../sdk/index.ts'
import { freshDatabase } from '../../support/postgres.ts'
import { int32, sourceTable, text } from './records.ts'
import { rig } from './rig.ts'

const db = await freshDatabase(t)
const T = 'CREATE TABLE t (id int PRIMARY KEY, title text, body text); CREATE TABLE log (n int)'
const source = sourceTable('t', { id: int32, title: text, body: text })
const log = sourceTable('log', { n: int32 }, [])

function history(random, movesKeys: boolean) {
  const rows = new Map()
  const transactions = Array.from({ length: 30 }, (_, step) => {
    const [id, other, choice, title] = [random(4), random(4), random(8), `t${step}`]
    const row = rows.get(id)
    if (!row || choice === 0) {
      rows.set(id, { title, body: `b${step}` })
      return [source[row ? 'update' : 'create']({ id, ...rows.get(id) })]
    }
    rows.delete(id)
    if (choice < 3) return [source.delete({ id })]
    const after = { id: movesKeys && !rows.has(other) ? other : id, title, body: UNAVAILABLE_VALUE }
    rows.set(after.id, { ...row, title })
    return after.id === id ? [source.update(after)] : source.changeKey({ id }, after)
  })
  return { transactions, expected: [...rows].map(([id, { title, body }]) => `${id}|${title}|${body}`).sort() }
}

t.test('a replay from anywhere ends with every left-out value in its own row', async (t) => {
  for (let seed = 1; seed <= Number(process.env.SEEDS ?? 4); seed++) {
    const random = seededRandom(seed)
    const { transactions, expected } = history(random, seed % 4 > 0)
    const { task, rows } = await rig(t, db, T)
    await task.writeAll(transactions)
    for (const from of [random(30), 0, random(30), 'reset']) {
      const start = from === 'reset' ? 0 : from
      if (from === 'reset') await task.resetOffsets()
      else await task.setOffset(transactions.slice(0, start).flat().length)
      for (let at = start; at < 30; at += 10) await task.writeAll(transactions.slice(at, at + 10))
      t.same(await rows('SELECT * FROM t ORDER BY 1'), expected, `seed ${seed}, from ${from}`)
    }
  }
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
  await sql('DELETE FROM log')
  t.equal(await replay(0, 3), '1,2,3', 'an emptied table is filled again')
  await task.setOffset(6)
  t.equal(await replay(2, 4), '1,2,3,4', 'a jump can be taken back')
  t.equal(await replay(5, 6), '1,2,3,4,6')
  await t.rejects(replay(3, 6), /across records that were skipped/)
})
