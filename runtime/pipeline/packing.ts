import type { Encoded, TopicPartition } from '../../sdk/index.ts'
import type { Arrival, Marking, RecordFailure } from '../transactions/sequencer.ts'
import { targetText, type TargetInterner } from './targets.ts'

/** Many arrivals in a few buffers, which cost almost nothing to move to another thread or to a file. */
export interface PackedArrivals {
  readonly offsets: BigInt64Array
  /** NaN stands for no timestamp. */
  readonly timestamps: Float64Array
  /** For each arrival its number of outputs; then for each output its flags, target, key length and data length. */
  readonly layout: Int32Array
  readonly targets: readonly string[]
  readonly text: string
  readonly bytes: Uint8Array
  readonly failures: ReadonlyMap<number, RecordFailure>
  readonly marks: unknown
}

const DATA_IS_BYTES = 1
const NEEDS_PARENTS = 2

// What the objects of an arrival, its mark and an output weigh on the heap.
const ARRIVAL_OVERHEAD = 240
const OUTPUT_OVERHEAD = 180

export const NO_OUTPUTS: readonly Encoded[] = Object.freeze([])

export class ArrivalPacker {
  readonly #offsets: bigint[] = []
  readonly #timestamps: number[] = []
  readonly #layout: number[] = []
  readonly #targets = new Map<unknown, number>()
  readonly #text: string[] = []
  readonly #bytes: Uint8Array[] = []
  readonly #failures = new Map<number, RecordFailure>()
  readonly #marks: unknown[] = []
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
    this.#layout.push(outputs.length)
    this.size += ARRIVAL_OVERHEAD
    for (const output of outputs) this.#addOutput(output)
  }

  pack(marking: Marking | null): PackedArrivals {
    const bytes = new Uint8Array(this.#byteLength)
    let end = 0
    for (const piece of this.#bytes) {
      bytes.set(piece, end)
      end += piece.length
    }
    return {
      offsets: new BigInt64Array(this.#offsets),
      timestamps: new Float64Array(this.#timestamps),
      layout: new Int32Array(this.#layout),
      targets: [...this.#targets.keys()].map(targetText),
      text: this.#text.join(''),
      bytes,
      failures: this.#failures,
      marks: marking?.pack(this.#marks),
    }
  }

  #addOutput({ target, key, data, needsParents }: Encoded): void {
    let targetIndex = this.#targets.get(target)
    if (targetIndex === undefined) this.#targets.set(target, (targetIndex = this.#targets.size))
    let flags = needsParents === true ? NEEDS_PARENTS : 0
    this.#text.push(key)
    if (typeof data === 'string') {
      this.#text.push(data)
    } else {
      flags |= DATA_IS_BYTES
      this.#bytes.push(data)
      this.#byteLength += data.length
    }
    this.#layout.push(flags, targetIndex, key.length, data.length)
    this.size += OUTPUT_OVERHEAD + key.length + data.length
  }
}

/** Keys and data are slices of the packed text and bytes, which stay in memory for as long as any of them does. */
export function unpackArrivals(
  packed: PackedArrivals,
  originAt: (index: number) => TopicPartition,
  marking: Marking | null,
  interner: TargetInterner,
): Arrival[] {
  const { offsets, timestamps, layout, text, bytes, failures } = packed
  const targets = packed.targets.map((target) => interner.intern(target))
  const marks = marking?.unpack(packed.marks)
  let layoutAt = 0
  let textAt = 0
  let bytesAt = 0
  let size = 0

  const nextNumber = (): number => layout[layoutAt++] ?? 0
  const nextOutput = (): Encoded => {
    const flags = nextNumber()
    const target = targets[nextNumber()]
    const key = text.slice(textAt, (textAt += nextNumber()))
    const length = nextNumber()
    const data =
      flags & DATA_IS_BYTES ? bytes.subarray(bytesAt, (bytesAt += length)) : text.slice(textAt, (textAt += length))
    size += OUTPUT_OVERHEAD + key.length + length
    return { target, key, data, needsParents: (flags & NEEDS_PARENTS) !== 0 }
  }

  const arrivals: Arrival[] = []
  for (let index = 0; index < offsets.length; index++) {
    size = ARRIVAL_OVERHEAD
    const count = nextNumber()
    const outputs = count === 1 ? [nextOutput()] : count === 0 ? NO_OUTPUTS : Array.from({ length: count }, nextOutput)
    const timestamp = timestamps[index] ?? NaN
    arrivals.push({
      origin: originAt(index),
      offset: offsets[index] ?? 0n,
      timestamp: Number.isNaN(timestamp) ? null : timestamp,
      mark: marks ? marks[index] : null,
      outputs,
      failure: failures.size === 0 ? null : (failures.get(index) ?? null),
      size,
    })
  }
  return arrivals
}
