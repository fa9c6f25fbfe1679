import type { TopicPartition } from '../../sdk/index.ts'
import type { Run } from '../kafka/index.ts'
import type { ProcessedRun } from '../pipeline/pipeline.ts'
import type { PartitionLoad } from './flow-control.ts'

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
  isNeeded = false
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
    this.endOffset = run.endOffset
    this.isBehind = run.nextOffset < run.endOffset
    return slot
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
