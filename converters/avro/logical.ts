// Avro's logical types for which Connect has none of its own. Java's converter gives the bare number or bytes.
import { Decimal, LogicalName, type PrimitiveType, type Struct, type Value } from '../../sdk/index.ts'
import { BinaryInput } from '../registry/binary-input.ts'
import type { AvroType } from './indexer.ts'

interface Logical {
  readonly name: string
  /** For a value that Connect carries in another type than Avro does. */
  readonly carried?: readonly [PrimitiveType, (bytes: Buffer) => Value]
}

function uuid(bytes: Buffer): string {
  return bytes.toString('hex').replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-')
}

/** Months, days and milliseconds. */
function duration(bytes: Buffer): string {
  const seconds = new Decimal(BigInt(bytes.readUInt32LE(8)), 3).toString()
  return `P${bytes.readUInt32LE(0)}M${bytes.readUInt32LE(4)}DT${seconds}S`
}

/** The unscaled value and its scale, each in Avro's own encoding. */
function bigDecimal(bytes: Buffer): Decimal {
  const input = new BinaryInput('Avro', bytes, 0)
  return Decimal.fromBytes(input.slice(input.zigzag32()), input.zigzag32())
}

/** By the logical type and the type beneath it. Avro has a reader ignore one that annotates any other. */
const LOGICAL_TYPES = new Map<string, Logical>([
  ['timestamp-micros long', { name: 'org.apache.avro.TimestampMicros' }],
  ['timestamp-nanos long', { name: 'org.apache.avro.TimestampNanos' }],
  ['local-timestamp-millis long', { name: 'io.debezium.time.Timestamp' }],
  ['local-timestamp-micros long', { name: 'io.debezium.time.MicroTimestamp' }],
  ['local-timestamp-nanos long', { name: 'io.debezium.time.NanoTimestamp' }],
  ['time-micros long', { name: 'io.debezium.time.MicroTime' }],
  ['uuid string', { name: 'io.debezium.data.Uuid' }],
  ['uuid fixed16', { name: 'io.debezium.data.Uuid', carried: ['string', uuid] }],
  ['duration fixed12', { name: 'io.debezium.time.Interval', carried: ['string', duration] }],
  ['big-decimal bytes', { name: LogicalName.decimal, carried: ['bytes', bigDecimal] }],
])

/** @param beneath The name of the type that the node annotates, followed by its size if it is `fixed`. */
export function withLogicalType(type: AvroType, node: Struct, beneath: string): AvroType {
  const { logicalType, 'connect.name': connectName } = node
  const logical = typeof logicalType === 'string' ? LOGICAL_TYPES.get(`${logicalType} ${beneath}`) : undefined
  if (!logical || connectName !== undefined) return type
  const { name, carried } = logical
  if (!carried) return { ...type, schema: { ...type.schema, name } }
  const [carrier, fromBytes] = carried
  return {
    schema: {
      type: carrier,
      optional: false,
      name,
      ...(name === LogicalName.decimal && { parameters: { scale: '0' } }),
    },
    read: (input) => fromBytes(type.read(input) as Buffer),
  }
}
