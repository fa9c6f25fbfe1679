import { FatalError } from '../../../sdk/index.ts'
import { compareCommits, compareToTransaction, hasPosition } from './commit-order.ts'
import type { Head } from './head.ts'
import type { Event, Lane } from './lane.ts'
import { Dialect, UNPLACED } from './mark.ts'
import type { Mark } from './mark.ts'
import type { Parts } from './parts.ts'
import { waitToRead } from './wait.ts'
import type { Wait } from './wait.ts'

interface Candidate {
  readonly end: Event
  readonly position: Mark
}

const writtenAt = (event: Event): number => event.timestamp ?? 0

/** Commit order in a topic whose partitions each have some of the ENDs. */
export class KeyedOrder {
  readonly #lanes: readonly Lane[]
  readonly #parts: Parts

  constructor(parts: Parts) {
    this.#lanes = parts.lanes.markers
    this.#parts = parts
  }

  /** The earliest of the partitions' next ENDs. */
  nextEnd(head: Head | undefined): Event | undefined {
    let best: Candidate | undefined
    let unplaced: Event | undefined
    for (const lane of this.#lanes) {
      const end = this.#parts.markers.nextEnd(lane)
      const position = end && this.#positionOf(end, head)
      if (end && position) {
        const order = best ? compareCommits(position, best.position) || writtenAt(end) - writtenAt(best.end) : -1
        if (order < 0) best = { end, position }
      } else if (end && (!unplaced || writtenAt(end) < writtenAt(unplaced))) {
        unplaced = end
      }
    }
    if (!best || !unplaced) return best?.end ?? unplaced
    // An Oracle END with no rows in sight is later than the others, or a resend that may hide an earlier END.
    const { position } = best
    return this.#parts.backlog.earliest(({ mark }) => compareCommits(mark, position) < 0) ? unplaced : best.end
  }

  /** Whether the records prove that the head is next, or only a timer says so, or what that is waiting for. */
  judge(head: Head): Wait | 'proven' | 'assumed' {
    const { history, horizon } = this.#parts
    const { position } = head
    if (position?.dialect === Dialect.oracle && position.commit === UNPLACED && position.place === 0n) {
      throw new FatalError(
        `Transaction ${position.id} has no position in the source's log, so its turn cannot be told`,
        {
          hint: 'Give transaction.topic one partition, or give the rows a source.lsn or source.commit_scn.',
        },
      )
    }
    if (position && history.leadsTo(head.rows.furthest ?? position)) return 'proven'
    const open = this.#lanes.filter((lane) => lane !== head.lane && !(position && this.#showsLater(lane, position)))
    if (open.length === 0) return 'proven'
    const purpose = `to be sure that transaction ${head.rows.id} is the next`
    const unproven = position ? horizon.unproven(open, head.end, 'quiet') : horizon.behind(open, head.end, 'quiet')
    return waitToRead(unproven, purpose) ?? 'assumed'
  }

  #positionOf({ mark }: Event, head: Head | undefined): Mark | undefined {
    if (hasPosition(mark)) return mark
    return (head?.rows.id === mark.id ? head.position : undefined) ?? this.#parts.backlog.rowOf(mark.id)
  }

  #showsLater(lane: Lane, position: Mark): boolean {
    const end = this.#parts.markers.nextEnd(lane)
    if (end) return this.#positionOf(end, undefined) !== undefined
    const row = lane.lastRow
    if (!row || row.id === position.id || (row.dialect === Dialect.gtid && row.stream !== position.stream)) return false
    return compareToTransaction(row, position) > 0
  }
}
