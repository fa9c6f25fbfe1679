import type { Stamp } from '../buffers/horizon.ts'
import type { Front } from './backlog.ts'
import { compareCommits, compareToTransaction } from './commit-order.ts'
import type { Head } from './head.ts'
import { Dialect } from './mark.ts'
import type { Parts } from './parts.ts'
import { waitToRead } from './wait.ts'
import type { Wait } from './wait.ts'

/** Finds what lies between the last commit and the head although no END announces it. */
export class Predecessors {
  readonly #parts: Parts
  #isCleared: ((witness: Stamp) => boolean) | undefined

  constructor(parts: Parts) {
    this.#parts = parts
  }

  /** Whether the records show that there is nothing. On Postgres and with GTIDs they nearly always do. */
  isChained(head: Head): boolean {
    const { alignment, history, layout, markers } = this.#parts
    if (layout.isKeyed || history.isEmpty || alignment.lacksMarkers || markers.unendedBefore(head)) return false
    const { mark } = head.end
    if (mark.dialect !== Dialect.postgres) return history.leadsTo(mark)
    return head.rows.furthest ? history.leadsTo(head.rows.furthest) : !head.hasStalled
  }

  /** Waits until every partition has been read as far as the head calls for. */
  awaitAll(head: Head, isChained: boolean): Wait | undefined {
    const { history, horizon, lanes, layout } = this.#parts
    // Among several partitions, a second BEGIN need not be seen before the END that counts from it.
    const isInDoubt = history.skipsTo(head.end.mark) || (layout.isKeyed && head.endsLate)
    const patience = isInDoubt ? 'quiet' : (head.patience ?? (isChained ? undefined : 'fresh'))
    if (!patience) return undefined
    const { witness } = head
    if (patience === 'fresh' && this.#isCleared?.(witness)) return undefined
    const behind = horizon.behind(lanes.data, witness, patience)
    if (behind.length === 0 && patience === 'fresh') this.#isCleared = horizon.shortcut(lanes.data, witness.origin)
    return waitToRead(behind, `for what may come before transaction ${head.rows.id}`)
  }

  /** The first row of the earliest transaction that comes before the head and has no END. */
  orphanBefore(head: Head): Front | undefined {
    const { alignment, backlog, history, layout, markers } = this.#parts
    const { dialect } = head.end.mark
    // It would be passed over as a resend, which it is not.
    if (layout.isKeyed && !head.position && backlog.hidesRowsOf(head.end)) return backlog.earliest()
    // Looking costs a visit to every partition, so a source that has no chain to break needs another reason.
    const hasReason =
      dialect === Dialect.postgres ||
      dialect === Dialect.gtid ||
      layout.isKeyed ||
      history.isEmpty ||
      head.hasStalled ||
      alignment.lacksMarkers ||
      markers.unendedBefore(head) !== undefined
    return hasReason ? backlog.earliest((row) => this.#precedes(row, head)) : undefined
  }

  /** With no counts to go by, all of an orphan's rows must be here before its position is passed. */
  awaitRestOf(orphan: Front, head: Head): Wait | undefined {
    const { horizon, lanes, layout } = this.#parts
    const purpose = `for the rest of transaction ${orphan.mark.id}`
    if (head.position || !layout.isKeyed) return waitToRead(horizon.behind(lanes.data, head.end, 'quiet'), purpose)
    // Only the clock puts it before the head. Within one millisecond it may as well follow, and go on past that END.
    const open = lanes.data.filter(({ lastRow }) => !lastRow || compareCommits(lastRow, orphan.mark) <= 0)
    return waitToRead(horizon.unproven(open, head.end, 'quiet'), purpose)
  }

  #precedes(row: Front, head: Head): boolean {
    const { alignment, backlog, markers, resends } = this.#parts
    const { position } = head
    const { id, dialect, stream } = row.mark
    const [writtenAt, endedAt] = [row.timestamp ?? 0, head.end.timestamp ?? 0]
    if (markers.unendedBefore(head, id)) {
      // An Oracle END with no rows in sight may be a resend, which shows nothing about the transactions around it.
      return position !== undefined || resends.isSkipped(id) || backlog.isDirectlyBehind(head.rows.id, id)
    }
    const order = position ? compareToTransaction(row.mark, position) : 0
    if (alignment.lacksMarkers)
      return order < 0 || (order === 0 && writtenAt <= endedAt && !markers.promisesEnd(id, endedAt))
    // A replica commits GTIDs out of order, and so do Oracle's redo threads their SCNs.
    const isExact = dialect !== Dialect.gtid && (dialect !== Dialect.oracle || stream === position?.stream)
    return order < 0 && (isExact || writtenAt < endedAt)
  }
}
