import { BadRecordError, Decimal, LogicalName, type Schema, type Struct, type Value } from '../../sdk/index.ts'
import { MILLISECONDS_A_DAY } from '../json/scalars.ts'

/** A message that stands for one value of another type. */
export interface Meaning {
  readonly schema: Schema
  readonly from: (message: Struct) => Value
}

const NANOSECONDS_A_MILLISECOND = 1_000_000
/** The years 1 to 9999, which are all that a `Timestamp` may hold. */
const [FIRST_SECOND, LAST_SECOND] = [-62_135_596_800, 253_402_300_799]

function part(message: Struct, name: string, least: number, most: number): number {
  const value = Number(message[name])
  if (value >= least && value <= most) return value
  throw new BadRecordError(`Invalid Protobuf: the field ${name} of a date or time is out of range`)
}

const nanosOf = (message: Struct): number => part(message, 'nanos', 0, 999_999_999)

function logical(type: 'int32' | 'int64' | 'bytes' | 'string', name: string): Schema {
  return { type, optional: true, name, version: 1 }
}

function days(message: Struct): number {
  const day = part(message, 'day', 1, 31)
  const date = new Date(0)
  date.setUTCFullYear(part(message, 'year', 1, 9999), part(message, 'month', 1, 12) - 1, day)
  if (date.getUTCDate() !== day) throw new BadRecordError('Invalid Protobuf: a date has a day that its month lacks')
  return date.getTime() / MILLISECONDS_A_DAY
}

function nanosecondOfDay(message: Struct): number {
  const minutes = part(message, 'hours', 0, 24) * 60 + part(message, 'minutes', 0, 59)
  return (minutes * 60 + part(message, 'seconds', 0, 60)) * 1e9 + nanosOf(message)
}

function timestamp(exact: boolean): Meaning {
  const wholeSeconds = (message: Struct): number => part(message, 'seconds', FIRST_SECOND, LAST_SECOND) * 1000
  if (!exact) {
    return {
      schema: logical('int64', LogicalName.timestamp),
      from: (message) => BigInt(wholeSeconds(message) + Math.floor(nanosOf(message) / NANOSECONDS_A_MILLISECOND)),
    }
  }
  return {
    schema: logical('string', 'io.debezium.time.ZonedTimestamp'),
    from: (message) => {
      const fraction = `.${String(nanosOf(message)).padStart(9, '0')}`.replace(/\.?(000)+$/, '')
      return new Date(wholeSeconds(message)).toISOString().replace('.000', fraction)
    },
  }
}

function timeOfDay(exact: boolean): Meaning {
  return exact
    ? { schema: logical('int64', 'io.debezium.time.NanoTime'), from: (message) => BigInt(nanosecondOfDay(message)) }
    : {
        schema: logical('int32', LogicalName.time),
        from: (message) => Math.floor(nanosecondOfDay(message) / NANOSECONDS_A_MILLISECOND),
      }
}

/** Each value carries its own scale. It is raised to the field's where that is larger, and never cut. */
function decimal(parameter: (key: string) => string | undefined): Meaning {
  const [declared = '', precision] = [parameter('scale'), parameter('precision')]
  const scale = /^-?\d{1,4}$/.test(declared) ? Number(declared) : 0
  const parameters = { scale: String(scale), ...(precision && { 'connect.decimal.precision': precision }) }
  return {
    schema: { ...logical('bytes', LogicalName.decimal), parameters },
    from: ({ value: bytes, scale: own }) => {
      const isZero = !(bytes instanceof Uint8Array) || bytes.length === 0
      const value = isZero ? new Decimal(0n, Number(own)) : Decimal.fromBytes(bytes, Number(own))
      const shift = scale - value.scale
      return shift > 0 && shift <= 1000 ? new Decimal(value.unscaled * 10n ** BigInt(shift), scale) : value
    },
  }
}

/** The logical type that a message stands for, if any. */
export function logicalMeaning(
  fullName: string,
  exactTimes: boolean,
  parameter: (key: string) => string | undefined,
): Meaning | undefined {
  switch (fullName) {
    case '.google.protobuf.Timestamp':
      return timestamp(exactTimes)
    case '.google.type.TimeOfDay':
      return timeOfDay(exactTimes)
    case '.google.type.Date':
      return { schema: logical('int32', LogicalName.date), from: days }
    case '.confluent.type.Decimal':
      return decimal(parameter)
    default:
      return undefined
  }
}

/** The scalar inside one of Google's wrapper messages, if that is what this is. */
export function wrappedMeaning(fullName: string, schema: Schema): Meaning | undefined {
  const isWrapper = /^\.google\.protobuf\.(Double|Float|U?Int(32|64)|Bool|String|Bytes)Value$/.test(fullName)
  const inner = isWrapper && schema.type === 'struct' ? schema.fields[0]?.schema : undefined
  return inner && { schema: { type: inner.type, optional: true } as Schema, from: ({ value }) => value ?? null }
}
