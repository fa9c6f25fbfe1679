import { Decimal } from '../decimal.ts'
import { BadRecordError } from '../faults.ts'
import { isList, isMap, type Value } from '../value.ts'

/** Past this many zeros, a decimal is written with an exponent. */
const MAX_PADDING = 100

function decimalText(decimal: Decimal): string {
  return Math.abs(decimal.scale) > MAX_PADDING ? `${decimal.unscaled}e${-decimal.scale}` : decimal.toString()
}

// eslint-disable-next-line no-control-regex -- These are what JSON escapes.
const NEEDS_ESCAPE = /["\\\0-\x1f\ud800-\udfff]/

/** As `JSON.stringify`, which takes several times as long over a short text with nothing to escape. */
export function quoted(text: string): string {
  return NEEDS_ESCAPE.test(text) ? JSON.stringify(text) : `"${text}"`
}

export function numberText(value: number): string {
  if (!Number.isFinite(value)) return `"${value}"`
  return Object.is(value, -0) ? '-0.0' : String(value)
}

export function base64Text(bytes: Uint8Array): string {
  return `"${Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString('base64')}"`
}

/** Writes a map as an object, or as a list of pairs. */
export function mapText(
  map: ReadonlyMap<Value, Value>,
  asObject: boolean,
  keyText: (key: Value) => string,
  valueText: (value: Value) => string,
): string {
  const entries = [...map]
  return asObject
    ? `{${entries.map(([key, value]) => `${JSON.stringify(key ?? 'null')}:${valueText(value)}`).join(',')}}`
    : `[${entries.map(([key, value]) => `[${keyText(key)},${valueText(value)}]`).join(',')}]`
}

/** Makes a writer of values that have no schema. */
export function schemalessWriter(
  floatText: (value: number) => string,
  dateText: (date: Date) => string,
): (value: Value) => string {
  return function write(value: Value): string {
    if (typeof value === 'string') return quoted(value)
    if (typeof value === 'number') return floatText(value)
    if (typeof value !== 'object' || value === null) return String(value)
    if (isList(value)) return `[${value.map(write).join(',')}]`
    if (value instanceof Decimal) return decimalText(value)
    if (value instanceof Uint8Array) return base64Text(value)
    if (value instanceof Date) {
      if (Number.isNaN(value.getTime())) throw new BadRecordError('An instant is out of range')
      return dateText(value)
    }
    if (isMap(value)) {
      const hasTextKeys = [...value.keys()].every((key) => typeof key === 'string')
      return mapText(value, hasTextKeys, write, write)
    }
    let fields = ''
    for (const name of Object.keys(value)) {
      fields += `${fields === '' ? '' : ','}${quoted(name)}:${write(value[name] ?? null)}`
    }
    return `{${fields}}`
  }
}

/**
 * Writes a value as JSON, with every digit of its integers and decimals. Bytes become base64, an instant ISO text, NaN
 * and the infinities their names in quotes, and a map with other keys than strings a list of `[key, value]`.
 */
export const stringifyJson: (value: Value) => string = schemalessWriter(numberText, (date) => `"${date.toISOString()}"`)
