import type { Column, Table } from '../database/catalog.ts'
import { clip, type QualifiedName } from '../names.ts'
import type { Options } from '../options.ts'

export const EVERY_TABLE = '*'

/** Is set on a row of the copy that `delete.mode=soft` has kept. */
export const DELETED_AT = '_deleted_at'

export const isMark = ({ name }: Column, { softDeletes }: Options): boolean => softDeletes && name === DELETED_AT

/** SQL for whether a row of the table is one that its source still has. */
export function isLive({ columns }: Table, options: Options): string {
  return columns.some((column) => isMark(column, options)) ? `${DELETED_AT} IS NULL` : 'true'
}

/** What a history table has besides the row's columns, in the order in which they are written. */
export const VERSION_COLUMNS = {
  _valid_from: 'timestamptz NOT NULL',
  _from_transaction: 'text',
  _valid_to: 'timestamptz',
  _to_transaction: 'text',
}

/** As much of a table's name as leaves room for the longest ending. */
const STEM_BYTES = 55

export function historyOf({ schema, name }: QualifiedName): QualifiedName {
  return { schema, name: `${clip(name, STEM_BYTES)}_history` }
}

/** The function that gives the table as it was at a time. */
export function functionOf({ schema, name }: QualifiedName): QualifiedName {
  return { schema, name: `${clip(name, STEM_BYTES)}_at` }
}

/** The name with the first number after it that makes it a free one. */
export function numbered(name: string, isTaken: (name: string) => boolean): string {
  let number = 1
  while (isTaken(`${clip(name, STEM_BYTES)}_${number}`)) number++
  return `${clip(name, STEM_BYTES)}_${number}`
}

/** Whether an entry of `history.tables` means a table. It may leave out the database and the schema. */
export function names(entry: string, table: string): boolean {
  const wanted = entry.replaceAll('"', '').toLowerCase()
  return entry === EVERY_TABLE || `.${table.toLowerCase()}`.endsWith(`.${wanted}`)
}
