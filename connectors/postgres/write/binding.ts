import type { Column, Table } from '../database/catalog.ts'
import type { Options } from '../options.ts'
import type { RowTarget } from '../target.ts'

export type Verb = 'insert' | 'upsert' | 'update' | 'delete' | 'truncate'

/** A target, fitted to the table as it is now. */
export interface Binding {
  readonly target: RowTarget
  readonly table: Table
  readonly verb: Verb
  /** In the order of the record's fields. The key's come first. */
  readonly columns: readonly Column[]
  readonly keyLength: number
  /** The key's columns, as text that can be compared. */
  readonly keyNames: string
  /** Whether its rows must be applied one by one, each after all that came before: otherwise no error would tell. */
  readonly isOrdered: boolean
  /** Whether it sets every column, and so leaves no trace of an earlier row. */
  readonly coversTable: boolean
  /** Whether INSERT … ON CONFLICT does just what an UPDATE, or else an INSERT, would. */
  readonly takesOnConflict: boolean
}

function verbOf({ action, key }: RowTarget, { insertMode }: Options): Verb {
  if (action === 'truncate') return 'truncate'
  if (action === 'delete' || action === 'leave') return 'delete'
  return key.length === 0 ? 'insert' : insertMode
}

export function bindingOf(target: RowTarget, table: Table, options: Options): Binding {
  const byName = new Map(table.columns.map((column) => [column.name, column]))
  const columns = target.columns.flatMap(({ name }) => byName.get(name) ?? [])
  const { key } = target
  const verb = verbOf(target, options)
  const unwritten = table.columns.filter((column) => !column.isGenerated && !columns.includes(column))
  const cascades =
    verb === 'delete'
      ? table.cascadesDeletes
      : verb !== 'insert' && columns.slice(key.length).some(({ name }) => table.cascadingColumns.includes(name))
  const hasVagueKey = columns.slice(0, key.length).some((column) => column.ignoresSpelling)
  const isKeyUnique = table.uniqueKeys.some(
    (unique) => unique.length === key.length && unique.every((name) => key.includes(name)),
  )
  return {
    target,
    table,
    verb,
    columns,
    keyLength: key.length,
    keyNames: key.join('\0'),
    isOrdered: table.runsCode || cascades || hasVagueKey || (key.length === 0 && verb !== 'insert'),
    coversTable: unwritten.length === 0,
    // The row that is proposed passes through insert triggers and NOT NULL checks even if it ends in an update.
    takesOnConflict:
      isKeyUnique && !table.runsCode && unwritten.every((column) => !column.isNotNull || column.hasDefault),
  }
}
