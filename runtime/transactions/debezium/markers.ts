import type { Draft } from './draft.ts'
import type { Head } from './head.ts'
import type { History } from './history.ts'
import type { Event, Lane } from './lane.ts'
import { Dialect, Kind } from './mark.ts'
import type { Resends } from './resends.ts'

function withMarker(known: readonly Event[], marker: Event): readonly Event[] {
  if (known.some(({ origin, offset }) => origin === marker.origin && offset === marker.offset)) return known
  return [...known, marker].sort((a, b) => (a.origin === b.origin ? 0 : (a.timestamp ?? 0) - (b.timestamp ?? 0)))
}

/** The BEGINs and ENDs of the transaction topic. */
export class Markers {
  readonly #lanes: readonly Lane[]
  readonly #history: History
  readonly #resends: Resends
  /** How far each partition has been searched in vain for one transaction's END. */
  #sought = { id: '', searched: new Map<Lane, number>() }

  constructor(lanes: readonly Lane[], history: History, resends: Resends) {
    this.#lanes = lanes
    this.#history = history
    this.#resends = resends
  }

  /** A partition's first END that is not known to be a resend. */
  nextEnd(lane: Lane): Event | undefined {
    const { markers } = lane
    for (let marker = markers.peek(); marker; marker = markers.peek()) {
      const { kind, id } = marker.mark
      if (kind === Kind.begin) {
        if (!this.#history.covers(marker.mark)) lane.begins.push(marker)
      } else if (this.#resends.isResend(marker)) {
        this.#forgetBegins(id)
      } else {
        return marker
      }
      markers.cursor++
    }
    return undefined
  }

  beginsOf(id: string, known: readonly Event[] = []): readonly Event[] {
    const [first] = this.#lanes
    if (first && this.#lanes.length === 1) return first.begins.filter(({ mark }) => mark.id === id)
    return this.#lanes.flatMap(({ begins }) => begins.filter(({ mark }) => mark.id === id)).reduce(withMarker, known)
  }

  /** A transaction, or the one named, that began before the head and has not ended. One partition can show that. */
  unendedBefore(head: Head, id?: string): string | undefined {
    if (this.#lanes.length > 1) return undefined
    const beganAt = (head.begins.findLast(({ offset }) => offset < head.end.offset) ?? head.end).offset
    return head.lane.begins.find(
      ({ mark, offset }) => offset < beganAt && mark.id !== head.rows.id && (id === undefined || mark.id === id),
    )?.mark.id
  }

  /** Whether the markers written by a given time promise a transaction its END. Among several partitions no BEGIN does. */
  promisesEnd(id: string, writtenUntil: number): boolean {
    const promises = ({ mark }: Event): boolean =>
      mark.id === id && (mark.kind === Kind.end || this.#lanes.length === 1)
    return this.#lanes.some(({ markers, begins }) => {
      for (let index = markers.cursor; index < markers.length; index++) {
        const marker = markers.at(index)
        if (promises(marker)) return true
        if ((marker.timestamp ?? Infinity) > writtenUntil) break
      }
      return begins.some(promises)
    })
  }

  /** A transaction's END, wherever it is among those that are held. */
  findEnd(id: string): Event | undefined {
    if (this.#sought.id !== id) this.#sought = { id, searched: new Map() }
    const { searched } = this.#sought
    for (const lane of this.#lanes) {
      const { markers } = lane
      for (let index = Math.max(searched.get(lane) ?? 0, markers.cursor); index < markers.length; index++) {
        const marker = markers.at(index)
        if (marker.mark.id === id && marker.mark.kind === Kind.end) return marker
      }
      searched.set(lane, markers.length)
    }
    return undefined
  }

  /** Moves past the head's END. One that was found behind others stays, and is a resend when its turn comes. */
  finish(head: Head): void {
    const { markers } = head.lane
    if (this.#lanes.length === 1 || markers.frontOffset === head.end.offset) markers.cursor++
    // Whatever began before a new transaction ended is over. An END with no position may be a resend, though.
    if (head.position && this.#lanes.length === 1) head.lane.begins = []
    else this.#forgetBegins(head.rows.id)
  }

  /** Drops BEGINs that only keep their partition's offset from moving. */
  sweep(hasRows: (id: string) => boolean): void {
    const history = this.#history
    const mayComeAfterEnd = this.#lanes.length > 1
    for (const lane of this.#lanes) {
      lane.begins = lane.begins.filter(({ mark }) => {
        const isOver = mayComeAfterEnd && mark.time <= history.time && !history.isEmpty && !hasRows(mark.id)
        return !isOver && !history.covers(mark)
      })
    }
  }

  /**
   * Searches the held markers for later attempts to send the head.
   *
   * @returns `resent` if the head's END turned out to be part of a resend, which has been passed over.
   */
  searchAhead(head: Head, draft: Draft, writtenUntil = Infinity): 'resent' | undefined {
    const searched = (head.searched ??= new Map<Lane, number>())
    // Oracle's END has no position. But a resend that holds the last applied END has only old news before it.
    const seeksLast = head.end.mark.dialect === Dialect.oracle && this.#lanes.length === 1
    for (const lane of this.#lanes) {
      const { markers } = lane
      let index = Math.max(searched.get(lane) ?? 0, markers.cursor)
      for (; index < markers.length && !draft.isFull; index++) {
        const marker = markers.at(index)
        if ((marker.timestamp ?? 0) > writtenUntil) break
        const { id, kind } = marker.mark
        draft.allowance -= marker.size
        if (id === head.rows.id && kind === Kind.begin) head.begins = withMarker(head.begins, marker)
        if (id === head.rows.id && kind === Kind.end) head.ends = withMarker(head.ends, marker)
        if (seeksLast && kind === Kind.end && id === this.#history.lastId) {
          markers.cursor = index + 1
          lane.begins = []
          return 'resent'
        }
      }
      searched.set(lane, index)
    }
    return undefined
  }

  #forgetBegins(id: string): void {
    for (const lane of this.#lanes) lane.begins = lane.begins.filter(({ mark }) => mark.id !== id)
  }
}
