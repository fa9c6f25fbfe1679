import { FatalError } from '../../../sdk/index.ts'
import type { Stamp } from '../buffers/horizon.ts'
import { compareCommits } from './commit-order.ts'
import type { Gathering } from './gathering.ts'
import type { History } from './history.ts'
import type { Event, Lane, Segment } from './lane.ts'
import type { Mark } from './mark.ts'
import { nameRecord } from './resends.ts'
import type { Resends } from './resends.ts'

/** The first row of a segment. */
export interface Front extends Stamp {
  readonly mark: Mark
}

export function lostEnd(row: Front): FatalError {
  const { id } = row.mark
  return new FatalError(
    `Transaction ${id} has rows, from ${nameRecord(row)}, but its END was lost: a later one ended`,
    {
      hint: `Add ${id} to transaction.skip to go on without it, then snapshot the rows that it changed again.`,
    },
  )
}

/** The index of the first waiting row that fails the test. All that follow it must fail it too. */
function endOfLeading(segment: Segment, test: (row: Event) => boolean): number {
  let [low, high] = [segment.cursor, segment.length]
  while (low < high) {
    const middle = Math.floor((low + high) / 2)
    if (test(segment.at(middle))) low = middle + 1
    else high = middle
  }
  return low
}

/** A transaction's rows are the last that were written before its END, or are of the same millisecond. */
function hasRowsEndingAt(segment: Segment, id: string, endedAt: number): boolean {
  const end = endOfLeading(segment, ({ timestamp }) => (timestamp ?? 0) <= endedAt)
  for (let index = end - 1; index >= segment.cursor; index--) {
    const { mark, timestamp } = segment.at(index)
    if (mark.id === id) return true
    if ((timestamp ?? 0) < endedAt) return false
  }
  return false
}

/**
 * The rows that wait for their transaction's turn. Only the front of each segment is indexed: transactions leave the
 * source one after another, so the rows of the next one are always at the fronts.
 */
export class Backlog {
  readonly #history: History
  readonly #resends: Resends
  readonly #byTransaction = new Map<string, Segment>()
  #unfiled: Segment[] = []

  constructor(history: History, resends: Resends) {
    this.#history = history
    this.#resends = resends
  }

  /** How many transactions have a row at the front of a segment. */
  get transactions(): number {
    return this.#byTransaction.size
  }

  add(lane: Lane, row: Event): void {
    const segment = lane.addRow(row)
    if (segment.isTracked) return
    segment.isTracked = true
    this.#unfiled.push(segment)
  }

  /** Looks at the segments that were empty and have got rows since. */
  fileNew(): void {
    const unfiled = this.#unfiled
    this.#unfiled = []
    for (const segment of unfiled) this.#file(segment)
  }

  /** Any waiting row of a transaction. */
  rowOf(id: string): Mark | undefined {
    return this.#byTransaction.get(id)?.front
  }

  /** The front of the earliest transaction among those that `test` accepts. */
  earliest(test: (front: Front) => boolean = () => true): Front | undefined {
    let earliest: Front | undefined
    for (const { front: mark, frontOffset: offset, frontTimestamp: timestamp, lane } of this.#byTransaction.values()) {
      if (!mark || (earliest && compareCommits(mark, earliest.mark) > 0)) continue
      const front = { mark, origin: lane.origin, offset, timestamp }
      const isTie = earliest && compareCommits(mark, earliest.mark) === 0
      if ((!isTie || (timestamp ?? 0) < (earliest?.timestamp ?? 0)) && test(front)) earliest = front
    }
    return earliest
  }

  /** Whether the rows of `later` follow those of `earlier` in some segment, which proves their order. */
  isDirectlyBehind(later: string, earlier: string): boolean {
    for (let segment = this.#byTransaction.get(earlier); segment; segment = segment.sibling) {
      const next = endOfLeading(segment, ({ mark }) => mark.id === earlier)
      if (next < segment.length && segment.at(next).mark.id === later) return true
    }
    return false
  }

  /** Whether rows of this END's transaction wait behind those of an earlier one. */
  hidesRowsOf({ mark, timestamp }: Event): boolean {
    for (const first of this.#byTransaction.values()) {
      for (let segment: Segment | undefined = first; segment; segment = segment.sibling) {
        if (hasRowsEndingAt(segment, mark.id, timestamp ?? Infinity)) return true
      }
    }
    return false
  }

  /** Moves its rows to a transaction, until that has `maxBytes`. Returns whether it got all that have arrived. */
  gather(into: Gathering, maxBytes: number): boolean {
    const { id } = into
    let segment = this.#byTransaction.get(id)
    if (!segment) return true
    this.#byTransaction.delete(id)
    while (segment) {
      const sibling: Segment | undefined = segment.sibling
      while (segment.cursor < segment.length && into.bytes < maxBytes) {
        const row = segment.at(segment.cursor)
        if (row.mark.id !== id) break
        into.add(segment, row)
        segment.cursor++
      }
      this.#file(segment)
      segment = sibling
    }
    return into.bytes < maxBytes
  }

  /** Takes back the rows of a transaction that is not the next after all. */
  restore(gathering: Gathering): void {
    for (const { segment, from } of gathering.strands.toReversed()) {
      this.#unfile(segment)
      segment.cursor = from
      segment.strand = undefined
      this.#file(segment)
    }
  }

  /** A last defence: the watermark must never pass rows that were waiting for their turn. */
  refusePassedRows(): void {
    const passed = this.earliest(({ mark }) => this.#history.covers(mark))
    if (passed) throw lostEnd(passed)
  }

  #file(segment: Segment): void {
    segment.front = segment.sibling = undefined
    for (; segment.cursor < segment.length; segment.cursor++) {
      const row = segment.at(segment.cursor)
      if (this.#resends.isResend(row)) continue
      segment.front = row.mark
      segment.frontOffset = row.offset
      segment.frontTimestamp = row.timestamp
      segment.sibling = this.#byTransaction.get(row.mark.id)
      this.#byTransaction.set(row.mark.id, segment)
      break
    }
    segment.isTracked = segment.front !== undefined
  }

  #unfile(segment: Segment): void {
    if (!segment.front) return
    const { id } = segment.front
    let previous = this.#byTransaction.get(id)
    if (previous === segment) {
      if (segment.sibling) this.#byTransaction.set(id, segment.sibling)
      else this.#byTransaction.delete(id)
      return
    }
    while (previous && previous.sibling !== segment) previous = previous.sibling
    if (previous) previous.sibling = segment.sibling
  }
}
