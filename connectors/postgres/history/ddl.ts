// The statements that make a history table, and keep it in step with the copy's table. No value of the past is dropped.
import type { Column, Table } from '../database/catalog.ts'
import type { Row, Statement } from '../database/statement.ts'
import { literal, quote, quoteTable, type QualifiedName } from '../names.ts'
import type { Options } from '../options.ts'
import { holds, isInteger, isSameType, keepsValues, typeText, unlimited, widened, type SqlType } from '../sql-type.ts'
import { functionOf, historyOf, numbered, VERSION_COLUMNS } from './names.ts'
import { listed } from './sql.ts'

/** A domain is left off, since its constraints need not hold for the past. */
function definition({ name, type, isDomain, castType, fullType }: Column): string {
  return `${quote(name)} ${!isDomain ? fullType : type.modifiers.length > 0 ? typeText(type) : castType}`
}

/** A version is ended within its page, with no new entry in any index, as long as there is room and none has `_valid_to`. */
export function createHistory(table: QualifiedName, columns: readonly Column[]): string {
  const own = Object.entries(VERSION_COLUMNS).map((column) => column.join(' '))
  const all = [...columns.map(definition), ...own].join(', ')
  return `CREATE TABLE ${quoteTable(historyOf(table))} (${all}) WITH (fillfactor = 70)`
}

/** Gives a row for each index of a table's history, with a JSON list of its columns. */
export function indexesOf(table: QualifiedName): Statement {
  return {
    sql: `SELECT to_json(array(
        SELECT attname FROM unnest(indkey) WITH ORDINALITY k (attnum, place) JOIN pg_attribute USING (attnum)
        WHERE attrelid = indrelid ORDER BY place))
      FROM pg_index WHERE indrelid = $1::regclass AND indisvalid AND indpred IS NULL`,
    values: [quoteTable(historyOf(table))],
  }
}

/** Versions are written in the order of time, so ranges of pages are enough to find a time. An earlier key's index stays. */
export function missingIndexes(
  table: QualifiedName,
  key: readonly string[],
  existing: readonly Row[],
  { history }: Options,
): { statements: string[]; hadOtherKey: boolean } {
  const held = existing.map(([json]) => listed(JSON.parse(json ?? '') as string[]))
  const [byKey, byStart, byEnd] = [listed([...key, '_valid_from']), quote('_valid_from'), quote('_valid_to')]
  const wanted = history?.retentionMs === null ? [byKey, byStart] : [byKey, byStart, byEnd]
  const create = (columns: string): string =>
    `CREATE INDEX ON ${quoteTable(historyOf(table))} USING ${columns === byStart ? 'brin' : 'btree'} (${columns})`
  return {
    statements: wanted.filter((columns) => !held.includes(columns)).map(create),
    hadOtherKey: held.some((columns) => columns !== byKey && columns.endsWith(`, ${byStart}`)),
  }
}

/** Postgres puts its body in the place of the call, so the caller's conditions reach the indexes. */
export function createFunction(table: QualifiedName): string {
  const history = quoteTable(historyOf(table))
  const body = `SELECT * FROM ${history} WHERE _valid_from <= $1 AND (_valid_to IS NULL OR $1 < _valid_to)`
  return `CREATE OR REPLACE FUNCTION ${quoteTable(functionOf(table))} (timestamptz) RETURNS SETOF ${history}
    LANGUAGE sql STABLE PARALLEL SAFE AS ${literal(body)}`
}

export function dropFunction(table: QualifiedName): string {
  return `DROP FUNCTION IF EXISTS ${quoteTable(functionOf(table))} (timestamptz)`
}

/** A type for both the old values and the new ones, if there is one that changes neither. */
function holdingBoth({ type: old, castType }: Column, column: Column): SqlType | undefined {
  const { type } = column
  if (isSameType(old, type)) return castType === column.castType ? old : undefined
  if (holds(old, type)) return old
  if (!keepsValues(old, type)) return undefined
  if (holds(type, old)) return type
  if (!isInteger(type)) return unlimited(type) ?? type
  return isInteger(old) ? (widened(old, type) ?? old) : (unlimited(old) ?? old)
}

export interface Alteration {
  readonly statements: readonly string[]
  /** The columns that no version has a value for yet. */
  readonly added: readonly string[]
}

/**
 * A column that is dropped stays. Once its name is needed, or its type can no longer hold the values, it gets a number.
 *
 * @param formerName Gives the name that a column has in the history, if it is there.
 */
export function alterHistory(
  history: Table,
  columns: readonly Column[],
  formerName: (column: Column) => string | undefined,
): Alteration {
  const alter = `ALTER TABLE ${quoteTable(history)}`
  const byName = new Map(history.columns.map((column) => [column.name, column]))
  const nameOf = new Map(history.columns.map((column) => [column, column.name]))
  const [statements, added]: [string[], string[]] = [[], []]
  const holderOf = (name: string): Column | undefined => [...nameOf].find(([, held]) => held === name)?.[0]
  const isTaken = (name: string): boolean => !!holderOf(name) || columns.some((column) => column.name === name)
  const rename = (column: Column, name: string): void => {
    statements.push(`${alter} RENAME ${quote(nameOf.get(column) ?? '')} TO ${quote(name)}`)
    nameOf.set(column, name)
  }
  for (const column of columns) {
    const { name } = column
    const [former, holder] = [byName.get(formerName(column) ?? ''), holderOf(name)]
    const type = former && holdingBoth(former, column)
    if (holder && !(type && holder === former)) rename(holder, numbered(name, isTaken))
    if (former && type) {
      if (holder !== former) rename(former, name)
      if (!isSameType(type, former.type)) statements.push(`${alter} ALTER ${quote(name)} TYPE ${typeText(type)}`)
    } else {
      statements.push(`${alter} ADD ${definition(column)}`)
      added.push(name)
    }
  }
  return { statements, added }
}
