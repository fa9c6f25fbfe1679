// Batches far larger than memory. Rows are made as the sink walks the batch, so the heap shows what the sink holds.
import { getHeapStatistics, setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import t from 'tap'
import type { SinkRecord } from '../../sdk/index.ts'
import { int32, sourceTable, text } from '../integration/postgres/records.ts'
import { rig, type Task } from '../integration/postgres/rig.ts'
import { freshDatabase } from '../support/postgres.ts'

const db = await freshDatabase(t)
setFlagsFromString('--expose-gc')
const collectGarbage = runInNewContext('gc')

const CHUNK = 20_000
const HEAP_LIMIT = 150 * 2 ** 20
const body = 'x'.repeat(100)

/** Gives the most that the heap held between chunks. */
async function writeHuge(task: Task, count: number, recordAt: (id: number) => SinkRecord, isTransaction: boolean) {
  const transaction = isTransaction ? { id: 'huge', committedAt: null } : null
  const origin = { topic: 'origin', partition: 0 }
  let peak = 0
  async function* chunks() {
    for (let start = 0; start < count; start += CHUNK) {
      const items = []
      for (let id = start; id < start + CHUNK; id++) {
        const [{ target, key, data, needsParents }] = await task.encode(recordAt(id))
        items.push({ target, key, data, needsParents, origin, offset: BigInt(id), transaction })
      }
      yield items
      if (start % (CHUNK * 7) > 0) continue
      collectGarbage()
      peak = Math.max(peak, getHeapStatistics().used_heap_size)
    }
  }
  await task.sink.write(Object.assign(Object.create(await task.batchOf([])), { chunks }), new AbortController().signal)
  return peak
}

t.test('five million rows commit as one transaction', async (t) => {
  const notes = sourceTable('notes', { id: int32, body: text })
  const { task, rows } = await rig(t, db, 'CREATE TABLE notes (id int PRIMARY KEY, body text)')
  const peak = await writeHuge(task, 5_000_000, (id) => notes.create({ id, body }), true)
  t.same(await rows('SELECT count(*) FROM notes GROUP BY xmin'), ['5000000'])
  t.ok(peak < HEAP_LIMIT, `the heap held ${peak} bytes`)
})

t.test('a snapshot of a million rows goes into a table that points at itself, children first', async (t) => {
  const nodes = sourceTable('nodes', { id: int32, parent: int32, body: text })
  const { task, rows } = await rig(
    t,
    db,
    'CREATE TABLE nodes (id int PRIMARY KEY, parent int REFERENCES nodes, body text)',
  )
  const peak = await writeHuge(task, 1_000_000, (id) => nodes.read({ id, parent: 999_999 - id, body }), false)
  t.same(await rows('SELECT count(*) FROM nodes'), ['1000000'])
  t.ok(peak < HEAP_LIMIT, `the heap held ${peak} bytes`)
})
