import type { Encoded, TopicPartition } from '../../sdk/index.ts'
import type { Arrival, Marking, RecordFailure } from '../transactions/contract.ts'
import { ByteBuilder, MAX_LOOSE_TEXTS, TextBuilder } from './builders.ts'
import { targetText, type TargetInterner } from './targets.ts'

/** Many arrivals in a few buffers, which cost almost nothing to move to another thread or to a file. */
export interface PackedArrivals {
  readonly offsets: BigInt64Array
  /** NaN stands for no timestamp. */
  readonly timestamps: Float64Array
  /** For each arrival: its size and flags, and where its outputs end in `outputs`. */
  readonly layout: Int32Array
  /** For each output, {@link OUTPUT_NUMBERS}: its target and flags, its text, then where its key and its data start and end. */
  readonly outputs: Int32Array
  readonly targets: readonly string[]
  /** Each is for many outputs, yet small enough not to need memory pages of its own. */
  readonly texts: readonly string[]
  readonly bytes: Uint8Array
  readonly failures: ReadonlyMap<number, RecordFailure>
  readonly marks: unknown
}

const OUTPUT_NUMBERS = 6
const FLAG_BITS = 2
const DATA_IS_BYTES = 1
const NEEDS_PARENTS = 2
const IS_CONTROL = 1
const ENDS_BATCH = 2

// What an arrival with its mark weighs, and what an output does while a sink works on it.
const ARRIVAL_OVERHEAD = 200
const OUTPUT_OVERHEAD = 100

export const NO_OUTPUTS: readonly Encoded[] = Object.freeze([])

interface ArrivalFlags {
  readonly isControl?: boolean
  /** For a record whose outputs have been packed before, and no longer say so themselves. */
  readonly endsBatch?: boolean
}

const NO_FLAGS: ArrivalFlags = { isControl: false, endsBatch: false }

export class ArrivalPacker {
  readonly #offsets: bigint[] = []
  readonly #timestamps: number[] = []
  readonly #layout: number[] = []
  readonly #outputs: number[] = []
  readonly #targets = new Map<unknown, number>()
  readonly #bytes: ByteBuilder
  readonly #wantsBytes: boolean
  readonly #failures = new Map<number, RecordFailure>()
  readonly #marks: unknown[] = []
  readonly #text = new TextBuilder()
  /** What the arrivals will weigh once they are unpacked. */
  size = 0

  /**
   * @param wantsBytes Whether data that is text becomes UTF-8.
   * @param room Memory for the bytes.
   */
  constructor(wantsBytes = false, room?: ArrayBuffer) {
    this.#wantsBytes = wantsBytes
    this.#bytes = new ByteBuilder(room)
  }

  /** Data that is bytes is copied at once. */
  add(
    offset: bigint,
    timestamp: number | null,
    mark: unknown,
    outputs: readonly Encoded[],
    failure: RecordFailure | null,
    { isControl = false, endsBatch = false }: ArrivalFlags = NO_FLAGS,
  ): void {
    const index = this.#offsets.length
    if (failure) this.#failures.set(index, failure)
    // An array that starts empty changes its kind at the first push, and then no push is compiled inline.
    this.#offsets[index] = offset
    this.#timestamps[index] = timestamp ?? NaN
    this.#marks[index] = mark
    let size = ARRIVAL_OVERHEAD
    let flags = (isControl ? IS_CONTROL : 0) | (endsBatch ? ENDS_BATCH : 0)
    for (const output of outputs) {
      size += this.#addOutput(output)
      if (output.endsBatch === true) flags |= ENDS_BATCH
    }
    this.#layout.push((size << FLAG_BITS) | flags)
    this.#layout.push(this.#outputs.length)
    this.size += size
  }

  pack(marking: Marking | null): PackedArrivals {
    const bytes = this.#bytes.finish()
    const count = this.#offsets.length
    // One buffer for all the numbers, since each costs an allocation and a sweep in both threads.
    const numbers = new ArrayBuffer(24 * count + 4 * this.#outputs.length)
    const offsets = new BigInt64Array(numbers, 0, count)
    const timestamps = new Float64Array(numbers, 8 * count, count)
    const layout = new Int32Array(numbers, 16 * count, 2 * count)
    const outputs = new Int32Array(numbers, 24 * count)
    this.#offsets.forEach((offset, index) => (offsets[index] = offset))
    timestamps.set(this.#timestamps)
    layout.set(this.#layout)
    outputs.set(this.#outputs)
    if (this.#bytes.ends.length > 0) placeBytes(outputs, this.#bytes.ends)
    this.#text.cutAt(1)
    return {
      offsets,
      timestamps,
      layout,
      outputs,
      targets: [...this.#targets.keys()].map(targetText),
      texts: this.#text.joined,
      bytes,
      failures: this.#failures,
      marks: marking?.pack(this.#marks),
    }
  }

  /** Gives its size. */
  #addOutput({ target, key, data, needsParents }: Encoded): number {
    let targetIndex = this.#targets.get(target)
    if (targetIndex === undefined) this.#targets.set(target, (targetIndex = this.#targets.size))
    const code = (targetIndex << FLAG_BITS) | (needsParents === true ? NEEDS_PARENTS : 0)
    const numbers = this.#outputs
    const text = this.#text
    text.cutAt(MAX_LOOSE_TEXTS)
    // Pushing several at once is not compiled inline.
    const isText = typeof data === 'string' && !this.#wantsBytes
    numbers.push(isText ? code : code | DATA_IS_BYTES)
    numbers.push(text.joined.length)
    numbers.push(text.length)
    numbers.push(text.append(key))
    if (isText) {
      numbers.push(text.length)
      numbers.push(text.append(data))
    } else {
      this.#bytes.append(data)
      numbers.push(0)
      numbers.push(0)
    }
    return OUTPUT_OVERHEAD + key.length + data.length
  }
}

/** Fills in where the data of those outputs lies that have it as bytes. */
function placeBytes(outputs: Int32Array, ends: readonly number[]): void {
  for (let at = 0, piece = 0, start = 0; at < outputs.length; at += OUTPUT_NUMBERS) {
    if (((outputs[at] as number) & DATA_IS_BYTES) === 0) continue
    outputs[at + 4] = start
    outputs[at + 5] = start = ends[piece++] as number
  }
}

type Columns = Omit<PackedArrivals, 'targets' | 'marks' | 'bytes'> & {
  readonly targets: readonly unknown[]
  /** Where the bytes are. Making a view of that takes half the time of `subarray`. */
  readonly memory: ArrayBufferLike
  readonly base: number
}

function outputAt({ outputs, targets, texts, memory, base }: Columns, at: number): Encoded {
  const code = outputs[at] ?? 0
  const text = texts[outputs[at + 1] ?? 0] as string
  const [start, end] = [outputs[at + 4] as number, outputs[at + 5] as number]
  return {
    target: targets[code >> FLAG_BITS],
    key: text.slice(outputs[at + 2], outputs[at + 3]),
    data: code & DATA_IS_BYTES ? new Uint8Array(memory, base + start, end - start) : text.slice(start, end),
    needsParents: (code & NEEDS_PARENTS) !== 0,
  }
}

/**
 * Reads the packed columns when asked. Held records outlive several garbage collections, whose cost is by the object,
 * so each is one small object and not half a dozen.
 */
class ArrivalView implements Arrival {
  readonly origin: TopicPartition
  readonly mark: unknown
  private readonly columns: Columns
  private readonly index: number = 0

  constructor(columns: Columns, index: number, origin: TopicPartition, mark: unknown) {
    this.origin = origin
    this.mark = mark
    this.columns = columns
    this.index = index
  }

  get offset(): bigint {
    return this.columns.offsets[this.index] as bigint
  }

  get timestamp(): number | null {
    const timestamp = this.columns.timestamps[this.index] as number
    return Number.isNaN(timestamp) ? null : timestamp
  }

  get size(): number {
    return (this.columns.layout[2 * this.index] as number) >>> FLAG_BITS
  }

  get fate(): Arrival['fate'] {
    const { columns, index } = this
    if (columns.layout[2 * index + 1] !== (index === 0 ? 0 : columns.layout[2 * index - 1])) return 'applied'
    return (columns.layout[2 * index] as number) & IS_CONTROL ? 'control_records' : 'filtered'
  }

  get endsBatch(): boolean {
    return ((this.columns.layout[2 * this.index] as number) & ENDS_BATCH) !== 0
  }

  get failure(): RecordFailure | null {
    return this.columns.failures.get(this.index) ?? null
  }

  get outputs(): readonly Encoded[] {
    const { columns, index } = this
    const start = index === 0 ? 0 : (columns.layout[2 * index - 1] as number)
    const length = ((columns.layout[2 * index + 1] as number) - start) / OUTPUT_NUMBERS
    if (length === 1) return [outputAt(columns, start)]
    return length === 0 ? NO_OUTPUTS : outputsAt(columns, start, length)
  }
}

function outputsAt(columns: Columns, start: number, length: number): Encoded[] {
  return Array.from({ length }, (_, index) => outputAt(columns, start + index * OUTPUT_NUMBERS))
}

/** All that is packed stays in memory for as long as any of the arrivals does. */
export function unpackArrivals(
  packed: PackedArrivals,
  originAt: (index: number) => TopicPartition,
  marking: Marking | null,
  interner: TargetInterner,
): Arrival[] {
  const { offsets, timestamps, layout, outputs, texts, bytes, failures } = packed
  const targets = packed.targets.map((target) => interner.intern(target))
  const columns = {
    offsets,
    timestamps,
    layout,
    outputs,
    texts,
    failures,
    targets,
    memory: bytes.buffer,
    base: bytes.byteOffset,
  }
  const marks = marking?.unpack(packed.marks)
  const arrivals: Arrival[] = []
  for (let index = 0; index < offsets.length; index++) {
    arrivals.push(new ArrivalView(columns, index, originAt(index), marks ? marks[index] : null))
  }
  return arrivals
}
