// Hints that offer SQL. Each statement has a line of its own, after its label, which is how the console finds it.
import { quote, quoteTable, type QualifiedName } from './names.ts'
import { typeText, type SqlType } from './sql-type.ts'

export type Cure = readonly [label: string, sql: string]

export function hintWith(advice: string, cures: readonly Cure[]): string {
  return [advice, ...cures.map(([label, sql]) => `${label}:\n  ${sql};`)].join('\n')
}

/** A partition has the columns and the key of the table at the top. */
export interface Alterable extends QualifiedName {
  readonly root?: QualifiedName | null
}

export function alterSql(table: Alterable, ...changes: readonly string[]): string {
  return `ALTER TABLE ${quoteTable(table.root ?? table)} ${changes.join(', ')}`
}

export function alterType(table: Alterable, column: string, type: SqlType): string {
  return alterSql(
    table,
    `ALTER COLUMN ${quote(column)} TYPE ${typeText(type)} USING ${quote(column)}::${typeText(type)}`,
  )
}
