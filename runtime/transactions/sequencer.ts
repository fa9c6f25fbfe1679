// The one entry for Debezium's transactions: marks in; whole transactions, or a reason to wait, out.
import { faultKind, type TopicPartition } from '../../sdk/index.ts'
import { Batch } from './batch.ts'
import { Backlog, type Admission } from './buffers/backlog.ts'
import { Horizon } from './buffers/horizon.ts'
import { PagePool } from './buffers/paged-log.ts'
import { PartitionBuffer } from './buffers/partition.ts'
import { namedTransactions } from './config.ts'
import type { Needs, Position, ReadyBatch, Sequencer, SequencerOptions } from './contract.ts'
import { BLANK_MARK, Kind, type Mark, type Marked } from './marks/mark.ts'
import { Markers } from './order/markers.ts'
import { MidStream } from './order/mid-stream.ts'
import { Outside } from './outside.ts'
import type { Parts } from './parts.ts'
import { Progress } from './progress.ts'
import { lostEnd, overtaken, rewound, secondSource, undecidable } from './refusals.ts'
import { Snapshot } from './snapshot.ts'
import { Turns } from './turns.ts'
import type { Wait } from './wait.ts'

export class DebeziumSequencer implements Sequencer<Mark> {
  readonly #options: SequencerOptions
  readonly #pool: PagePool<Mark>
  readonly #progress: Progress
  readonly #parts: Parts
  readonly #outside: Outside
  readonly #turns: Turns
  /** The next batch, once work on it has begun. */
  #batch: Batch | undefined
  #positions: readonly Position[]
  #needs: Needs
  #isBeingWritten = false
  /** Kept for the next `take`, so that what is whole and came before it is still applied. */
  #failure: Error | undefined

  constructor(options: SequencerOptions) {
    const { config, positions } = options
    this.#options = options
    this.#pool = new PagePool<Mark>(options.store)
    const partitions = positions.map((position) => new PartitionBuffer(position, this.#pool))
    const progress = (this.#progress = new Progress(options, partitions))
    const { layout, marks } = progress
    const horizon = new Horizon(partitions, config['transaction.order.wait.ms'])
    const skipped = namedTransactions(config['transaction.skip'])
    const forced = namedTransactions(config['transaction.force'])
    const backlog = new Backlog({
      admit: (row) => this.#admit(row),
      drop: ({ origin, mark }, why) => {
        const batch = this.#batch as Batch
        batch.omit(origin, why)
        if (why === 'skipped') this.#turns.reportSkip(mark.id, batch)
      },
      isStrict: (front) => marks.isInGap(front),
    })
    const markers = new Markers(layout.markers, marks, (id) => skipped.has(id) || forced.has(id))
    const midStream = new MidStream(layout, horizon, marks)
    const snapshot = new Snapshot(progress.snapshot, layout, horizon)
    this.#parts = { backlog, forced, horizon, layout, markers, marks, midStream, skipped, snapshot }
    this.#outside = new Outside(this.#parts)
    this.#turns = new Turns(this.#parts, this.#outside)
    this.#positions = progress.save(snapshot.save())
    this.#needs = { partitions: positions.map(({ origin }) => origin) }
  }

  accept(origin: TopicPartition, arrivals: readonly Marked[], nextOffset: bigint): void {
    const { layout, markers, snapshot } = this.#parts
    const partition = layout.of(origin)
    const hasTransactions = layout.transactionTopic !== null
    let [controls, repeats] = [0, 0]
    for (const given of arrivals) {
      const arrival = given.mark.server === this.#progress.server ? given : this.#fromSource(given)
      const { mark, timestamp } = arrival
      const { kind } = mark
      if (timestamp !== null && timestamp > partition.newestTimestamp) partition.newestTimestamp = timestamp
      if (kind === Kind.snapshot) snapshot.notice(partition, arrival)
      // A heartbeat may be in a topic of its own under any name, which must not hold up a snapshot's end.
      else if (kind === Kind.heartbeat)
        partition.isPastSnapshot ||= partition.looseThrough === 0n && partition.loose.isEmpty
      else if (kind !== Kind.tombstone) partition.isPastSnapshot = true

      if (kind === Kind.row && hasTransactions) {
        this.#acceptRow(partition, arrival)
      } else if (kind === Kind.begin || kind === Kind.end) {
        markers.add(partition, arrival)
        controls++
      } else if (kind === Kind.heartbeat || (kind === Kind.tombstone && hasTransactions)) {
        controls++
      } else if (!this.#outside.add(partition, arrival)) {
        repeats++
      }
    }
    partition.advance(nextOffset, arrivals.length)
    if (controls > 0) this.#options.omit(origin, 'control_records', controls)
    if (repeats > 0) this.#options.omit(origin, 'repeats', repeats)
  }

  endOffsets(request: number, offsets: ReadonlyMap<TopicPartition, bigint>): void {
    if (this.#parts.horizon.answer(request, offsets)) this.#parts.midStream.noteEnds(offsets)
  }

  prepare(maxBytes: number, now: number, turnBytes: number): void {
    if (!this.#failure) this.#fill(maxBytes, now, turnBytes)
  }

  take(maxBytes: number, now: number): ReadyBatch | undefined {
    if (this.#failure && !this.#batch) throw this.#failure
    const batch = this.#fill(maxBytes, now, Infinity)
    this.#batch = undefined
    for (const notice of batch.notices.values()) this.#options.notify(notice)
    return this.#handOver(batch)
  }

  readyBytes(): number {
    const batch = this.#batch
    return batch?.isFull && batch.units.length > 0 ? Infinity : (batch?.bytes ?? 0)
  }

  needs(): Needs {
    const { backlog, horizon, layout, markers } = this.#parts
    const { request } = horizon
    const { catchingUp } = this.#turns
    return {
      // The write that is under way frees memory, and nothing can be released before it ends.
      ...(this.#isBeingWritten ? { partitions: [] } : this.#needs),
      openTransactions: Math.max(markers.transactions, backlog.transactions),
      ...(request !== undefined && { endOffsetsRequest: request }),
      ...(catchingUp.length > 0 && { catchingUp: catchingUp.map((topic) => layout.tableIn(topic)) }),
    }
  }

  heldBytes(origin?: TopicPartition): number {
    return origin ? this.#parts.layout.of(origin).heldBytes : this.#pool.heldBytes
  }

  spill(maxBytes: number): void {
    this.#pool.spill(maxBytes)
  }

  #fromSource(arrival: Marked): Marked {
    const { server } = arrival.mark
    if (server === '') return arrival
    this.#progress.server ??= server
    if (server === this.#progress.server) return arrival
    if (this.#parts.layout.transactionTopic !== null) throw secondSource(arrival, this.#progress.server)
    // The marks say nothing of another source's log.
    const { origin, offset, timestamp, outputs, failure, size, fate, endsBatch } = arrival
    return { origin, offset, timestamp, outputs, failure, size, fate, endsBatch, mark: BLANK_MARK }
  }

  #acceptRow(partition: PartitionBuffer, row: Marked): void {
    const { backlog, layout } = this.#parts
    const { table } = row.mark
    if (!layout.awaits(table)) {
      if (layout.hasTableList) this.#turns.completion.unlistedTables.add(table)
      else this.#noteRenamedTopics()
    }
    backlog.add(partition, row)
  }

  /** Transactions have gone without the rows in topics whose names did not say what they hold. */
  #noteRenamedTopics(): void {
    const { layout, marks } = this.#parts
    layout.noteRenamedTopics()
    if (!marks.source.isBlank) this.#turns.catchUp(layout.rowTopics)
  }

  #admit(row: Marked): Admission {
    const { forced, marks, skipped } = this.#parts
    const { id } = row.mark
    if (skipped.size > 0 && skipped.has(id)) return 'skipped'
    const standing = marks.standingOf(row)
    if (standing === 'new') return 'hold'
    if (standing === 'repeat') return 'repeats'
    if (standing === 'rewound') return rewound(row)
    if (standing === 'late' || forced.has(id)) return marks.source.covers(row.mark) ? 'hold-late' : 'hold'
    if (standing === 'overtaken') return overtaken(row)
    return undecidable(
      row,
      `rows of ${row.mark.table} were applied with no END to count them, and are not all remembered`,
    )
  }

  #fill(maxBytes: number, now: number, turnBytes: number): Batch {
    const { backlog, horizon, marks } = this.#parts
    const batch = (this.#batch ??= new Batch(marks, maxBytes))
    // What closed it may need the batch to be applied before anything else is looked at.
    if (batch.isFull || this.#failure) {
      this.#needs = this.#needsOf(undefined, now)
      return batch
    }
    batch.startTurn(now, turnBytes)
    horizon.startRound(now)
    try {
      this.#needs = this.#needsOf(this.#turns.fill(batch), now)
    } catch (error) {
      if (faultKind(error) !== 'fatal' || batch.units.length === 0) throw error
      this.#failure = error as Error
    }
    // A last defence: once stored, marks that have passed a waiting row would make a repeat of it.
    const passed = backlog.earliest((front, isLate) => !isLate && marks.source.covers(front.mark))
    if (passed) throw lostEnd(passed)
    return batch
  }

  #needsOf(wait: Wait | undefined, now: number): Needs {
    if (!wait) return { partitions: [], wakeAt: now }
    const wakeAt = Math.min(wait.wakeAt ?? Infinity, this.#parts.horizon.wakeAt ?? Infinity)
    return {
      partitions: wait.partitions.map(({ origin }) => origin),
      ...(wait.reason !== undefined && { waitingFor: wait.reason }),
      ...(wait.topics !== undefined && wait.topics.length > 0 && { topics: wait.topics }),
      ...(wakeAt < Infinity && { wakeAt }),
    }
  }

  #handOver({ units, steps, held, omissions }: Batch): ReadyBatch | undefined {
    const { layout, snapshot } = this.#parts
    const done = (): void => {
      this.#isBeingWritten = false
      for (const partition of layout.all) partition.trim()
      for (const { origin, why, count } of omissions) this.#options.omit(origin, why, count)
    }
    const from = this.#positions
    if (units.length === 0 && steps.length === 0 && !this.#progress.hasMovedSince(from)) {
      done()
      return undefined
    }
    const to = (this.#positions = this.#progress.save(snapshot.save()))
    this.#isBeingWritten = true
    return {
      units,
      positionsAfter: (count) => (count >= units.length ? to : this.#progress.within(from, to, { steps, held }, count)),
      done,
    }
  }
}
