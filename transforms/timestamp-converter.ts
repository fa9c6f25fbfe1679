import {
  BadRecordError,
  compileExactDateFormat,
  compileJavaDateFormat,
  defineConfig,
  LogicalName,
  oneOf,
  string,
  type ConfigOf,
  type ExactDateFormat,
  type Schema,
  type Value,
} from '../sdk/index.ts'
import { computing, editing, type Edit } from './fields/edit.ts'
import { fieldPath } from './fields/path.ts'
import type { Present } from './fields/projection.ts'
import { structEditFor } from './fields/struct-edit.ts'
import { fieldLabel, kindOf } from './fields/structs.ts'
import { instantReader, MS_PER_DAY } from './instants.ts'
import { saturated } from './java-numbers.ts'
import { fieldSyntax, javaFlag, nullToDefault, readingKey, refuse } from './settings.ts'
import { defineForKeyAndValue } from './side.ts'

const NS_PER_MS = 1_000_000n

/** The nanoseconds in each unit. */
const PRECISIONS = { seconds: 1_000_000_000n, milliseconds: NS_PER_MS, microseconds: 1000n, nanoseconds: 1n }

const DIGITS_HINT =
  'Leave it as text, which the sinks read exactly, or set target.type=unix with a finer unix.precision. To cut the ' +
  'digits off, follow that with a second TimestampConverter.'

const config = defineConfig({
  field: string({ doc: 'The field to convert. Empty for the whole key or value.', default: '' }),
  'target.type': oneOf(['string', 'unix', 'Date', 'Time', 'Timestamp'], { doc: 'What it becomes.' }),
  format: string({ doc: 'A SimpleDateFormat pattern, in UTC, for both reading and writing text.', default: '' }),
  'unix.precision': oneOf(['seconds', 'milliseconds', 'microseconds', 'nanoseconds'], {
    doc: 'The unit of a Unix time, for both reading and writing one.',
    default: 'milliseconds',
  }),
  'exact.times': javaFlag(
    false,
    'Whether `.SSSSSS` in a format is a fraction of a second, all of whose digits are kept. In Java it counts milliseconds.',
  ),
  ...nullToDefault,
  ...fieldSyntax,
})

type Config = ConfigOf<typeof config>

/** How to write an instant, given in nanoseconds. */
interface Target {
  readonly schema: Schema
  readonly write: (ns: bigint) => Value
  /** With no schema, Connect's logical types are a `Date` at this instant, in milliseconds. */
  readonly instant?: (ms: bigint) => bigint
  /** The nanoseconds in its unit, if it is meant to hold fractions of a second. */
  readonly unit?: bigint
}

const floorMs = (ns: bigint): bigint => ns / NS_PER_MS - (ns % NS_PER_MS < 0n ? 1n : 0n)
const msOfDay = (ms: bigint): bigint => ((ms % MS_PER_DAY) + MS_PER_DAY) % MS_PER_DAY
const midnight = (ms: bigint): bigint => ms - msOfDay(ms)
const logical = (type: 'int32' | 'int64', name: string): Schema => ({ type, optional: false, name, version: 1 })

/** Java's TimeUnit rounds towards zero, and stops at the ends of a long. */
function counting(schema: Schema, unit: bigint): Target {
  return { schema, write: (ns) => saturated(ns / unit, 64), ...(unit <= NS_PER_MS && { unit }) }
}

function targetOf(settings: Config, format: ExactDateFormat | null): Target {
  switch (settings['target.type']) {
    case 'string':
      if (!format) refuse('format', 'It must be set when target.type is string')
      return { schema: { type: 'string', optional: false }, write: (ns) => format.format(ns) }
    case 'unix':
      return counting({ type: 'int64', optional: false }, PRECISIONS[settings['unix.precision']])
    case 'Date':
      return { schema: logical('int32', LogicalName.date), write: (ns) => daysOf(floorMs(ns)), instant: midnight }
    case 'Time': {
      const write = (ns: bigint): number => Number(msOfDay(floorMs(ns)))
      return { schema: logical('int32', LogicalName.time), write, instant: msOfDay, unit: NS_PER_MS }
    }
    case 'Timestamp':
      return { ...counting(logical('int64', LogicalName.timestamp), NS_PER_MS), instant: (ms) => ms }
  }
}

/** Connect's Timestamp has milliseconds, so text with more digits becomes one of Avro's, which the sinks know too. */
function finerTimestamp(digits: number): Target {
  const [name, unit] = digits > 6 ? ['Nanos', PRECISIONS.nanoseconds] : ['Micros', PRECISIONS.microseconds]
  const schema: Schema = { type: 'int64', optional: false, name: `org.apache.avro.Timestamp${name}` }
  return { schema, unit, write: (ns) => (saturated(ns / unit, 64) === ns / unit ? ns / unit : tooFar()) }
}

function formatOf(settings: Config): ExactDateFormat {
  if (settings['exact.times']) return compileExactDateFormat(settings.format)
  const format = compileJavaDateFormat(settings.format)
  return {
    digits: 0,
    format: (ns) => format.format(ns / NS_PER_MS),
    parse(text) {
      const ms = format.parse(text)
      return ms === undefined ? undefined : BigInt(ms) * NS_PER_MS
    },
  }
}

function tooFar(): never {
  throw new BadRecordError('The time is too far from 1970 to be a date. Is unix.precision right?')
}

function daysOf(ms: bigint): number {
  const days = midnight(ms) / MS_PER_DAY
  return saturated(days, 32) === days ? Number(days) : tooFar()
}

function dateAt(ms: bigint): Date {
  const date = new Date(Number(ms))
  return Number.isNaN(date.getTime()) ? tooFar() : date
}

function conversion(settings: Config, label: string): Edit {
  const format = settings.format === '' ? null : readingKey('format', () => formatOf(settings))
  const target = targetOf(settings, format)
  const isFine = format && format.digits > 3 && settings['target.type'] === 'Timestamp'
  const ofText = isFine ? finerTimestamp(format.digits) : target
  const precision = PRECISIONS[settings['unix.precision']]
  // Java passes every instant through milliseconds. Only text and Unix times have any use for more.
  const keepsDigits = settings['exact.times'] && !target.instant
  const unsuited = (kind: string): never => {
    throw new BadRecordError(`${label} must be text, an int64, a Date, a Time or a Timestamp, but it is ${kind}`)
  }

  function read(value: Present, { unit = 1n }: Target): bigint {
    if (typeof value === 'bigint') {
      return keepsDigits ? value * precision : saturated((value * precision) / NS_PER_MS, 64) * NS_PER_MS
    }
    if (value instanceof Date) return BigInt(value.getTime()) * NS_PER_MS
    if (typeof value !== 'string') return unsuited(kindOf(value))
    if (!format) throw new BadRecordError(`${label} is text, so the transform needs a format to read it`)
    const ns = format.parse(value)
    if (ns === undefined) throw new BadRecordError(`${label} does not fit the format ${settings.format}`)
    if (ns % unit === 0n) return ns
    throw new BadRecordError(`${label} has more digits of a second than its new type holds`, { hint: DIGITS_HINT })
  }

  const { instant } = target
  return {
    forSchema(schema) {
      const to = schema.type === 'string' ? ofText : target
      const msOf = instantReader(schema)
      if (!msOf && schema.type !== 'string' && schema.type !== 'int64') unsuited(`of type ${schema.type}`)
      const nsOf = msOf ? (value: Present) => msOf(value) * NS_PER_MS : (value: Present) => read(value, to)
      return computing({ ...to.schema, optional: schema.optional }, (value) => to.write(nsOf(value)))
    },
    schemaless(value) {
      const ns = read(value, target)
      return instant ? dateAt(instant(floorMs(ns))) : target.write(ns)
    },
  }
}

export const timestampConverter = defineForKeyAndValue({
  name: 'TimestampConverter',
  doc: "Converts between text, Unix time and Connect's Date, Time and Timestamp.",
  config,
  create(settings, side) {
    const { field } = settings
    if (field === '') return editing(side, conversion(settings, side.label), 'retype')
    const edit = structEditFor(side, settings, 'as-before')
    return editing(
      side,
      edit.change(fieldPath(field, settings, 'field'), conversion(settings, fieldLabel(field))),
      'retype',
    )
  },
})
