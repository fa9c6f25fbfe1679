// Maxwell writes one stream in commit order, and may deal its rows out to several topics and partitions. Their Kafka
// timestamps put it together again.
import { FatalError, type TopicPartition } from '../../../../sdk/index.ts'
import { Horizon, type Stamp } from '../../buffers/horizon.ts'
import { PagedQueue, PagePool } from '../../buffers/paged-log.ts'
import type { Arrival, Needs, Position, ReadyBatch, Sequencer, SequencerOptions } from '../../contract.ts'
import { HighWaterMarks } from './high-water.ts'
import { LAST, type Mark } from './marking.ts'
import { Span } from './span.ts'

/** A restart sends again what Maxwell wrote since it last stored its position, which it does every second or so. */
const MAX_HELD_TRANSACTIONS = 200_000

interface Partition {
  readonly origin: TopicPartition
  readonly log: PagedQueue<Mark>
  nextOffset: bigint
  newestTimestamp: number
}

interface Front {
  readonly partition: Partition
  readonly record: Arrival<Mark>
}

export class MaxwellSequencer implements Sequencer<Mark> {
  readonly #options: SequencerOptions
  readonly #pool: PagePool<Mark>
  readonly #partitions: readonly Partition[]
  readonly #byOrigin: ReadonlyMap<TopicPartition, Partition>
  readonly #horizon: Horizon<Partition>
  readonly #skipped: ReadonlySet<number>
  readonly #forced: ReadonlySet<number>
  readonly #highWater: HighWaterMarks
  #span = new Span()
  /**
   * The last record merged, if several partitions have records of its millisecond. A commit does not say how many rows
   * it has, so the span then takes all of that millisecond.
   */
  #tie: Stamp | undefined
  /** Those that may hide a record from before the next one. */
  #behind: readonly Partition[] = []
  #hasMoved = false
  #isStuck = false

  constructor(options: SequencerOptions) {
    const { config, positions, store } = options
    this.#options = options
    this.#highWater = new HighWaterMarks(positions)
    this.#pool = new PagePool(store)
    this.#partitions = positions.map(({ origin, resumeOffset }) => ({
      origin,
      log: new PagedQueue(this.#pool, { heldBytes: 0 }),
      nextOffset: resumeOffset,
      newestTimestamp: -Infinity,
    }))
    this.#byOrigin = new Map(this.#partitions.map((partition) => [partition.origin, partition]))
    this.#horizon = new Horizon(this.#partitions, config['transaction.order.wait.ms'])
    this.#skipped = new Set(config['transaction.skip'].filter((id) => /^\d+$/.test(id)).map(Number))
    this.#forced = new Set(config['transaction.force'].map(Number))
  }

  accept(origin: TopicPartition, arrivals: readonly Arrival<Mark>[], nextOffset: bigint): void {
    const partition = this.#byOrigin.get(origin)
    if (!partition) return
    for (const arrival of arrivals) {
      partition.newestTimestamp = Math.max(partition.newestTimestamp, arrival.timestamp ?? -Infinity)
      if (this.#skipped.has(arrival.mark.xid)) this.#options.omit(origin, 'skipped', 1)
      else partition.log.push(arrival)
    }
    partition.nextOffset = nextOffset
    this.#hasMoved = true
  }

  endOffsets(request: number, offsets: ReadonlyMap<TopicPartition, bigint>): void {
    this.#horizon.answer(request, offsets)
  }

  take(maxBytes: number, now: number): ReadyBatch | undefined {
    this.#horizon.startRound(now)
    const units: Span[] = []
    const remembered = this.#highWater.count
    this.#highWater.trim(remembered)
    for (let size = 0; units.length === 0 || size < maxBytes;) {
      const span = this.#nextSpan()
      if (!span) break
      for (const { origin, from, to } of span.repeats) this.#options.omit(origin, 'repeats', to - from)
      units.push(span)
      size += span.size
    }
    this.#isStuck = units.length === 0
    if (this.#isStuck && this.#span.transactions > MAX_HELD_TRANSACTIONS) {
      throw new FatalError(
        `${MAX_HELD_TRANSACTIONS} transactions are held up, for want of ${this.#waitingFor() ?? ''}`,
        {
          hint: "Have the connector read all of Maxwell's topics, or set transaction.format=none to apply rows as they come.",
        },
      )
    }
    if (this.#isStuck && !this.#hasMoved) return undefined
    this.#hasMoved = false
    return this.#handOver(units, remembered)
  }

  needs(): Needs {
    const { request, wakeAt } = this.#horizon
    const waitingFor = this.#isStuck ? this.#waitingFor() : undefined
    const unread = waitingFor === undefined ? this.#behind : this.#partitions.filter(({ log }) => log.isEmpty)
    return {
      partitions: unread.map(({ origin }) => origin),
      ...(request !== undefined && { endOffsetsRequest: request }),
      ...(wakeAt !== undefined && { wakeAt }),
      ...(waitingFor !== undefined && { waitingFor }),
      openTransactions: this.#span.transactions,
    }
  }

  heldBytes(origin?: TopicPartition): number {
    return origin ? (this.#byOrigin.get(origin)?.log.account.heldBytes ?? 0) : this.#pool.heldBytes
  }

  spill(maxBytes: number): void {
    this.#pool.spill(maxBytes)
  }

  #waitingFor(): string | undefined {
    const xid = this.#span.openXid
    if (xid === undefined) return undefined
    return `the rest of transaction ${xid} from Maxwell. If a filter or another topic has it, add ${xid} to transaction.force`
  }

  /** Merges records into the current span, and gives it once no transaction reaches beyond it. */
  #nextSpan(): Span | undefined {
    const span = this.#span
    for (;;) {
      const fronts = this.#partitions.flatMap((partition) => {
        const record = partition.log.peek()
        return record ? [{ partition, record }] : []
      })
      const drained = fronts.length < this.#partitions.length ? this.#partitions.filter(({ log }) => log.isEmpty) : []
      const tie = this.#tie
      this.#behind = []
      if (tie && span.openXid === undefined && !fronts.some(({ record }) => record.timestamp === tie.timestamp)) {
        const older = drained.filter(({ newestTimestamp }) => newestTimestamp <= (tie.timestamp ?? Infinity))
        this.#behind = this.#horizon.unproven(older, tie, 'quiet')
        return this.#behind.length > 0 ? undefined : this.#close()
      }
      if (fronts.length === 0) return undefined
      const { partition, record } = fronts.reduce((one, other) => (this.#compare(other, one) < 0 ? other : one))
      this.#behind = this.#horizon.behind(drained, record, 'quiet')
      if (this.#behind.length > 0) return undefined

      const { origin, offset, timestamp, mark } = record
      span.add(partition.log, record, Number.isNaN(mark.xid) || this.#forced.has(mark.xid))
      const isTied = fronts.some((front) => front.partition !== partition && front.record.timestamp === timestamp)
      this.#tie = isTied || tie?.timestamp === timestamp ? { origin, offset, timestamp } : undefined
      if (span.openXid === undefined && !this.#tie) return this.#close()
    }
  }

  #close(): Span {
    const span = this.#span
    span.close(this.#highWater)
    this.#span = new Span()
    this.#tie = undefined
    return span
  }

  /** Within a millisecond, the open transaction goes on, and one that starts comes before the middle of another. */
  #compare({ record: one }: Front, { record: other }: Front): number {
    const rank = ({ xid, index }: Mark): number => (this.#span.isOpen(xid) ? 0 : index <= 0 || index === LAST ? 1 : 2)
    return (
      (one.timestamp ?? 0) - (other.timestamp ?? 0) ||
      (one.mark.xid === other.mark.xid ? 0 : rank(one.mark) - rank(other.mark) || one.mark.xid - other.mark.xid) ||
      one.mark.index - other.mark.index
    )
  }

  /** @param remembered The high-water marks' count before these units. */
  #handOver(units: readonly Span[], remembered: number): ReadyBatch {
    const unmerged = this.#partitions.map(
      ({ origin, log, nextOffset }) => [origin, log.frontOffset ?? nextOffset] as const,
    )
    const spans = [...units, this.#span]
    return {
      units,
      positionsAfter: (unitCount): Position[] => {
        const offsets = new Map(unmerged)
        const held = spans.slice(unitCount).flatMap(({ ranges }) => ranges)
        for (const { origin, firstOffset } of held.reverse()) offsets.set(origin, firstOffset)
        const memory = this.#highWater.memoryAt(units[unitCount - 1]?.remembered ?? remembered)
        return [...offsets].map(([origin, resumeOffset]) => ({ origin, resumeOffset, ...(memory && { memory }) }))
      },
      done: () => {
        const ends = new Map(units.flatMap(({ ranges }) => ranges.map(({ log, to }) => [log, to] as const)))
        for (const [log, to] of ends) log.trim(to)
      },
    }
  }
}
