import type { Patience, Stamp } from '../buffers/horizon.ts'
import { hasPosition } from './commit-order.ts'
import { Gathering } from './gathering.ts'
import { mayRestartBetween } from './lane.ts'
import type { Event, Lane } from './lane.ts'
import type { Mark } from './mark.ts'
import type { Stitched, Work } from './stitching.ts'

/** The transaction whose turn it is. */
export class Head {
  readonly lane: Lane
  /** Its first END. */
  readonly end: Event
  readonly rows: Gathering
  begins: readonly Event[]
  ends: readonly Event[]
  /** How far each partition's markers have been searched for more of its own. */
  searched: Map<Lane, number> | undefined
  /** The search for a whole copy among its rows, and then the outcome. Void once more of it arrives. */
  judgement: Work<Stitched | string> | Stitched | string | undefined
  /** Whether it has waited in vain for its rows, which may then be hidden behind those of a transaction with no END. */
  hasStalled = false
  #changedAt = 0
  #size = -1

  constructor(lane: Lane, end: Event, begins: readonly Event[]) {
    this.lane = lane
    this.end = end
    this.rows = new Gathering(end.mark.id, end.mark)
    this.begins = begins
    this.ends = [end]
  }

  /** What has its commit position: the END, or for Oracle a row, if there is one. */
  get position(): Mark | undefined {
    return hasPosition(this.end.mark) ? this.end.mark : this.rows.furthest
  }

  get lastEnd(): Event {
    return this.ends[this.ends.length - 1] ?? this.end
  }

  /** The record up to which the other partitions must be read, if {@link patience} asks for that. */
  get witness(): Stamp {
    return this.#lateUnnamedRow ?? this.lastEnd
  }

  /** How far the other partitions must be read before its counts can be believed. */
  get patience(): Patience | undefined {
    const { rows } = this
    // A source that restarts inside a key change counts one row short, and the earlier run alone may seem to add up.
    if (rows.hasKeyChange && (rows.isTangled || this.endsLate)) return 'quiet'
    // No count reveals rows from before a renumbering, nor a snapshot's rows that a truncate must remove.
    return this.begins.length > 1 || this.ends.length > 1 || rows.hasTruncate || this.#lateUnnamedRow
      ? 'fresh'
      : undefined
  }

  /** Whether the source may have restarted, and written another BEGIN, between the rows in sight and the END. */
  get endsLate(): boolean {
    const { newest } = this.rows
    return newest !== undefined && mayRestartBetween(newest, this.lastEnd)
  }

  /** When the last of its records arrived. */
  changedAt(now: number): number {
    const size = this.rows.count + this.begins.length + this.ends.length
    if (size !== this.#size) {
      this.#size = size
      this.#changedAt = now
      this.judgement = undefined
    }
    return this.#changedAt
  }

  /** It may be of a later run with other numbers, which only the rows around it can show. */
  get #lateUnnamedRow(): Event | undefined {
    const { newest } = this.rows
    return newest?.mark.run === '' && mayRestartBetween(this.lastEnd, newest) ? newest : undefined
  }
}
