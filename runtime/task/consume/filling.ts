const LEAST_FILL_MS = 500
/** Every batch has a cost for each partition and its table, so with hundreds of them a longer wait pays. */
const FILL_MS_PER_PARTITION = 4
const MOST_FILL_MS = 2000

/** With more than this held, the threads would have no room to work in while the batch is written. */
const CROWDED_BATCHES = 1.3
/** Fetches end short of the room, so what gathers during a write is never quite a batch. */
const NEARLY_FULL = 0.75

export interface Inflow {
  /** Whether it is working through a backlog at full speed, and has room to go on. */
  readonly isRushing: boolean
  /** The size of all that it has ever delivered. */
  readonly deliveredBytes: number
  readonly batchBytes: number
  /** What is through the threads and not yet written. There is room for two batches. */
  readonly heldBytes: number
  /** As much of that as is known to wait for nothing else. */
  readonly readyBytes: number
}

/**
 * Lets a batch fill while there is a backlog. A target does the same work for much less in large batches, and the
 * backlog is gone the sooner for it. A task that keeps up never waits.
 */
export class Filling {
  readonly #fillMs: number
  #startedAt = -Infinity
  #deliveredBefore = 0

  constructor(partitions = 1) {
    this.#fillMs = Math.min(MOST_FILL_MS, Math.max(LEAST_FILL_MS, partitions * FILL_MS_PER_PARTITION))
  }

  /** Call it whenever a batch is taken. */
  restart({ deliveredBytes }: Inflow, now: number): void {
    this.#startedAt = now
    this.#deliveredBefore = deliveredBytes
  }

  /** When the next batch is due at the latest, or `undefined` if it is due now. */
  until({ isRushing, deliveredBytes, batchBytes, heldBytes, readyBytes }: Inflow, now: number): number | undefined {
    const dueAt = this.#startedAt + this.#fillMs
    const wantedBytes = heldBytes < CROWDED_BATCHES * batchBytes ? batchBytes : batchBytes / 4
    const hasRoom = deliveredBytes - this.#deliveredBefore < wantedBytes && readyBytes < NEARLY_FULL * batchBytes
    return isRushing && hasRoom && now >= this.#startedAt && now < dueAt ? dueAt : undefined
  }
}
