import type { TopicPartition } from '../../sdk/index.ts'
import type { Run } from '../kafka/index.ts'
import type { ProcessedRun } from '../pipeline/pipeline.ts'
import type { PartitionLoad } from './flow-control.ts'

/** Until a run has been through the threads. */
const GUESSED_YIELD = 0.25
/** A run may have no record to give, and the next be full of them. */
const LEAST_YIELD = 0.05

/** Keeps the chance makeup of the first small write from deciding the shares of hundreds of partitions. */
const GUESSED_DRAIN_BYTES = 16 * 1024

export interface Slot {
  readonly queue: RunQueue
  run: Run
  isStarted: boolean
  result: ProcessedRun | undefined
}

/** One partition's runs, from the fetch until their turn has come. Threads finish in any order; this restores it (G2). */
export class RunQueue implements PartitionLoad {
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

  add(run: Run): Slot {
    const slot: Slot = { queue: this, run, isStarted: false, result: undefined }
    this.#slots.push(slot)
    this.rawBytes += run.byteLength
    this.fetchBytes = undefined
    this.endOffset = run.endOffset
    this.isBehind = run.nextOffset < run.endOffset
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
  shift(): { result: ProcessedRun; unfinished: Slot | undefined } | undefined {
    const slot = this.#slots[0]
    const result = slot?.result
    if (!slot || !result || this.isBlocked) return undefined
    this.nextOffset = result.nextOffset
    this.yield = Math.max(LEAST_YIELD, result.size / result.run.byteLength)
    this.isBlocked = result.obstacle !== null
    if (!this.isBlocked && result.nextOffset < result.run.nextOffset) {
      Object.assign(slot, {
        run: { ...result.run, firstOffset: result.nextOffset },
        isStarted: false,
        result: undefined,
      })
      return { result, unfinished: slot }
    }
    this.#slots.shift()
    this.rawBytes -= result.run.byteLength
    return { result, unfinished: undefined }
  }
}
