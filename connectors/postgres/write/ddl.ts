import { columnOf, type Column, type Table } from '../database/catalog.ts'
import type { Statement } from '../database/statement.ts'
import { isMark } from '../history/names.ts'
import { literal, quote, quoteTable } from '../names.ts'
import type { Options } from '../options.ts'
import { holds, typeText, widened, type SqlType } from '../sql-type.ts'
import type { RowTarget, TargetColumn } from '../target.ts'

export function createTable({ table, columns, key }: RowTarget): Statement {
  const parts = columns.map(
    ({ name, type, needs, isRequired }) => `${quote(name)} ${typeText(needs ?? type)}${isRequired ? ' NOT NULL' : ''}`,
  )
  if (key.length > 0) parts.push(`PRIMARY KEY (${key.map(quote).join(', ')})`)
  return { sql: `CREATE TABLE ${quoteTable(table)} (${parts.join(', ')})` }
}

export function missingColumns(columns: readonly TargetColumn[], table: Table): TargetColumn[] {
  return columns.filter(({ name }) => !columnOf(table, name))
}

/**
 * A new column allows nulls. Its default fills the rows that are there, as it did at the source, and stays for those
 * from before the change that are still on their way.
 */
export function addition(column: TargetColumn, fills = column.default?.mayStandIn === false): string {
  const type = column.needs ?? column.type
  // A length-less varchar stands for text where a column may have to be widened to it.
  const isText = type.name === 'varchar' && type.modifiers.length === 0
  const filling = fills && column.default ? ` DEFAULT ${literal(column.default.text)}` : ''
  return `ADD COLUMN ${quote(column.name)} ${typeText(isText ? { ...type, name: 'text' } : type)}${filling}`
}

export function loosening({ name }: Column): string {
  return `ALTER COLUMN ${quote(name)} DROP NOT NULL`
}

export interface Widening {
  readonly column: Column
  readonly type: SqlType
  /** Whether a value would be changed without it. */
  readonly isNeeded: boolean
}

export function widenings(columns: readonly TargetColumn[], table: Table, { widensColumns }: Options): Widening[] {
  if (!widensColumns) return []
  return columns.flatMap(({ name, declared, needs }): Widening[] => {
    const column = columnOf(table, name)
    if (!column || column.isGenerated) return []
    if (needs && !holds(column.type, needs))
      return [{ column, type: widened(column.type, needs) ?? needs, isNeeded: true }]
    const type = declared && table.isOwned && !column.isDomain && widened(column.type, declared)
    return type ? [{ column, type, isNeeded: false }] : []
  })
}

/** The columns that the source's table no longer has, if the user wants them dropped. */
export function surplusColumns({ allColumns }: RowTarget, table: Table, options: Options): Column[] {
  if (!allColumns) return []
  const isKept = ({ name, isGenerated }: Column): boolean =>
    isGenerated || allColumns.includes(name) || table.primaryKey.includes(name)
  return table.columns.filter((column) => !isKept(column) && !isMark(column, options))
}
