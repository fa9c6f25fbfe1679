import { BadRecordError, Decimal, LogicalName, type PrimitiveSchema, type Value } from '../../sdk/index.ts'

/** Turns parsed JSON that is not null into a value of one schema. */
export type FromJson = (json: Value) => Value

type JsonNumber = bigint | number | Decimal

export const MILLISECONDS_A_DAY = 86_400_000
/** Stops an exponent from being spelled out as a vast number of zeros. */
const MAX_SHIFT = 1000
const BASE64 = /^[A-Za-z0-9+/]*={0,2}$/
const NON_FINITE = new Set<Value>(['NaN', 'Infinity', '-Infinity'])
const BITS = { int8: 8, int16: 16, int32: 32, int64: 64 }

function isNumber(json: Value): json is JsonNumber {
  return typeof json === 'bigint' || typeof json === 'number' || json instanceof Decimal
}

function kindOf(json: Value): string {
  if (json === null) return 'null'
  if (isNumber(json)) return 'a number'
  if (typeof json !== 'object') return `a ${typeof json}`
  return Array.isArray(json) ? 'an array' : 'an object'
}

/** Names the field and the kind of value, and never the value, which may be a secret. */
export function mismatch(path: string, expected: string, json: Value): BadRecordError {
  return new BadRecordError(`${path} must be ${expected}, but it is ${kindOf(json)}`)
}

function toDecimal(json: JsonNumber): Decimal {
  if (typeof json === 'bigint') return new Decimal(json, 0)
  return typeof json === 'number' ? Decimal.parse(String(json)) : json
}

/** The unscaled value at another scale, cut towards zero, and whether the cut lost anything. */
function rescale(decimal: Decimal, scale: number, path: string): { unscaled: bigint; exact: boolean } {
  const shift = scale - decimal.scale
  if (Math.abs(shift) > MAX_SHIFT) throw new BadRecordError(`${path} has an exponent too far from its schema's scale`)
  const factor = 10n ** BigInt(Math.abs(shift))
  return shift >= 0
    ? { unscaled: decimal.unscaled * factor, exact: true }
    : { unscaled: decimal.unscaled / factor, exact: decimal.unscaled % factor === 0n }
}

export function toFloat(json: JsonNumber): number {
  return json instanceof Decimal ? Number(`${json.unscaled}e${-json.scale}`) : Number(json)
}

function integer(type: keyof typeof BITS, path: string, lenient: boolean): FromJson {
  return (json) => {
    if (!isNumber(json) && !lenient) throw mismatch(path, `an ${type}`, json)
    const { unscaled, exact } = isNumber(json) ? rescale(toDecimal(json), 0, path) : { unscaled: 0n, exact: false }
    const wrapped = BigInt.asIntN(BITS[type], unscaled)
    if (!lenient && !exact) throw new BadRecordError(`${path} must be an ${type}, but it has a fraction`)
    if (!lenient && wrapped !== unscaled) throw new BadRecordError(`${path} is out of range for an ${type}`)
    return type === 'int64' ? wrapped : Number(wrapped)
  }
}

/** Connect's Date, Time and Timestamp, which Java checks even where it lets plain integers slip. */
function temporal(schema: PrimitiveSchema, type: 'int32' | 'int64', path: string, lenient: boolean): FromJson {
  const read = integer(type, path, lenient && type === 'int64')
  return (json) => {
    if (typeof json !== 'bigint') throw mismatch(path, 'a whole number', json)
    if (schema.name === LogicalName.time && (json < 0 || json > MILLISECONDS_A_DAY)) {
      throw new BadRecordError(`${path} is out of range for a time of day`)
    }
    return read(json)
  }
}

function float(type: 'float32' | 'float64', path: string, lenient: boolean): FromJson {
  return (json) => {
    if (!isNumber(json)) {
      if (lenient) return 0
      // This is how Java writes them, though it reads them back as 0.
      if (NON_FINITE.has(json)) return Number(json)
      throw mismatch(path, 'a number', json)
    }
    const value = type === 'float32' ? Math.fround(toFloat(json)) : toFloat(json)
    if (!lenient && !Number.isFinite(value)) throw new BadRecordError(`${path} is out of range for a ${type}`)
    return lenient && json === 0 ? 0 : value
  }
}

function fromBase64(text: string, path: string): Buffer {
  if (text.length % 4 === 0 && BASE64.test(text)) return Buffer.from(text, 'base64')
  const compact = text.replace(/[ \t\r\n]/g, '')
  if (compact === text) throw new BadRecordError(`${path} is not base64`)
  return fromBase64(compact, path)
}

/** The scale that a Decimal schema declares. */
function declaredScale(schema: PrimitiveSchema, path: string): number {
  const scale = schema.parameters?.['scale'] ?? ''
  if (!/^[+-]?\d{1,9}$/.test(scale)) throw new BadRecordError(`${path} is a decimal, but its schema has no valid scale`)
  return Number(scale)
}

function decimal(schema: PrimitiveSchema, path: string): FromJson {
  let scale: number | undefined
  return (json) => {
    scale ??= declaredScale(schema, path)
    if (typeof json === 'string') return Decimal.fromBytes(fromBase64(json, path), scale)
    if (!isNumber(json)) throw mismatch(path, 'a number or base64', json)
    const given = toDecimal(json)
    const { unscaled, exact } = rescale(given, scale, path)
    return exact ? new Decimal(unscaled, scale) : given
  }
}

function isTemporal({ name }: PrimitiveSchema): boolean {
  return name === LogicalName.date || name === LogicalName.time || name === LogicalName.timestamp
}

/** @param lenient Gives Java's substitute, where otherwise a value that does not fit its type is refused. */
export function scalarFromJson(schema: PrimitiveSchema, path: string, lenient: boolean): FromJson {
  const otherwise = (substitute: Value, expected: string, json: Value): Value => {
    if (lenient && (substitute !== null || schema.optional)) return substitute
    throw mismatch(path, expected, json)
  }
  switch (schema.type) {
    case 'int8':
    case 'int16':
      return integer(schema.type, path, lenient)
    case 'int32':
    case 'int64':
      return isTemporal(schema) ? temporal(schema, schema.type, path, lenient) : integer(schema.type, path, lenient)
    case 'float32':
    case 'float64':
      return float(schema.type, path, lenient)
    case 'boolean':
      return (json) => (typeof json === 'boolean' ? json : otherwise(false, 'a boolean', json))
    case 'string':
      return (json) => (typeof json === 'string' ? json : otherwise(null, 'a string', json))
    case 'bytes':
      if (schema.name === LogicalName.decimal) return decimal(schema, path)
      return (json) => (typeof json === 'string' ? fromBase64(json, path) : otherwise(null, 'base64', json))
  }
}
