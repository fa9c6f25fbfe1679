import t from 'tap'
import { PagedLog, PagePool } from '../../../runtime/transactions/buffers/paged-log.ts'

const RECORD_BYTES = 500

function logOf(count: number) {
  const spilled = []
  const pool = new PagePool({ put: (records) => (spilled.push(records), { read: () => records, free() {} }) })
  const log = new PagedLog(pool, { heldBytes: 0 })
  const record = { origin: { topic: 't', partition: 0 }, timestamp: 0, mark: null, outputs: [], failure: null }
  for (let offset = 0n; offset < count; offset++) log.push({ ...record, offset, size: RECORD_BYTES })
  return { pool, log, spilled }
}

t.test('a short log gives back the memory of what was consumed', async (t) => {
  const { pool, log } = logOf(200)
  log.trim(100)
  t.ok(pool.heldBytes <= 115 * RECORD_BYTES, `${pool.heldBytes} bytes are held for 100 records`)
  t.equal(log.at(100).offset, 100n)
})

t.test('a long log spills in large pages', async (t) => {
  const { pool, spilled } = logOf(100_000)
  pool.spill(0)
  t.equal(spilled.flat().length, 100_000)
  t.ok(spilled.length < 450, `${spilled.length} pages`)
})
