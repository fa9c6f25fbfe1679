import type { TopicPartition } from '../../../sdk/index.ts'
import type { Chunk } from '../../kafka/index.ts'
import type { ProcessedChunk } from '../../pipeline/pipeline.ts'
import type { PartitionLoad } from './flow-control.ts'

/** Until a chunk has been through the threads. */
const GUESSED_YIELD = 0.25
/** A chunk may have no record to give, and the next be full of them. */
const LEAST_YIELD = 0.05

/** Keeps the chance makeup of the first small write from deciding the shares of hundreds of partitions. */
const GUESSED_DRAIN_BYTES = 16 * 1024

export interface Slot {
  readonly queue: ChunkQueue
  chunk: Chunk
  isStarted: boolean
  result: ProcessedChunk | undefined
}

/** One partition's chunks, from the fetch until their turn has come. Threads finish in any order; this restores it (G2). */
export class ChunkQueue implements PartitionLoad {
  readonly origin: TopicPartition
  rawBytes = 0
  heldBytes = 0
  yield = GUESSED_YIELD
  drainedBytes = GUESSED_DRAIN_BYTES
  isNeeded = false
  /** How much the fetcher was last told to bring at a time: 0 if it is paused, `undefined` if that is out of date. */
  fetchBytes: number | undefined
  /** Everything before this offset has been delivered. */
  nextOffset: bigint
  endOffset: bigint | null = null
  /** Whether the broker had more than the last fetch brought. */
  isBehind = false
  /** A record at `nextOffset` blocks it for good. */
  isBlocked = false
  readonly #slots: Slot[] = []

  constructor(origin: TopicPartition, nextOffset: bigint) {
    this.origin = origin
    this.nextOffset = nextOffset
  }

  add(chunk: Chunk): Slot {
    const slot: Slot = { queue: this, chunk, isStarted: false, result: undefined }
    this.#slots.push(slot)
    this.rawBytes += chunk.byteLength
    this.fetchBytes = undefined
    this.endOffset = chunk.endOffset
    this.isBehind = chunk.nextOffset < chunk.endOffset
    return slot
  }

  /** Less than before means that a write has drained it. */
  noteHeld(bytes: number): void {
    if (bytes < this.heldBytes) this.drainedBytes += this.heldBytes - bytes
    this.heldBytes = bytes
  }

  isFirst(slot: Slot): boolean {
    return this.#slots[0] === slot
  }

  /** The next result, if its turn has come. After a partial one, its slot stays first and waits to be started again. */
  shift(): { result: ProcessedChunk; unfinished: Slot | undefined } | undefined {
    const slot = this.#slots[0]
    const result = slot?.result
    if (!slot || !result || this.isBlocked) return undefined
    this.nextOffset = result.nextOffset
    this.yield = Math.max(LEAST_YIELD, result.size / result.chunk.byteLength)
    this.isBlocked = result.obstacle !== null
    if (!this.isBlocked && result.nextOffset < result.chunk.nextOffset) {
      Object.assign(slot, {
        chunk: { ...result.chunk, firstOffset: result.nextOffset },
        isStarted: false,
        result: undefined,
      })
      return { result, unfinished: slot }
    }
    this.#slots.shift()
    this.rawBytes -= result.chunk.byteLength
    return { result, unfinished: undefined }
  }
}
