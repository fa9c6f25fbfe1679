import { FatalError } from '../../../sdk/index.ts'
import type { Stamp } from '../buffers/horizon.ts'
import type { History } from './history.ts'
import type { Event } from './lane.ts'
import { Dialect, Kind } from './mark.ts'
import type { Mark } from './mark.ts'

/** A resend keeps its source time, so it is never later than the latest applied. This allows for coarse clocks. */
const CLEARLY_LATER_MS = 10_000

export function nameRecord({ origin, offset }: Stamp): string {
  return `${origin.topic}:${origin.partition}:${offset}`
}

/** Tells a resend, which is dropped, from new data at an old position, which must not be (G1). */
export class Resends {
  readonly #history: History
  readonly #skipped: ReadonlySet<string>

  constructor(history: History, skipped: readonly string[]) {
    this.#history = history
    // An id from a binlog has a comma of its own. One from Postgres may be spelled as in the markers, with an LSN.
    const ids = skipped.join(',').match(/file=[^,]+,pos=\d+|[^,]+/g) ?? []
    this.#skipped = new Set(ids.map((id) => id.replace(/^(\d+):\d+$/, '$1')))
  }

  isSkipped(id: string): boolean {
    return this.#skipped.size > 0 && this.#skipped.has(id)
  }

  /** For a row or an END. Throws if it looks applied and cannot have been. */
  isResend(event: Event): boolean {
    const { mark } = event
    if (!this.#history.covers(mark)) return false
    if (this.isSkipped(mark.id)) return true
    // Some connectors stamp an END when they write it, so only a row's time can be trusted.
    if (mark.kind === Kind.row) this.refuseIfRewound(event)
    this.refuseIfLate(event)
    return true
  }

  refuseIfRewound(event: Event): void {
    const { time } = this.#history
    if (time === 0 || event.mark.time <= time + CLEARLY_LATER_MS) return
    throw new FatalError(
      `Record ${nameRecord(event)} is at a position that has been applied, but is newer than anything that has: ` +
        `the source database was restored or rebuilt`,
      { hint: "Bring the target in line with the source, then change the connector's offsets to clear its position." },
    )
  }

  refuseIfLate(event: Event): void {
    const { mark } = event
    if (!namesCommit(mark) || !this.#history.wasPassedOver(mark) || this.isSkipped(mark.id)) return
    throw new FatalError(`Transaction ${mark.id} turned up at ${nameRecord(event)} after a later one was applied`, {
      hint:
        `Raise transaction.order.wait.ms. Then set the offsets back to before this transaction, ` +
        `or add ${mark.id} to transaction.skip to go on without it.`,
    })
  }
}

/** Whether the mark has the position of a commit that changed something. */
function namesCommit(mark: Mark): boolean {
  if (mark.kind === Kind.row) return mark.dialect !== Dialect.postgres
  return mark.dialect !== Dialect.oracle && mark.tables.length > 0
}
