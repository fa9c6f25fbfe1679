import { closeSync, readSync, writeSync } from 'node:fs'
import { deserialize, serialize } from 'node:v8'
import { FatalError, type TopicPartition } from '../../../sdk/index.ts'
import { ArrivalPacker, unpackArrivals, type PackedArrivals } from '../../pipeline/packing.ts'
import type { TargetInterner } from '../../pipeline/targets.ts'
import type { Arrival, Marking, SpilledPiece, SpillStore } from '../../transactions/contract.ts'
import { SpillOutage, type SpillSpace } from './spill-space.ts'

/** A file is given back once all of its pieces are, so smaller files give the disk back sooner. */
const FILE_BYTES = 32 * 1024 * 1024

interface SpillFile {
  readonly descriptor: number
  size: number
  livePieces: number
}

interface Stored {
  readonly packed: PackedArrivals
  readonly origins: Uint32Array
}

/** One sequencer's spilled records. Nothing in them outlives the process, so their format is no promise. */
export class SpillFiles implements SpillStore {
  readonly #space: SpillSpace
  readonly #origins: readonly TopicPartition[]
  readonly #originIndexes: ReadonlyMap<TopicPartition, number>
  readonly #codec: { readonly marking: Marking | null; readonly interner: TargetInterner }
  readonly #files = new Set<SpillFile>()
  #current: SpillFile | undefined

  constructor(
    space: SpillSpace,
    origins: readonly TopicPartition[],
    codec: { readonly marking: Marking | null; readonly interner: TargetInterner },
  ) {
    this.#space = space
    this.#origins = origins
    this.#originIndexes = new Map(origins.map((origin, index) => [origin, index]))
    this.#codec = codec
  }

  put<Mark>(arrivals: readonly Arrival<Mark>[]): SpilledPiece<Mark> {
    const packer = new ArrivalPacker()
    for (const arrival of arrivals) packer.addAgain(arrival)
    const origins = new Uint32Array(arrivals.map(({ origin }) => this.#originIndexes.get(origin) ?? 0))
    const bytes = serialize({ packed: packer.pack(this.#codec.marking), origins } satisfies Stored)
    try {
      return this.#piece(this.#append(bytes), bytes.length)
    } catch (error) {
      const neededBytes = [...this.#files].reduce((sum, { size }) => sum + size, bytes.length)
      throw new SpillOutage(this.#space, neededBytes, error)
    }
  }

  close(): void {
    for (const file of this.#files) this.#release(file)
  }

  // Apart from `put`, so that the closures hold on to none of the records.
  #piece<Mark>(file: SpillFile, length: number): SpilledPiece<Mark> {
    const start = file.size - length
    let isFreed = false
    file.livePieces++
    return {
      read: () => this.#read(file, start, length) as Arrival<Mark>[],
      free: () => {
        if (!isFreed && --file.livePieces === 0) this.#release(file)
        isFreed = true
      },
    }
  }

  #append(bytes: Buffer): SpillFile {
    if (!this.#current || this.#current.size >= FILE_BYTES) {
      this.#current = { descriptor: this.#space.openFile(), size: 0, livePieces: 0 }
      this.#files.add(this.#current)
    }
    const file = this.#current
    this.#space.reserve(bytes.length)
    const start = file.size
    file.size += bytes.length
    for (let done = 0; done < bytes.length;) {
      done += writeSync(file.descriptor, bytes, done, bytes.length - done, start + done)
    }
    return file
  }

  #read(file: SpillFile, start: number, length: number): Arrival[] {
    // The descriptor may belong to another file by now.
    if (!this.#files.has(file)) throw new FatalError('A batch was read after its write had ended')
    const bytes = Buffer.allocUnsafeSlow(length)
    if (readSync(file.descriptor, bytes, 0, length, start) < length)
      throw new SpillOutage(this.#space, 0, 'a file is cut short')
    const { packed, origins } = deserialize(bytes) as Stored
    const originAt = (index: number): TopicPartition => this.#origins[origins[index] ?? 0] as TopicPartition
    return unpackArrivals(packed, originAt, this.#codec.marking, this.#codec.interner)
  }

  #release(file: SpillFile): void {
    if (!this.#files.delete(file)) return
    closeSync(file.descriptor)
    this.#space.usedBytes -= file.size
    if (this.#current === file) this.#current = undefined
  }
}
