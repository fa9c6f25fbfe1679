import type { SourceTransaction, TopicPartition } from '../../sdk/index.ts'
import type { Stamp } from './buffers/horizon.ts'
import type { Notice, Omission, Unit } from './contract.ts'
import type { HighWaterMarks } from './high-water/index.ts'
import type { Marked } from './marks/mark.ts'
import type { Transaction } from './transaction.ts'

/** Records that one batch may look at without releasing them. */
const WORK_BYTES = 16 * 1024 * 1024

/** A unit that is small enough to be one piece. */
export class ArrayUnit implements Unit {
  readonly transaction: SourceTransaction | null
  readonly #records: readonly Marked[]

  constructor(transaction: SourceTransaction | null, records: readonly Marked[]) {
    this.transaction = transaction
    this.#records = records
  }

  pieces(): Iterable<readonly Marked[]> {
    return [this.#records]
  }
}

/** One move forward. A checkpoint in mid-batch is made by taking some of them again, from the checkpoint before. */
export interface Step {
  /** It holds once this many units are applied. */
  readonly units: number
  readonly advance: ((marks: HighWaterMarks) => void) | undefined
  /** What has to be read again until then: a transaction, or a record outside any. */
  readonly transaction: Transaction | undefined
  readonly record: Stamp | undefined
}

/** The next batch, while it is being put together. */
export class Batch {
  now = 0
  readonly units: Unit[] = []
  readonly steps: Step[] = []
  /** One for each sort of event, however often it happened. */
  readonly notices = new Map<string, Notice>()
  /** Records that are in no unit. They count once the units are applied, since those may be what they repeat. */
  readonly omissions: { readonly origin: TopicPartition; readonly why: Omission; count: number }[] = []
  /** How many more bytes of records it may look at. */
  allowance: number
  /** What its units hold. */
  bytes = 0
  readonly #marks: HighWaterMarks
  readonly #maxBytes: number
  #pausesAt = -Infinity

  constructor(marks: HighWaterMarks, maxBytes: number) {
    this.#marks = marks
    this.#maxBytes = maxBytes
    // Finite, so that what a turn has used can be told.
    this.allowance = Math.min(maxBytes + WORK_BYTES, Number.MAX_SAFE_INTEGER)
  }

  get isFull(): boolean {
    return this.allowance <= 0 || (this.bytes >= this.#maxBytes && this.units.length > 0)
  }

  get isTurnOver(): boolean {
    return this.allowance <= this.#pausesAt
  }

  /** @param bytes How much it may look at before the turn is over. */
  startTurn(now: number, bytes: number): void {
    this.now = now
    this.#pausesAt = this.allowance - bytes
  }

  add(unit: Unit, bytes: number): void {
    this.units.push(unit)
    this.bytes += bytes
  }

  step(advance: Step['advance'], transaction?: Transaction, record?: Stamp): void {
    advance?.(this.#marks)
    this.steps.push({ units: this.units.length, advance, transaction, record })
  }

  omit(origin: TopicPartition, why: Omission, count = 1): void {
    const last = this.omissions[this.omissions.length - 1]
    if (last?.origin === origin && last.why === why) last.count += count
    else if (count > 0) this.omissions.push({ origin, why, count })
  }

  /** Lets nothing more in. */
  close(): void {
    this.allowance = 0
  }

  report(event: string, message: string, count = 1): void {
    const earlier = this.notices.get(event)
    this.notices.set(event, { event, message: earlier?.message ?? message, count: (earlier?.count ?? 0) + count })
  }
}
