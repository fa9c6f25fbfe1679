import { setImmediate as nextTurn } from 'node:timers/promises'
import type { Batch, Checkpoint, Encoded, Provenance, SinkDefinition, SourceTransaction } from '../../sdk/index.ts'
import { decodePlain } from '../pipeline/plain-records.ts'
import type { Arrival, Unit } from '../transactions/contract.ts'
import { partitionKey } from './partition-key.ts'

/** Makes what a sink sees of one output. */
export type Presenter = (output: Encoded, arrival: Arrival, transaction: SourceTransaction | null) => Provenance

const presentEncoded: Presenter = ({ target, key, data, needsParents }, { origin, offset }, transaction) => ({
  target,
  key,
  data,
  needsParents,
  origin,
  offset,
  transaction,
})

const presentPlain: Presenter = (output, { origin, offset }, transaction) =>
  decodePlain(output, { origin, offset, transaction })

/** What has been passed over, and is left out of every batch from then on. */
export class Exclusions {
  readonly #transactions = new Set<SourceTransaction>()
  readonly #records = new Set<string>()

  get size(): number {
    return this.#transactions.size + this.#records.size
  }

  add({ origin, offset, transaction }: Provenance): void {
    if (transaction) this.#transactions.add(transaction)
    else this.#records.add(`${partitionKey(origin)}:${offset}`)
  }

  /** Tells without reading the unit, which may be on disk. */
  hasAllOf({ transaction }: Unit): boolean {
    return transaction !== null && this.#transactions.has(transaction)
  }

  has({ origin, offset }: Pick<Provenance, 'origin' | 'offset'>, transaction: SourceTransaction | null): boolean {
    if (transaction) return this.#transactions.has(transaction)
    return this.#records.size > 0 && this.#records.has(`${partitionKey(origin)}:${offset}`)
  }
}

export interface UnitBatchOptions {
  readonly units: readonly Unit[]
  readonly exclusions: Exclusions
  readonly present: Presenter
  /** A batch that fits in memory is one chunk. */
  readonly chunkBytes: number
  readonly checkpoint: () => Checkpoint
  readonly reject: (record: Provenance, error: unknown) => Promise<void>
  readonly onChunk: () => void
}

export interface Tally {
  readonly records: number
  readonly lastTimestamp: number | null
}

/** Units, as a sink sees them. */
export class UnitBatch implements Batch<Provenance> {
  /** What the latest complete walk has found. */
  #tally: Tally | undefined
  readonly #options: UnitBatchOptions
  #loaded: { readonly records: Provenance[]; readonly exclusions: number } | undefined
  #checkpoint: Checkpoint | undefined

  constructor(options: UnitBatchOptions) {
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
    let records = 0
    let last: Arrival | undefined
    for (const unit of units) {
      if (exclusions.hasAllOf(unit)) continue
      const { transaction } = unit
      for (const piece of unit.pieces()) {
        for (let index = 0; index < piece.length; index++) {
          const arrival = piece[index] as Arrival
          if (exclusions.size === 0 || !exclusions.has(arrival, transaction)) {
            const { outputs } = arrival
            for (const output of outputs) chunk.push(present(output, arrival, transaction))
            bytes += arrival.size
            records += outputs.length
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
    this.#tally = { records, lastTimestamp: last?.timestamp ?? null }
    if (chunk.length > 0) yield chunk
  }
}

export function presenterFor({ encoder }: Pick<SinkDefinition, 'encoder'>): Presenter {
  return encoder ? presentEncoded : presentPlain
}

/** A batch with no records, which only moves a sink's checkpoint. */
export function checkpointOnly(checkpoint: Checkpoint): Batch<Provenance> {
  return new UnitBatch({
    units: [],
    exclusions: new Exclusions(),
    present: presentEncoded,
    chunkBytes: Infinity,
    checkpoint: () => checkpoint,
    reject: () => Promise.reject(new Error('An empty batch has no record to reject')),
    onChunk: () => undefined,
  })
}
