const MAX_FILL_MS = 500

export interface Inflow {
  /** Whether it is working through a backlog at full speed, and has room to go on. */
  readonly isRushing: boolean
  /** The size of all that it has ever delivered. */
  readonly deliveredBytes: number
  readonly batchBytes: number
}

/**
 * Lets a batch fill while there is a backlog. A target does the same work for much less in large batches, and the
 * backlog is gone the sooner for it. A task that keeps up never waits.
 */
export class Filling {
  #startedAt = -Infinity
  #deliveredBefore = 0

  /** Call it whenever a batch is taken. */
  restart({ deliveredBytes }: Inflow, now: number): void {
    this.#startedAt = now
    this.#deliveredBefore = deliveredBytes
  }

  /** When the next batch is due at the latest, or `undefined` if it is due now. */
  until({ isRushing, deliveredBytes, batchBytes }: Inflow, now: number): number | undefined {
    const dueAt = this.#startedAt + MAX_FILL_MS
    const hasRoom = deliveredBytes - this.#deliveredBefore < batchBytes
    return isRushing && hasRoom && now >= this.#startedAt && now < dueAt ? dueAt : undefined
  }
}
