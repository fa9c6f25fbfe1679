import { Decimal } from '../decimal.ts'
import { FatalError } from '../faults.ts'
import { readableText } from '../logical/index.ts'
import type { SchemaAndValue, SinkRecord } from '../record.ts'
import { fieldSchema, perSchema, type Schema, type StructSchema } from '../schema.ts'
import { getField, isList, isMap, isStruct, type Struct, type Value } from '../value.ts'
import type { RowChange } from './row-change.ts'
import { tableLabel } from './source-table.ts'

const ROUTER_FIELDS = ['__dbz__physicalTableIdentifier', '__dbz__sourceIdentifier']

/** The key of a row whose table has none. */
export const NO_KEY: SchemaAndValue = { schema: null, value: null }

const withoutRouterField = perSchema((schema: StructSchema): StructSchema => {
  return { ...schema, fields: schema.fields.filter((field) => !ROUTER_FIELDS.includes(field.name)) }
})

/** The field that a Debezium topic router has added to the key, to tell the rows of several tables apart. */
export function routerField({ key }: Pick<SinkRecord, 'key'>): string | undefined {
  return isStruct(key) ? ROUTER_FIELDS.find((name) => name in key) : undefined
}

/** The record's key, less the {@link routerField}. */
export function rowKey(record: Pick<SinkRecord, 'key' | 'keySchema'>): SchemaAndValue {
  const { key, keySchema } = record
  if (routerField(record) === undefined) return { schema: keySchema, value: key }
  return {
    schema: keySchema?.type === 'struct' ? withoutRouterField(keySchema) : keySchema,
    value: Object.fromEntries(Object.entries(key as Struct).filter(([name]) => !ROUTER_FIELDS.includes(name))),
  }
}

/** Whether a value is one that Debezium puts in `before` for a column that the source did not send. */
function isFiller(value: Value, schema: Schema | null): boolean {
  if (value === null || value === false || value === '' || value === 0 || value === 0n) return true
  if (value instanceof Uint8Array) return value.every((byte) => byte === 0)
  if (isList(value) || isMap(value)) return [...value].length === 0
  if (isStruct(value)) return Object.values(value).every((part) => isFiller(part, null))
  const text = readableText(value, value instanceof Decimal ? null : schema)
  if (schema?.defaultValue !== undefined && text === readableText(schema.defaultValue, schema)) return true
  return /^(0(\.0*)?|AA==|\{\}|0{8}(-0{4}){3}-0{12}|1970-01-01T00:00:00(\.0+)?Z|00:00:00Z)$/.test(text)
}

function isWhole(before: Struct, key: Struct, schema: StructSchema | null): boolean {
  return Object.entries(before).some(
    ([name, value]) => !Object.hasOwn(key, name) && !isFiller(value, (schema && fieldSchema(schema, name)) ?? null),
  )
}

/**
 * For a sink that is told to find rows by `fields`: the row in which those have the values that they had before an
 * `update` or a `delete`. `undefined` if they lie outside the table's key, and the source left them out.
 */
export function formerRowIfSent(change: RowChange, fields: readonly string[]): Struct | null | undefined {
  const { operation, before, after } = change
  const key = change.key.value
  const known = before ?? after ?? key
  // A record that is keyed by something else, such as its transaction, leaves the fields as the only key there is.
  const isRowsKey = isStruct(key) && isStruct(known) && Object.keys(key).every((name) => Object.hasOwn(known, name))
  if (!isRowsKey) return before ?? after
  if (fields.every((name) => Object.hasOwn(key, name))) return known
  // An update has an old row only if that is whole, or is as much of it as has changed.
  if (before && operation === 'update') return { ...after, ...before }
  const hasFields = before && fields.every((name) => getField(before, name) !== undefined)
  return hasFields && isWhole(before, key, change.rowSchema) ? before : undefined
}

/**
 * As {@link formerRowIfSent}, but throws a `FatalError` where the wrong row would be removed, or the old one left behind.
 *
 * @param setting The setting that names the fields.
 */
export function formerRow(change: RowChange, fields: readonly string[], setting: string): Struct | null {
  const row = formerRowIfSent(change, fields)
  if (row !== undefined) return row
  throw new FatalError(
    `${setting} needs whole old rows, and this ${change.operation} of ${tableLabel(change)} does not say what ${fields.join(', ')} was`,
    { hint: `Set REPLICA IDENTITY FULL on the source's table, or name only columns of its key in ${setting}.` },
  )
}
