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

/** How many bytes the character has that starts at a byte beyond ASCII, or 0 if those are no UTF-8. */
export function utf8Length(bytes: Uint8Array, at: number, end: number): number {
  const first = bytes[at] as number
  const length = first < 0xc2 ? 0 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : first < 0xf5 ? 4 : 0
  if (length === 0 || at + length > end) return 0
  // The second byte rules out overlong forms, surrogates, and whatever lies beyond U+10FFFF.
  const second = bytes[at + 1] as number
  if (second < (first === 0xe0 ? 0xa0 : first === 0xf0 ? 0x90 : 0x80)) return 0
  if (second > (first === 0xed ? 0x9f : first === 0xf4 ? 0x8f : 0xbf)) return 0
  for (let index = 2; index < length; index++) if (((bytes[at + index] as number) & 0xc0) !== 0x80) return 0
  return length
}
