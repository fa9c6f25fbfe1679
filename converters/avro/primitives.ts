import { Decimal, LogicalName, type PrimitiveType, type Schema, type Struct } from '../../sdk/index.ts'
import { textAt } from '../registry/annotations.ts'
import type { BinaryInput } from '../registry/binary-input.ts'
import type { Readable } from '../registry/format.ts'

export type AvroType = Readable<BinaryInput>

/** What Connect's converters write for a decimal that states no precision. */
const UNSTATED_PRECISION = 64n

function plain(type: PrimitiveType): Schema {
  return { type, optional: false }
}

function logical(type: PrimitiveType, name: string): Schema {
  return { type, optional: false, name, version: 1 }
}

function intType(node: Struct): AvroType {
  const read = (input: BinaryInput): number => input.zigzag32()
  if (node['logicalType'] === 'date') return { schema: logical('int32', LogicalName.date), read }
  if (node['logicalType'] === 'time-millis') return { schema: logical('int32', LogicalName.time), read }
  const narrow = node['connect.type']
  if (narrow !== 'int8' && narrow !== 'int16') return { schema: plain('int32'), read }
  const limit = narrow === 'int8' ? 2 ** 7 : 2 ** 15
  return {
    schema: plain(narrow),
    read: (input) => {
      const value = input.zigzag32()
      if (value < -limit || value >= limit) throw input.error(`an ${narrow} is out of range`)
      return value
    },
  }
}

/** Avro's `bytes` or `fixed`, either of which may hold a decimal. */
export function bytesType(node: Struct, read: (input: BinaryInput) => Buffer): AvroType {
  if (node['logicalType'] !== 'decimal' && node['connect.name'] !== LogicalName.decimal) {
    return { schema: plain('bytes'), read }
  }
  const { scale: declared, precision } = node
  const scale = Number(typeof declared === 'bigint' ? declared : (textAt(node['connect.parameters'], 'scale') ?? 0))
  const isStated = typeof precision === 'bigint' && precision !== UNSTATED_PRECISION
  const parameters = { scale: String(scale), ...(isStated && { 'connect.decimal.precision': String(precision) }) }
  return {
    schema: { ...logical('bytes', LogicalName.decimal), parameters },
    read: (input) => Decimal.fromBytes(read(input), scale),
  }
}

function readBoolean(input: BinaryInput): boolean {
  const byte = input.byte()
  if (byte > 1) throw input.error('a boolean is neither 0 nor 1')
  return byte === 1
}

export function stringReader(): (input: BinaryInput) => string {
  const memory = { last: '' }
  return (input) => input.string(input.zigzag32(), memory)
}

/** Gives `undefined` if the name is not that of a primitive type. */
export function primitiveType(name: string, node: Struct): AvroType | undefined {
  switch (name) {
    case 'null':
      return { schema: { type: 'string', optional: true }, read: () => null }
    case 'boolean':
      return { schema: plain('boolean'), read: readBoolean }
    case 'int':
      return intType(node)
    case 'long':
      return {
        schema: node['logicalType'] === 'timestamp-millis' ? logical('int64', LogicalName.timestamp) : plain('int64'),
        read: (input) => input.zigzag64(),
      }
    case 'float':
      return { schema: plain('float32'), read: (input) => input.float() }
    case 'double':
      return { schema: plain('float64'), read: (input) => input.double() }
    case 'string':
      return { schema: plain('string'), read: stringReader() }
    case 'bytes':
      return bytesType(node, (input) => input.slice(input.zigzag32()))
    default:
      return undefined
  }
}
