import type { Horizon, Stamp } from '../buffers/horizon.ts'
import type { Draft } from './draft.ts'
import type { Event, Lane } from './lane.ts'
import type { Lanes } from './lanes.ts'
import { Trait } from './mark.ts'
import type { SavedSnapshot } from './memory.ts'
import { waitToRead } from './wait.ts'
import type { Wait } from './wait.ts'

/**
 * The row that ends a snapshot may be in a table that is not read. Then this long a silence ends it: after a table's
 * last row, or after any row if none is marked as a first or a last.
 */
const SILENCE_MS = 10_000

/**
 * The barrier behind a snapshot. Its rows have no commit position and no totals, so streaming waits until every
 * partition has shown that it has no more of them.
 */
export class Snapshot {
  /** Whether rows have been let through since the barrier was last passed. */
  isOpen: boolean
  #isMarked: boolean
  #endedAt: number | undefined
  #tableEndedAt: number | undefined
  #newest: Stamp | undefined
  #silentSince: number | undefined
  readonly #lanes: Lanes
  readonly #horizon: Horizon<Lane>

  constructor(saved: SavedSnapshot, lanes: Lanes, horizon: Horizon<Lane>) {
    this.isOpen = saved.isOpen === true || lanes.all.some((lane) => lane.held)
    this.#isMarked = saved.isMarked === true
    this.#endedAt = saved.endedAt
    this.#tableEndedAt = saved.tableEndedAt
    this.#lanes = lanes
    this.#horizon = horizon
  }

  notice(lane: Lane, row: Event): void {
    const { trait } = row.mark
    const writtenAt = row.timestamp ?? 0
    lane.isPastSnapshot = trait === Trait.lastOfSnapshot
    this.#silentSince = undefined
    this.#isMarked ||= trait !== Trait.none
    if (writtenAt >= (this.#newest?.timestamp ?? 0)) this.#newest = row
    if (trait === Trait.lastOfSnapshot) this.#endedAt = writtenAt
    if (trait === Trait.lastOfTable) this.#tableEndedAt = Math.max(writtenAt, this.#tableEndedAt ?? 0)
    if (trait === Trait.firstOfSnapshot && writtenAt > (this.#endedAt ?? Infinity)) this.#endedAt = undefined
  }

  /** Holds a row back if it needs its parents. Once one row of a table does, all that follow are held too. */
  hold(lane: Lane, row: Event): boolean {
    const { table } = row.mark
    if (!lane.held?.tables?.has(table) && !row.outputs.some((output) => output.needsParents)) return false
    lane.held ??= { from: row.offset, tables: new Set() }
    lane.held.tables?.add(table)
    lane.heldRows.push(row)
    return true
  }

  /** For a row that is read again after a restart. It goes by the stored tables, as the sink may see things anew. */
  holdAgain(lane: Lane, row: Event): void {
    const { held } = lane
    if (!held || row.offset < held.from) return
    if (held.tables?.has(row.mark.table) ?? row.outputs.some((output) => output.needsParents)) lane.heldRows.push(row)
  }

  /**
   * Passes the barrier if it can, and releases the held rows as one unit.
   *
   * @param isStreaming Whether something that the source sent after its snapshot has arrived.
   */
  close(draft: Draft, isStreaming: boolean): Wait | undefined {
    const { data } = this.#lanes
    const holding = data.filter((lane) => lane.held)
    const unended = isStreaming ? undefined : this.#awaitEnd(draft.now)
    if (unended) return holding.length > 0 ? { ...unended, reason: 'the end of the snapshot' } : unended

    const [first] = data
    const witness = this.#newest ?? (first && { origin: first.origin, offset: -1n, timestamp: null })
    const open = data.filter((lane) => !lane.isPastSnapshot || lane.newestTimestamp < (witness?.timestamp ?? 0))
    const wait = witness && waitToRead(this.#horizon.unproven(open, witness, 'quiet'), 'to finish the snapshot')
    if (wait) return wait

    if (holding.length > 0) {
      // Alone in its release, so that no checkpoint can fall just before or after it.
      draft.close()
      if (draft.units.length > 0) return undefined
      this.#release(draft, holding)
    }
    this.isOpen = false
    return undefined
  }

  save(): SavedSnapshot {
    return {
      ...(this.isOpen && { isOpen: true }),
      ...(this.#isMarked && { isMarked: true }),
      ...(this.#endedAt !== undefined && { endedAt: this.#endedAt }),
      ...(this.#tableEndedAt !== undefined && { tableEndedAt: this.#tableEndedAt }),
    }
  }

  #awaitEnd(now: number): Wait | undefined {
    if (this.#endedAt !== undefined) return undefined
    const lanes = this.#lanes.data
    if (this.#isMarked && (this.#tableEndedAt ?? -1) < (this.#newest?.timestamp ?? 0)) return { lanes }
    const wakeAt = (this.#silentSince ??= now) + SILENCE_MS
    return now < wakeAt ? { lanes, wakeAt } : undefined
  }

  #release(draft: Draft, holding: readonly Lane[]): void {
    const ranges = holding.map(({ heldRows }) => ({ log: heldRows, from: heldRows.cursor, to: heldRows.length }))
    for (const lane of holding) {
      lane.heldRows.cursor = lane.heldRows.length
      lane.held = undefined
    }
    function* pieces(): Generator<readonly Event[], void> {
      for (const { log, from, to } of ranges) yield* log.slices(from, to)
    }
    if (ranges.some(({ from, to }) => from < to)) draft.add({ transaction: null, pieces }, 0)
  }
}
