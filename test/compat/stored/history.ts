// A history table with its notes and its list of commits, and a copy that keeps its deleted rows.
import type { Test } from 'tap'
import { int32, sourceTable, text } from '../../integration/postgres/records.ts'
import { Task } from '../../integration/postgres/rig.ts'
import { freshDatabase, type TestDatabase } from '../../support/postgres.ts'
import { restoreTables, saveTables } from './snapshot.ts'

const source = sourceTable('t', { id: int32, v: text })

/** All three commit in one millisecond, so only the list of commits tells that the last is new. */
const COMMITS = [
  [source.create({ id: 1, v: 'a' }), source.create({ id: 2, v: 'b' })],
  [source.delete({ id: 2 })],
  [source.update({ id: 1, v: 'c' })],
].map((records, index) => Object.assign(records, { source: { id: `x${index}`, committedAt: 1000 } }))

async function openTask(t: Test, db: TestDatabase) {
  const past = { 'transaction.topic': 'shop.transaction', 'history.tables': '*', 'delete.mode': 'soft' }
  const task = new Task({ name: 'past', 'connector.class': 'PostgresSink', 'connection.url': db.url, ...past }, {})
  t.teardown(() => task.sink.close())
  await task.open()
  return task
}

export async function record(t: Test) {
  const db = await freshDatabase(t)
  await (await openTask(t, db)).writeAll(COMMITS.slice(0, 2))
  return saveTables(db)
}

export async function open(t: Test, sample) {
  const db = await freshDatabase(t)
  await restoreTables(db, sample)
  await (await openTask(t, db)).writeAll(COMMITS)
  const lines = (select: string) => db.value(`SELECT array(${select} ORDER BY 1)`)
  t.strictSame(
    await lines(`SELECT concat_ws(' ', id, v, _from_transaction, _to_transaction) FROM t_history`),
    ['1 a x0 x2', '1 c x2', '2 b x0 x1'],
    'the history goes on, and repeats nothing',
  )
  t.strictSame(await lines('SELECT id FROM t WHERE _deleted_at IS NOT NULL'), [2])
}
