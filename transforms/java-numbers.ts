import { Decimal } from '../sdk/index.ts'

export const INTEGER_BITS = { int8: 8, int16: 16, int32: 32, int64: 64 } as const

export type IntegerType = keyof typeof INTEGER_BITS
export type FloatType = 'float32' | 'float64'

const FLOAT_TEXT = /^([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?)[fd]?$/i
const HEX_FLOAT_TEXT = /^([+-]?)0x(?=\.?[\da-f])([\da-f]*)(?:\.([\da-f]*))?p([+-]?\d+)[fd]?$/i

export function isIntegerType(type: string): type is IntegerType {
  return Object.hasOwn(INTEGER_BITS, type)
}

/** Holds a value within the range of a Java `int` or `long`. */
export function saturated(value: bigint, bits: 32 | 64): bigint {
  if (BigInt.asIntN(bits, value) === value) return value
  const limit = 1n << BigInt(bits - 1)
  return value < 0n ? -limit : limit - 1n
}

function truncated({ unscaled, scale }: Decimal): bigint {
  return scale < 0 ? unscaled * 10n ** BigInt(-scale) : unscaled / 10n ** BigInt(scale)
}

/** Java's narrowing: integers and decimals wrap around, and a float first stops at the ends of `int` or `long`. */
export function narrowed(value: number | bigint | Decimal, type: IntegerType): bigint {
  const bits = INTEGER_BITS[type]
  if (typeof value !== 'number') return BigInt.asIntN(bits, typeof value === 'bigint' ? value : truncated(value))
  if (Number.isNaN(value)) return 0n
  const whole = BigInt(Math.trunc(Math.max(-1e19, Math.min(1e19, value))))
  return BigInt.asIntN(bits, saturated(whole, bits === 64 ? 64 : 32))
}

/** As `Long.parseLong` and its narrower kin. `undefined` for other text, and for a number out of range. */
export function parseInteger(text: string, type: IntegerType): bigint | undefined {
  if (text.length > 1000 || !/^[+-]?\d+$/.test(text)) return undefined
  const value = BigInt(text)
  return BigInt.asIntN(INTEGER_BITS[type], value) === value ? value : undefined
}

/** As `Double.parseDouble`. */
export function parseDouble(untrimmed: string): number | undefined {
  const text = untrimmed.trim()
  const plain = FLOAT_TEXT.exec(text)?.[1]
  if (plain !== undefined || /^[+-]?(?:NaN|Infinity)$/.test(text)) return Number(plain ?? text)
  const [, sign, whole = '', fraction = '', exponent] = HEX_FLOAT_TEXT.exec(text) ?? []
  if (sign === undefined) return undefined
  return parseInt(sign + whole + fraction, 16) * 2 ** (Number(exponent) - 4 * fraction.length)
}

/** The float64 with the fewest digits that stands for the same float32. */
export function shortestFloat32(value: number): number {
  const narrow = Math.fround(value)
  if (narrow === 0 || !Number.isFinite(narrow)) return narrow
  // Java never prints fewer than two digits, and prints the closest two.
  for (let digits = 2; ; digits++) {
    const candidate = Number(narrow.toPrecision(digits))
    if (Math.fround(candidate) === narrow) return candidate
  }
}

/** As `Double.toString` and `Float.toString`: `1.0`, `0.001`, `1.0E7`. */
export function floatText(value: number, type: FloatType): string {
  const shortest = type === 'float32' ? shortestFloat32(value) : value
  if (!Number.isFinite(shortest)) return String(shortest)
  if (shortest === 0) return Object.is(shortest, -0) ? '-0.0' : '0.0'
  const isPlain = Math.abs(shortest) >= 1e-3 && Math.abs(shortest) < 1e7
  const [digits = '', exponent] = (isPlain ? String(shortest) : shortest.toExponential()).split('e')
  return `${digits}${digits.includes('.') ? '' : '.0'}${exponent === undefined ? '' : `E${Number(exponent)}`}`
}

/** As `BigDecimal.toString`, which uses an exponent for a negative scale and for very small numbers. */
export function decimalText(decimal: Decimal): string {
  const digits = String(decimal.unscaled).replace('-', '')
  const exponent = digits.length - 1 - decimal.scale
  if (decimal.scale >= 0 && exponent >= -6) return decimal.toString()
  const significand = new Decimal(decimal.unscaled, digits.length - 1)
  return `${significand.toString()}E${exponent > 0 ? '+' : ''}${exponent}`
}

export function decimalToFloat({ unscaled, scale }: Decimal): number {
  return Number(`${unscaled}e${-scale}`)
}
