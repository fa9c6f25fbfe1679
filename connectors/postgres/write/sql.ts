// The SQL that writes rows. One row, arrays of rows and a staging table all appear in it as a relation of the columns
// c0, c1 and so on, so every path runs the same statements.
import { only, type Column } from '../database/catalog.ts'
import { DELETED_AT } from '../history/names.ts'
import { literal, quote, quoteTable } from '../names.ts'
import type { Binding, Verb } from './binding.ts'
import { RAISE_MISSING_ROW } from './missing-row.ts'

/** Types whose `=` holds only between values that are the same, and can use an index. */
const EXACTLY_COMPARED = /^(int[248]|bool|text|varchar|uuid|date|time|timestamp|timestamptz|bytea)$/

/** @param after How many parameters come before these. */
export function oneRow(columns: readonly Column[], after = 0): string {
  return `(SELECT ${columns.map(({ castType }, index) => `$${after + index + 1}::${castType} AS c${index}`).join(', ')})`
}

export type Cast = Pick<Column, 'castType' | 'hasPlainArray'>

function unnested(columns: readonly Cast[], array: (index: number, type: string) => string): string {
  const items = columns.map(({ castType, hasPlainArray }, index) =>
    hasPlainArray ? `unnest(${array(index, castType)})` : `unnest(${array(index, 'text')})::${castType}`,
  )
  return items.map((item, index) => `${item} AS c${index}`).join(', ')
}

/** Takes one array for each column. */
export function manyRows(columns: readonly Column[], after = 0): string {
  return `(SELECT ${unnested(columns, (index, type) => `$${after + index + 1}::${type}[]`)})`
}

/**
 * Like {@link manyRows}, for rows that an index will find. The subqueries hide their number: told of thousands, the
 * planner walks the whole index, which takes twice as long.
 */
export function hiddenRows(columns: readonly Cast[], after = 0, order = ''): string {
  return `(SELECT ${unnested(columns, (index, type) => `(SELECT $${after + index + 1}::${type}[])`)}${order})`
}

/** They are sorted, so that neighbours share their pages, unless a second unique index may need them as they came. */
export function indexedRows({ table, columns, keyLength }: Binding): string {
  const key = columns.slice(0, keyLength)
  const maySort = table.uniqueKeys.length === 1 && key.every(({ type }) => EXACTLY_COMPARED.test(type.name))
  const order = maySort ? ` ORDER BY ${key.map((_, index) => `c${index}`).join(', ')}` : ''
  return hiddenRows(columns, 0, order)
}

function names(columns: readonly Column[]): string {
  return columns.map(({ name }) => quote(name)).join(', ')
}

function isAmong({ among }: Binding): string[] {
  return among ? [`t.${DELETED_AT} IS ${among === 'live' ? '' : 'NOT '}NULL`] : []
}

/** A source spells one row's key in one way. Another spelling is another row, which the target's key then refuses. */
function sameKey(binding: Binding, alias = 's'): string {
  const { columns, keyLength, target } = binding
  const parts = columns.slice(0, keyLength).map(({ name, ignoresSpelling }, index) => {
    const [stored, given] = [`t.${quote(name)}`, `${alias}.c${index}`]
    const spelling = ignoresSpelling && target.upstream ? ` AND ${stored}::text COLLATE "C" = ${given}::text` : ''
    return `${stored} = ${given}${spelling}`
  })
  return [...parts, ...isAmong(binding)].join(' AND ')
}

/** Of rows that are alike in every column, any one will do. Not every type has an `=`, but each has its text. */
function oneAlike(binding: Binding, rows: string): string {
  const { table, columns } = binding
  const alike = columns.map(({ name, type, fullType, ignoresSpelling }, index) => {
    const [stored, given] = [`t.${quote(name)}`, `o.c${index}`]
    return EXACTLY_COMPARED.test(type.name) && !ignoresSpelling && type.modifiers.length === 0
      ? `(${stored} = ${given} OR ${stored} IS NULL AND ${given} IS NULL)`
      : `${stored}::text COLLATE "C" IS NOT DISTINCT FROM ${given}::${fullType}::text`
  })
  const one = `SELECT t.tableoid, t.ctid FROM ${only(table)} t, ${rows} o WHERE ${[...alike, ...isAmong(binding)].join(' AND ')} LIMIT 1`
  return `(t.tableoid, t.ctid) = (${one})`
}

function found(binding: Binding, rows: string): string {
  return binding.keyLength > 0 ? sameKey(binding, 'o') : oneAlike(binding, rows)
}

function assignments({ columns }: Binding, isSet: (column: Column, index: number) => boolean): string {
  return columns
    .flatMap((column, index) => (isSet(column, index) ? `${quote(column.name)} = s.c${index}` : []))
    .join(', ')
}

/** A snapshot writes its row even if that has nothing but a key, since that is how the rows that it left out are told. */
function isUpdated({ keyLength, columns, target }: Binding): (column: Column, index: number) => boolean {
  const first = target.snapshot && columns.length === keyLength ? 0 : keyLength
  return (column, index) => index >= first && !column.isAlwaysIdentity
}

function insertMissing(binding: Binding, rows: string): string {
  const { table, keyLength, needsStoredRow } = binding
  const isStored = keyLength > 0 && `EXISTS (SELECT FROM ${only(table)} t WHERE ${sameKey(binding)})`
  if (!needsStoredRow) return insert(binding, rows) + (isStored ? ` WHERE NOT ${isStored}` : '')
  return `${insert(binding, rows)} WHERE CASE WHEN ${isStored || 'num_nulls(s) > 0'} THEN false ELSE ${RAISE_MISSING_ROW} END`
}

function insert({ table, columns }: Binding, rows: string): string {
  return `INSERT INTO ${quoteTable(table)} (${names(columns)}) OVERRIDING SYSTEM VALUE SELECT * FROM ${rows} s`
}

function update(binding: Binding, rows: string): string[] {
  const set = assignments(binding, isUpdated(binding))
  const isMeant = binding.finder ? oneAlike(binding.finder, rows) : sameKey(binding)
  return set === '' ? [] : [`UPDATE ${only(binding.table)} t SET ${set} FROM ${rows} s WHERE ${isMeant}`]
}

function upsert(binding: Binding, rows: string): string[] {
  const { columns, keyLength } = binding
  if (!binding.takesOnConflict) return [...update(binding, rows), insertMissing(binding, rows)]
  const set = columns.filter(isUpdated(binding)).map(({ name }) => `${quote(name)} = excluded.${quote(name)}`)
  const otherwise = set.length === 0 ? 'NOTHING' : `UPDATE SET ${set.join(', ')}`
  return [`${insert(binding, rows)} ON CONFLICT (${names(columns.slice(0, keyLength))}) DO ${otherwise}`]
}

function remove(binding: Binding, rows: string): string {
  return `DELETE FROM ${only(binding.table)} t USING ${rows} o WHERE ${found(binding, rows)}`
}

/** The writes that apply the rows. They belong in one statement: see {@link together}. */
export function writes(binding: Binding, rows: string, verb: Verb = binding.verb): string[] {
  switch (verb) {
    case 'insert':
      return [binding.keyLength === 0 ? insertMissing(binding, rows) : insert(binding, rows)]
    case 'upsert':
      return upsert(binding, rows)
    case 'update':
      return update(binding, rows)
    case 'delete':
      return [remove(binding, rows)]
    case 'truncate':
      // TRUNCATE would show an empty table to readers whose snapshot is older (G4).
      return [`DELETE FROM ${only(binding.table)}`]
  }
}

/** One statement, at whose end the foreign keys of all the writes are checked. Empty if there are none. */
export function together(parts: readonly string[]): string {
  const earlier = parts.slice(0, -1).map((part, index) => `w${index} AS (${part})`)
  return (earlier.length === 0 ? '' : `WITH ${earlier.join(', ')} `) + (parts.at(-1) ?? '')
}

/** Takes one array for each column of the key. Gives for each key null, or the start of each of its row's values as JSON. */
export function storedRows(binding: Binding): string {
  const { table, columns, keyLength } = binding
  const list = (item: (name: string) => string): string =>
    `ARRAY[${table.columns.map(({ name }) => item(name)).join()}]`
  const row = `json_object(${list(literal)}, ${list((name) => `left(t.${quote(name)}::text, 64) COLLATE "C"`)})`
  const keys = manyRows(columns.slice(0, keyLength))
  return `SELECT (SELECT ${row} FROM ${only(table)} t WHERE ${sameKey(binding)} LIMIT 1) FROM ${keys} s`
}

/** Makes an UPDATE or a DELETE fail if it changes nothing. */
export function orFail(write: string): string {
  return `WITH changed AS (${write} RETURNING 1) SELECT CASE WHEN EXISTS (SELECT FROM changed) THEN true ELSE ${RAISE_MISSING_ROW} END`
}

export function copyInto({ table, columns }: Binding): string {
  return `COPY ${quoteTable(table)} (${names(columns)}) FROM STDIN`
}

/**
 * Changes the row that `from` finds into the row of `to`, in place, so that its other columns stay and foreign keys see
 * an update. If there is no such row, the new one is written all the same. The parameters of `from` come first.
 *
 * @param renumbers Whether an identity column that is GENERATED ALWAYS gets another value.
 */
export function move(from: Binding, to: Binding, renumbers: boolean): string {
  const { table } = to
  const [oldRow, newRow] = [oneRow(from.columns), oneRow(to.columns, from.columns.length)]
  const unlessMoved = writes(to, `(SELECT * FROM ${newRow} s WHERE NOT EXISTS (SELECT FROM w0))`)
  if (renumbers && !table.cascadesDeletes) {
    // Only an INSERT may choose the value of such a column.
    const written = new Set(to.columns.map(({ name }) => name))
    const kept = table.columns.filter((column) => !column.isGenerated && !written.has(column.name))
    const whole = `(SELECT ${['s.*', ...kept.map(({ name }) => `w0.${quote(name)}`)].join(', ')} FROM ${newRow} s, w0)`
    const reinsert = insert({ ...to, columns: [...to.columns, ...kept] }, whole)
    return together([`${remove(from, oldRow)} RETURNING t.*`, reinsert, ...unlessMoved])
  }
  return together([`${moveIfThere(from, to, renumbers)} RETURNING 1`, ...unlessMoved])
}

/** Like {@link move}, but does nothing if there is no such row. */
export function moveIfThere(from: Binding, to: Binding, renumbers: boolean): string {
  const [oldRow, newRow] = [oneRow(from.columns), oneRow(to.columns, from.columns.length)]
  const set = assignments(to, (column) => renumbers || !column.isAlwaysIdentity)
  return `UPDATE ${only(to.table)} t SET ${set} FROM ${newRow} s, ${oldRow} o WHERE ${found(from, oldRow)}`
}
