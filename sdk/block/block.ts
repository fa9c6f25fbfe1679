/** Decoding has a high fixed cost, so this many bytes are decoded at once, and the strings among them are cut from that. */
const WINDOW_BYTES = 1024

/** Up to here a loop is quicker than the call of a native comparison. */
const LONGEST_LOOPED = 320

const NO_BYTES = Buffer.alloc(0)

/** All records of a chunk lie in one buffer, and share a view of it. */
let viewed: Buffer = NO_BYTES
let sharedView: DataView = new DataView(NO_BYTES.buffer, 0, 0)

/** A view with the same positions as the buffer, for reading four bytes at a time. */
export function viewOf(bytes: Buffer): DataView {
  if (bytes !== viewed) sharedView = new DataView((viewed = bytes).buffer, bytes.byteOffset, bytes.length)
  return sharedView
}

/** The fetched bytes that the slots of one shape point into. */
export class Block {
  bytes: Buffer = NO_BYTES
  view = sharedView
  /** How many slots have been made for it. A shape with no schema grows, and is replaced once it is too large. */
  slots = 0
  #window = ''
  #windowStart = 0

  get isOvergrown(): boolean {
    return this.slots > 4096
  }

  /** Call it for each record, before any slot is filled. */
  load(bytes: Buffer): void {
    if (bytes !== this.bytes) this.view = viewOf((this.bytes = bytes))
    this.#window = ''
  }

  /** Bytes that are known to be ASCII, as text. */
  ascii(start: number, end: number): string {
    if (start < this.#windowStart || end > this.#windowStart + this.#window.length) {
      this.#windowStart = start
      this.#window = this.bytes.toString('latin1', start, Math.max(end, start + WINDOW_BYTES))
    }
    return this.#window.slice(start - this.#windowStart, end - this.#windowStart)
  }
}

/** Bytes that are expected again and again, such as a field's name or a record's headers. */
export class Pattern {
  readonly length: number
  readonly #bytes: Buffer
  /** Where the length is no multiple of four, the last word overlaps the one before it. */
  readonly #words: Int32Array

  /** It keeps a copy of the bytes. */
  constructor(bytes: Uint8Array) {
    const own = (this.#bytes = Buffer.from(bytes))
    const length = (this.length = own.length)
    const count = length < 4 || length > LONGEST_LOOPED ? 0 : (length + 3) >> 2
    this.#words = Int32Array.from({ length: count }, (_, index) => own.readInt32LE(Math.min(4 * index, length - 4)))
  }

  /** Whether the bytes stand at a position, and end by `end`. */
  isAt(bytes: Buffer, view: DataView, at: number, end: number): boolean {
    const { length } = this
    if (at + length > end) return false
    const words = this.#words
    const last = words.length - 1
    if (last < 0) return this.#isAtBytewise(bytes, at)
    for (let index = 0; index < last; index++) if (view.getInt32(at + 4 * index, true) !== words[index]) return false
    return view.getInt32(at + length - 4, true) === words[last]
  }

  #isAtBytewise(bytes: Buffer, at: number): boolean {
    const own = this.#bytes
    if (own.length >= 4) return own.compare(bytes, at, at + own.length) === 0
    for (let index = 0; index < own.length; index++) if (bytes[at + index] !== own[index]) return false
    return true
  }
}
