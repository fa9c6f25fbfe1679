import type { Column, Table } from '../database/catalog.ts'
import type { Statement } from '../database/statement.ts'
import { quote, quoteTable } from '../names.ts'
import type { Options } from '../options.ts'
import { typeText, widened } from '../sql-type.ts'
import type { RowTarget, TargetColumn } from '../target.ts'

export function createTable({ table, columns, key }: RowTarget): Statement {
  const parts = columns.map(
    ({ name, type, isRequired }) => `${quote(name)} ${typeText(type)}${isRequired ? ' NOT NULL' : ''}`,
  )
  if (key.length > 0) parts.push(`PRIMARY KEY (${key.map(quote).join(', ')})`)
  return { sql: `CREATE TABLE ${quoteTable(table)} (${parts.join(', ')})` }
}

export function alterTable(table: Table, changes: readonly string[]): Statement {
  return { sql: `ALTER TABLE ${quoteTable(table)} ${changes.join(', ')}` }
}

export function columnOf(table: Table, name: string): Column | undefined {
  return table.columns.find((column) => column.name === name)
}

export function missingColumns(target: RowTarget, table: Table): TargetColumn[] {
  return target.columns.filter(({ name }) => !columnOf(table, name))
}

/** A new column allows nulls, since the rows that are there have no value for it. */
export function addition({ name, type }: TargetColumn): string {
  // A length-less varchar stands for text where a column may have to be widened to it.
  const isText = type.name === 'varchar' && type.modifiers.length === 0
  return `ADD COLUMN ${quote(name)} ${typeText(isText ? { ...type, name: 'text' } : type)}`
}

export function widenings(target: RowTarget, table: Table, { widensColumns }: Options): string[] {
  if (!widensColumns || !table.isOwned) return []
  return target.columns.flatMap(({ name, declared }) => {
    const column = columnOf(table, name)
    const type = column && declared && !column.isDomain && !column.isGenerated && widened(column.type, declared)
    return type ? `ALTER COLUMN ${quote(name)} TYPE ${typeText(type)}` : []
  })
}

/** The columns that the source's table no longer has, if the user wants them dropped. */
export function surplusColumns({ allColumns }: RowTarget, table: Table): Column[] {
  if (!allColumns) return []
  const isKept = ({ name, isGenerated }: Column): boolean =>
    isGenerated || allColumns.includes(name) || table.primaryKey.includes(name)
  return table.columns.filter((column) => !isKept(column))
}
