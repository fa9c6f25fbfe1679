import { isUtf8 } from 'node:buffer'
import { Decimal } from '../decimal.ts'
import { BadRecordError } from '../faults.ts'
import { int64FromRough, MOST_ROUGH_INT64 } from './int64.ts'
import { fourDigits, isPlainText } from './words.ts'

const QUOTE = 0x22
const PLUS = 0x2b
const MINUS = 0x2d
const DOT = 0x2e
const ZERO = 0x30
const NINE = 0x39
const BACKSLASH = 0x5c
const LETTER_E = 0x65
const LOWER_CASE = 0x20

/** More than any database's numeric type holds, and few enough that converting them is always quick. */
const MAX_NUMBER_LENGTH = 200_000
/** A float keeps every number of this many digits. */
const FLOAT_DIGITS = 15
const POWERS_OF_TEN = Array.from({ length: FLOAT_DIGITS + 1 }, (_, power) => Number(`1e${power}`))
const LONGEST_REMEMBERED = 128
/** Decoding has a high fixed cost, so this many bytes are decoded at once, and the strings among them are cut from that. */
const WINDOW_BYTES = 1024

/** The last string seen at one place in a document. Documents repeat themselves, and comparing is cheaper than decoding. */
export interface StringMemory {
  /** Starts as `''`, and belongs to the scanner from then on. */
  last: string
}

/** The significant digits of a number, without sign, point or exponent. */
function significand(text: string): string {
  const digits = text.replace(/e.*|[-.]/gi, '')
  let end = digits.length
  while (digits[end - 1] === '0') end--
  return digits.slice(0, end).replace(/^0+/, '')
}

/** Many records lie in one buffer, and share a view of it. */
let viewed: ArrayBufferLike = new ArrayBuffer(0)
let sharedView: DataView = new DataView(viewed)

/** Reads JSON's tokens from UTF-8, exactly. A read starts at `at`, leaves it after the token, and throws on bad input. */
export class JsonScanner {
  readonly bytes: Buffer
  at = 0
  private readonly leadingZeros: boolean
  private readonly view: DataView
  private readonly base: number = 0
  private window = ''
  private windowStart = 0

  constructor(bytes: Buffer, at = 0, leadingZeros = false) {
    this.bytes = bytes
    this.at = at
    this.leadingZeros = leadingZeros
    const { buffer } = bytes
    if (buffer !== viewed) sharedView = new DataView((viewed = buffer))
    this.view = sharedView
    this.base = bytes.byteOffset
  }

  /** Four bytes as one number, the first lowest. All four must be there. */
  protected wordAt(at: number): number {
    return this.view.getInt32(this.base + at, true)
  }

  /** The byte at a position, or -1 past the end. */
  private byteAt(at: number): number {
    return at < this.bytes.length ? (this.bytes[at] as number) : -1
  }

  /** The next byte, or -1 at the end. */
  peek(): number {
    return this.byteAt(this.at)
  }

  /** Moves past white space, and peeks. */
  skipSpace(): number {
    for (;;) {
      const byte = this.peek()
      if (byte > 0x20 || (byte !== 0x20 && byte !== 0x0a && byte !== 0x0d && byte !== 0x09)) return byte
      this.at++
    }
  }

  /** Moves past these bytes, if they come next. */
  take(expected: Uint8Array): boolean {
    const { bytes, at } = this
    const { length } = expected
    if (at + length > bytes.length) return false
    for (let index = 0; index < length; index++) if (bytes[at + index] !== expected[index]) return false
    this.at = at + length
    return true
  }

  /** An error that names the position. It quotes nothing, since a record may hold secrets. */
  error(problem: string, at = this.at): BadRecordError {
    const place = at < this.bytes.length ? `byte ${at}` : `byte ${this.bytes.length}, where the input ends`
    return new BadRecordError(`Invalid JSON at ${place}: ${problem}`)
  }

  string(memory: StringMemory): string {
    if (this.peek() !== QUOTE) throw this.error('expected a string')
    const { bytes } = this
    const { last } = memory
    const start = this.at + 1
    let end = start
    if (this.byteAt(start + last.length) === QUOTE) {
      // Only ASCII that needs no escapes is remembered, so equal bytes are the same string.
      const lastEnd = start + last.length
      while (end < lastEnd && bytes[end] === last.charCodeAt(end - start)) end++
      if (end === lastEnd) {
        this.at = end + 1
        return last
      }
    }
    end = this.plainEnd(end)
    if (this.byteAt(end) !== QUOTE) return this.quotingString(end)
    this.at = end + 1
    const text = this.ascii(start, end)
    if (text.length <= LONGEST_REMEMBERED) memory.last = text
    return text
  }

  /** The first position that holds a quote, a backslash, or anything but printable ASCII. */
  private plainEnd(from: number): number {
    const { bytes } = this
    let end = from
    while (end + 4 <= bytes.length && isPlainText(this.wordAt(end))) end += 4
    for (; end < bytes.length; end++) {
      const byte = bytes[end] as number
      if (byte <= QUOTE ? byte === QUOTE || byte < 0x20 : byte === BACKSLASH || byte > 0x7f) break
    }
    return end
  }

  private ascii(start: number, end: number): string {
    if (start < this.windowStart || end > this.windowStart + this.window.length) {
      this.windowStart = start
      this.window = this.bytes.toString('latin1', start, Math.max(end, start + WINDOW_BYTES))
    }
    return this.window.slice(start - this.windowStart, end - this.windowStart)
  }

  /** Reads a string that is plain up to `from`. A few escaped quotes, as in every Postgres change event, are cheap. */
  private quotingString(from: number): string {
    let text = ''
    let start = this.at + 1
    let end = from
    while (this.byteAt(end) === BACKSLASH && this.byteAt(end + 1) === QUOTE && end - this.at < LONGEST_REMEMBERED) {
      text += this.ascii(start, end)
      start = end + 1
      end = this.plainEnd(end + 2)
    }
    if (this.byteAt(end) !== QUOTE) return this.encodedString(from)
    this.at = end + 1
    return text + this.ascii(start, end)
  }

  /** Reads a string that has escapes or is not ASCII, and is plain up to `from`. */
  private encodedString(from: number): string {
    const start = this.at
    let end = from
    let escaped = false
    for (let byte = this.byteAt(end); byte !== QUOTE; byte = this.byteAt(++end)) {
      if (byte < 0x20) throw this.error(byte < 0 ? 'a string is not closed' : 'a control character is not escaped', end)
      if (byte === BACKSLASH) {
        escaped = true
        end++
      }
    }
    const quoted = this.bytes.toString('utf8', start, end + 1)
    if (quoted.includes('\ufffd') && !isUtf8(this.bytes.subarray(start, end))) throw this.error('a string is not UTF-8')
    this.at = end + 1
    if (!escaped) return quoted.slice(1, -1)
    try {
      return JSON.parse(quoted) as string
    } catch {
      throw this.error('a string has an unknown escape', start)
    }
  }

  /** Reads a whole number of up to nine digits. For anything else it gives `undefined`, and does not move. */
  smallInteger(): number | undefined {
    const start = this.peek() === MINUS ? this.at + 1 : this.at
    let end = start
    let value = 0
    let byte = this.byteAt(end)
    for (; byte >= ZERO && byte <= NINE; byte = this.byteAt(++end)) value = (value * 10 + byte - ZERO) | 0
    if (end - start > 9 || !this.isPlainInteger(start, end, byte)) return undefined
    const signed = start === this.at ? value : -value | 0
    this.at = end
    return signed
  }

  /** Reads a whole number that is well inside an int64. For anything else it gives `undefined`, and does not move. */
  int64(): bigint | undefined {
    const { length } = this.bytes
    const start = this.peek() === MINUS ? this.at + 1 : this.at
    let end = start
    let rough = 0
    let low = 0
    for (; end + 4 <= length; end += 4) {
      const digits = fourDigits(this.wordAt(end))
      if (digits < 0) break
      rough = rough * 10_000 + digits
      low = (Math.imul(low, 10_000) + digits) | 0
    }
    let byte = this.byteAt(end)
    for (; byte >= ZERO && byte <= NINE; byte = this.byteAt(++end)) {
      rough = rough * 10 + (byte - ZERO)
      low = (Math.imul(low, 10) + byte - ZERO) | 0
    }
    if (rough > MOST_ROUGH_INT64 || !this.isPlainInteger(start, end, byte)) return undefined
    if (start !== this.at) {
      rough = -rough
      low = -low | 0
    }
    this.at = end
    return int64FromRough(rough, low)
  }

  private isPlainInteger(start: number, end: number, next: number): boolean {
    if (end === start || next === DOT || (next | LOWER_CASE) === LETTER_E) return false
    return end - start === 1 || this.bytes[start] !== ZERO
  }

  /** A whole number is a `bigint`. Any other is a `number`, or a `Decimal` if a float would lose digits. */
  number(): bigint | number | Decimal {
    return this.int64() ?? this.shortFraction() ?? this.anyNumber()
  }

  private shortFraction(): number | undefined {
    const start = this.peek() === MINUS ? this.at + 1 : this.at
    let end = start
    let point = -1
    let digits = 0
    let byte = this.byteAt(end)
    for (; ; byte = this.byteAt(++end)) {
      if (byte >= ZERO && byte <= NINE) digits = digits * 10 + (byte - ZERO)
      else if (byte === DOT && point < 0) point = end
      else break
    }
    if (point < 0 || point === end - 1 || end - start - 1 > FLOAT_DIGITS) return undefined
    if (!this.isPlainInteger(start, point, byte)) return undefined
    // Both operands are exact, so the division rounds correctly.
    const value = digits / (POWERS_OF_TEN[end - point - 1] as number)
    const signed = start === this.at ? value : -value
    this.at = end
    return signed
  }

  private anyNumber(): bigint | number | Decimal {
    const start = this.at
    if (this.peek() === MINUS) this.at++
    const firstDigit = this.at
    this.skipDigits()
    const wholeEnd = this.at
    if (!this.leadingZeros && wholeEnd - firstDigit > 1 && this.bytes[firstDigit] === ZERO) {
      throw this.error('a number has a leading zero', start)
    }
    if (this.peek() === DOT) {
      this.at++
      this.skipDigits()
    }
    if ((this.peek() | LOWER_CASE) === LETTER_E) {
      this.at++
      if (this.peek() === PLUS || this.peek() === MINUS) this.at++
      this.skipDigits()
    }
    if (this.at - start > MAX_NUMBER_LENGTH) throw this.error(`a number has over ${MAX_NUMBER_LENGTH} digits`, start)
    const text = this.bytes.toString('latin1', start, this.at)
    if (this.at === wholeEnd) return BigInt(text)
    const float = Number(text)
    const printed = String(float)
    if (printed === text || significand(printed) === significand(text)) return float
    try {
      return Decimal.parse(text)
    } catch {
      throw this.error("a number's exponent is too large", start)
    }
  }

  private skipDigits(): void {
    const start = this.at
    while (this.peek() >= ZERO && this.peek() <= NINE) this.at++
    if (this.at === start) throw this.error('expected a digit')
  }
}
