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

/** The value as a number, if it is from 0 to 2^31 - 1. It is several times as quick as `Number()`. */
export function smallNumberOf(value: bigint): number | undefined {
  if (value < 0n || value > 0x7fffffffn) return undefined
  whole[0] = value
  return halves[LOW]
}
