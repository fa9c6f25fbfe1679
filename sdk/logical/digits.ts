import { smallNumberOf } from '../json/int64.ts'

const PLAIN = Array.from({ length: 1000 }, (_, value) => String(value))
const PADDED = PLAIN.map((digits) => digits.padStart(3, '0'))
const THOUSANDTHS = PADDED.map((digits) => `.${digits}`.replace(/\.?0*$/, ''))

function wholeDigits(value: number): string {
  if (value < 1000) return PLAIN[value] as string
  return wholeDigits((value / 1000) | 0) + (PADDED[value % 1000] as string)
}

/**
 * As `String(value)`, which keeps each result in a cache that the garbage collector then has to tend. Most numbers in
 * rows are short, and never come again.
 */
export function digitsOfNumber(value: number): string {
  const size = Math.abs(value)
  const thousandths = Math.round(size * 1000)
  // A float that is the nearest to a decimal of up to 15 digits is printed as that decimal.
  if (!(size < 1e9) || thousandths / 1000 !== size) return String(value)
  const whole = size | 0
  const digits = wholeDigits(whole) + (THOUSANDTHS[(thousandths - whole * 1000) | 0] as string)
  return value < 0 ? `-${digits}` : digits
}

/** As `String(value)`, which leaves compiled code. */
export function digitsOfBigint(value: bigint): string {
  const small = smallNumberOf(value)
  return small === undefined ? String(value) : wholeDigits(small)
}
