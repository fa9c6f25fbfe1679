import { Decimal } from '../decimal.ts'
import type { SchemaAndValue } from '../record.ts'
import { LogicalName, type PrimitiveType, type Schema } from '../schema.ts'
import { compileJavaDateFormat } from './date-format.ts'
import { MS_PER_DAY } from './date-format/calendar.ts'

const required = (type: PrimitiveType): Schema => ({ type, optional: false })
const logical = (type: PrimitiveType, name: string): Schema => ({ type, optional: false, name, version: 1 })

export const STRING = required('string')
const BOOLEAN = required('boolean')
const FLOAT32 = required('float32')
const FLOAT64 = required('float64')
const INTEGERS = ([8, 16, 32, 64] as const).map((bits) => ({ bits, schema: required(`int${bits}`) }))

/** Each is wide enough for those before it. */
export const NUMBER_SCHEMAS = [...INTEGERS.map(({ schema }) => schema), FLOAT32, FLOAT64]

const WORDS = new Map<string, SchemaAndValue>([
  ['null', { schema: null, value: null }],
  ['true', { schema: BOOLEAN, value: true }],
  ['false', { schema: BOOLEAN, value: false }],
])

const TEMPORALS = [
  {
    shape: /^\d{4}-\d\d-\d\d$/,
    format: compileJavaDateFormat('yyyy-MM-dd'),
    schema: logical('int32', LogicalName.date),
    fromMs: (ms: number) => ms / MS_PER_DAY,
  },
  {
    shape: /^(?:[01]\d|2[0-3])(?::[0-5]\d){2}\.\d{3}Z$/,
    format: compileJavaDateFormat("HH:mm:ss.SSS'Z'"),
    schema: logical('int32', LogicalName.time),
    fromMs: Number,
  },
  {
    shape: /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$/,
    format: compileJavaDateFormat("yyyy-MM-dd'T'HH:mm:ss.SSS'Z'"),
    schema: logical('int64', LogicalName.timestamp),
    fromMs: BigInt,
  },
]

/** Longer runs of digits, and larger exponents, stay text: they are ids, and would be costly as numbers. */
const NUMBER = /^(?:[+-]?\d{1,1000}(?:\.\d{0,1000})?|[+-]\.\d{1,1000})(?:e[+-]?\d{1,4})?$/i

export function guessTemporal(text: string): SchemaAndValue | undefined {
  if (text.length < 10 || text.length > 30) return undefined
  // Java's SimpleHeaderConverter writes a backslash before each colon.
  const plain = text.replaceAll('\\:', ':')
  const temporal = TEMPORALS.find(({ shape }) => shape.test(plain))
  const ms = temporal?.format.parse(plain)
  return temporal && ms !== undefined ? { schema: temporal.schema, value: temporal.fromMs(ms) } : undefined
}

function wholeValueOf({ unscaled, scale }: Decimal): bigint | undefined {
  if (scale === 0 || unscaled === 0n) return unscaled
  if (scale < 0) return scale < -18 ? undefined : unscaled * 10n ** BigInt(-scale)
  const one = 10n ** BigInt(scale)
  return unscaled % one === 0n ? unscaled / one : undefined
}

function guessNumber(text: string): SchemaAndValue {
  const decimal = Decimal.parse(text)
  const whole = wholeValueOf(decimal)
  for (const { bits, schema } of INTEGERS) {
    if (whole === undefined || BigInt.asIntN(bits, whole) !== whole) continue
    return { schema, value: bits === 64 ? whole : Number(whole) }
  }
  const float = Number(text)
  if (decimal.scale !== 0 && Number.isFinite(float)) {
    const narrow = Math.fround(float)
    return Number.isFinite(narrow) ? { schema: FLOAT32, value: narrow } : { schema: FLOAT64, value: float }
  }
  const schema = { ...logical('bytes', LogicalName.decimal), parameters: { scale: String(decimal.scale) } }
  return { schema, value: decimal }
}

/** Reads `null`, a boolean, a number or an ISO date or time. */
export function guessScalar(text: string): SchemaAndValue | undefined {
  return WORDS.get(text) ?? (NUMBER.test(text) ? guessNumber(text) : guessTemporal(text))
}
