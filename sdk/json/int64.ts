import { endianness } from 'node:os'

const whole = new BigInt64Array(1)
const halves = new Int32Array(whole.buffer)
const [LOW, HIGH] = endianness() === 'LE' ? [0, 1] : [1, 0]

/** Joins two 32-bit halves. It is several times as quick as `BigInt()`, which leaves compiled code. */
export function int64FromHalves(high: number, low: number): bigint {
  halves[LOW] = low
  halves[HIGH] = high
  return whole[0] as bigint
}

/** A float that is no larger than this stands for a number that is well inside an int64. */
export const MOST_ROUGH_INT64 = 9.2e18

/** The low half is exact, and the float is off by far less than 2^31, so together they fix the high half. */
export function int64FromRough(rough: number, low: number): bigint {
  return int64FromHalves(Math.floor((rough - (low >>> 0)) / 2 ** 32 + 0.5), low)
}

/** The value as a number, if it is from 0 to 2^31 - 1. It is several times as quick as `Number()`. */
export function smallNumberOf(value: bigint): number | undefined {
  if (value < 0n || value > 0x7fffffffn) return undefined
  whole[0] = value
  return halves[LOW]
}
