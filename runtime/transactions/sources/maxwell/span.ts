import type { SourceTransaction, TopicPartition } from '../../../../sdk/index.ts'
import type { PagedQueue } from '../../buffers/paged-log.ts'
import type { Arrival, Unit } from '../../contract.ts'
import { Attempt, type Burst } from './attempt.ts'
import type { HighWaterMarks, Sending } from './high-water.ts'
import type { Mark } from './marking.ts'

/** Records of one partition that follow each other, and are all of one burst, or all of no transaction. All have a key, or none. */
interface Range {
  readonly origin: TopicPartition
  readonly log: PagedQueue<Mark>
  readonly firstOffset: bigint
  readonly from: number
  to: number
  readonly burst: Burst | undefined
  /** The sum of its marks' digests, and the last one's position. */
  digest: number
  position: number
}

/**
 * A stretch of Maxwell's stream that is applied as one. Mostly it is one transaction. It is longer if other records
 * come before that one is whole, as they do when Maxwell has restarted at an earlier place.
 */
export class Span implements Unit {
  transaction: SourceTransaction | null = null
  readonly ranges: Range[] = []
  size = 0
  /** The high-water marks' count, once this is applied. */
  remembered = 0
  readonly #resent = new Set<Sending>()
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

  /** The ranges that were cut short, and whose rows have all come again, and the rows with no key that came before. */
  get repeats(): Range[] {
    return this.ranges.filter((range) => this.#isRepeat(range))
  }

  isOpen(xid: number): boolean {
    return this.#open.has(xid)
  }

  /** Takes the record at the front of a log. One that `isLoose` waits for no other. */
  add(log: PagedQueue<Mark>, record: Arrival<Mark>, isLoose: boolean): void {
    const { origin, offset, size, mark } = record
    const { digest, position } = mark
    const burst = isLoose ? undefined : this.#count(record)
    const last = this.ranges.at(-1)
    if (last?.log === log && last.burst === burst && (last.digest === 0) === (digest === 0)) {
      last.to++
      last.digest += digest
      last.position = position
    } else {
      this.ranges.push({
        origin,
        log,
        firstOffset: offset,
        from: log.cursor,
        to: log.cursor + 1,
        burst,
        digest,
        position,
      })
    }
    log.cursor++
    this.size += size
  }

  /** Finds the transactions that have come before. Their rows with a key are applied again, as all that follow will be. */
  close(highWater: HighWaterMarks): void {
    const sendings = new Set<Sending>()
    for (const { burst, digest, position } of this.ranges) {
      if (digest === 0 || !burst || burst.isReplaced) continue
      const { sending } = burst
      sending.digest = (sending.digest + digest) % 2 ** 32
      if (!(sending.position > position)) sending.position = position
      sendings.add(sending)
    }
    for (const sending of sendings) if (!highWater.admit(sending)) this.#resent.add(sending)
    this.remembered = highWater.count
  }

  *pieces(): Iterable<readonly Arrival[]> {
    for (const range of this.ranges) if (!this.#isRepeat(range)) yield* range.log.slices(range.from, range.to)
  }

  #isRepeat({ burst, digest }: Range): boolean {
    return burst !== undefined && (burst.isReplaced || (digest !== 0 && this.#resent.has(burst.sending)))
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
