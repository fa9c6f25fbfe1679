// The batch that the worker gives a sink. It is here so that the acceptance kit gives a sink the very same.
import { setImmediate as nextTurn } from 'node:timers/promises'
import type { Batch, Checkpoint, Provenance, SourceTransaction } from '../batch.ts'

/** One Kafka record, and what the sink gets for it. */
interface Arrival<Output> extends Omit<Provenance, 'transaction'> {
  readonly timestamp: number | null
  readonly outputs: readonly Output[]
  readonly size: number
}

/** What must be applied whole. */
interface Unit<Output> {
  readonly transaction: SourceTransaction | null
  pieces(): Iterable<readonly Arrival<Output>[]>
}

/** Makes what a sink sees of one output. */
export type Presenter<Output> = (
  output: Output,
  arrival: Arrival<Output>,
  transaction: SourceTransaction | null,
) => Provenance

const placeOf = ({ origin, offset }: Omit<Provenance, 'transaction'>): string =>
  `${origin.topic}:${origin.partition}:${offset}`

/** What has been skipped, and is left out of every batch from then on. */
export class Exclusions {
  readonly #transactions = new Set<SourceTransaction>()
  readonly #records = new Set<string>()

  get size(): number {
    return this.#transactions.size + this.#records.size
  }

  add(record: Provenance): void {
    if (record.transaction) this.#transactions.add(record.transaction)
    else this.#records.add(placeOf(record))
  }

  /** Tells without reading the unit, which may be on disk. */
  hasAllOf({ transaction }: Unit<unknown>): boolean {
    return transaction !== null && this.#transactions.has(transaction)
  }

  has(record: Pick<Provenance, 'origin' | 'offset'>, transaction: SourceTransaction | null): boolean {
    if (transaction) return this.#transactions.has(transaction)
    return this.#records.size > 0 && this.#records.has(placeOf(record))
  }
}

export interface UnitBatchOptions<Output> {
  readonly units: readonly Unit<Output>[]
  readonly exclusions: Exclusions
  readonly present: Presenter<Output>
  /** A batch that fits in memory is one chunk. */
  readonly chunkBytes: number
  readonly checkpoint: () => Checkpoint
  readonly reject: (record: Provenance, error: unknown) => Promise<void>
  readonly onChunk: () => void
}

/** The outputs that share an encoder's target. */
export interface TargetTally {
  readonly sample: unknown
  records: number
}

export interface Tally {
  readonly targets: readonly TargetTally[]
  readonly records: number
  readonly lastTimestamp: number | null
}

/** Units, as a sink sees them. */
export class UnitBatch<Output> implements Batch<Provenance> {
  /** What the latest complete walk has found. */
  #tally: Tally | undefined
  readonly #options: UnitBatchOptions<Output>
  #loaded: { readonly records: Provenance[]; readonly exclusions: number } | undefined
  #checkpoint: Checkpoint | undefined

  constructor(options: UnitBatchOptions<Output>) {
    this.#options = options
  }

  get isEmpty(): boolean {
    const { units, exclusions } = this.#options
    for (const unit of units) {
      if (exclusions.hasAllOf(unit)) continue
      for (const piece of unit.pieces()) {
        if (piece.some((arrival) => arrival.outputs.length > 0 && !exclusions.has(arrival, unit.transaction)))
          return false
      }
    }
    return true
  }

  /** Free once the sink has walked the batch. */
  get tally(): Tally {
    for (const walk = this.#walk(this.#options.chunkBytes); !this.#tally;) walk.next()
    return this.#tally
  }

  get records(): readonly Provenance[] {
    const exclusions = this.#options.exclusions.size
    if (this.#loaded?.exclusions !== exclusions)
      this.#loaded = { records: [...this.#walk(Infinity)][0] ?? [], exclusions }
    return this.#loaded.records
  }

  get transactions(): Batch<Provenance>['transactions'] {
    const groups = new Map<SourceTransaction, Provenance[]>()
    for (const record of this.records) {
      if (!record.transaction) continue
      const group = groups.get(record.transaction)
      if (group) group.push(record)
      else groups.set(record.transaction, [record])
    }
    return [...groups].map(([{ id, committedAt }, records]) => ({ id, committedAt, records }))
  }

  get checkpoint(): Checkpoint {
    return (this.#checkpoint ??= this.#options.checkpoint())
  }

  // Properties, so that a sink may destructure the batch.
  readonly chunks = (records?: number): AsyncIterable<readonly Provenance[]> => this.#chunks(records)

  readonly reject = (record: Provenance, error: unknown): Promise<void> => this.#options.reject(record, error)

  async *#chunks(maxRecords?: number): AsyncIterable<readonly Provenance[]> {
    let isFirst = true
    for (const chunk of this.#walk(this.#options.chunkBytes, maxRecords)) {
      // Spilled pieces are read synchronously, and heartbeats must go out between them.
      if (!isFirst) await nextTurn()
      isFirst = false
      this.#options.onChunk()
      yield chunk
    }
  }

  *#walk(maxBytes: number, maxRecords = Infinity): Generator<Provenance[]> {
    const { units, exclusions, present } = this.#options
    let chunk: Provenance[] = []
    let bytes = 0
    const targets = new Map<unknown, TargetTally>()
    let target: unknown
    let tally: TargetTally | undefined
    let last: Arrival<Output> | undefined
    for (const unit of units) {
      if (exclusions.hasAllOf(unit)) continue
      const { transaction } = unit
      for (const piece of unit.pieces()) {
        for (let index = 0; index < piece.length; index++) {
          const arrival = piece[index] as Arrival<Output>
          if (exclusions.size === 0 || !exclusions.has(arrival, transaction)) {
            for (const output of arrival.outputs) {
              chunk.push(present(output, arrival, transaction))
              const { target: next } = output as { target?: unknown }
              if (!tally || next !== target) {
                tally = targets.get((target = next))
                if (!tally) targets.set(next, (tally = { sample: output, records: 0 }))
              }
              tally.records++
            }
            bytes += arrival.size
            last = arrival
          }
          // The halves of a key change are in one piece, and stay together.
          const mayCut = transaction === null || index === piece.length - 1
          if (!mayCut || (bytes < maxBytes && chunk.length < maxRecords) || chunk.length === 0) continue
          yield chunk
          chunk = []
          bytes = 0
        }
      }
    }
    const records = [...targets.values()].reduce((sum, one) => sum + one.records, 0)
    this.#tally = { records, targets: [...targets.values()], lastTimestamp: last?.timestamp ?? null }
    if (chunk.length > 0) yield chunk
  }
}
