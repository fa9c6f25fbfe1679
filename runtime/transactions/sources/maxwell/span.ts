import type { SourceTransaction, TopicPartition } from '../../../../sdk/index.ts'
import type { PagedQueue } from '../../buffers/paged-log.ts'
import type { Arrival, Unit } from '../../contract.ts'
import { Attempt, type Burst } from './attempt.ts'
import type { Mark } from './marking.ts'

/** Records of one partition that follow each other, and are all of one burst, or all of no transaction. */
interface Range {
  readonly origin: TopicPartition
  readonly log: PagedQueue<Mark>
  readonly firstOffset: bigint
  readonly from: number
  to: number
  readonly burst: Burst | undefined
}

/**
 * A stretch of Maxwell's stream that is applied as one. Mostly it is one transaction. It is longer if other records
 * come before that one is whole, as they do when Maxwell has restarted at an earlier place.
 */
export class Span implements Unit {
  transaction: SourceTransaction | null = null
  readonly ranges: Range[] = []
  size = 0
  readonly #attempts = new Map<number, Attempt>()
  readonly #open = new Set<number>()

  get transactions(): number {
    return this.#attempts.size
  }

  /** The oldest transaction that lacks a row. */
  get openXid(): number | undefined {
    const [xid] = this.#open
    return xid
  }

  /** The ranges that were cut short, and whose rows have all come again. */
  get repeats(): Range[] {
    return this.ranges.filter(({ burst }) => burst?.isReplaced)
  }

  isOpen(xid: number): boolean {
    return this.#open.has(xid)
  }

  /** Takes the record at the front of a log. One that `isLoose` waits for no other. */
  add(log: PagedQueue<Mark>, record: Arrival<Mark>, isLoose: boolean): void {
    const { origin, offset, size } = record
    const burst = isLoose ? undefined : this.#count(record)
    const last = this.ranges.at(-1)
    if (last?.log === log && last.burst === burst) last.to++
    else this.ranges.push({ origin, log, firstOffset: offset, from: log.cursor, to: log.cursor + 1, burst })
    log.cursor++
    this.size += size
  }

  *pieces(): Iterable<readonly Arrival[]> {
    for (const { log, from, to, burst } of this.ranges) if (!burst?.isReplaced) yield* log.slices(from, to)
  }

  #count({ timestamp, mark }: Arrival<Mark>): Burst {
    const { xid, seconds } = mark
    this.transaction ??= { id: String(xid), committedAt: Number.isNaN(seconds) ? null : seconds * 1000 }
    const attempt = this.#attempts.get(xid) ?? new Attempt()
    this.#attempts.set(xid, attempt)
    const burst = attempt.add(mark, timestamp)
    if (attempt.isWhole) this.#open.delete(xid)
    else this.#open.add(xid)
    return burst
  }
}
