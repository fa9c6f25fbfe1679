import type { TopicPartition } from '../../sdk/index.ts'

/** Two of the batches that Java's producer makes by default. A larger batch is still fetched, by itself. */
const SMALLEST_BYTES = 32 * 1024
/** Fetched bytes for each held byte, until some have been seen. */
const GUESSED_SHRINKAGE = 4
/** What was noted counts for half after this many writes' worth. */
const REMEMBERED_WRITES = 4

/**
 * How much to fetch of a partition at a time, so that one fetch of each comes to about one write's worth. Merging
 * needs the front of every partition in memory at once, and with hundreds of them, fetches of a fixed size would put
 * most records on the disk (G6). A partition gets an equal share, or more if it has lately brought more.
 */
export class FetchSizes {
  readonly #partitionCount: number
  readonly #fetchedByOrigin = new Map<TopicPartition, number>()
  #fetched = 0
  #held = 0

  constructor(partitionCount: number) {
    this.#partitionCount = partitionCount
  }

  /** @param batchBytes One write's worth, in held bytes. */
  of(origin: TopicPartition, batchBytes: number): number {
    const shrinkage = this.#held > 0 ? this.#fetched / this.#held : GUESSED_SHRINKAGE
    const equalShare = (batchBytes * shrinkage) / this.#partitionCount
    const ownShare = (this.#fetchedByOrigin.get(origin) ?? 0) * (batchBytes / Math.max(batchBytes, this.#held))
    return Math.ceil(Math.max(SMALLEST_BYTES, equalShare, ownShare))
  }

  /** @param heldBytes What the fetched bytes came to after the threads. */
  note(origin: TopicPartition, fetchedBytes: number, heldBytes: number, batchBytes: number): void {
    this.#fetchedByOrigin.set(origin, (this.#fetchedByOrigin.get(origin) ?? 0) + fetchedBytes)
    this.#fetched += fetchedBytes
    this.#held += heldBytes
    if (this.#held <= REMEMBERED_WRITES * batchBytes) return
    this.#fetched /= 2
    this.#held /= 2
    for (const [other, bytes] of this.#fetchedByOrigin) this.#fetchedByOrigin.set(other, bytes / 2)
  }
}
