import { bankConfigs } from './bank-course.ts'
import { produceInBatches } from './batch-producer.ts'
import type { Lab } from './lab.ts'
import { copyRows, postgresCourse, type Statement } from './postgres-course.ts'
import { accountColumns } from './streams/bank.ts'
import type { Change } from './streams/debezium.ts'
import { ledgerChanges, ledgerNames, ledgerStream, openingLedgers, type LedgerShape } from './streams/ledgers.ts'
import type { Course } from './workload.ts'

export function ledgerCourse(lab: Lab, shape: LedgerShape): Promise<Course> {
  const stream = ledgerStream(shape)
  const tables = ledgerNames(shape)
  const opening = [...openingLedgers(shape)]
  const latest = new Map(opening.map((change) => [change.row.id, change]))
  for (const change of ledgerChanges(shape)) latest.set(change.row.id, change)
  const closing = [...latest.values()]
  const lastInsert = closing.at(-1) as Change
  const create = tables.map((table) => `CREATE TABLE ${table} ${accountColumns}`).join(';')
  return postgresCourse(lab, {
    stream: { ...stream, produce: (report) => produceInBatches(lab, stream, report) },
    setup: [create, ...copies(opening), `VACUUM ANALYZE ${tables.join()}`],
    floor: [[`TRUNCATE ${tables.join()}`, ...copies(closing)]],
    tables,
    completion: `SELECT FROM ${lastInsert.table} WHERE id = ${String(lastInsert.row.id)}`,
    configs: (database) => ({ penstock: bankConfigs(database, stream.prefix, 'separate').penstock }),
  })
}

function copies(changes: readonly Change[]): Statement[] {
  const rowsByTable = new Map(changes.map(({ table }): [string, Change['row'][]] => [table, []]))
  for (const { table, row } of changes) rowsByTable.get(table)?.push(row)
  return Array.from(rowsByTable, ([table, rows]) => copyRows(table, rows))
}
