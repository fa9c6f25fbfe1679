/** Decoding has a high fixed cost, so this many bytes are decoded at once, and the strings among them are cut from that. */
const WINDOW_BYTES = 1024

/** Up to here a loop is quicker than the call of a native comparison. */
const LONGEST_LOOPED = 512

const NO_BYTES = Buffer.alloc(0)

let loads = 0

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
  /** Differs from one record to the next. */
  serial = 0
  #window = ''
  #windowStart = 0
  #end = 0

  get isOvergrown(): boolean {
    return this.slots > 4096
  }

  /** Call it for each record, before any slot is filled. `end` is where the record ends. */
  load(bytes: Buffer, end = bytes.length): void {
    this.serial = loads = (loads + 1) | 0
    this.#end = end
    if (bytes !== this.bytes) this.view = viewOf((this.bytes = bytes))
    this.#window = ''
  }

  /** Bytes that are known to be ASCII, as text. */
  ascii(start: number, end: number): string {
    if (start < this.#windowStart || end > this.#windowStart + this.#window.length) {
      this.#windowStart = start
      this.#window = this.bytes.toString('latin1', start, Math.max(end, Math.min(start + WINDOW_BYTES, this.#end)))
    }
    return this.#window.slice(start - this.#windowStart, end - this.#windowStart)
  }
}

/** Bytes that are expected again and again, such as a field's name or a record's headers. */
export class Pattern {
  readonly length: number = 0
  readonly #bytes: Buffer
  /** Eight bytes to a number. Where the length is no multiple of eight, the last overlaps the one before it. */
  readonly #floats: Float64Array
  /** The same for a pattern of four to seven bytes. */
  readonly #firstWord: number = 0
  readonly #lastWord: number = 0

  /** It keeps a copy of the bytes. */
  constructor(bytes: Uint8Array) {
    const own = (this.#bytes = Buffer.from(bytes))
    const length = (this.length = own.length)
    const count = length < 8 || length > LONGEST_LOOPED ? 0 : (length + 7) >> 3
    const floats = Float64Array.from({ length: count }, (_, index) => own.readDoubleLE(Math.min(8 * index, length - 8)))
    // Floats are equal just when their bits are, but for zeros and NaN.
    this.#floats = floats.every(Boolean) ? floats : new Float64Array(0)
    if (length < 4) return
    this.#firstWord = own.readInt32LE(0)
    this.#lastWord = own.readInt32LE(length - 4)
  }

  /** Whether the bytes stand at a position, and end by `end`. */
  isAt(bytes: Buffer, view: DataView, at: number, end: number): boolean {
    const { length } = this
    if (at + length > end) return false
    if (length >= 4 && length <= 8) {
      return view.getInt32(at, true) === this.#firstWord && view.getInt32(at + length - 4, true) === this.#lastWord
    }
    const floats = this.#floats
    const last = floats.length - 1
    if (last < 0) return this.#isAtBytewise(bytes, at)
    for (let index = 0; index < last; index++) if (view.getFloat64(at + 8 * index, true) !== floats[index]) return false
    return view.getFloat64(at + length - 8, true) === floats[last]
  }

  #isAtBytewise(bytes: Buffer, at: number): boolean {
    const own = this.#bytes
    if (own.length >= 4) return own.compare(bytes, at, at + own.length) === 0
    for (let index = 0; index < own.length; index++) if (bytes[at + index] !== own[index]) return false
    return true
  }
}
