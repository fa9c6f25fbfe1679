import type { Mark } from '../marks/mark.ts'
import { NO_POSITION, type LogPosition } from '../sources/source.ts'
import { inStream, type Bound, type Assumed, type SourceMarks, type Top } from './state.ts'

// All of it must fit in a checkpoint.
const MAX_STREAMS = 10
const MAX_HOLES = 16
const MAX_ASSUMED = 6
const SAVED_IDS_BYTES = 900
const MAX_IDS = 100_000
export const MAX_TIES = 8

/** Which of the source's transactions have had their turn, for each stream of its log. */
export class SourceHighWater {
  readonly #state: SourceMarks
  readonly #ids: Set<string>
  /** The position of each of the ids. */
  #positions: bigint[]
  /** An event outside a transaction uses up a position too. */
  #lastEvent: LogPosition | undefined

  constructor(state: SourceMarks = { tops: [], ids: [], assumed: [], time: 0 }) {
    this.#state = state
    this.#ids = new Set(state.ids)
    const latest = state.tops.at(-1)?.commit ?? NO_POSITION
    this.#positions = state.ids.map(() => latest)
  }

  get isEmpty(): boolean {
    return this.#state.tops.length === 0
  }

  /** Whether no END has had its turn, not even one with no position. */
  get isBlank(): boolean {
    return this.isEmpty && this.#ids.size === 0
  }

  /** Whether the last END had no position, so that `bounds` falls short of what it covers. */
  get endsUnplaced(): boolean {
    const last = this.#state.ids.at(-1)
    return last !== undefined && !this.#state.tops.some(({ id }) => id === last)
  }

  get time(): number {
    return this.#state.time
  }

  /** Everything that it covers. */
  get bounds(): Bound[] {
    const { tops, ids } = this.#state
    const positions = this.#positions.slice(-MAX_TIES)
    return tops.map(({ stream, commit, id }) => {
      const ties = ids.slice(-MAX_TIES).filter((_, index) => positions[index] === commit)
      return { stream, commit, ids: [...new Set([id, ...ties.reverse()])] }
    })
  }

  /** Whether the transaction of this row or END has had its turn. `false` where the mark cannot tell. */
  covers(mark: Mark): boolean {
    const { hasTies } = mark.source
    if (hasTies && this.#ids.has(mark.id)) return true
    const top = inStream(this.#state.tops, mark.stream)
    if (!top) return false
    const { commit } = mark
    // Times can fall a little, so they count only where the ids are gone.
    if (mark.source.isTimed) return commit <= (this.#state.forgotten ?? NO_POSITION) && commit < top.commit
    if (commit > top.commit || commit === NO_POSITION) return mark.id === top.id
    return commit === top.commit ? !hasTies : !top.holes?.some(({ after, before }) => after < commit && commit < before)
  }

  /** Whether a later transaction than this has had its turn. */
  isPast({ stream, commit }: Mark): boolean {
    return commit !== NO_POSITION && commit < (inStream(this.#state.tops, stream)?.commit ?? NO_POSITION)
  }

  /** Whether it has not got as far as this. */
  isBehind({ stream, commit }: LogPosition): boolean {
    return commit > (inStream(this.#state.tops, stream)?.commit ?? NO_POSITION)
  }

  /** Whether the mark names the last commit as the one before it, so that nothing can lie between them. */
  leadsTo({ stream, previous }: Mark): boolean {
    if (previous === (inStream(this.#state.tops, stream)?.commit ?? 0n)) return true
    return previous === this.#lastEvent?.commit && stream === this.#lastEvent.stream
  }

  /** Whether numbers were used up before this one, by something that has no markers. */
  skipsTo(mark: Mark): boolean {
    if (!mark.source.isNumbered || this.leadsTo(mark)) return false
    return mark.previous > (inStream(this.#state.tops, mark.stream)?.commit ?? mark.previous)
  }

  /** The stretch that it lies in, if the order rested on a timer there. */
  assumedAt({ stream, commit }: Mark): Assumed | undefined {
    const { assumed } = this.#state
    if (assumed.length === 0) return undefined
    return assumed.find((it) => it.stream === stream && it.after < commit && commit < it.before)
  }

  /** Whether a transaction that it does not cover may be one whose id it has let go. */
  mayHaveForgotten(position: Mark): boolean {
    return position.source.hasTies === true && position.commit === this.#state.forgotten
  }

  /** @param mark What has the transaction's position, or else its END. */
  advance(mark: Mark, time: number, isOrderAssumed: boolean, leavesHole = true): void {
    const state = this.#state
    const { id, stream, commit, source } = mark
    if (time > state.time) state.time = time
    if (source.hasTies) this.#remember(id, commit)
    if (commit === NO_POSITION) return
    const top = inStream(state.tops, stream)
    if (isOrderAssumed) this.#assume(stream, top?.commit ?? NO_POSITION, commit)
    if (!top) {
      state.tops = [...state.tops.slice(1 - MAX_STREAMS), { stream, commit, id }]
      return
    }
    if (source.isNumbered && leavesHole) noteHoles(top, commit)
    if (commit >= top.commit) [top.commit, top.id] = [commit, id]
    if (top !== state.tops[state.tops.length - 1]) state.tops = [...state.tops.filter((it) => it !== top), top]
  }

  noteEvent({ stream, commit, time }: Mark): void {
    this.#lastEvent = { stream, commit }
    if (time > this.#state.time) this.#state.time = time
  }

  /** With as many of the latest ids as fit. */
  save(): SourceMarks {
    const { ids, tops } = this.#state
    let from = ids.length
    for (let bytes = 0; from > 0 && (bytes += Buffer.byteLength(ids[from - 1] as string) + 3) <= SAVED_IDS_BYTES;)
      from--
    const forgotten = this.#highestBefore(from)
    // Only the server in use, and the one before it, can still fill a hole.
    const saved = tops.map((top, at) =>
      top.holes && at < tops.length - 2 ? { stream: top.stream, commit: top.commit, id: '' } : top,
    )
    return { ...this.#state, tops: saved, ids: ids.slice(from), ...(forgotten !== undefined && { forgotten }) }
  }

  #highestBefore(index: number): bigint | undefined {
    return this.#positions.findLast((commit, at) => at < index && commit !== NO_POSITION) ?? this.#state.forgotten
  }

  #remember(id: string, commit: bigint): void {
    const state = this.#state
    this.#ids.add(id)
    this.#positions.push(commit)
    if (state.ids.push(id) <= MAX_IDS) return
    state.forgotten = this.#highestBefore(MAX_IDS / 2) ?? NO_POSITION
    this.#positions = this.#positions.slice(MAX_IDS / 2)
    for (const old of state.ids.splice(0, MAX_IDS / 2)) this.#ids.delete(old)
  }

  /** A stretch that takes in applied transactions does no harm, as each partition's own mark still tells them. */
  #assume(stream: string, after: bigint, before: bigint): void {
    const { assumed } = this.#state
    assumed.push({ stream, after, before })
    for (let at = 0; at < assumed.length && assumed.length > MAX_ASSUMED; at++) {
      const oldest = assumed[at]
      const next = assumed.findIndex((it, index) => index > at && it.stream === oldest?.stream)
      if (!oldest || next <= 0) continue
      assumed[at] = { ...oldest, before: assumed.splice(next, 1)[0]?.before ?? before, isJoined: true }
    }
  }
}

/** A replica commits out of order only among the transactions that it applies side by side, so old holes are closed. */
function noteHoles(top: Top, commit: bigint): void {
  if (commit === top.commit + 1n) return
  const holes = (top.holes ?? []).flatMap(({ after, before }) =>
    after < commit && commit < before
      ? [
          { after, before: commit },
          { after: commit, before },
        ]
      : { after, before },
  )
  if (commit > top.commit) holes.push({ after: top.commit, before: commit })
  top.holes = holes.filter(({ after, before }) => after + 1n < before).slice(-MAX_HOLES)
}
