import { isAscii } from 'node:buffer'
import { ENTRY_FLAG_BITS, ENTRY_NUMBERS } from '../../sdk/block/output.ts'
import { Entry, int64FromHalves, Output, type Encoded, type TopicPartition } from '../../sdk/index.ts'
import type { Arrival, Arrivals, Marking, RecordFailure } from '../transactions/contract.ts'
import { targetText, type TargetInterner } from './targets.ts'

/** Many arrivals in a few buffers, which cost almost nothing to move to another thread or to a file. */
export interface PackedArrivals {
  readonly offsets: BigInt64Array
  /** NaN stands for no timestamp. */
  readonly timestamps: Float64Array
  /** For each arrival: its size and flags, and how many entries there are up to its last. */
  readonly layout: Int32Array
  /** As {@link Output} has them. */
  readonly entries: Int32Array
  readonly targets: readonly string[]
  readonly bytes: Uint8Array
  /** Whether the sink gets all data as bytes. */
  readonly isLent: boolean
  /** Whether it gets any, which point into `bytes`. Text is a copy. */
  readonly hasViews: boolean
  readonly failures: ReadonlyMap<number, RecordFailure>
  readonly marks: unknown
}

const FLAG_BITS = 2
const IS_CONTROL = 1
const ENDS_BATCH = 2

// What an arrival with its mark weighs, and what an output does while a sink works on it.
const ARRIVAL_OVERHEAD = 200
const OUTPUT_OVERHEAD = 100

/** G6: a buffer is held whole, but only what it holds is counted. */
const LEAST_FILLED_SHARE = 0.6
/** Decoding has a high fixed cost, so ASCII is decoded this much at a time, and keys and texts are cut from that. */
const WINDOW_BYTES = 16 * 1024

const NO_OUTPUTS: readonly Encoded[] = Object.freeze([])

/** Where a record stands. Its offset is in two parts, so that no record needs a bigint of its own. */
export interface Place {
  readonly baseOffset: bigint
  readonly offsetDelta: number
  readonly timestamp: number | null
}

export class ArrivalPacker {
  /** A record's entries go here, before the record is added. */
  readonly output: Output
  /** What the arrivals will weigh once they are unpacked. */
  size = 0
  /** For each arrival: the index of its base offset, its delta and timestamp, and its two numbers of `layout`. */
  #numbers = new Float64Array(5 * 64)
  #count = 0
  #entries = 0
  #bytes = 0
  #hasBinary = false
  readonly #baseOffsets: bigint[] = []
  readonly #failures = new Map<number, RecordFailure>()
  readonly #marks: unknown[] = []

  /** @param room Memory for the bytes. */
  constructor(room?: ArrayBuffer) {
    this.output = new Output(room)
  }

  /** Whether the record in hand has entries. */
  get hasOutputs(): boolean {
    return this.output.count > this.#entries
  }

  /** Removes what has been written for the record in hand. */
  takeBack(): void {
    this.output.count = this.#entries
    this.output.at = this.#bytes
  }

  add(place: Place, mark: unknown, failure: RecordFailure | null, isControl: boolean, endsBatch = false): void {
    const index = this.#count++
    const { entries, count, at } = this.output
    const bases = this.#baseOffsets
    if (failure) this.#failures.set(index, failure)
    this.#marks[index] = mark
    if (bases.length === 0 || bases[bases.length - 1] !== place.baseOffset) bases.push(place.baseOffset)
    let flags = (isControl ? IS_CONTROL : 0) | (endsBatch ? ENDS_BATCH : 0)
    for (let entry = this.#entries; entry < count; entry++) {
      const code = entries[entry * ENTRY_NUMBERS] as number
      if (code & Entry.endsBatch) flags |= ENDS_BATCH
      if (code & Entry.isBinary) this.#hasBinary = true
    }
    const size = ARRIVAL_OVERHEAD + OUTPUT_OVERHEAD * (count - this.#entries) + at - this.#bytes
    if (5 * index === this.#numbers.length) {
      const larger = new Float64Array(10 * index)
      larger.set(this.#numbers)
      this.#numbers = larger
    }
    const numbers = this.#numbers
    numbers[5 * index] = bases.length - 1
    numbers[5 * index + 1] = place.offsetDelta
    numbers[5 * index + 2] = place.timestamp ?? NaN
    numbers[5 * index + 3] = (size << FLAG_BITS) | flags
    numbers[5 * index + 4] = this.#entries = count
    this.#bytes = at
    this.size += size
  }

  /** Adds an arrival that has been packed before. */
  addAgain({ offset, timestamp, mark, outputs, failure, fate, endsBatch }: Arrival): void {
    for (const output of outputs) this.output.push(output)
    this.add({ baseOffset: offset, offsetDelta: 0, timestamp }, mark, failure, fate === 'control_records', endsBatch)
  }

  pack(marking: Marking | null, isLent = false): PackedArrivals {
    const [count, numbers, { output }] = [this.#count, this.#numbers, this]
    // One buffer for all the numbers, since each costs an allocation and a sweep in both threads.
    const memory = new ArrayBuffer(24 * count + 4 * ENTRY_NUMBERS * this.#entries)
    const offsets = new BigInt64Array(memory, 0, count)
    const timestamps = new Float64Array(memory, 8 * count, count)
    const layout = new Int32Array(memory, 16 * count, 2 * count)
    const entries = new Int32Array(memory, 24 * count)
    for (let index = 0; index < count; index++) {
      const base = this.#baseOffsets[numbers[5 * index] as number] as bigint
      offsets[index] = base + int64FromHalves(0, numbers[5 * index + 1] as number)
      timestamps[index] = numbers[5 * index + 2] as number
      layout[2 * index] = numbers[5 * index + 3] as number
      layout[2 * index + 1] = numbers[5 * index + 4] as number
    }
    entries.set(output.entries.subarray(0, entries.length))
    const bytes = new Uint8Array(output.bytes.buffer, 0, this.#bytes)
    return {
      offsets,
      timestamps,
      layout,
      entries,
      targets: [...output.targets.keys()].map(targetText),
      bytes: bytes.length < LEAST_FILLED_SHARE * output.bytes.length ? bytes.slice() : bytes,
      isLent,
      hasViews: isLent || this.#hasBinary,
      failures: this.#failures,
      marks: marking?.pack(this.#marks),
    }
  }
}

/** Packed arrivals on the thread that reads them. */
class Columns implements Arrivals {
  readonly originAt: (index: number) => TopicPartition
  readonly marks: ReturnType<Marking['unpack']> | undefined
  readonly offsets: BigInt64Array
  readonly timestamps: Float64Array
  readonly layout: Int32Array
  readonly failures: ReadonlyMap<number, RecordFailure>
  readonly #entries: Int32Array
  readonly #targets: readonly unknown[]
  readonly #bytes: Buffer
  readonly #isLent: boolean
  /** `undefined` if the bytes of the window are not ASCII. */
  #window: string | undefined
  #windowStart = 0
  #windowEnd = 0

  constructor(
    packed: PackedArrivals,
    originAt: Columns['originAt'],
    marking: Marking | null,
    interner: TargetInterner,
  ) {
    this.originAt = originAt
    this.marks = marking?.unpack(packed.marks)
    this.offsets = packed.offsets
    this.timestamps = packed.timestamps
    this.layout = packed.layout
    this.failures = packed.failures
    this.#entries = packed.entries
    this.#targets = packed.targets.map((target) => interner.intern(target))
    this.#bytes = Buffer.from(packed.bytes.buffer, packed.bytes.byteOffset, packed.bytes.length)
    this.#isLent = packed.isLent
  }

  at(index: number): Arrival {
    return new ArrivalView(this, index)
  }

  output(entry: number): Encoded {
    const entries = this.#entries
    const at = entry * ENTRY_NUMBERS
    const code = entries[at] as number
    const start = entries[at + 3] as number
    const end = entries[at + 4] as number
    return {
      target: this.#targets[code >> ENTRY_FLAG_BITS],
      key: this.#text(entries[at + 1] as number, entries[at + 2] as number, code),
      data: this.#data(start, end, code),
      needsParents: (code & Entry.needsParents) !== 0,
    }
  }

  #data(start: number, end: number, code: number): string | Uint8Array {
    const isText = (code & Entry.isBinary) === 0
    if (isText && !this.#isLent) return this.#text(start, end, code)
    if (isText && code & Entry.isUtf16) return new TextEncoder().encode(this.#text(start, end, code))
    // Making a view in this way takes half the time of `subarray`.
    return new Uint8Array(this.#bytes.buffer, this.#bytes.byteOffset + start, end - start)
  }

  #text(start: number, end: number, code: number): string {
    const bytes = this.#bytes
    if (start === end) return ''
    if (code & Entry.isUtf16) return bytes.toString('utf16le', start, end)
    // A window would decode the data between the keys for nothing.
    if (this.#isLent || code & Entry.isBinary) return bytes.toString('utf8', start, end)
    if (start < this.#windowStart || end > this.#windowEnd) {
      const window = bytes.subarray(start, Math.max(end, start + WINDOW_BYTES))
      this.#window = isAscii(window) ? window.toString('latin1') : undefined
      this.#windowStart = start
      this.#windowEnd = start + window.length
    }
    return this.#window?.slice(start - this.#windowStart, end - this.#windowStart) ?? bytes.toString('utf8', start, end)
  }
}

/** Reads the packed columns when asked. */
class ArrivalView implements Arrival {
  readonly origin: TopicPartition
  readonly chunk: Columns
  readonly index: number = 0
  private ownMark: unknown

  constructor(chunk: Columns, index: number) {
    this.origin = chunk.originAt(index)
    this.chunk = chunk
    this.index = index
  }

  get mark(): unknown {
    return (this.ownMark ??= this.chunk.marks?.at(this.index) ?? null)
  }

  get offset(): bigint {
    return this.chunk.offsets[this.index] as bigint
  }

  get timestamp(): number | null {
    const timestamp = this.chunk.timestamps[this.index] as number
    return Number.isNaN(timestamp) ? null : timestamp
  }

  get size(): number {
    return (this.chunk.layout[2 * this.index] as number) >>> FLAG_BITS
  }

  get fate(): Arrival['fate'] {
    const { chunk, index } = this
    if (chunk.layout[2 * index + 1] !== (index === 0 ? 0 : chunk.layout[2 * index - 1])) return 'applied'
    return (chunk.layout[2 * index] as number) & IS_CONTROL ? 'control_records' : 'filtered'
  }

  get endsBatch(): boolean {
    return ((this.chunk.layout[2 * this.index] as number) & ENDS_BATCH) !== 0
  }

  get failure(): RecordFailure | null {
    return this.chunk.failures.get(this.index) ?? null
  }

  get outputs(): readonly Encoded[] {
    const { chunk, index } = this
    const start = index === 0 ? 0 : (chunk.layout[2 * index - 1] as number)
    const length = (chunk.layout[2 * index + 1] as number) - start
    if (length === 1) return [chunk.output(start)]
    return length === 0 ? NO_OUTPUTS : outputsAt(chunk, start, length)
  }
}

function outputsAt(columns: Columns, start: number, length: number): Encoded[] {
  return Array.from({ length }, (_, index) => columns.output(start + index))
}

/** All that is packed stays in memory for as long as any of the arrivals does. */
export function unpackArrivals(
  packed: PackedArrivals,
  originAt: (index: number) => TopicPartition,
  marking: Marking | null,
  interner: TargetInterner,
): Arrival[] {
  const columns = new Columns(packed, originAt, marking, interner)
  const arrivals = new Array<Arrival>(packed.offsets.length)
  for (let index = 0; index < arrivals.length; index++) arrivals[index] = columns.at(index)
  return arrivals
}
