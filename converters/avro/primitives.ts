import { Decimal, LogicalName, type PrimitiveType, type Schema, type Struct } from '../../sdk/index.ts'
import { textAt } from '../registry/annotations.ts'
import { Kind, scalarType, type AvroType } from './indexer.ts'

/** What Connect's converters write for a decimal that states no precision. */
const UNSTATED_PRECISION = 64n

function plain(type: PrimitiveType): Schema {
  return { type, optional: false }
}

function logical(type: PrimitiveType, name: string): Schema {
  return { type, optional: false, name, version: 1 }
}

function intSchema(node: Struct): Schema {
  if (node['logicalType'] === 'date') return logical('int32', LogicalName.date)
  if (node['logicalType'] === 'time-millis') return logical('int32', LogicalName.time)
  const narrow = node['connect.type']
  return plain(narrow === 'int8' || narrow === 'int16' ? narrow : 'int32')
}

/** Avro's `bytes` or `fixed`, either of which may hold a decimal. */
export function bytesType(node: Struct, size: number): AvroType {
  if (node['logicalType'] !== 'decimal' && node['connect.name'] !== LogicalName.decimal) {
    return scalarType(plain('bytes'), Kind.bytes, size)
  }
  const { scale: declared, precision } = node
  const given = typeof declared === 'bigint' ? declared : (textAt(node['connect.parameters'], 'scale') ?? 0)
  // This refuses a scale that no decimal can have.
  const { scale } = new Decimal(0n, Number(given))
  const isStated = typeof precision === 'bigint' && precision !== UNSTATED_PRECISION
  const parameters = { scale: String(scale), ...(isStated && { 'connect.decimal.precision': String(precision) }) }
  return scalarType({ ...logical('bytes', LogicalName.decimal), parameters }, Kind.decimal, size)
}

export function stringType(): AvroType {
  return scalarType(plain('string'), Kind.text)
}

/** Gives `undefined` if the name is not that of a primitive type. */
export function primitiveType(name: string, node: Struct, sizeOfBytes: number): AvroType | undefined {
  switch (name) {
    case 'null':
      return { schema: { type: 'string', optional: true }, read: () => null }
    case 'boolean':
      return scalarType(plain('boolean'), Kind.boolean)
    case 'int': {
      const schema = intSchema(node)
      return scalarType(schema, Kind.int, Number(schema.type.slice('int'.length)))
    }
    case 'long': {
      const isInstant = node['logicalType'] === 'timestamp-millis'
      return scalarType(isInstant ? logical('int64', LogicalName.timestamp) : plain('int64'), Kind.long)
    }
    case 'float':
      return { schema: plain('float32'), read: (input) => input.float() }
    case 'double':
      return { schema: plain('float64'), read: (input) => input.double() }
    case 'string':
      return stringType()
    case 'bytes':
      return bytesType(node, sizeOfBytes)
    default:
      return undefined
  }
}
