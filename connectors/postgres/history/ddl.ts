// The statements that make a history table, and keep it in step with the copy's table. No value of the past is dropped.
import type { Column, Table } from '../database/catalog.ts'
import { literal, quote, quoteTable, type QualifiedName } from '../names.ts'
import { holds, isInteger, isSameType, keepsValues, typeText, unlimited, widened, type SqlType } from '../sql-type.ts'
import { functionOf, historyOf, numbered, VERSION_COLUMNS } from './names.ts'
import { END_OF_VERSION, listed } from './sql.ts'

/** A domain is left off, since its constraints need not hold for the past. */
function definition({ name, type, isDomain, castType, fullType }: Column): string {
  return `${quote(name)} ${!isDomain ? fullType : type.modifiers.length > 0 ? typeText(type) : castType}`
}

export function createHistory(table: QualifiedName, columns: readonly Column[]): string {
  const own = Object.entries(VERSION_COLUMNS).map((column) => column.join(' '))
  return `CREATE TABLE ${quoteTable(historyOf(table))} (${[...columns.map(definition), ...own].join(', ')})`
}

/** Finds a row's versions, and among them the current one. */
export function keyIndex(table: QualifiedName, key: readonly string[]): string {
  return `CREATE INDEX ON ${quoteTable(historyOf(table))} (${listed(key)}, (${END_OF_VERSION}))`
}

/** Finds the versions of a recent time, and those that are past their retention. */
export function timeIndex(table: QualifiedName): string {
  return `CREATE INDEX ON ${quoteTable(historyOf(table))} (_valid_to)`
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
