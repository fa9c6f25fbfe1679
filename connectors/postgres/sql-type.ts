import { quote } from './names.ts'

/** A column's type, with any domain resolved to what it is built on. */
export interface SqlType {
  /** As in `pg_type`, such as `int4` or `timestamptz`. For an array it is the type of the items. */
  readonly name: string
  /** A length, or a precision and a scale. */
  readonly modifiers: readonly number[]
  readonly isArray: boolean
}

export function sqlType(name: string, ...modifiers: number[]): SqlType {
  return { name, modifiers, isArray: false }
}

export function typeText({ name, modifiers, isArray }: SqlType): string {
  return quote(name) + (modifiers.length > 0 ? `(${modifiers.join(',')})` : '') + (isArray ? '[]' : '')
}

export function isSameType(one: SqlType, other: SqlType): boolean {
  return typeText(one) === typeText(other)
}

/** The decimal digits that each type of integer may need. */
const INTEGER_DIGITS = new Map([
  ['int2', 5],
  ['int4', 10],
  ['int8', 19],
])

export const MAX_NUMERIC_PRECISION = 1000

export function isInteger(type: SqlType): boolean {
  return INTEGER_DIGITS.has(type.name)
}

function numericHolding([precision, scale = 0]: readonly number[], other: readonly number[]): SqlType {
  const [otherPrecision, otherScale = 0] = other
  if (precision === undefined || otherPrecision === undefined) return sqlType('numeric')
  const fraction = Math.max(scale, otherScale)
  const digits = Math.max(precision - scale, otherPrecision - otherScale) + fraction
  return digits > MAX_NUMERIC_PRECISION ? sqlType('numeric') : sqlType('numeric', digits, fraction)
}

function holdingBoth(current: SqlType, wanted: SqlType): SqlType {
  const digits = INTEGER_DIGITS.get(current.name)
  if (digits !== undefined) {
    // A decimal with no declared fraction is how Oracle sends every integer, and says nothing against the column.
    if (wanted.name === 'numeric' && (wanted.modifiers[1] ?? 0) > 0) return numericHolding([digits], wanted.modifiers)
    return (INTEGER_DIGITS.get(wanted.name) ?? 0) > digits ? wanted : current
  }
  if (current.name === 'float4' && wanted.name === 'float8') return wanted
  if (current.name !== wanted.name) return current
  if (current.name === 'numeric') return numericHolding(current.modifiers, wanted.modifiers)
  if (!['varchar', 'varbit', 'time', 'timestamp'].includes(current.name)) return current
  return (wanted.modifiers[0] ?? Infinity) > (current.modifiers[0] ?? Infinity) ? wanted : current
}

/** What a column must become to hold the values of both types, or `null` if it should stay as it is. */
export function widened(current: SqlType, wanted: SqlType): SqlType | null {
  if (current.isArray !== wanted.isArray) return null
  const result = { ...holdingBoth(current, wanted), isArray: current.isArray }
  return isSameType(result, current) ? null : result
}

/** The types whose modifiers only limit a value's length or its digits. */
const LIMITED = /^(varchar|varbit|numeric|time|timetz|timestamp|timestamptz|interval)$/

/** The same type with no limit, or `null` if it has none that can be lifted. */
export function unlimited(type: SqlType): SqlType | null {
  return type.modifiers.length > 0 && LIMITED.test(type.name) ? { ...type, modifiers: [] } : null
}

/** Whether a column of one type takes every value of the other as it is. */
export function holds(column: SqlType, wanted: SqlType): boolean {
  if (column.name === 'text' && wanted.name === 'varchar') return column.isArray === wanted.isArray
  if (column.name !== wanted.name || column.isArray !== wanted.isArray) return false
  return column.modifiers.length === 0 || (wanted.modifiers.length > 0 && widened(column, wanted) === null)
}

function fractionDigits(type: SqlType): number {
  if (isInteger(type)) return 0
  return (
    (type.name === 'numeric' && type.modifiers.length > 0 ? (type.modifiers[1] ?? 0) : type.modifiers[0]) ?? Infinity
  )
}

/** Whether a column whose type is changed from one to the other keeps its values, or else refuses the change. */
export function keepsValues(from: SqlType, to: SqlType): boolean {
  if (from.isArray !== to.isArray) return false
  const areBoth = (names: RegExp): boolean => names.test(from.name) && names.test(to.name)
  if (isSameType(from, to) || areBoth(/^(text|varchar)$/) || areBoth(/^varbit$/)) return true
  if (areBoth(/^(int[248]|numeric)$/) || (from.name === to.name && LIMITED.test(to.name))) {
    return fractionDigits(to) >= fractionDigits(from)
  }
  return from.name === 'float4' && to.name === 'float8'
}
