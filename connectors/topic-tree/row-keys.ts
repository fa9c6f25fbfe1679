import { BadRecordError, fieldSchema, getField, isStruct, readableText } from '../../sdk/index.ts'
import type { RowChange, Struct, StructSchema } from '../../sdk/index.ts'
import { escapeLevel } from './paths.ts'

const NOT_THE_ROWS_KEY =
  "The record's key is not the row's key. Read keys with the converter that the source used, or set primary.key.fields"

/** The columns of the row's key, in the key's order. None for a table with no primary key. */
export function keyColumns({ key }: RowChange, configured: readonly string[]): readonly string[] {
  if (configured.length > 0) return configured
  const { value, schema } = key
  if (value === null) return []
  if (isStruct(value)) return schema?.type === 'struct' ? schema.fields.map(({ name }) => name) : Object.keys(value)
  throw new BadRecordError(NOT_THE_ROWS_KEY)
}

/** The key as it stands in a path, or as the name of a member. */
export function keyText(columns: readonly string[], row: Struct, schema: StructSchema | null): string {
  const values = columns.map((column) => {
    const value = getField(row, column)
    if (value === undefined) throw new BadRecordError(`${NOT_THE_ROWS_KEY}: the row has no column ${column}`)
    return escapeLevel(value === null ? null : readableText(value, (schema && fieldSchema(schema, column)) ?? null))
  })
  return values.join(',')
}

/** A key's text, if the row has its columns. */
export function keyIn(columns: readonly string[], row: Struct | null, schema: StructSchema | null): string | undefined {
  return row && columns.every((column) => getField(row, column) !== undefined)
    ? keyText(columns, row, schema)
    : undefined
}

/** For the second half of a key change, the key that the row had, if the header gives it in a form that we can spell. */
export function formerKeyText({ formerKey, rowSchema }: RowChange, columns: readonly string[]): string | undefined {
  try {
    return formerKey && isStruct(formerKey.value) ? keyIn(columns, formerKey.value, rowSchema) : undefined
  } catch {
    // A header's values have lost their types. The halves then pair by their position.
    return undefined
  }
}
