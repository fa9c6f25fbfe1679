import {
  BadRecordError,
  fieldSchema,
  getField,
  headerText,
  isStruct,
  parseJson,
  readableText,
  rowKey,
  type RowChange,
  type SinkRecord,
  type Struct,
  type StructSchema,
} from '../../sdk/index.ts'
import { escapeLevel } from './paths.ts'

const NOT_THE_ROWS_KEY =
  "The record's key is not the row's key. Read keys with the converter that the source used, or set primary.key.fields"

/** The columns of the row's key, in the key's order. None for a table with no primary key. */
export function keyColumns(record: SinkRecord, row: Struct, configured: readonly string[]): readonly string[] {
  if (configured.length > 0) return configured
  const { value, schema } = rowKey(record)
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

/** The key that an update took the row from. A source reports that as a key change only for a key that it knows of. */
export function vacatedKey(change: RowChange, columns: readonly string[], key: string): string | undefined {
  const { operation, before } = change
  if (operation !== 'update' || !before || columns.some((column) => getField(before, column) === undefined)) {
    return undefined
  }
  const former = keyText(columns, before, change.rowSchema)
  return former === key ? undefined : former
}

/** For the second half of a key change, the key that the row had, if the header gives it in a form that we can spell. */
export function formerKey(record: SinkRecord, change: RowChange, columns: readonly string[]): string | undefined {
  try {
    const key = parseJson(headerText(record.headers, '__debezium.oldkey') ?? 'null')
    return isStruct(key) ? keyText(columns, key, change.rowSchema) : undefined
  } catch {
    // It only helps to find a value that the source left out, and the row is good without it.
    return undefined
  }
}
