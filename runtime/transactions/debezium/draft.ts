import type { SourceTransaction } from '../../../sdk/index.ts'
import type { Notice, Unit } from '../contract.ts'
import type { Step } from './checkpoints.ts'
import type { Event } from './lane.ts'

/** Records that one draft may look at without releasing them. */
const WORK_BYTES = 16 * 1024 * 1024

/** A unit that is small enough to be one piece. */
export class ArrayUnit implements Unit {
  readonly transaction: SourceTransaction | null
  readonly #records: readonly Event[]

  constructor(transaction: SourceTransaction | null, records: readonly Event[]) {
    this.transaction = transaction
    this.#records = records
  }

  pieces(): Iterable<readonly Event[]> {
    return [this.#records]
  }
}

/** The release that is being put together. */
export class Draft {
  now = 0
  readonly units: Unit[] = []
  readonly steps: Step[] = []
  /** One for each sort of event, however often it happened. */
  readonly notices = new Map<string, Notice>()
  /** How many more bytes of records it may look at. */
  allowance: number
  /** What its units hold. */
  bytes = 0
  readonly #maxBytes: number
  #pausesAt = -Infinity

  constructor(maxBytes: number) {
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

  /** Lets nothing more in. */
  close(): void {
    this.allowance = 0
  }

  report(event: string, message: string, count = 1): void {
    const earlier = this.notices.get(event)
    this.notices.set(event, { event, message: earlier?.message ?? message, count: (earlier?.count ?? 0) + count })
  }
}
