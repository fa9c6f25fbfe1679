import type { SourceTransaction } from '../../../sdk/index.ts'
import type { Notice } from '../format.ts'
import type { Unit } from '../sequencer.ts'
import type { Step } from './checkpoints.ts'
import type { Event } from './lane.ts'

/** Records that one `take` may look at without releasing them, before it lets the event loop turn. */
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

/** The release that one `take` puts together. */
export class Draft {
  readonly now: number
  readonly units: Unit[] = []
  readonly steps: Step[] = []
  /** One for each sort of event, however often it happened. */
  readonly notices = new Map<string, Notice>()
  /** How many more bytes of records it may look at. */
  allowance: number
  #room: number

  constructor(maxBytes: number, now: number) {
    this.now = now
    this.#room = maxBytes
    this.allowance = maxBytes + WORK_BYTES
  }

  get isFull(): boolean {
    return this.allowance <= 0 || (this.#room <= 0 && this.units.length > 0)
  }

  add(unit: Unit, bytes: number): void {
    this.units.push(unit)
    this.#room -= bytes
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
