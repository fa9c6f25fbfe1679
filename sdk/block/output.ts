import type { Encoded } from '../encoder.ts'
import { viewOf } from './block.ts'

/** What {@link Output.add} can say of an entry. The first two are those of {@link Encoded}. */
export const Entry = {
  needsParents: 1,
  endsBatch: 2,
  /** The sink gets the data as bytes, and not as text. */
  isBinary: 4,
  /** Key and text are in UTF-16, since they hold half of a surrogate pair. */
  isUtf16: 8,
} as const

/** The columns of an entry: its target and flags, where its key starts and ends, and the same of its data. */
export const ENTRY_NUMBERS = 5
export const ENTRY_FLAG_BITS = 4

const LEAST_BYTES = 4 * 1024
/** Up to here a loop is quicker than the call of a native copy. */
const LONGEST_LOOPED = 96
const LONGEST_LOOPED_TEXT = 32

const isWellFormed = (text: string): boolean => (text as unknown as { isWellFormed(): boolean }).isWellFormed()

/**
 * Where an indexed encoder writes: the bytes of many records end to end, and an entry for each. Write at `at`, after
 * {@link reserve}, and then {@link add} the entry. If the encoder throws, the runtime takes back the record's entries.
 */
export class Output<Target = unknown> {
  bytes: Buffer
  view: DataView
  at = 0
  /** {@link ENTRY_NUMBERS} for each of `count` entries. */
  entries = new Int32Array(64 * ENTRY_NUMBERS)
  count = 0
  /** Each target, and its index in `entries`. */
  readonly targets = new Map<Target, number>()
  #lastTarget: Target | undefined
  #lastIndex = -1

  /** @param room Memory to use for as long as it is enough. */
  constructor(room = new ArrayBuffer(0)) {
    this.bytes = Buffer.from(room)
    this.view = new DataView(room)
  }

  /** Starts afresh, in the same memory. */
  reset(): this {
    this.at = this.count = 0
    this.targets.clear()
    this.#lastIndex = -1
    return this
  }

  /** Makes room for so many more bytes. `bytes` and `view` may be others afterwards. */
  reserve(length: number): void {
    if (this.at + length <= this.bytes.length) return
    const bytes = Buffer.allocUnsafeSlow(Math.max(this.at + length, 2 * this.at, LEAST_BYTES))
    this.bytes.copy(bytes, 0, 0, this.at)
    this.bytes = bytes
    this.view = new DataView(bytes.buffer)
  }

  byte(byte: number): void {
    this.reserve(1)
    this.bytes[this.at++] = byte
  }

  /** Writes text as UTF-8. */
  text(text: string): void {
    const { length } = text
    this.reserve(length > LEAST_BYTES ? Buffer.byteLength(text) : 3 * length)
    const { bytes, at } = this
    let done = 0
    for (; length <= LONGEST_LOOPED_TEXT && done < length && text.charCodeAt(done) < 0x80; done++) {
      bytes[at + done] = text.charCodeAt(done)
    }
    this.at = at + (done === length ? length : bytes.write(text, at))
  }

  copy(from: Buffer, start: number, end: number): void {
    const length = end - start
    this.reserve(length)
    const { bytes, view, at } = this
    this.at = at + length
    if (length > LONGEST_LOOPED) {
      bytes.set(new Uint8Array(from.buffer, from.byteOffset + start, length), at)
    } else if (length >= 4) {
      const source = viewOf(from)
      for (let done = 0; done < length - 4; done += 4)
        view.setInt32(at + done, source.getInt32(start + done, true), true)
      view.setInt32(at + length - 4, source.getInt32(end - 4, true), true)
    } else {
      for (let done = 0; done < length; done++) bytes[at + done] = from[start + done] as number
    }
  }

  /**
   * Notes an entry whose data ends at `at`. Its key is UTF-8, and may be a part of the data.
   *
   * @param flags A sum of {@link Entry}'s.
   */
  add(target: Target, keyStart: number, keyEnd: number, dataStart: number, flags = 0): void {
    if (target !== this.#lastTarget || this.#lastIndex < 0) {
      this.#lastIndex = this.targets.get(target) ?? this.targets.size
      this.targets.set((this.#lastTarget = target), this.#lastIndex)
    }
    const first = this.count++ * ENTRY_NUMBERS
    if (first === this.entries.length) {
      const entries = new Int32Array(2 * first)
      entries.set(this.entries)
      this.entries = entries
    }
    const { entries } = this
    entries[first] = (this.#lastIndex << ENTRY_FLAG_BITS) | flags
    entries[first + 1] = keyStart
    entries[first + 2] = keyEnd
    entries[first + 3] = dataStart
    entries[first + 4] = this.at
  }

  /** As {@link add}, for text from `dataStart` whose key has not been written. */
  addUnder(target: Target, key: string, dataStart: number): void {
    const dataEnd = this.at
    if (isWellFormed(key)) {
      this.text(key)
      this.add(target, dataEnd, this.at, dataStart)
      this.entries[this.count * ENTRY_NUMBERS - 1] = dataEnd
    } else {
      this.at = dataStart
      this.push({ target, key, data: this.bytes.toString('utf8', dataStart, dataEnd) })
    }
  }

  /** Writes and adds an entry that has been built. */
  push({ target, key, data, needsParents, endsBatch }: Encoded<Target>): void {
    const isText = typeof data === 'string'
    const isUtf16 = !isWellFormed(key) || (isText && !isWellFormed(data))
    const keyStart = this.at
    this.#write(key, isUtf16)
    const keyEnd = this.at
    this.#write(data, isUtf16)
    const flags = (needsParents === true ? Entry.needsParents : 0) | (endsBatch === true ? Entry.endsBatch : 0)
    this.add(target, keyStart, keyEnd, keyEnd, flags | (isText ? 0 : Entry.isBinary) | (isUtf16 ? Entry.isUtf16 : 0))
  }

  /** Builds every entry, as an encoder of objects gives them. */
  build(): Encoded<Target>[] {
    const targets = [...this.targets.keys()]
    return Array.from({ length: this.count }, (_, index) => {
      const numbers = this.entries.subarray(index * ENTRY_NUMBERS)
      const [code = 0, keyStart, keyEnd, start, end] = numbers
      const encoding = code & Entry.isUtf16 ? 'utf16le' : 'utf8'
      const data = this.bytes.subarray(start, end)
      return {
        target: targets[code >> ENTRY_FLAG_BITS] as Target,
        key: this.bytes.toString(encoding, keyStart, keyEnd),
        data: code & Entry.isBinary ? Buffer.from(data) : data.toString(encoding),
        needsParents: (code & Entry.needsParents) !== 0,
        ...((code & Entry.endsBatch) !== 0 && { endsBatch: true }),
      }
    })
  }

  #write(piece: string | Uint8Array, isUtf16: boolean): void {
    if (typeof piece === 'string' && !isUtf16) {
      this.text(piece)
      return
    }
    const bytes = typeof piece === 'string' ? Buffer.from(piece, 'utf16le') : piece
    this.reserve(bytes.length)
    this.bytes.set(bytes, this.at)
    this.at += bytes.length
  }
}
