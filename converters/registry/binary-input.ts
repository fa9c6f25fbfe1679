import { isUtf8 } from 'node:buffer'
import { BadRecordError, int64FromHalves, MAX_NESTING, type StringMemory } from '../../sdk/index.ts'

// A value can take no bytes at all, so lengths alone do not bound what a record unpacks to. A word is 8 bytes of heap.
const FREE_WORDS = 2 ** 22
const WORDS_A_BYTE = 8
const WORDS_AN_OBJECT = 8
const LONGEST_REMEMBERED = 128
const CUT_SHORT = 'the bytes end in the middle of a value'

/** Reads the pieces that Avro and Protobuf are made of, within the record's bounds and a budget of memory. */
export class BinaryInput {
  bytes: Buffer
  at = 0
  end = 0
  /** The high half of the varint last read. */
  high = 0
  private depth = 0
  private wordsLeft = 0
  private readonly format: string

  constructor(format: string, bytes: Buffer, at: number) {
    this.format = format
    this.bytes = bytes
    this.load(bytes, at, bytes.length)
  }

  /** Starts on another record, with a new budget. */
  load(bytes: Buffer, at: number, end: number): this {
    this.bytes = bytes
    this.at = at
    this.end = end
    this.depth = 0
    this.wordsLeft = FREE_WORDS + WORDS_A_BYTE * (end - at)
    return this
  }

  get isAtEnd(): boolean {
    return this.at >= this.end
  }

  error(problem: string): BadRecordError {
    return new BadRecordError(`Invalid ${this.format}: ${problem}`)
  }

  /** Accounts for memory that is about to be used. */
  spend(words: number): void {
    this.wordsLeft -= words
    if (this.wordsLeft < 0) throw this.error('the record unpacks to far more values than its size can hold')
  }

  /** Starts a struct, array or map. */
  enter(fieldCount: number): void {
    if (++this.depth > MAX_NESTING) throw this.error(`the nesting is deeper than ${MAX_NESTING} levels`)
    this.spend(WORDS_AN_OBJECT + fieldCount)
  }

  leave(): void {
    this.depth--
  }

  /** Moves past some bytes, and gives where they start. */
  skip(length: number): number {
    const start = this.at
    if (length < 0) throw this.error('a length is negative')
    if (length > this.end - start) throw this.error(CUT_SHORT)
    this.at = start + length
    return start
  }

  byte(): number {
    return this.bytes[this.skip(1)] as number
  }

  /** Gives the low half of a varint as a signed integer, and leaves the other in `high`. */
  varint(): number {
    const { bytes, end } = this
    let { at } = this
    let low = 0
    let high = 0
    for (let shift = 0; shift < 64; shift += 7) {
      if (at >= end) throw this.error(CUT_SHORT)
      const byte = bytes[at++] as number
      const bits = byte & 0x7f
      if (shift < 32) low |= bits << shift
      if (shift === 28) high = bits >> 4
      else if (shift > 32) high |= bits << (shift - 32)
      if (byte < 0x80 && (shift < 63 || byte < 2)) {
        this.at = at
        this.high = high
        return low
      }
    }
    throw this.error('an integer has more than 64 bits')
  }

  zigzag32(): number {
    // Most lengths, and every union's branch, take one byte.
    const first = this.at < this.end ? (this.bytes[this.at] as number) : 0x80
    if (first < 0x80) {
      this.at++
      return (first >>> 1) ^ -(first & 1)
    }
    const low = this.varint()
    if (this.high !== 0) throw this.error('an int or a length has more than 32 bits')
    return (low >>> 1) ^ -(low & 1)
  }

  /** As {@link varint}, for a signed one. */
  zigzag(): number {
    const low = this.varint()
    const { high } = this
    const sign = -(low & 1)
    this.high = (high >>> 1) ^ sign
    return ((low >>> 1) | (high << 31)) ^ sign
  }

  zigzag64(): bigint {
    const low = this.zigzag()
    return int64FromHalves(this.high, low)
  }

  float(): number {
    return this.bytes.readFloatLE(this.skip(4))
  }

  double(): number {
    return this.bytes.readDoubleLE(this.skip(8))
  }

  slice(length: number): Buffer {
    return this.bytes.subarray(this.skip(length), this.at)
  }

  /** @param memory Holds the field's last short ASCII string, which is cheaper to compare than to decode. */
  string(length: number, memory: StringMemory): string {
    const { bytes } = this
    const { last } = memory
    const start = this.skip(length)
    if (length === last.length) {
      let same = 0
      while (same < length && bytes[start + same] === last.charCodeAt(same)) same++
      if (same === length) return last
    }
    const text = bytes.toString('utf8', start, this.at)
    if (text.includes('\ufffd') && !isUtf8(bytes.subarray(start, this.at))) throw this.error('a string is not UTF-8')
    if (text.length === length && length <= LONGEST_REMEMBERED) memory.last = text
    return text
  }
}
