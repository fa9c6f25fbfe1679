import type { Table } from '../database/catalog.ts'

const FIRST_PAUSE = 4
const LONGEST_PAUSE = 4096

/**
 * COPY and a bare UPDATE are much cheaper than an upsert, but need to know which rows exist. The changes nearly always
 * tell. A table that proved them wrong goes without guesses for a number of batches, which doubles each time.
 */
export class Guesses {
  readonly #misses = new Map<number, { readonly pause: number; readonly until: number }>()
  #batch = 0
  #lastMiss = -1

  nextBatch(): void {
    this.#batch++
  }

  allows({ oid }: Table): boolean {
    return this.#lastMiss !== this.#batch && (this.#misses.get(oid)?.until ?? 0) <= this.#batch
  }

  /** No more guesses are made in this batch. */
  missed({ oid }: Table): void {
    const pause = Math.min(LONGEST_PAUSE, 2 * (this.#misses.get(oid)?.pause ?? FIRST_PAUSE))
    this.#misses.set(oid, { pause, until: this.#batch + pause })
    this.#lastMiss = this.#batch
  }
}
