import { fail } from 'node:assert'
import type { Batch, Checkpoint, Provenance } from '../index.ts'
import type { Unit } from './records.ts'

/** Small, so that transactions run on from one piece into the next. */
const CHUNK_LENGTH = 7

export type DeadLetter = (unit: Unit, error: unknown) => Promise<void>

/** A batch in memory that keeps the worker's contract. */
export class TestBatch implements Batch<Provenance> {
  readonly checkpoint: Checkpoint
  /** Calls to {@link reject} that have not ended. */
  pendingRejections = 0
  readonly #items: Map<Unit, readonly Provenance[]>
  readonly #units: ReadonlyMap<bigint, Unit>
  readonly #deadLetter: DeadLetter

  constructor(items: Map<Unit, readonly Provenance[]>, checkpoint: Checkpoint, deadLetter: DeadLetter) {
    this.checkpoint = checkpoint
    this.#items = items
    this.#units = new Map(
      [...items].flatMap(([unit, records]) => records.map((record) => [record.offset, unit] as const)),
    )
    this.#deadLetter = deadLetter
  }

  get records(): readonly Provenance[] {
    return [...this.#items.values()].flat()
  }

  get transactions(): Batch<Provenance>['transactions'] {
    return [...this.#items].flatMap(([{ transaction }, records]) =>
      transaction && records.length > 0 ? [{ ...transaction, records }] : [],
    )
  }

  // Properties, so that a sink may destructure the batch.
  readonly chunks = (): AsyncIterable<readonly Provenance[]> => this.#chunks()

  readonly reject = (record: Provenance, error: unknown): Promise<void> => this.#reject(record, error)

  async *#chunks(): AsyncIterable<readonly Provenance[]> {
    const records = this.records
    for (let start = 0; start < records.length; start += CHUNK_LENGTH) {
      // Reading a spilled piece takes a turn of the event loop.
      await new Promise(setImmediate)
      const chunk = records.slice(start, start + CHUNK_LENGTH).filter((record) => this.#items.has(this.#unitOf(record)))
      if (chunk.length > 0) yield chunk
    }
  }

  async #reject(record: Provenance, error: unknown): Promise<void> {
    const unit = this.#unitOf(record)
    this.pendingRejections++
    try {
      await this.#deadLetter(unit, error)
      this.#items.delete(unit)
    } finally {
      this.pendingRejections--
    }
  }

  #unitOf(record: Provenance): Unit {
    return this.#units.get(record.offset) ?? fail("reject() was given an object that is not one of the batch's records")
  }
}
