import { FatalError, faultKind, toFault, type Checkpoint, type Provenance } from '../../sdk/index.ts'
import type { Position, Release, Unit } from '../transactions/sequencer.ts'
import { failedInThreads, IntolerableRecord, type BadRecord } from './bad-record.ts'
import { uncontained } from './containment.ts'
import { Exclusions, UnitBatch, type Presenter, type Tally } from './unit-batch.ts'
import type { WatchedSink } from './watched-sink.ts'

export interface WriterOptions {
  readonly sink: Pick<WatchedSink, 'write' | 'storesCheckpoint' | 'signOfLife'>
  readonly sinkName: string
  readonly present: Presenter
  readonly toleratesErrors: boolean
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

/** Gets one release into the sink: whole if it can, else around its bad records, or up to the first of them. */
export class ReleaseWriter {
  readonly #options: WriterOptions
  readonly #release: Release
  readonly #chunkBytes: number
  readonly #exclusions = new Exclusions()
  /** How many units are durable. */
  #written = 0

  constructor(options: WriterOptions, release: Release, chunkBytes: number) {
    this.#options = options
    this.#release = release
    this.#chunkBytes = chunkBytes
  }

  /** @param mayHoldFailures Whether any record has failed in the threads, as looking costs a walk over the units. */
  async write(mayHoldFailures: boolean): Promise<void> {
    const { units } = this.#release
    try {
      const failed = failedInThreads(mayHoldFailures ? units : [])
      if (this.#options.toleratesErrors) {
        await this.#passOver([...failed])
      } else {
        const [first] = failed
        if (first) await this.#stopAt(new IntolerableRecord(first))
      }
      await this.#writeUpTo(units.length)
    } catch (error) {
      // As in Connect, the record that fails a task is logged and dead-lettered too.
      if (error instanceof IntolerableRecord) await this.#options.report([error.record])
      throw error
    }
  }

  /** Writes what came before the bad record, so that a restart begins with it, and fails. */
  async #stopAt(error: IntolerableRecord): Promise<never> {
    const index = error.record.unit ? this.#release.units.indexOf(error.record.unit) : -1
    if (index > this.#written) await this.#writeUpTo(index)
    throw error
  }

  async #writeUpTo(end: number): Promise<void> {
    try {
      await this.#offer(end)
    } catch (error) {
      // Only a sink that is atomic can be given the earlier records again without doubling them.
      if (error instanceof IntolerableRecord && this.#options.sink.storesCheckpoint) await this.#stopAt(error)
      if (faultKind(error) !== 'bad-record') throw error
      const start = this.#written
      if (end - start > 1) await this.#writeUpTo(start + Math.floor((end - start) / 2))
      else await this.#passOver([this.#blameUnit(this.#release.units.slice(start, end), error)])
      await this.#writeUpTo(end)
    }
  }

  async #offer(end: number): Promise<void> {
    const { sink, present, toCheckpoint, onDurable } = this.#options
    const units = this.#release.units.slice(this.#written, end)
    const positions = this.#release.positionsAfter(end)
    const rejections: Promise<void>[] = []
    const batch = new UnitBatch({
      units,
      present,
      exclusions: this.#exclusions,
      chunkBytes: this.#chunkBytes,
      checkpoint: () => toCheckpoint(positions),
      onChunk: sink.signOfLife,
      reject: (record, error) => {
        const rejection = uncontained(() => this.#reject(units, record, error))
        rejection.catch(() => undefined)
        rejections.push(rejection)
        return rejection
      },
    })
    const startedAt = performance.now()
    try {
      if (sink.storesCheckpoint || !batch.isEmpty) await sink.write(batch)
    } finally {
      // G1: a sink that did not wait for a rejection, or swallowed its error, must not move the offsets past it.
      await Promise.all(rejections)
    }
    this.#written = end
    onDurable(positions, { ...batch.tally, units, seconds: (performance.now() - startedAt) / 1000 })
  }

  async #reject(units: readonly Unit[], record: Provenance, error: unknown): Promise<void> {
    // An outage never sends a good record to the dead letters, whatever the sink calls it.
    if (faultKind(error) === 'retriable') throw error
    const { origin, offset, transaction } = record
    if (this.#exclusions.has(record, transaction)) return
    const { timestamp = null } = record as { timestamp?: number | null }
    const unit = transaction || !this.#options.toleratesErrors ? unitOf(units, record) : undefined
    await this.#passOver([{ origin, offset, transaction, timestamp, unit, failure: this.#sinkFailure(error) }])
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
    return { stage: 'TASK_PUT', plugin: this.#options.sinkName, fault: toFault(error, 'bad-record') }
  }

  async #passOver(records: readonly BadRecord[]): Promise<void> {
    if (!records[0]) return
    if (!this.#options.toleratesErrors) throw new IntolerableRecord(records[0])
    // G1: the dead letters must be acknowledged first, or a crash after the write would lose the records.
    await this.#options.report(records)
    for (const record of records) this.#exclusions.add(record)
  }
}

function unitOf(units: readonly Unit[], { origin, offset, transaction }: Provenance): Unit | undefined {
  if (transaction) return units.find((unit) => unit.transaction === transaction)
  return units.find((unit) => {
    if (unit.transaction) return false
    for (const piece of unit.pieces()) {
      if (piece.some((arrival) => arrival.offset === offset && arrival.origin === origin)) return true
    }
    return false
  })
}
