import {
  BadRecordError,
  compileJavaDateFormat,
  defineConfig,
  LogicalName,
  oneOf,
  string,
  type ConfigOf,
  type JavaDateFormat,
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
import { fieldSyntax, nullToDefault, readingKey, refuse } from './settings.ts'
import { defineForKeyAndValue } from './side.ts'

/** Java's TimeUnit rounds towards zero, and stops at the ends of a long. */
const scaleUp = (factor: bigint) => (count: bigint) => saturated(count * factor, 64)
const scaleDown = (factor: bigint) => (count: bigint) => count / factor
const unscaled = (count: bigint): bigint => count

const PRECISIONS = {
  seconds: { toMs: scaleUp(1000n), fromMs: scaleDown(1000n) },
  milliseconds: { toMs: unscaled, fromMs: unscaled },
  microseconds: { toMs: scaleDown(1000n), fromMs: scaleUp(1000n) },
  nanoseconds: { toMs: scaleDown(1_000_000n), fromMs: scaleUp(1_000_000n) },
}

const config = defineConfig({
  field: string({ doc: 'The field to convert. Empty for the whole key or value.', default: '' }),
  'target.type': oneOf(['string', 'unix', 'Date', 'Time', 'Timestamp'], { doc: 'What it becomes.' }),
  format: string({ doc: 'A SimpleDateFormat pattern, in UTC, for both reading and writing text.', default: '' }),
  'unix.precision': oneOf(['seconds', 'milliseconds', 'microseconds', 'nanoseconds'], {
    doc: 'The unit of a Unix time, for both reading and writing one.',
    default: 'milliseconds',
  }),
  ...nullToDefault,
  ...fieldSyntax,
})

type Config = ConfigOf<typeof config>

/** How to write an instant, given in milliseconds. */
interface Target {
  readonly schema: Schema
  readonly write: (ms: bigint) => Value
  /** With no schema, Connect's logical types are a `Date` at this instant. */
  readonly instant?: (ms: bigint) => bigint
}

const msOfDay = (ms: bigint): bigint => ((ms % MS_PER_DAY) + MS_PER_DAY) % MS_PER_DAY
const midnight = (ms: bigint): bigint => ms - msOfDay(ms)
const logical = (type: 'int32' | 'int64', name: string): Schema => ({ type, optional: false, name, version: 1 })

function targetOf(settings: Config, format: JavaDateFormat | null): Target {
  switch (settings['target.type']) {
    case 'string':
      if (!format) refuse('format', 'It must be set when target.type is string')
      return { schema: { type: 'string', optional: false }, write: (ms) => format.format(ms) }
    case 'unix':
      return { schema: { type: 'int64', optional: false }, write: PRECISIONS[settings['unix.precision']].fromMs }
    case 'Date':
      return { schema: logical('int32', LogicalName.date), write: daysOf, instant: midnight }
    case 'Time':
      return { schema: logical('int32', LogicalName.time), write: (ms) => Number(msOfDay(ms)), instant: msOfDay }
    case 'Timestamp':
      return { schema: logical('int64', LogicalName.timestamp), write: unscaled, instant: unscaled }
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
  const format = settings.format === '' ? null : readingKey('format', () => compileJavaDateFormat(settings.format))
  const { schema: targetSchema, write, instant } = targetOf(settings, format)
  const { toMs } = PRECISIONS[settings['unix.precision']]
  const unsuited = (kind: string): never => {
    throw new BadRecordError(`${label} must be text, an int64, a Date, a Time or a Timestamp, but it is ${kind}`)
  }

  function read(value: Present): bigint {
    if (typeof value === 'bigint') return toMs(value)
    if (value instanceof Date) return BigInt(value.getTime())
    if (typeof value !== 'string') return unsuited(kindOf(value))
    if (!format) throw new BadRecordError(`${label} is text, so the transform needs a format to read it`)
    const ms = format.parse(value)
    if (ms === undefined) throw new BadRecordError(`${label} does not fit the format ${settings.format}`)
    return BigInt(ms)
  }

  return {
    forSchema(schema) {
      const isPlain = schema.type === 'string' || schema.type === 'int64'
      const instantOf = instantReader(schema) ?? (isPlain ? read : unsuited(`of type ${schema.type}`))
      return computing({ ...targetSchema, optional: schema.optional }, (value) => write(instantOf(value)))
    },
    schemaless: instant ? (value) => dateAt(instant(read(value))) : (value) => write(read(value)),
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
