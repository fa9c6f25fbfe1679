// Checks JSON strings where they lie. Each function starts after the opening quote, fills the slot, and gives the
// position after the closing quote, or -1.
import { isPlainText, utf8Length, Wire, type Slot } from '../../sdk/index.ts'

const QUOTE = 0x22
const EQUALS = 0x3d
const BACKSLASH = 0x5c
const LETTER_U = 0x75

function tableOf(characters: string, entry: (character: string) => number): Int8Array {
  const table = new Int8Array(256).fill(-1)
  for (const character of characters) table[character.charCodeAt(0)] = entry(character)
  return table
}

const ESCAPES = tableOf('"\\/bfnrt', () => 0)
const HEX = tableOf('0123456789abcdefABCDEF', (digit) => parseInt(digit, 16))
const BASE64 = tableOf('ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/', () => 0)

/** How many bytes of UTF-8 the four hex digits stand for, or 0. Half of a surrogate pair counts for half. */
function unicodeSize(bytes: Buffer, at: number): number {
  let code = 0
  for (let index = at; index < at + 4; index++) code = (code << 4) | (HEX[bytes[index] as number] as number)
  if (code < 0) return 0
  return code < 0x80 ? 1 : code < 0x800 || code >> 11 === 0x1b ? 2 : 3
}

export function stringEnd(slot: Slot, bytes: Buffer, view: DataView, start: number, end: number): number {
  let at = start
  let spared = 0
  let isAscii = true
  for (;;) {
    while (at + 4 <= end && isPlainText(view.getInt32(at, true))) at += 4
    let byte = 0
    while (at < end && (byte = bytes[at] as number) !== QUOTE && byte >= 0x20 && byte < 0x80 && byte !== BACKSLASH) at++
    if (at >= end || byte < 0x20) return -1
    if (byte === QUOTE) break
    if (byte !== BACKSLASH) {
      const length = utf8Length(bytes, at, end)
      if (length === 0) return -1
      isAscii = false
      at += length
    } else if (at + 6 <= end && bytes[at + 1] === LETTER_U) {
      const size = unicodeSize(bytes, at + 2)
      if (size === 0) return -1
      spared += 6 - size
      at += 6
    } else {
      if (at + 2 > end || ESCAPES[bytes[at + 1] as number] !== 0) return -1
      spared++
      at += 2
    }
  }
  slot.wire = spared === 0 ? Wire.plainText : Wire.escapedText
  slot.start = start
  slot.end = at
  slot.size = at - start - spared
  slot.isAscii = isAscii
  return at + 1
}

export function base64End(slot: Slot, bytes: Buffer, start: number, end: number): number {
  let at = start
  while (at < end && BASE64[bytes[at] as number] === 0) at++
  for (const last = Math.min(at + 2, end); at < last && bytes[at] === EQUALS;) at++
  if (at >= end || bytes[at] !== QUOTE || (at - start) % 4 !== 0) return -1
  slot.wire = Wire.base64
  slot.start = start
  slot.end = at
  return at + 1
}
