import { randomUUID } from 'node:crypto'
import { closeSync, mkdirSync, openSync, readdirSync, readSync, rmSync, writeSync } from 'node:fs'
import { join } from 'node:path'
import { deserialize, serialize } from 'node:v8'
import { FatalError, messageOf, RetriableError, type TopicPartition } from '../../../sdk/index.ts'
import { ArrivalPacker, unpackArrivals, type PackedArrivals } from '../../pipeline/packing.ts'
import type { TargetInterner } from '../../pipeline/targets.ts'
import type { Arrival, Marking, SpilledPiece, SpillStore } from '../../transactions/contract.ts'

const FILE_NAME = /^penstock-[\da-f-]{36}\.spill$/
/** A file is given back once all of its pieces are, so smaller files give the disk back sooner. */
const FILE_BYTES = 32 * 1024 * 1024

/** A worker's spill folder and its cap. */
export class SpillSpace {
  readonly #folder: string
  readonly #maxBytes: number
  usedBytes = 0

  constructor(folder: string, maxBytes: number) {
    this.#folder = folder
    this.#maxBytes = maxBytes
  }

  /** Removes what a worker left when it died between making a file and unlinking it. Live workers lose nothing. */
  wipe(): void {
    try {
      const leftovers = readdirSync(this.#folder).filter((name) => FILE_NAME.test(name))
      for (const name of leftovers) rmSync(join(this.#folder, name), { force: true })
    } catch {
      // A folder that is missing or closed to us is reported if it is ever needed.
    }
  }

  /** Opens a file that has no name, so that it goes with the process however that ends. */
  openFile(): number {
    mkdirSync(this.#folder, { recursive: true })
    const path = join(this.#folder, `penstock-${randomUUID()}.spill`)
    const descriptor = openSync(path, 'wx+', 0o600)
    rmSync(path, { force: true })
    return descriptor
  }

  reserve(bytes: number): void {
    if (this.usedBytes + bytes > this.#maxBytes) throw new Error(`spill.max.bytes, ${this.#maxBytes}, is reached`)
    this.usedBytes += bytes
  }

  outage(cause: unknown): RetriableError {
    return new RetriableError(`Held records cannot be spilled to ${this.#folder}: ${messageOf(cause)}`, { cause })
  }
}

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
      throw this.#space.outage(error)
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
    if (readSync(file.descriptor, bytes, 0, length, start) < length) throw this.#space.outage('a file is cut short')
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
