import { FatalError } from '../../../sdk/index.ts'
import { compareCommits } from './commit-order.ts'
import { ArrayUnit } from './draft.ts'
import type { Draft } from './draft.ts'
import type { Event, Lane } from './lane.ts'
import { Kind, Trait } from './mark.ts'
import type { Parts } from './parts.ts'
import { nameRecord } from './resends.ts'
import { waitToRead } from './wait.ts'
import type { Wait } from './wait.ts'

/**
 * The data outside transactions, each record a unit. A record goes once the rows before it in its partition have
 * (G2), except a solo event, whose position in the log decides.
 */
export class LooseRecords {
  readonly #parts: Parts
  readonly #waiting = new Set<Lane>()
  readonly #solos = new Map<Lane, Event>()
  #hasReportedUnattributed = false

  constructor(parts: Parts) {
    this.#parts = parts
  }

  get isEmpty(): boolean {
    return this.#waiting.size === 0
  }

  add(lane: Lane, record: Event): void {
    if (record.offset >= lane.looseThrough) {
      lane.loose.push(record)
      this.#waiting.add(lane)
    } else if (record.mark.kind === Kind.snapshot) {
      this.#parts.snapshot.holdAgain(lane, record)
    }
  }

  /** Releases whatever no row is in front of. Schema changes go first. */
  flowAll(draft: Draft): Wait | undefined {
    if (this.isEmpty) return undefined
    for (const lane of [...this.#parts.lanes.schemaChanges, ...this.#waiting]) {
      const wait = this.flow(draft, lane)
      if (wait) return wait
    }
    return undefined
  }

  /** Releases a partition's records that lie before an offset: by default, that of its oldest held row. */
  flow(draft: Draft, lane: Lane, before?: bigint): Wait | undefined {
    if (!this.#waiting.has(lane)) return undefined
    const limit = before ?? lane.oldestRowOffset
    for (let record = lane.loose.peek(); record && !draft.isFull; record = lane.loose.peek()) {
      if (record.mark.kind === Kind.solo) {
        if (!this.#parts.history.hasApplied(record.mark)) {
          this.#solos.set(lane, record)
          break
        }
        this.#parts.resends.refuseIfRewound(record)
        this.#pass(draft, lane, record)
        continue
      }
      if (record.offset >= limit) break
      const wait = record.mark.kind === Kind.snapshot ? this.#flowSnapshot(draft, lane, record) : undefined
      if (wait) return wait
      if (record.mark.kind !== Kind.snapshot) this.#release(draft, lane, record)
    }
    return undefined
  }

  /** The earliest solo event at the front of a partition. */
  nextSolo(): Event | undefined {
    let earliest: Event | undefined
    if (this.#solos.size === 0) return undefined
    for (const solo of this.#solos.values()) {
      const order = earliest ? compareCommits(solo.mark, earliest.mark) : -1
      if (order < 0 || (order === 0 && solo.mark.trait === Trait.schemaChange)) earliest = solo
    }
    return earliest
  }

  releaseSolo(draft: Draft, solo: Event): Wait | undefined {
    const { history, lanes } = this.#parts
    const { mark } = solo
    const lane = lanes.of(solo.origin)
    if (history.hasApplied(mark)) return this.flow(draft, lane)
    if (mark.trait === Trait.truncate && history.isPast(mark)) {
      throw new FatalError(`The truncate at ${nameRecord(solo)} arrived after later transactions were applied`, {
        hint: `Add ${nameRecord(solo)} to transaction.skip, and remove the table's older rows by hand.`,
      })
    }
    this.#release(draft, lane, solo)
    const step = { units: draft.units.length, mark, time: mark.time, isOrderAssumed: false }
    history.record(step)
    draft.steps.push(step)
    return this.flow(draft, lane)
  }

  #flowSnapshot(draft: Draft, lane: Lane, row: Event): Wait | undefined {
    const { horizon, lanes, snapshot } = this.#parts
    if (lanes.schemaChanges.length > 0) {
      const wait = waitToRead(horizon.behind(lanes.schemaChanges, row, 'fresh'), "for a snapshot's schema changes")
      if (wait) return wait
    }
    snapshot.isOpen = true
    if (snapshot.hold(lane, row)) this.#pass(draft, lane, row)
    else this.#release(draft, lane, row)
    return undefined
  }

  #release(draft: Draft, lane: Lane, record: Event): void {
    if (record.mark.trait === Trait.unattributed && !this.#hasReportedUnattributed) {
      this.#hasReportedUnattributed = true
      draft.report(
        'changes_outside_transactions',
        `The change at ${nameRecord(record)} names no transaction, or is of a table that transaction.tables leaves ` +
          `out, so it is applied by itself. The source needs provide.transaction.metadata=true.`,
      )
    }
    draft.add(new ArrayUnit(null, [record]), record.size)
    this.#pass(draft, lane, record)
  }

  #pass(draft: Draft, lane: Lane, record: Event): void {
    lane.loose.cursor++
    lane.looseThrough = record.offset + 1n
    draft.allowance -= record.size
    draft.steps.push({ units: draft.units.length, lane, looseThrough: lane.looseThrough })
    if (record.mark.kind === Kind.solo) this.#solos.delete(lane)
    if (lane.loose.isEmpty) this.#waiting.delete(lane)
  }
}
