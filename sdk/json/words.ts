// Tests on four bytes at once, which are given as one 32-bit number with the first byte lowest.

const ONES = 0x01010101
const HIGH_BITS = 0x80808080 | 0

/** Whether all are ASCII that a JSON string holds as it is: no quote, backslash or control character. */
export function isPlainText(word: number): boolean {
  // Among ASCII bytes, a subtraction sets a high bit only where it borrows.
  const quotes = ((word ^ 0x22222222) - ONES) | 0
  const backslashes = ((word ^ 0x5c5c5c5c) - ONES) | 0
  const controls = (word - 0x20202020) | 0
  return ((word | quotes | backslashes | controls) & HIGH_BITS) === 0
}

/** The number that four digits spell, or -1 unless all are digits. */
export function fourDigits(word: number): number {
  const digits = word ^ 0x30303030
  if ((((digits + 0x76767676) | digits) & HIGH_BITS) !== 0) return -1
  const pairs = (Math.imul(digits, 10) + (digits >>> 8)) & 0x00ff00ff
  return (Math.imul(pairs, 100) + (pairs >>> 16)) & 0xffff
}
