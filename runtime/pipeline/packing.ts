import type { Encoded, TopicPartition } from '../../sdk/index.ts'
import type { Arrival, Marking, RecordFailure } from '../transactions/sequencer.ts'
import { targetText, type TargetInterner } from './targets.ts'

/** Many arrivals in a few buffers, which cost almost nothing to move to another thread or to a file. */
export interface PackedArrivals {
  readonly offsets: BigInt64Array
  /** NaN stands for no timestamp. */
  readonly timestamps: Float64Array
  /** For each arrival: its size, and where its outputs end in `outputs`. */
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
const MAX_LOOSE_TEXTS = 128
const FLAG_BITS = 2
const DATA_IS_BYTES = 1
const NEEDS_PARENTS = 2

// What an arrival with its mark weighs, and what an output does while a sink works on it.
const ARRIVAL_OVERHEAD = 200
const OUTPUT_OVERHEAD = 100

export const NO_OUTPUTS: readonly Encoded[] = Object.freeze([])

/** A string made with `+` is a tree that keeps all its parts alive. Joining them early lets them die young. */
class TextBuilder {
  readonly joined: string[] = []
  /** Of the text that is being gathered. */
  length = 0
  #loose: string[] = []

  /** Gives the new length. */
  append(text: string): number {
    this.#loose.push(text)
    return (this.length += text.length)
  }

  /** Starts another text, if this one has at least so many parts. */
  cutAt(parts: number): void {
    if (this.#loose.length < parts) return
    this.joined.push(this.#loose.join(''))
    this.#loose = []
    this.length = 0
  }
}

export class ArrivalPacker {
  readonly #offsets: bigint[] = []
  readonly #timestamps: number[] = []
  readonly #layout: number[] = []
  readonly #outputs: number[] = []
  readonly #targets = new Map<unknown, number>()
  readonly #bytes: Uint8Array[] = []
  readonly #failures = new Map<number, RecordFailure>()
  readonly #marks: unknown[] = []
  readonly #text = new TextBuilder()
  #byteLength = 0
  /** What the arrivals will weigh once they are unpacked. */
  size = 0

  /** Byte data is not copied until {@link pack}. */
  add(
    offset: bigint,
    timestamp: number | null,
    mark: unknown,
    outputs: readonly Encoded[],
    failure: RecordFailure | null,
  ): void {
    if (failure) this.#failures.set(this.#offsets.length, failure)
    this.#offsets.push(offset)
    this.#timestamps.push(timestamp ?? NaN)
    this.#marks.push(mark)
    let size = ARRIVAL_OVERHEAD
    for (const output of outputs) size += this.#addOutput(output)
    this.#layout.push(size)
    this.#layout.push(this.#outputs.length)
    this.size += size
  }

  pack(marking: Marking | null): PackedArrivals {
    // Both are several times as quick as the constructors that fill an array.
    const offsets = new BigInt64Array(this.#offsets.length)
    this.#offsets.forEach((offset, index) => (offsets[index] = offset))
    const bytes = new Uint8Array(Buffer.allocUnsafeSlow(this.#byteLength).buffer)
    let end = 0
    for (const piece of this.#bytes) {
      bytes.set(piece, end)
      end += piece.length
    }
    this.#text.cutAt(1)
    return {
      offsets,
      timestamps: new Float64Array(this.#timestamps),
      layout: new Int32Array(this.#layout),
      outputs: new Int32Array(this.#outputs),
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
    numbers.push(typeof data === 'string' ? code : code | DATA_IS_BYTES)
    numbers.push(text.joined.length)
    numbers.push(text.length)
    numbers.push(text.append(key))
    if (typeof data === 'string') {
      numbers.push(text.length)
      numbers.push(text.append(data))
    } else {
      this.#bytes.push(data)
      numbers.push(this.#byteLength)
      numbers.push((this.#byteLength += data.length))
    }
    return OUTPUT_OVERHEAD + key.length + data.length
  }
}

type Columns = Omit<PackedArrivals, 'targets' | 'marks'> & { readonly targets: readonly unknown[] }

function outputAt({ outputs, targets, texts, bytes }: Columns, at: number): Encoded {
  const code = outputs[at] ?? 0
  const text = texts[outputs[at + 1] ?? 0] as string
  const [start, end] = [outputs[at + 4], outputs[at + 5]]
  return {
    target: targets[code >> FLAG_BITS],
    key: text.slice(outputs[at + 2], outputs[at + 3]),
    data: code & DATA_IS_BYTES ? bytes.subarray(start, end) : text.slice(start, end),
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
    return this.columns.layout[2 * this.index] as number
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
  const columns = { offsets, timestamps, layout, outputs, texts, bytes, failures, targets }
  const marks = marking?.unpack(packed.marks)
  const arrivals: Arrival[] = []
  for (let index = 0; index < offsets.length; index++) {
    arrivals.push(new ArrivalView(columns, index, originAt(index), marks ? marks[index] : null))
  }
  return arrivals
}
