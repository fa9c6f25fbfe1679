// Rows that each have other columns, many to a statement. A column that a row lacks gets its default on an insert, and
// keeps its value on an update, just as if the statement had not named it.
import { perText } from '../../../sdk/index.ts'
import { fromField, NULL_FIELD } from '../copy-text.ts'
import { columnOf, only, type Column, type Table } from '../database/catalog.ts'
import { quote, quoteTable } from '../names.ts'
import type { Options } from '../options.ts'
import { isSameType } from '../sql-type.ts'
import type { Item, RowTarget, TargetColumn } from '../target.ts'
import { bindingOf, type Binding } from './binding.ts'
import { widenings } from './ddl.ts'

/** The fields of a line of a sparse target, each with the place of its column. */
function placedFields({ key }: RowTarget, line: string): [place: number, field: string][] {
  const parts = line.split('\t')
  const fields = key.map((_, place): [number, string] => [place, parts[place] ?? ''])
  for (let at = Math.max(key.length, 1); at < parts.length; at += 2)
    fields.push([Number(parts[at]), parts[at + 1] ?? ''])
  return fields
}

/** The parameter of {@link sparseWrites}: a JSON object for each row. Of two members with one name, jsonb keeps the later. */
export function sparseRows({ target }: Binding, lines: readonly string[]): string {
  const member = ([place, field]: [number, string]): string => `"${place}":${JSON.stringify(fromField(field))}`
  return `[${lines.map((line) => `{${placedFields(target, line).map(member).join()}}`).join()}]`
}

/** The writes that apply the rows, which belong in one statement. */
export function sparseWrites({ table, columns, keyLength, verb }: Binding, parameter: number): string[] {
  const rows = `jsonb_array_elements($${parameter}::jsonb) s (r)`
  const given = ({ castType }: Column, place: number): string => `(s.r ->> '${place}')::${castType}`
  const givenOr = (column: Column, place: number, otherwise: string): string =>
    `CASE WHEN s.r ? '${place}' THEN ${given(column, place)} ELSE ${otherwise} END`
  const sameKey = columns
    .slice(0, keyLength)
    .map((column, place) => `t.${quote(column.name)} = ${given(column, place)}`)
    .join(' AND ')
  const set = columns
    .map((column, place) => `${quote(column.name)} = ${givenOr(column, place, `t.${quote(column.name)}`)}`)
    .slice(keyLength)
  const update = set.length === 0 ? [] : [`UPDATE ${only(table)} t SET ${set.join(', ')} FROM ${rows} WHERE ${sameKey}`]
  if (verb === 'update') return update
  const values = columns.map((column, place) =>
    column.defaultSql === null || place < keyLength
      ? given(column, place)
      : givenOr(column, place, `(${column.defaultSql})::${column.castType}`),
  )
  const names = columns.map(({ name }) => quote(name)).join(', ')
  const insert = `INSERT INTO ${quoteTable(table)} (${names}) OVERRIDING SYSTEM VALUE SELECT ${values.join(', ')} FROM ${rows}`
  if (verb === 'insert') return [insert]
  return [...update, `${insert} WHERE NOT EXISTS (SELECT FROM ${only(table)} t WHERE ${sameKey})`]
}

const denseTargets = new WeakMap<RowTarget, (places: string, target: () => RowTarget) => RowTarget>()

/**
 * The row with a target of its own columns, as it would be if its topic were not sparse.
 *
 * @param exists Whether the table has a column. A null with no schema makes none.
 */
export function denseRow(
  sparse: RowTarget,
  line: string,
  exists: (column: TargetColumn) => boolean,
): { target: RowTarget; data: string } {
  const { columns, nulls = [] } = sparse
  const fields = placedFields(sparse, line)
  const isWritten = ([place, field]: [number, string]): boolean => {
    const column = columns[place]
    return column !== undefined && (field !== NULL_FIELD || column.declared !== null || exists(column))
  }
  const written = fields.filter(isWritten)
  const [places, nulled] = [written, fields.filter((field) => !written.includes(field))].map((some) =>
    some.map(([place]) => place),
  ) as [number[], number[]]
  let targetOf = denseTargets.get(sparse)
  if (!targetOf) denseTargets.set(sparse, (targetOf = perText((_, make: () => RowTarget) => make(), 5000)))
  const target = targetOf(`${places.join()} ${nulled.join()}`, () => ({
    ...sparse,
    isSparse: false,
    columns: places.map((place) => columns[place] as TargetColumn),
    nulls: nulled.map((place) => columns[place]?.name ?? nulls[place - columns.length] ?? ''),
  }))
  return { target, data: written.map(([, field]) => field).join('\t') }
}

/** Whether nothing could tell that a statement names the columns that a row lacks, and none has to be made or changed. */
function takesSparse(table: Table, target: RowTarget, options: Options): boolean {
  if (table.kind === 'other' || table.hidesRows || widenings(target.columns, table, options).length > 0) return false
  const { isOrdered, padding } = bindingOf(
    target,
    { table, role: undefined },
    { blanks: [], hasEveryRow: false },
    options,
  )
  const fits = ({ name, type }: TargetColumn, place: number): boolean => {
    const column = columnOf(table, name)
    if (!column || column.isGenerated || !isSameType(type, column.type)) return false
    // The default of a domain or of an identity cannot be spelled out.
    return place < target.key.length || !(column.isDomain || (column.hasDefault && column.defaultSql === null))
  }
  return !isOrdered && padding === '' && target.columns.every(fits)
}

const verdicts = new WeakMap<Table, WeakMap<RowTarget, boolean>>()

/**
 * A record of a sparse target as it is, if the table takes it so, and otherwise with a target of its own.
 *
 * @param mayStay Whether the way in which the batch is written knows sparse rows.
 */
export function fittedSparse(record: Item, table: Table | null, options: Options, mayStay: boolean): Item {
  const target = record.target as RowTarget
  if (table && mayStay) {
    const known = verdicts.get(table) ?? new WeakMap<RowTarget, boolean>()
    if (!known.has(target)) verdicts.set(table, known.set(target, takesSparse(table, target, options)))
    if (known.get(target)) return record
  }
  const exists = ({ name }: TargetColumn): boolean => table !== null && columnOf(table, name) !== undefined
  return { ...record, ...denseRow(target, record.data as string, exists) }
}
