import { FatalError, faultKind } from '../../../sdk/index.ts'
import type { TopicPartition } from '../../../sdk/index.ts'
import { Horizon } from '../buffers/horizon.ts'
import { PagePool } from '../buffers/paged-log.ts'
import type { Needs, Release, Sequencer, SequencerOptions } from '../contract.ts'
import { Alignment } from './alignment.ts'
import { Backlog } from './backlog.ts'
import { checkpointWithin, hasMoved, positionsOf, takeCheckpoint } from './checkpoints.ts'
import type { Checkpoint } from './checkpoints.ts'
import { Draft } from './draft.ts'
import { History } from './history.ts'
import { Lane } from './lane.ts'
import type { Event } from './lane.ts'
import { Lanes } from './lanes.ts'
import { Layout } from './layout.ts'
import { LooseRecords } from './loose-records.ts'
import { copyOf, Kind, Trait } from './mark.ts'
import type { Mark } from './mark.ts'
import { Markers } from './markers.ts'
import { anchorCandidates, memoryOf } from './memory.ts'
import { nameRecord, Resends } from './resends.ts'
import { Snapshot } from './snapshot.ts'
import { Turns } from './turns.ts'
import type { Wait } from './wait.ts'

/** Sorts arriving records into queues, and wraps what {@link Turns} lets through as releases with their positions. */
export class DebeziumSequencer implements Sequencer<Mark> {
  readonly #notify: SequencerOptions['notify']
  readonly #pool: PagePool<Mark>
  readonly #layout: Layout
  readonly #lanes: Lanes
  readonly #anchor: Lane | undefined
  readonly #history: History
  readonly #horizon: Horizon<Lane>
  readonly #backlog: Backlog
  readonly #snapshot: Snapshot
  readonly #loose: LooseRecords
  readonly #alignment: Alignment
  readonly #turns: Turns
  /** The next release, once work on it has begun. */
  #draft: Draft | undefined
  #sourceName: string
  #checkpoint: Checkpoint
  #needs: Needs
  #isReleasing = false
  /** Kept for the next `take`, so that what is whole and came before it is still applied. */
  #failure: Error | undefined

  constructor(options: SequencerOptions) {
    const { config, positions } = options
    const candidates = anchorCandidates(positions, config['transaction.topic'])
    const stored = candidates.map((position) => memoryOf(position)?.source).find((source) => source !== undefined)
    const pool = (this.#pool = new PagePool<Mark>(options.store))
    const layout = (this.#layout = new Layout(options, stored?.hasRenamedTopics === true))
    const all = positions.map((position) => new Lane(position, !stored, pool))
    const lanes = (this.#lanes = new Lanes(all, layout))
    const history = (this.#history = new History(stored?.history))
    const horizon = (this.#horizon = new Horizon(all, config['transaction.order.wait.ms']))
    const resends = new Resends(history, config['transaction.skip'])
    const backlog = (this.#backlog = new Backlog(history, resends))
    const snapshot = (this.#snapshot = new Snapshot(stored?.snapshot ?? {}, lanes, horizon))
    const alignment = (this.#alignment = new Alignment(lanes, horizon))
    const markers = new Markers(lanes.markers, history, resends)
    const parts = { alignment, backlog, history, horizon, lanes, layout, markers, resends, snapshot }
    this.#loose = new LooseRecords(parts)
    this.#turns = new Turns(parts, this.#loose)
    this.#notify = options.notify
    this.#anchor = candidates[0] && lanes.of(candidates[0].origin)
    this.#sourceName = stored?.name ?? ''
    this.#checkpoint = this.#takeCheckpoint()
    this.#needs = { partitions: all.map(({ origin }) => origin) }
  }

  accept(origin: TopicPartition, arrivals: readonly Event[], nextOffset: bigint): void {
    const lane = this.#lanes.of(origin)
    for (const arrival of arrivals) {
      const { mark, timestamp } = arrival
      if (timestamp !== null && timestamp > lane.newestTimestamp) lane.newestTimestamp = timestamp
      if (mark.source !== this.#sourceName && mark.source !== '') this.#noteSource(arrival)
      switch (mark.kind) {
        case Kind.row:
          lane.isPastSnapshot = true
          if (this.#layout.awaits(mark.table)) this.#backlog.add(lane, arrival)
          else this.#acceptUnawaited(lane, arrival)
          break
        case Kind.begin:
        case Kind.end:
          lane.isPastSnapshot = true
          lane.markers.push(arrival)
          break
        case Kind.snapshot:
          this.#snapshot.notice(lane, arrival)
          this.#loose.add(lane, arrival)
          break
        case Kind.solo:
        case Kind.loose:
          lane.isPastSnapshot = true
          this.#loose.add(lane, arrival)
          break
        case Kind.heartbeat:
          // It may be in a topic of its own under any name, which must not hold up a snapshot's end.
          lane.isPastSnapshot ||= lane.looseThrough === 0n && lane.loose.isEmpty
          break
        case Kind.tombstone:
          break
      }
    }
    lane.lastRow &&= copyOf(lane.lastRow)
    lane.nextOffset = nextOffset
  }

  endOffsets(request: number, offsets: ReadonlyMap<TopicPartition, bigint>): void {
    if (this.#horizon.answer(request, offsets)) this.#alignment.noteEnds(offsets)
  }

  prepare(maxBytes: number, now: number, turnBytes: number): void {
    if (!this.#failure) this.#fill(maxBytes, now, turnBytes)
  }

  take(maxBytes: number, now: number): Release | undefined {
    if (this.#failure && !this.#draft) throw this.#failure
    const draft = this.#fill(maxBytes, now, Infinity)
    this.#draft = undefined
    for (const notice of draft.notices.values()) this.#notify(notice)
    return this.#release(draft)
  }

  readyBytes(): number {
    return this.#draft?.bytes ?? 0
  }

  needs(): Needs {
    const request = this.#horizon.request
    // The write that is under way frees memory, and nothing can be released before it ends.
    const needs = this.#isReleasing ? { partitions: [] } : this.#needs
    const markers = this.#lanes.markers.reduce(
      (sum, it) => sum + it.markers.length - it.markers.cursor + it.begins.length,
      0,
    )
    const openTransactions = Math.max(Math.ceil(markers / 2), this.#backlog.transactions)
    return { ...needs, openTransactions, ...(request !== undefined && { endOffsetsRequest: request }) }
  }

  heldBytes(origin?: TopicPartition): number {
    return origin ? this.#lanes.of(origin).heldBytes : this.#pool.heldBytes
  }

  spill(maxBytes: number): void {
    this.#pool.spill(maxBytes)
  }

  #fill(maxBytes: number, now: number, turnBytes: number): Draft {
    const draft = (this.#draft ??= new Draft(maxBytes))
    // What closed it may need the release to be applied before anything else is looked at.
    if (draft.isFull || this.#failure) {
      this.#needs = this.#needsOf(undefined, now)
      return draft
    }
    draft.startTurn(now, turnBytes)
    this.#horizon.startRound(now)
    try {
      this.#needs = this.#needsOf(this.#turns.fill(draft), now)
    } catch (error) {
      if (faultKind(error) !== 'fatal' || draft.units.length === 0) throw error
      this.#failure = error as Error
    }
    this.#backlog.refusePassedRows()
    return draft
  }

  #noteSource(arrival: Event): void {
    const { source } = arrival.mark
    if (this.#sourceName !== '') {
      throw new FatalError(`Record ${nameRecord(arrival)} is from the source ${source}, not from ${this.#sourceName}`, {
        hint: "Two sources have no common order: give each a connector. If the source was renamed, change the connector's offsets.",
      })
    }
    this.#sourceName = source
  }

  /** No END waits for this row, so it may come after the watermark has passed, and would be taken for a resend (G1). */
  #acceptUnawaited(lane: Lane, row: Event): void {
    const layout = this.#layout
    const isInOrder = !layout.isKeyed && lane === this.#lanes.markers[0]
    if (layout.hasTableList && !isInOrder) {
      const { origin, offset, timestamp, outputs, failure, size } = row
      const mark = { ...copyOf(row.mark), kind: Kind.loose, trait: Trait.unattributed }
      this.#loose.add(lane, { origin, offset, timestamp, outputs, failure, size, mark })
      return
    }
    if (!isInOrder && this.#history.covers(row.mark)) {
      throw new FatalError(
        `Transaction ${row.mark.id} was applied without its row of ${row.mark.table} at ${nameRecord(row)}`,
        {
          hint: 'That topic does not have its default name. List the tables in transaction.tables, and set the offsets back.',
        },
      )
    }
    if (!layout.hasTableList) layout.noteRenamedTopics()
    this.#backlog.add(lane, row)
  }

  #needsOf(wait: Wait | undefined, now: number): Needs {
    if (!wait) return { partitions: [], wakeAt: now }
    const wakeAt = Math.min(wait.wakeAt ?? Infinity, this.#horizon.wakeAt ?? Infinity)
    return {
      partitions: wait.lanes.map(({ origin }) => origin),
      ...(wait.reason !== undefined && { waitingFor: wait.reason }),
      ...(wait.topics !== undefined && wait.topics.length > 0 && { topics: wait.topics }),
      ...(wakeAt < Infinity && { wakeAt }),
    }
  }

  #takeCheckpoint(): Checkpoint {
    return takeCheckpoint(this.#lanes.all, {
      name: this.#sourceName,
      history: this.#history.save(),
      snapshot: this.#snapshot.save(),
      ...(this.#layout.hasRenamedTopics && { hasRenamedTopics: true }),
    })
  }

  #release({ units, steps }: Draft): Release | undefined {
    const from = this.#checkpoint
    const reached = this.#takeCheckpoint()
    // A failure may have come in mid-step, so only what the steps say can be trusted.
    const to = this.#failure ? checkpointWithin(from, reached, steps, units.length) : reached
    const trim = (): void => {
      this.#isReleasing = false
      for (const lane of this.#lanes.all) lane.trim()
    }
    this.#checkpoint = to
    if (units.length === 0 && !hasMoved(from, to) && !steps.some((step) => 'mark' in step)) {
      trim()
      return undefined
    }
    this.#isReleasing = true
    return {
      units,
      positionsAfter: (count) =>
        positionsOf(count >= units.length ? to : checkpointWithin(from, to, steps, count), this.#anchor),
      done: trim,
    }
  }
}
