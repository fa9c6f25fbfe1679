// Hints that offer SQL. Each statement has a line of its own, after its label, which is how the console finds it.
import { quote, quoteTable, type QualifiedName } from './names.ts'
import { typeText, type SqlType } from './sql-type.ts'

export type Cure = readonly [label: string, sql: string]

export function hintWith(advice: string, cures: readonly Cure[]): string {
  return [advice, ...cures.map(([label, sql]) => `${label}:\n  ${sql};`)].join('\n')
}

export function alterSql(table: QualifiedName, ...changes: readonly string[]): string {
  return `ALTER TABLE ${quoteTable(table)} ${changes.join(', ')}`
}

export function alterType(table: QualifiedName, column: string, type: SqlType): string {
  return alterSql(
    table,
    `ALTER COLUMN ${quote(column)} TYPE ${typeText(type)} USING ${quote(column)}::${typeText(type)}`,
  )
}
