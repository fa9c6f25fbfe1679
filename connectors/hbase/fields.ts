import {
  BadRecordError,
  Decimal,
  fieldSchema,
  getField,
  isMap,
  isStruct,
  LogicalName,
  readableText,
  type Schema,
  type SchemaAndValue,
  type Value,
} from '../../sdk/index.ts'
import { binaryOf, type Binary } from './client/cells.ts'
import type { HBaseConfig } from './config.ts'

export interface NamedValue extends SchemaAndValue {
  readonly name: string
}

/** The fields of a struct or the entries of a map; `undefined` for any other value. */
export function fieldsOf({ value, schema }: SchemaAndValue): NamedValue[] | undefined {
  if (isMap(value)) {
    const [keys, values] = schema?.type === 'map' ? [schema.keys, schema.values] : [null, null]
    return [...value].map(([key, item]) => ({ name: readableText(key, keys), value: item, schema: values }))
  }
  if (!isStruct(value)) return undefined
  if (schema?.type !== 'struct')
    return Object.entries(value).map(([name, item]) => ({ name, value: item, schema: null }))
  return schema.fields.map(({ name, schema: own }) => ({ name, value: getField(value, name) ?? null, schema: own }))
}

/** Bytes stay as they are, and everything else becomes text. */
export function textBytes(value: Value, schema: Schema | null): Uint8Array {
  return value instanceof Uint8Array ? value : Buffer.from(readableText(value, schema))
}

function signedBytes(value: bigint, length: number): Buffer {
  const digits = BigInt.asUintN(8 * length, value).toString(16)
  return Buffer.from(digits.padStart(2 * length, '0'), 'hex')
}

const INTEGER_BYTES: Partial<Record<Schema['type'], number>> = { int8: 1, int16: 2, int32: 4, int64: 8 }

/** What HBase's `Bytes.toBytes` gives for a number or a boolean. Anything else is as in {@link textBytes}. */
export function javaBytes(value: Value, schema: Schema | null): Uint8Array {
  if (typeof value === 'boolean') return Buffer.of(value ? 0xff : 0)
  if (value instanceof Decimal && schema?.name === LogicalName.decimal) {
    return Buffer.concat([signedBytes(BigInt(value.scale), 4), value.toBytes()])
  }
  if (typeof value !== 'number' && typeof value !== 'bigint') return textBytes(value, schema)
  const length = schema ? INTEGER_BYTES[schema.type] : typeof value === 'bigint' ? 8 : undefined
  if (length !== undefined) {
    if (BigInt.asIntN(8 * length, BigInt(value)) === BigInt(value)) return signedBytes(BigInt(value), length)
    throw new BadRecordError(`A whole number does not fit in ${length} bytes`)
  }
  const bytes = Buffer.alloc(8)
  const end = schema?.type === 'float32' ? bytes.writeFloatBE(Number(value)) : bytes.writeDoubleBE(Number(value))
  return bytes.subarray(0, end)
}

/** A field by its name, or else by a dotted path. */
function fieldAt({ value, schema }: SchemaAndValue, path: string): SchemaAndValue {
  const steps = isStruct(value) && getField(value, path) !== undefined ? [path] : path.split('.')
  return steps.reduce<SchemaAndValue>(
    (parent, name) => ({
      value: (isStruct(parent.value) ? getField(parent.value, name) : null) ?? null,
      schema: (parent.schema?.type === 'struct' ? fieldSchema(parent.schema, name) : null) ?? null,
    }),
    { value, schema },
  )
}

/**
 * Makes rows from converted keys.
 *
 * @param escapes Whether a backslash goes before delimiters and backslashes in a field, so that no two keys share a row.
 */
export function convertedRows(config: HBaseConfig, escapes: boolean): (key: SchemaAndValue) => Binary {
  const definition = config['row.key.definition']
  const delimiter = binaryOf(config['row.key.delimiter'])
  const escape = (part: Binary): Binary =>
    Array.from(part, (byte) => (byte === '\\' || byte === delimiter[0] ? `\\${byte}` : byte)).join('')
  return (key) => {
    if (key.value === null) return ''
    const fields = definition.length > 0 ? definition.map((name) => ({ name, ...fieldAt(key, name) })) : fieldsOf(key)
    if (!fields) return binaryOf(textBytes(key.value, key.schema))
    const parts = fields.map(({ name, value, schema }) => {
      if (value === null) throw new BadRecordError(`The key has no value for ${name}`)
      return binaryOf(textBytes(value, schema))
    })
    return (escapes && parts.length > 1 && delimiter !== '' ? parts.map(escape) : parts).join(delimiter)
  }
}
