// Commit order in a topic whose partitions each have some of the ENDs.
import { FatalError } from '../../../sdk/index.ts'
import { isLaterThan, mayRestartBetween, notPast, type PartitionBuffer } from '../buffers/partition.ts'
import { comparePositions, Kind, type Mark, type Marked } from '../marks/mark.ts'
import type { Parts } from '../parts.ts'
import { NO_POSITION } from '../sources/source.ts'
import type { Transaction } from '../transaction.ts'
import { waitToRead, type Wait } from '../wait.ts'

const writtenAt = (marker: Marked): number => marker.timestamp ?? 0

/** One start of the source wrote both, so whatever it sent before the first is in front of the second. */
const followsAtOnce = (end: Marked, next: Marked): boolean =>
  writtenAt(next) > writtenAt(end) && !mayRestartBetween(end, next)

const isPast = (partition: PartitionBuffer, position: Mark): boolean =>
  notPast([partition], isLaterThan(position)).length === 0

/** What has an END's position: itself, or else one of its waiting rows. */
export function placeOf(end: Mark, { backlog, layout }: Parts): Mark | undefined {
  if (end.commit !== NO_POSITION) return end
  const mayHaveRows = layout.isKeyed || end.tables.length === 0 || end.tables.some((table) => layout.awaits(table))
  return mayHaveRows ? backlog.find(end.id) : undefined
}

export class KeyedOrder {
  readonly #parts: Parts

  constructor(parts: Parts) {
    this.#parts = parts
  }

  /** The earliest of the partitions' next ENDs. Streams have no order among them, so the one written first goes. */
  nextEnd(head: Transaction | undefined): Marked | undefined {
    const { layout, markers } = this.#parts
    const placed: { readonly end: Marked; readonly position: Mark }[] = []
    const unplaced: Marked[] = []
    for (const partition of layout.markers) {
      let end = markers.nextEnd(partition)
      if (end && !this.#positionOf(end, head) && markers.skipResend(partition, end)) end = markers.nextEnd(partition)
      const position = end && this.#positionOf(end, head)
      if (end && position) placed.push({ end, position })
      else if (end) unplaced.push(end)
    }
    placed.sort((a, b) => writtenAt(a.end) - writtenAt(b.end))
    const [oldest] = unplaced.sort((a, b) => writtenAt(a) - writtenAt(b))
    // An END with no position, and no rows in sight, waits for them if it was written first.
    if (!placed[0] || (oldest && writtenAt(oldest) < writtenAt(placed[0].end))) return oldest
    const isFirst = ({ end, position }: (typeof placed)[number]): boolean =>
      placed.every(
        (it) => (comparePositions(this.#rivalOf(end, position, it.end, it.position) ?? position, position) ?? 0) >= 0,
      )
    const { end, position } = placed.find(isFirst) ?? placed[0]
    const hidesEarlier = (next: Marked): boolean =>
      (this.#firstOf(position.stream, next)?.commit ?? position.commit) < position.commit
    return unplaced.find((next) => writtenAt(next) < writtenAt(end) || hidesEarlier(next)) ?? end
  }

  /** Whether the records prove that the transaction is next, or only a timer says so, or what that is waiting for. */
  judge(head: Transaction, end: Marked): Wait | 'proven' | 'assumed' {
    const { marks, horizon, layout, markers } = this.#parts
    const { position, id } = head
    if (!position) return 'proven'
    if (position.source.isTimed) {
      throw new FatalError(`Transaction ${id} has no position in the source's log, so its turn cannot be told`, {
        hint: 'Give transaction.topic one partition, or give the rows a source.lsn or source.commit_scn.',
      })
    }
    if (marks.source.leadsTo(head.lastRow ?? position)) return 'proven'
    const open: PartitionBuffer[] = []
    let isProven = true
    for (const partition of layout.markers) {
      if (partition.origin === end.origin) continue
      const next = markers.nextEnd(partition)
      const other = next && this.#positionOf(next, undefined)
      if (next && !other && followsAtOnce(end, next)) continue
      if (next && other ? this.#rivalOf(end, position, next, other) : !next && isPast(partition, position)) continue
      isProven = false
      // A partition that is busy with ENDs whose order cannot be told is never quiet.
      if (!next || partition.newestTimestamp < writtenAt(next) + horizon.waitMs) open.push(partition)
    }
    if (isProven) return 'proven'
    return (
      waitToRead(horizon.unproven(open, end, 'quiet'), `to be sure that transaction ${id} is the next`) ?? 'assumed'
    )
  }

  /**
   * The earliest position that the partition of `next` can have in an END's stream, if that can be told. An END of
   * another stream tells it too, unless a restart lies between the two and has an END that was lost still to send.
   */
  #rivalOf(end: Marked, position: Mark, next: Marked, nextPosition: Mark): Mark | undefined {
    if (nextPosition.stream === position.stream) return nextPosition
    return followsAtOnce(end, next) ? position : this.#firstOf(position.stream, next)
  }

  /** A stream's first new END in the partition of `next`. */
  #firstOf(stream: string, next: Marked): Mark | undefined {
    const { layout, marks } = this.#parts
    const { markers } = layout.of(next.origin)
    for (let index = markers.cursor; index < markers.length; index++) {
      const { mark } = markers.at(index)
      const position = mark.kind === Kind.end && !marks.source.covers(mark) ? placeOf(mark, this.#parts) : undefined
      if (position?.stream === stream) return position
    }
    return undefined
  }

  #positionOf({ mark }: Marked, head: Transaction | undefined): Mark | undefined {
    return (head?.id === mark.id ? head.position : undefined) ?? placeOf(mark, this.#parts)
  }
}
