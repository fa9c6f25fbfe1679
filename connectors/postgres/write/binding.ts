import { NULL_FIELD } from '../copy-text.ts'
import type { Column, Table } from '../database/catalog.ts'
import type { Statement } from '../database/statement.ts'
import { isMark } from '../history/names.ts'
import type { Options } from '../options.ts'
import type { RowTarget } from '../target.ts'

export type Verb = 'insert' | 'upsert' | 'update' | 'delete' | 'truncate'

/** A target, fitted to the table as it is now. */
export interface Binding {
  readonly target: RowTarget
  /** As it behaves in the binding's role. */
  readonly table: Table
  /** Puts the session in the replication role that its rows need. Absent if any will do. */
  readonly role: Statement | undefined
  readonly verb: Verb
  /** In the order of the record's fields. The key's come first. */
  readonly columns: readonly Column[]
  /** What completes a record's data: the nulls of columns that are newer than its encoder's plan. */
  readonly padding: string
  readonly keyLength: number
  /** The key's columns, as text that can be compared. */
  readonly keyNames: string
  /** Whether its rows must be applied one by one, each after all that came before: otherwise no error would tell. */
  readonly isOrdered: boolean
  /** Whether it sets every column, and so leaves no trace of an earlier row. */
  readonly coversTable: boolean
  /** Whether INSERT … ON CONFLICT does just what an UPDATE, or else an INSERT, would. */
  readonly takesOnConflict: boolean
  /** Whether it must not make a new row: that would lack the values that were not sent, or leave the old row behind. */
  readonly needsStoredRow: boolean
  /** For an old row with no key: whether the table has strayed from its source if none is like it. */
  readonly mustFindRow: boolean
  /** Where deleted rows are kept: the only ones that it is to find. */
  readonly among: 'live' | 'deleted' | undefined
  /** For an update of a row with no key: what finds the row. Its columns then stand in the place of the key. */
  readonly finder?: Binding
}

/** What is known of a table's past. */
export interface History {
  /** Columns that the source has stopped sending, and whose stored values a new row makes stale. */
  readonly blanks: readonly string[]
  /** Whether it began with a whole snapshot, and has had every change since in order. */
  readonly hasEveryRow: boolean
}

function verbOf({ action, key, mayBeGone }: RowTarget, { insertMode }: Options): Verb {
  if (action === 'truncate') return 'truncate'
  if (action === 'delete' || action === 'leave') return 'delete'
  if (key.length === 0) return 'insert'
  return mayBeGone ? 'update' : insertMode
}

function nulledColumns(
  nulls: readonly string[],
  { columns }: RowTarget,
  table: Table,
  { letterCase }: Options,
): Column[] {
  if (nulls.length === 0) return []
  const folded = (name: string): string => (letterCase === 'flexible' ? name.toLowerCase() : name)
  const [nulled, written] = [new Set(nulls.map(folded)), new Set(columns.map(({ name }) => name))]
  return table.columns.filter(({ name, isGenerated }) => nulled.has(folded(name)) && !written.has(name) && !isGenerated)
}

export function bindingOf(
  target: RowTarget,
  { table, role }: Pick<Binding, 'table' | 'role'>,
  { blanks, hasEveryRow }: History,
  options: Options,
): Binding {
  const byName = new Map(table.columns.map((column) => [column.name, column]))
  const { key } = target
  const verb = verbOf(target, options)
  const absent = target.isDocument
    ? table.columns.filter((column) => !column.hasDefault && !isMark(column, options)).map(({ name }) => name)
    : blanks
  const nulls = [...(target.nulls ?? []), ...(verb === 'delete' ? [] : absent)]
  const nulled = verb === 'delete' && key.length > 0 ? [] : nulledColumns(nulls, target, table, options)
  const needsStoredRow = options.isReplica && (target.unavailable ?? target.mayHaveMoved) !== undefined
  const columns = [...target.columns.flatMap(({ name }) => byName.get(name) ?? []), ...nulled]
  const unwritten = table.columns.filter((column) => !column.isGenerated && !columns.includes(column))
  const cascades =
    verb === 'delete'
      ? table.cascadesDeletes
      : verb !== 'insert' && columns.slice(key.length).some(({ name }) => table.cascadingColumns.includes(name))
  const hasVagueKey = columns.slice(0, key.length).some((column) => column.ignoresSpelling)
  const isKeyUnique = table.uniqueKeys.some(
    (unique) => unique.length === key.length && unique.every((name) => key.includes(name)),
  )
  const mayBeRefused = ({ isNotNull, hasDefault, isDomain }: Column): boolean =>
    table.checksRows || isDomain || (isNotNull && !hasDefault)
  return {
    target,
    table,
    role,
    verb,
    columns,
    padding: `\t${NULL_FIELD}`.repeat(nulled.length),
    keyLength: key.length,
    keyNames: key.join('\0'),
    isOrdered: table.runsCode || cascades || hasVagueKey || (key.length === 0 && verb !== 'insert'),
    coversTable: unwritten.length === 0,
    // The row that is proposed, with its gaps, passes through insert triggers and checks even if it ends in an update.
    takesOnConflict:
      isKeyUnique &&
      !table.runsCode &&
      !unwritten.some(mayBeRefused) &&
      !needsStoredRow &&
      !(hasVagueKey && target.upstream),
    needsStoredRow,
    among: options.softDeletes ? 'live' : undefined,
    // A cascade of the table's own may have come before the change.
    mustFindRow: hasEveryRow && verb === 'delete' && key.length === 0 && table.parents.length === 0 && !table.runsCode,
  }
}
