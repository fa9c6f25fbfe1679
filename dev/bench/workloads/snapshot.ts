import { bankConfigs } from '../bank-course.ts'
import { produceInBatches } from '../batch-producer.ts'
import { batches, copyRows, postgresCourse } from '../postgres-course.ts'
import { streamPrefix, type Stream, type WireRecord } from '../stream.ts'
import { bankSchema, bankTables, bankTopics, openingAccounts, transfers } from '../streams/bank.ts'
import { DebeziumWriter, type Change } from '../streams/debezium.ts'
import { defineWorkload } from '../workload.ts'

interface Table {
  name: string
  size: number
  rows(): Iterable<Change['row']>
}

const takenMs = Date.UTC(2026, 0, 2)
const rowsPerCopy = 50_000
/** So many of a table's last rows reach every partition, short of a chance in ten million. */
const lastRows = 64

/** At scale 1: 500,000 accounts, and 1,500,000 transfers that each refer to two of them. */
function tablesAt(scale: number): [Table, Table] {
  const accounts = Math.max(lastRows, Math.ceil(500_000 * scale))
  function* transferRows(): Generator<Change['row']> {
    for (const { changes } of transfers(accounts, 3 * accounts)) yield changes[2].row
  }
  return [
    { name: 'accounts', size: accounts, rows: () => openingAccounts(accounts) },
    { name: 'transfers', size: 3 * accounts, rows: transferRows },
  ]
}

function* recordsOf(prefix: string, table: Table, tables: readonly Table[]): Generator<WireRecord> {
  const writer = new DebeziumWriter(prefix, 'separate', bankTables)
  const first = table === tables[0] ? 'first' : 'first_in_data_collection'
  const last = table === tables.at(-1) ? 'last' : 'last_in_data_collection'
  for (const row of table.rows()) {
    yield writer.snapshotRow(table.name, row, row.id === 1 ? first : row.id === table.size ? last : 'true', takenMs)
  }
}

// The peer writes its topics in no order, which foreign keys do not allow, so it sits out.
export default defineWorkload({
  description: 'An initial snapshot, into tables with foreign keys',
  prepare(lab, scale) {
    const tables = tablesAt(scale)
    const changes = tables[0].size + tables[1].size
    const prefix = streamPrefix('snapshot', changes)
    const topics = bankTopics(prefix, 'separate')
    const stream: Stream = {
      prefix,
      topics,
      changes,
      records: () => [],
      // One table is in Kafka before the next begins.
      async produce(report) {
        for (const table of tables) {
          await produceInBatches(lab, { topics, records: () => recordsOf(prefix, table, tables) }, report)
        }
        return changes
      },
    }
    const copies = tables.flatMap((table) =>
      Array.from(batches(table.rows(), rowsPerCopy), (rows) => copyRows(table.name, rows)),
    )
    const ends = tables.map(
      ({ name, size }) =>
        `(SELECT count(*) FROM ${name} WHERE id BETWEEN ${size - lastRows + 1} AND ${size}) = ${lastRows}`,
    )
    return postgresCourse(lab, {
      stream,
      setup: [bankSchema(true)],
      // As for any replica, the source has checked the foreign keys already.
      floor: [['SET session_replication_role = replica', ...copies]],
      tables: tables.map(({ name }) => name),
      completion: `SELECT WHERE ${ends.join(' AND ')}`,
      configs: (database) => ({ penstock: bankConfigs(database, prefix, 'separate').penstock }),
    })
  },
})
