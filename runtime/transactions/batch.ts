import type { SourceTransaction, TopicPartition } from '../../sdk/index.ts'
import { ArrivalList } from './buffers/arrival-list.ts'
import type { Notice, Omission, Unit } from './contract.ts'
import type { HighWaterMarks } from './high-water/index.ts'
import { NOTHING, type Mark, type Marked } from './marks/mark.ts'

/** Records that one batch may look at without releasing them. */
const WORK_BYTES = 16 * 1024 * 1024

/** A unit that is small enough to be one piece. */
class ListUnit implements Unit {
  readonly transaction: SourceTransaction | null
  readonly #list: ArrivalList<Mark>
  readonly #from: number = 0
  readonly #to: number = 0

  /** It has the list's records from `from` on. */
  constructor(transaction: SourceTransaction | null, list: ArrivalList<Mark>, from: number) {
    this.transaction = transaction
    this.#list = list
    this.#from = from
    this.#to = list.length
  }

  pieces(): Iterable<readonly Marked[]> {
    return [this.#list.slice(this.#from, this.#to)]
  }
}

/** One move forward. A checkpoint in mid-batch is made by taking some of them again, from the checkpoint before. */
export interface Step {
  /** It holds once this many units are applied. */
  readonly units: number
  /** Where those of the batch's `held` records end that have to be read again until then. */
  readonly heldTo: number
  /** Whether they are one record outside any transaction. */
  readonly isOutside: boolean
  readonly advance: Advance | undefined
}

/** @param held The records of its step. */
export type Advance = (marks: HighWaterMarks, held: readonly Marked[]) => void

/** The next batch, while it is being put together. */
export class Batch {
  now = 0
  readonly units: Unit[] = []
  readonly steps: Step[] = []
  readonly held = new ArrivalList<Mark>()
  /** One for each sort of event, however often it happened. */
  readonly notices = new Map<string, Notice>()
  /** Records that are in no unit. They count once the units are applied, since those may be what they repeat. */
  readonly omissions: { readonly origin: TopicPartition; readonly why: Omission; count: number }[] = []
  /** How many more bytes of records it may look at. */
  allowance: number
  /** What its units hold. */
  bytes = 0
  readonly #records = new ArrivalList<Mark>()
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

  /** Adds a unit of few records. */
  addRecords(transaction: SourceTransaction | null, records: readonly Marked[], bytes: number): void {
    const from = this.#records.length
    for (const record of records) this.#records.push(record)
    this.add(new ListUnit(transaction, this.#records, from), bytes)
  }

  /** @param held What has to be read again until the step is durable. */
  step(advance: Advance | undefined, held: readonly Marked[] = NOTHING, isOutside = false): void {
    advance?.(this.#marks, held)
    for (const record of held) this.held.push(record)
    this.steps.push({ units: this.units.length, heldTo: this.held.length, isOutside, advance })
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
