// Maxwell writes one stream in commit order, and may deal its rows out to several topics and partitions. Their Kafka
// timestamps put it together again.
import { FatalError, type TopicPartition } from '../../../../sdk/index.ts'
import { Horizon } from '../../buffers/horizon.ts'
import { PagedQueue, PagePool } from '../../buffers/paged-log.ts'
import type { Arrival, Needs, Position, ReadyBatch, Sequencer, SequencerOptions } from '../../contract.ts'
import { HighWaterMarks } from './high-water.ts'
import type { Mark } from './marking.ts'
import { Span } from './span.ts'
import { mergeTie } from './tie.ts'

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

const timeOf = ({ record }: Front): number => record.timestamp ?? 0

/** The records at the front of a partition that have the first one's timestamp. */
function wholeMillisecond({ partition, record: { timestamp } }: Front): Front[] {
  const { log } = partition
  const fronts: Front[] = []
  for (let index = log.cursor; index < log.length && log.at(index).timestamp === timestamp; index++) {
    fronts.push({ partition, record: log.at(index) })
  }
  return fronts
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
    const drained = waitingFor === undefined ? [] : this.#partitions.filter(({ log }) => log.isEmpty)
    const unread = [...new Set([...this.#behind, ...drained])]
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
      this.#behind = []
      if (fronts.length === 0) return undefined
      const { record } = fronts.reduce((one, other) => (timeOf(other) < timeOf(one) ? other : one))
      const tied = fronts.filter((front) => front.record.timestamp === record.timestamp)
      this.#behind = this.#unproven(record, tied.length > 1)
      if (this.#behind.length > 0) return undefined

      // A commit does not say how many rows it has, so a millisecond that several partitions share is taken whole.
      const next =
        tied.length > 1 ? mergeTie(tied.map(wholeMillisecond), this.#forced, (xid) => span.isOpen(xid)) : tied
      for (const { partition, record } of next) {
        span.add(partition.log, record, Number.isNaN(record.mark.xid) || this.#forced.has(record.mark.xid))
      }
      if (span.openXid === undefined) return this.#close()
    }
  }

  /** The partitions that may hide a record from before this one, or in a tie one from its millisecond. */
  #unproven(record: Arrival<Mark>, isTied: boolean): Partition[] {
    const older = this.#partitions.filter(({ newestTimestamp }) => newestTimestamp <= (record.timestamp ?? Infinity))
    return this.#horizon.unproven(isTied ? older : older.filter(({ log }) => log.isEmpty), record, 'quiet')
  }

  #close(): Span {
    const span = this.#span
    span.close(this.#highWater)
    this.#span = new Span()
    return span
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
