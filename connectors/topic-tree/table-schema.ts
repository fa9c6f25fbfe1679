import type { Struct, StructSchema } from '../../sdk/index.ts'
import type { TableName } from './paths.ts'

/** The JSON that describes a table to subscribers. Records with no schema give the columns' names alone. */
export function describeTable(
  name: TableName,
  key: readonly string[],
  row: Struct,
  schema: StructSchema | null,
): string {
  const columns = schema
    ? schema.fields.map(({ name: column, schema: { type, optional, name: logicalType, parameters } }) => ({
        name: column,
        type,
        optional,
        logicalType,
        parameters,
      }))
    : Object.keys(row).map((column) => ({ name: column }))
  return JSON.stringify({ ...name, key, columns })
}
