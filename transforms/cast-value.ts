import { BadRecordError, compileJavaDateFormat, Decimal, LogicalName, type Schema, type Value } from '../sdk/index.ts'
import type { Present } from './fields/projection.ts'
import { kindOf } from './fields/structs.ts'
import {
  decimalText,
  decimalToFloat,
  floatText,
  isIntegerType,
  narrowed,
  parseDouble,
  parseInteger,
  shortestFloat32,
  type FloatType,
  type IntegerType,
} from './java-numbers.ts'
import { instantReader, MS_PER_DAY } from './instants.ts'

export type CastType = IntegerType | FloatType | 'boolean' | 'string'

/** Gives `undefined` for a value that cannot be cast. */
type Caster<Result extends Value> = (value: Present) => Result | undefined

const ISO_TIME = compileJavaDateFormat("HH:mm:ss.SSS'Z'")
const ISO_DATE = compileJavaDateFormat('yyyy-MM-dd')
const ISO_TIMESTAMP = compileJavaDateFormat("yyyy-MM-dd'T'HH:mm:ss.SSS'Z'")

/** Java picks the form by the value, not by its type: anything before 2 January 1970 prints as a time of day. */
function instantText(ms: bigint): string {
  return (ms < MS_PER_DAY ? ISO_TIME : ms % MS_PER_DAY === 0n ? ISO_DATE : ISO_TIMESTAMP).format(ms)
}

/** The same forms by the type, and in the Gregorian calendar throughout. */
function exactText(ms: bigint, isTime: boolean): string | undefined {
  if (isTime) return ms === MS_PER_DAY ? '24:00:00.000Z' : ISO_TIME.format(ms)
  const date = new Date(Number(ms))
  return Number.isNaN(date.getTime()) ? undefined : date.toISOString().replace('T00:00:00.000Z', '')
}

function toText(from: Schema | null, exactTimes: boolean): Caster<string> {
  const instantOf = from && instantReader(from)
  if (instantOf && exactTimes) return (value) => exactText(instantOf(value), from.name === LogicalName.time)
  if (instantOf) return (value) => instantText(instantOf(value))
  const isWhole = from !== null && isIntegerType(from.type)
  const floatType = from?.type === 'float32' ? 'float32' : 'float64'
  return (value) => {
    if (typeof value === 'number' && !isWhole) return floatText(value, floatType)
    if (typeof value !== 'object') return String(value)
    if (value instanceof Decimal) return decimalText(value)
    return value instanceof Uint8Array ? Buffer.from(value).toString('base64') : undefined
  }
}

function toInteger(from: Schema | null, type: IntegerType): Caster<bigint> {
  const isExact = from?.name === LogicalName.decimal
  return (value) => {
    if (typeof value === 'number' || typeof value === 'bigint') return narrowed(value, type)
    if (typeof value === 'string') return parseInteger(value, type)
    if (typeof value === 'boolean') return value ? 1n : 0n
    if (!(value instanceof Decimal)) return undefined
    return narrowed(isExact ? value : decimalToFloat(value), type)
  }
}

const toDouble: Caster<number> = (value) => {
  if (typeof value === 'string') return parseDouble(value)
  if (typeof value !== 'object') return Number(value)
  return value instanceof Decimal ? decimalToFloat(value) : undefined
}

function then<Between extends Value>(first: Caster<Between>, finish: (value: Between) => Value): Caster<Value> {
  return (value) => {
    const between = first(value)
    return between === undefined ? undefined : finish(between)
  }
}

function casterFor(from: Schema | null, type: CastType, exactTimes: boolean): Caster<Value> {
  switch (type) {
    case 'string':
      return toText(from, exactTimes)
    case 'boolean': {
      const isNonZero = then(toInteger(from, 'int64'), (whole) => whole !== 0n)
      return (value) => (typeof value === 'string' ? value.toLowerCase() === 'true' : isNonZero(value))
    }
    case 'float64':
      return toDouble
    case 'float32':
      // With no schema to say that it is a float32, the number must print as one.
      return then(toDouble, from ? Math.fround : shortestFloat32)
    default:
      return from && type !== 'int64' ? then(toInteger(from, type), Number) : toInteger(from, type)
  }
}

/** Casts values of one schema, or of none, as Java does. `label` names them in messages. */
export function valueCaster(
  from: Schema | null,
  type: CastType,
  label: string,
  exactTimes: boolean,
): (value: Present) => Value {
  const cast = casterFor(from, type, exactTimes)
  return (value) => {
    const result = cast(value)
    if (result !== undefined) return result
    const kind = typeof value === 'string' ? 'text that is no number of that type' : kindOf(value)
    throw new BadRecordError(`${label} cannot be cast to ${type}, as it is ${kind}`)
  }
}
