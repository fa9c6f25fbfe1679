import type { Decimal } from './decimal.ts'

/**
 * A key, value or header. Values are lossless, and are never changed in place.
 *
 * | Schema | Value |
 * |---|---|
 * | int8, int16, int32, float32, float64 | `number` |
 * | int64 | `bigint` |
 * | bytes | `Uint8Array`; a {@link Decimal} under Connect's Decimal name |
 * | array, map, struct | array, `Map`, {@link Struct} with every field present |
 *
 * Every other logical type keeps its wire form: Connect's Date is a `number` of days, its Timestamp a `bigint` of
 * milliseconds. With no schema, a whole number is a `bigint`, a fraction is a `number` (a `Decimal` if a float would
 * lose digits), an object is a `Struct`, and an instant is a `Date`.
 */
export type Value =
  | null
  | boolean
  | number
  | bigint
  | string
  | Uint8Array
  | Decimal
  | Date
  | readonly Value[]
  | ReadonlyMap<Value, Value>
  | Struct

/** A plain object. Field names are users' text, so go through {@link getField} and {@link setField}. */
export interface Struct {
  [field: string]: Value
}

/** The deepest nesting that a value may have. */
export const MAX_NESTING = 1000

export function isStruct(value: Value | undefined): value is Struct {
  if (typeof value !== 'object' || value === null) return false
  const prototype: unknown = Object.getPrototypeOf(value)
  return prototype === Object.prototype || prototype === null
}

export function isList(value: Value | undefined): value is readonly Value[] {
  return Array.isArray(value)
}

export function isMap(value: Value | undefined): value is ReadonlyMap<Value, Value> {
  return value instanceof Map
}

/** The field's value, or `undefined` if it is absent, even for a name such as `constructor`. */
export function getField(struct: Struct, name: string): Value | undefined {
  return Object.hasOwn(struct, name) ? struct[name] : undefined
}

/** Sets a field of a struct that is being built, even one named `__proto__`. */
export function setField(struct: Struct, name: string, value: Value): void {
  if (name === '__proto__') {
    Object.defineProperty(struct, name, { value, enumerable: true, writable: true, configurable: true })
  } else {
    struct[name] = value
  }
}
