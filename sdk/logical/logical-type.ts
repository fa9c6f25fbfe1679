import { Decimal } from '../decimal.ts'
import { BadRecordError } from '../faults.ts'
import { LogicalName, perSchema, type Schema } from '../schema.ts'
import { getField, isStruct, type Value } from '../value.ts'
import { dateOfDay, durationOfTicks, timeOfTicks, timestampOfTicks, type Precision } from './calendar.ts'
import * as structured from './structured-time.ts'

/**
 * What a value means, whichever of Connect's and Debezium's wire forms carries it.
 *
 * | Kind | Text |
 * |---|---|
 * | `decimal` | `-12.50` |
 * | `date` | `2024-02-29`, `-0043-03-15` for 44 BC, `+12345-06-07`, `infinity`, `-infinity` |
 * | `time`, `zoned-time` | `23:59:59.999999`, `-838:59:59` from MySQL; `04:05:06.789Z` |
 * | `timestamp`, `instant` | `2024-02-29T12:34:56.789`; the same with `Z` or an offset; years and infinities as for dates |
 * | `interval` | `PT4H5M6.789000S`, `P1Y2M-3DT4H5M6.7S` |
 * | `bits` | `00000101` |
 * | `json` | the document, as it came |
 */
export type LogicalKind =
  | 'decimal'
  | 'date'
  | 'time'
  | 'zoned-time'
  | 'timestamp'
  | 'instant'
  | 'interval'
  | 'bits'
  | 'json'

export interface LogicalType {
  readonly kind: LogicalKind
  /** The exact text of a value that is not null. Throws a `BadRecordError` if it does not fit its schema. */
  readonly text: (value: Value) => string
  /** For a timestamp or an instant that is a count of ticks: how many digits of a second those stand for. */
  readonly digits?: number | undefined
}

type Text = LogicalType['text']

const DAY_OF_INFINITY = 2_146_033_979
const DAY_OF_MINUS_INFINITY = -2_147_472_691

/** The ends of int64, and the JDBC driver's own marks, which Debezium passes on. */
const INFINITE_TICKS = new Map<bigint | number, string>([
  [2n ** 63n - 1n, 'infinity'],
  [9_223_372_036_825_200_000n, 'infinity'],
  [-(2n ** 63n), '-infinity'],
  [-9_223_372_036_832_400_000n, '-infinity'],
])

/** Postgres has no longer bit string. Debezium marks a column with no limit by a larger length. */
const MAX_BITS = 83_886_080

function whole(value: Value): bigint | number {
  if (typeof value === 'bigint' || (typeof value === 'number' && Number.isInteger(value))) return value
  throw new BadRecordError('A date, time or duration must be a whole number under this schema')
}

function asIs(value: Value): string {
  if (typeof value === 'string') return value
  throw new BadRecordError('The value must be a string under this schema')
}

function withoutZone(value: Value): string {
  const text = asIs(value)
  return text.endsWith('Z') ? text.slice(0, -1) : text
}

function date(value: Value): string {
  const day = Number(whole(value))
  if (day >= DAY_OF_INFINITY) return 'infinity'
  return day <= DAY_OF_MINUS_INFINITY ? '-infinity' : dateOfDay(day)
}

function timestamp(precision: Precision, zone = ''): Text {
  return (value) => {
    const ticks = whole(value)
    const infinite = Math.abs(Number(ticks)) > 9e18 ? INFINITE_TICKS.get(ticks) : undefined
    return infinite ?? timestampOfTicks(ticks, precision) + zone
  }
}

function time(precision: Precision): Text {
  return (value) => timeOfTicks(whole(value), precision)
}

function duration(precision: Precision): Text {
  // Early versions of Debezium send a float.
  return (value) => durationOfTicks(whole(typeof value === 'number' ? Math.round(value) : value), precision)
}

function decimal(value: Value): string {
  if (value instanceof Decimal) return value.toString()
  throw new BadRecordError('The value must be a decimal under this schema')
}

function variableScaleDecimal(value: Value): string {
  const [scale, bytes] = isStruct(value) ? [getField(value, 'scale'), getField(value, 'value')] : []
  if (typeof scale === 'number' && bytes instanceof Uint8Array) return Decimal.fromBytes(bytes, scale).toString()
  throw new BadRecordError('A variable-scale decimal needs a scale and a value')
}

/** The bytes are little-endian, and come without their high zeros. */
function bits(schema: Schema): Text {
  const length = Number(schema.parameters?.length)
  const width = length <= MAX_BITS ? length : 1
  return (value) => {
    if (!(value instanceof Uint8Array)) throw new BadRecordError('A bit string must be bytes under this schema')
    const digits = value.reduceRight((text, byte) => text + byte.toString(2).padStart(8, '0'), '')
    return digits.replace(/^0+/, '').padStart(width, '0')
  }
}

const TYPES: readonly (readonly [name: string, LogicalKind, Text, digits?: Precision])[] = [
  [LogicalName.decimal, 'decimal', decimal],
  [LogicalName.date, 'date', date],
  [LogicalName.time, 'time', time(3)],
  [LogicalName.timestamp, 'instant', timestamp(3, 'Z'), 3],
  ['org.apache.avro.TimestampMicros', 'instant', timestamp(6, 'Z'), 6],
  ['org.apache.avro.TimestampNanos', 'instant', timestamp(9, 'Z'), 9],
  ['io.debezium.data.VariableScaleDecimal', 'decimal', variableScaleDecimal],
  ['io.debezium.data.Json', 'json', asIs],
  ['io.debezium.time.Date', 'date', date],
  ['io.debezium.time.IsoDate', 'date', withoutZone],
  ['io.debezium.time.StructuredDate', 'date', structured.structuredDate],
  ['io.debezium.time.Time', 'time', time(3)],
  ['io.debezium.time.MicroTime', 'time', time(6)],
  ['io.debezium.time.NanoTime', 'time', time(9)],
  ['io.debezium.time.IsoTime', 'time', withoutZone],
  ['io.debezium.time.StructuredTime', 'time', structured.structuredTime],
  ['io.debezium.time.ZonedTime', 'zoned-time', asIs],
  ['io.debezium.time.StructuredZonedTime', 'zoned-time', structured.structuredZonedTime],
  ['io.debezium.time.Timestamp', 'timestamp', timestamp(3), 3],
  ['io.debezium.time.MicroTimestamp', 'timestamp', timestamp(6), 6],
  ['io.debezium.time.NanoTimestamp', 'timestamp', timestamp(9), 9],
  ['io.debezium.time.IsoTimestamp', 'timestamp', withoutZone],
  ['io.debezium.time.StructuredTimestamp', 'timestamp', structured.structuredTimestamp],
  ['io.debezium.time.ZonedTimestamp', 'instant', asIs],
  ['io.debezium.time.StructuredZonedTimestamp', 'instant', structured.structuredInstant],
  ['io.debezium.time.MicroDuration', 'interval', duration(6)],
  ['io.debezium.time.NanoDuration', 'interval', duration(9)],
  ['io.debezium.time.Interval', 'interval', asIs],
  ['io.debezium.time.StructuredDuration', 'interval', structured.structuredDuration],
]

const BY_NAME = new Map<string | undefined, LogicalType>(
  TYPES.map(([name, kind, text, digits]) => [name, { kind, text, digits }]),
)

/** Whether this int64 is one of Protobuf's unsigned ones, whose values go up to 2^64. */
export function isProtobufUnsigned64({ parameters }: Schema): boolean {
  return /^(uint|fixed)64$/.test(parameters?.['io.confluent.connect.protobuf.Type'] ?? '')
}

/** `undefined` for a schema whose values need no decoding, such as a UUID, which is its own text. */
export const logicalType: (schema: Schema) => LogicalType | undefined = perSchema((schema: Schema) =>
  schema.name === 'io.debezium.data.Bits' ? { kind: 'bits', text: bits(schema) } : BY_NAME.get(schema.name),
)
