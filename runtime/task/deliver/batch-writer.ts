import {
  BadRecordError,
  FatalError,
  faultKind,
  toFault,
  type Checkpoint,
  type Fault,
  type Provenance,
  type SourceTransaction,
} from '../../../sdk/index.ts'
import type { Position, ReadyBatch, Unit } from '../../transactions/contract.ts'
import type { Accounts } from '../accounts.ts'
import { failedInThreads, IntolerableRecord, type BadRecord } from '../bad-record.ts'
import { uncontained } from '../containment.ts'
import { Exclusions, UnitBatch, type Presenter, type Tally } from './unit-batch.ts'
import type { WatchedSink } from '../watched-sink.ts'

export interface WriterOptions {
  readonly sink: Pick<WatchedSink, 'write' | 'storesCheckpoint' | 'signOfLife'>
  readonly sinkName: string
  readonly present: Presenter
  readonly toleratesErrors: boolean
  readonly hasDeadLetters: boolean
  readonly accounts: Accounts
  /** Logs and dead-letters them, and resolves when that is acknowledged. */
  readonly report: (records: readonly BadRecord[]) => Promise<void>
  readonly toCheckpoint: (positions: readonly Position[]) => Checkpoint
  /** Everything before the positions is in the target or the dead-letter topic. */
  readonly onDurable: (positions: readonly Position[], written: Written) => void
}

export interface Written extends Tally {
  readonly units: readonly Unit[]
  readonly seconds: number
}

/** Gets one batch into the sink: whole if it can, else around its bad records, or up to the first of them. */
export class BatchWriter {
  readonly #options: WriterOptions
  #batch: ReadyBatch
  readonly #chunkBytes: number
  readonly #exclusions = new Exclusions()
  /** What the sink has handed over, whether or not that is acknowledged yet. */
  readonly #rejected = new Exclusions()
  /** Those of them that wait for the report before theirs to end. */
  readonly #unreported: BadRecord[] = []
  #reporting = Promise.resolve()
  #unitsByTransaction: Map<Unit['transaction'], Unit> | undefined
  #lastFault: { readonly words: string | null; readonly fault: Fault } | undefined
  /** How many units are durable. */
  #written = 0

  constructor(options: WriterOptions, batch: ReadyBatch, chunkBytes: number) {
    this.#options = options
    this.#batch = batch
    this.#chunkBytes = chunkBytes
  }

  /** @param mayHoldFailures Whether any record has failed in the threads, as looking costs a walk over the units. */
  async write(mayHoldFailures: boolean): Promise<void> {
    try {
      if (mayHoldFailures) this.#divide()
      const failed = mayHoldFailures ? await failedInThreads(this.#batch.units) : []
      if (this.#options.toleratesErrors) await this.#skip(failed)
      else if (failed[0]) await this.#stopAt(new IntolerableRecord(failed[0]))
      await this.#writeUpTo(Infinity)
    } catch (error) {
      // As in Connect, the record that fails a task is logged and dead-lettered too.
      if (error instanceof IntolerableRecord) await this.#options.report([error.record])
      throw error
    }
  }

  /** Bad records are found, and gone around, by the unit. Nothing is written of a batch before it is divided. */
  #divide(): void {
    this.#batch = this.#batch.divided?.() ?? this.#batch
  }

  /** Writes what came before the bad record, so that a restart begins with it, and fails. */
  async #stopAt(error: IntolerableRecord): Promise<never> {
    const { units } = this.#batch
    const { record } = error
    const index = units.findIndex((unit) => (record.transaction ? unit === record.unit : holdsLoose(unit, record)))
    if (index > this.#written) await this.#writeUpTo(index)
    throw error
  }

  async #writeUpTo(limit: number): Promise<void> {
    try {
      await this.#offer(Math.min(limit, this.#batch.units.length))
    } catch (error) {
      if (await this.#writeBeforeStop(error)) return this.#writeUpTo(limit)
      if (!(error instanceof IntolerableRecord) && faultKind(error) !== 'bad-record') throw error
      this.#divide()
      // Only a sink that is atomic can be given the earlier records again without doubling them.
      if (error instanceof IntolerableRecord && this.#options.sink.storesCheckpoint) await this.#stopAt(error)
      if (faultKind(error) !== 'bad-record') throw error
      const [start, end] = [this.#written, Math.min(limit, this.#batch.units.length)]
      if (end - start > 1) await this.#writeUpTo(start + Math.floor((end - start) / 2))
      else await this.#skip([this.#blameUnit(this.#batch.units.slice(start, end), error)])
      await this.#writeUpTo(end)
    }
  }

  /** Writes what came before the record at which a sink stops, and tells whether there was anything. */
  async #writeBeforeStop(error: unknown): Promise<boolean> {
    const at = faultKind(error) === 'fatal' ? (error as FatalError).at : undefined
    if (!at || !this.#options.sink.storesCheckpoint) return false
    this.#divide()
    const { transaction } = at
    const index = this.#batch.units.findIndex((unit) =>
      transaction ? unit.transaction === transaction : holdsLoose(unit, at),
    )
    if (index <= this.#written) return false
    await this.#writeUpTo(index)
    return true
  }

  async #offer(end: number): Promise<void> {
    const { sink, present, toCheckpoint, onDurable } = this.#options
    const units = this.#batch.units.slice(this.#written, end)
    const positions = this.#batch.positionsAfter(end)
    const rejections: Promise<void>[] = []
    const offered = new UnitBatch({
      units,
      present,
      exclusions: this.#exclusions,
      chunkBytes: this.#chunkBytes,
      checkpoint: () => toCheckpoint(positions),
      onChunk: sink.signOfLife,
      reject: (record, error) => {
        // With no tolerance the first rejection ends the write.
        if (!this.#options.toleratesErrors && rejections[0]) return rejections[0]
        const rejection = uncontained(() => this.#reject(record, error))
        rejection.catch(() => undefined)
        rejections.push(rejection)
        return rejection
      },
    })
    const startedAt = performance.now()
    try {
      if (sink.storesCheckpoint || !offered.isEmpty) await sink.write(offered)
    } finally {
      // G1: a sink that did not wait for a rejection, or swallowed its error, must not move the offsets past it.
      await Promise.all(rejections)
    }
    this.#written = end
    onDurable(positions, { ...offered.tally, units, seconds: (performance.now() - startedAt) / 1000 })
    const { accounts, hasDeadLetters } = this.#options
    const exclusions = this.#exclusions
    await accounts.settleUnits(units, (record, { transaction }) => {
      if (exclusions.size === 0 || !exclusions.has(record, transaction)) return record.fate
      return hasDeadLetters ? 'dead_lettered' : 'skipped'
    })
  }

  async #reject(record: Provenance, error: unknown): Promise<void> {
    // An outage never sends a good record to the dead letters, whatever the sink calls it.
    if (faultKind(error) === 'retriable') throw error
    const { origin, offset, transaction } = record
    if (this.#exclusions.has(record, transaction)) return
    if (this.#rejected.has(record, transaction)) return this.#reporting
    const { timestamp = null } = record as { timestamp?: number | null }
    const unit = transaction ? this.#unitOf(transaction) : undefined
    const bad = { origin, offset, transaction, timestamp, unit, failure: this.#sinkFailure(error) }
    if (!this.#options.toleratesErrors) throw new IntolerableRecord(bad)
    this.#rejected.add(bad)
    // One report at a time, of all that has gathered: rejections that overlap share their round trips and memory.
    if (this.#unreported.push(bad) === 1) this.#reporting = this.#reporting.then(() => this.#reportRejected())
    await this.#reporting
  }

  #unitOf(transaction: SourceTransaction): Unit | undefined {
    this.#unitsByTransaction ??= new Map(this.#batch.units.map((unit) => [unit.transaction, unit]))
    return this.#unitsByTransaction.get(transaction)
  }

  async #reportRejected(): Promise<void> {
    await this.#skip(this.#unreported.splice(0))
    this.#options.sink.signOfLife()
  }

  /** The sink refuses a batch of one unit, and does not say for which record. */
  #blameUnit([unit]: readonly Unit[], error: unknown): BadRecord {
    const [piece = []] = unit?.pieces() ?? []
    const arrival = piece.find((candidate) => candidate.outputs.length > 0) ?? piece[0]
    const isOneRecord = unit?.transaction !== null || piece.length === 1
    if (!unit || !arrival || !isOneRecord || this.#exclusions.has(arrival, unit.transaction)) {
      throw new FatalError(`${this.#options.sinkName} refuses a batch, and no one record is to blame`, { cause: error })
    }
    const { origin, offset, timestamp } = arrival
    return { origin, offset, timestamp, transaction: unit.transaction, unit, failure: this.#sinkFailure(error) }
  }

  #sinkFailure(error: unknown): BadRecord['failure'] {
    // Spelling out a stack costs more than a dead letter, so records that fail in the same words share one.
    const words =
      error instanceof BadRecordError && !error.cause ? `${error.name}\n${error.message}\n${error.hint ?? ''}` : null
    if (words === null || words !== this.#lastFault?.words)
      this.#lastFault = { words, fault: toFault(error, 'bad-record') }
    return { stage: 'TASK_PUT', plugin: this.#options.sinkName, fault: this.#lastFault.fault }
  }

  async #skip(records: readonly BadRecord[]): Promise<void> {
    if (!records[0]) return
    if (!this.#options.toleratesErrors) throw new IntolerableRecord(records[0])
    // G1: the dead letters must be acknowledged first, or a crash after the write would lose the records.
    await this.#options.report(records)
    for (const record of records) this.#exclusions.add(record)
  }
}

function holdsLoose(unit: Unit, { origin, offset }: Provenance): boolean {
  if (unit.transaction) return false
  for (const piece of unit.pieces()) {
    if (piece.some((arrival) => arrival.offset === offset && arrival.origin === origin)) return true
  }
  return false
}
