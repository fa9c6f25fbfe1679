// The SQL that writes history tables. `h` is the history, `t` the copy, and `s` has keys as the columns c0, c1 and so on.
import { columnsOf, valuesOf } from '../copy-text.ts'
import type { Column } from '../database/catalog.ts'
import type { Statement } from '../database/statement.ts'
import { quote, quoteTable, type QualifiedName } from '../names.ts'
import type { ColumnId } from '../replica/table-states.ts'
import { hiddenRows, oneRow, together } from '../write/sql.ts'
import { DELETED_AT, historyOf, VERSION_COLUMNS } from './names.ts'
import type { Moment } from './timeline.ts'

/** A table of the copy that has a history. It is a stored format. */
export interface Tracked {
  readonly table: QualifiedName
  readonly oid: number
  /** The name by which `history.tables` lists it. It stays listed when a mirror renames it. */
  readonly listedAs: string
  readonly isPartitioned: boolean
  readonly hasParents: boolean
  /** Whether it holds deleted rows too. */
  readonly isSoft: boolean
  readonly columns: readonly ColumnId[]
  readonly key: readonly string[]
  /** Whether some versions may be from a time when the key was another. */
  readonly hadOtherKey: boolean
  /** Whether the copy has had changes that are in no version yet. */
  readonly isBehind: boolean
}

/** Up to here, running a prepared statement for each key costs less than planning one for all. */
const MAX_SINGLE_KEYS = 4

/** It is not `_valid_to IS NULL`, for which the planner might read every current version through an index. */
const IS_CURRENT = `coalesce(h._valid_to, 'infinity') = 'infinity'`

export const listed = (names: readonly string[], alias = ''): string =>
  names.map((name) => alias + quote(name)).join(', ')

const namesOf = ({ columns }: Tracked): string[] => columns.map(({ name }) => name)

export const historyTable = ({ table }: Tracked): string => quoteTable(historyOf(table))

function liveRows({ table, isPartitioned, isSoft }: Tracked): string {
  const rows = `${isPartitioned ? '' : 'ONLY '}${quoteTable(table)}`
  return isSoft ? `(SELECT * FROM ${rows} WHERE ${DELETED_AT} IS NULL)` : rows
}

export function hasKey(alias: string, key: readonly Column[]): string {
  return key.map(({ name }, index) => `${alias}.${quote(name)} = s.c${index}`).join(' AND ')
}

/** The current version of the row that `s` names. It is the key's latest, unless rows have shared that key in the past. */
export function isVersionOf(tracked: Tracked, key: readonly Column[]): string {
  const counts = tracked.hadOtherKey ? IS_CURRENT : 'h._valid_to IS DISTINCT FROM h._valid_from'
  const versions = `${historyTable(tracked)} h WHERE ${hasKey('h', key)} AND ${counts}`
  return `h.ctid = (SELECT ctid FROM ${versions} ORDER BY _valid_from DESC LIMIT 1) AND ${IS_CURRENT}`
}

function isSameKey({ key }: Tracked): string {
  return key.map((name) => `h.${quote(name)} = t.${quote(name)}`).join(' AND ')
}

/** Not every type has an `=`, but each has its text. */
function isSameRow(tracked: Tracked): string {
  const text = (alias: string): string => `ROW(${listed(namesOf(tracked), alias)})::text COLLATE "C"`
  return `${isSameKey(tracked)} AND ${text('h.')} = ${text('t.')}`
}

export const versionColumns = (columns: readonly string[]): string =>
  listed([...columns, ...Object.keys(VERSION_COLUMNS)])

/** `$1` and `$2` are the moment. */
function beginVersions(tracked: Tracked, rest: string): string {
  return `INSERT INTO ${historyTable(tracked)} (${versionColumns(namesOf(tracked))})
    SELECT ${listed(namesOf(tracked), 't.')}, $1::timestamptz, $2::text, NULL, NULL FROM ${liveRows(tracked)} t ${rest}`
}

/**
 * The writes that end versions. A transaction may be written in parts, and a version that it ends itself is removed.
 *
 * @param from Names the relation `s`, if there is one.
 */
export function endVersions(
  tracked: Tracked,
  from: string,
  condition: string,
  [at, id]: readonly [string, string],
): Record<'remove' | 'close', string> {
  const history = historyTable(tracked)
  return {
    remove: `DELETE FROM ${history} h ${from && `USING ${from}`} WHERE ${condition} AND h._valid_from = ${at}`,
    close: `UPDATE ${history} h SET _valid_to = ${at}, _to_transaction = ${id} ${from && `FROM ${from}`}
      WHERE ${condition} AND h._valid_from <> ${at}`,
  }
}

const MOMENT = ['$1::timestamptz', '$2::text'] as const

/** The rest of the sink's statements are planned with no sequential scans. */
function scanning(statements: readonly Statement[]): Statement[] {
  return [{ sql: 'SET LOCAL enable_seqscan = on' }, ...statements, { sql: 'SET LOCAL enable_seqscan = off' }]
}

/** Gives each row of the copy a version, in a history that has none. */
export function seed(tracked: Tracked, { at, id }: Moment): Statement {
  return { sql: beginVersions(tracked, ''), values: [at, id] }
}

/** Makes the current versions equal to the copy's rows, and leaves those alone that are. It reads the whole table. */
export function reconcile(tracked: Tracked, { at, id }: Moment): Statement[] {
  const isStale = `${IS_CURRENT} AND NOT EXISTS (SELECT FROM ${liveRows(tracked)} t WHERE ${isSameRow(tracked)})`
  const lacksVersion = `NOT EXISTS (SELECT FROM ${historyTable(tracked)} h WHERE ${IS_CURRENT} AND ${isSameKey(tracked)})`
  const { remove, close } = endVersions(tracked, '', isStale, MOMENT)
  const statements = [together([remove, close]), beginVersions(tracked, `WHERE ${lacksVersion}`)]
  return scanning(statements.map((sql) => ({ sql, values: [at, id] })))
}

export function endAll(tracked: Tracked, { at, id }: Moment): Statement {
  const { remove, close } = endVersions(tracked, '', IS_CURRENT, MOMENT)
  return { sql: together([remove, close]), values: [at, id] }
}

/** Ends the versions of rows that the copy has lost, as of a time in the past. */
export function endLeftOut(tracked: Tracked, { at }: Moment): Statement[] {
  const sql = `UPDATE ${historyTable(tracked)} h SET _valid_to = greatest($1::timestamptz, _valid_from)
    WHERE ${IS_CURRENT} AND NOT EXISTS (SELECT FROM ${liveRows(tracked)} t WHERE ${isSameKey(tracked)})`
  return scanning([{ sql, values: [at] }])
}

/**
 * Takes the versions of some keys from the copy. Outside a transaction, as in a snapshot, a row that is as it was gets none.
 *
 * @param keys Distinct COPY lines.
 */
export function readBack(
  tracked: Tracked,
  key: readonly Column[],
  keys: readonly string[],
  moment: Moment,
): Statement[] {
  const isChanged = `NOT EXISTS (SELECT FROM ${liveRows(tracked)} t WHERE ${hasKey('t', key)} AND ${isSameRow(tracked)} OFFSET 0)`
  const isOver = moment.id === null ? `${isVersionOf(tracked, key)} AND ${isChanged}` : isVersionOf(tracked, key)
  const lacksVersion = `NOT EXISTS (SELECT FROM ${historyTable(tracked)} h WHERE ${isVersionOf(tracked, key)} OFFSET 0)`
  const statements = (rows: string, fields: readonly (string | null)[], isReused: boolean): Statement[] => {
    const { remove, close } = endVersions(tracked, `${rows} s`, isOver, MOMENT)
    const begin = beginVersions(tracked, `JOIN ${rows} s ON ${hasKey('t', key)} WHERE ${lacksVersion}`)
    const values = [moment.at, moment.id, ...fields]
    return [together([remove, close]), begin].map((sql) => ({ sql, values, isReused }))
  }
  if (keys.length <= MAX_SINGLE_KEYS) return keys.flatMap((line) => statements(oneRow(key, 2), valuesOf(line), true))
  return statements(hiddenRows(key, 2), columnsOf(keys, key.length), false)
}
