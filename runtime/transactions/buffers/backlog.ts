import { comparePositions, type Mark, type Marked } from '../marks/mark.ts'
import type { Transaction } from '../transaction.ts'
import type { Front, PartitionBuffer, Segment } from './partition.ts'

export type Dropped = 'repeats' | 'skipped'

/** What becomes of a row that has reached the front of its segment. An error stops the task, and the row stays. */
export type Admission = 'hold' | 'hold-late' | Dropped | Error

export interface Gate {
  admit(row: Marked): Admission
  drop(row: Marked, why: Dropped): void
  /** Whether the rows behind one that was admitted need asking too, though they are of its transaction. */
  isStrict(front: Front): boolean
}

const MAX_SEARCHES = 1000

const isEarlier = (a: Front, b: Front): boolean =>
  (comparePositions(a.mark, b.mark) || (a.timestamp ?? 0) - (b.timestamp ?? 0)) < 0

/**
 * The rows that wait for their transaction's turn. Only the front of each segment is indexed: transactions leave the
 * source one after another, so the rows of the next one are always at the fronts.
 */
export class Backlog {
  refusal: Error | undefined
  readonly #gate: Gate
  readonly #byTransaction = new Map<string, Segment>()
  /** Those whose front belongs to a transaction that has had its turn. */
  readonly #late = new Set<Segment>()
  /** For each transaction that is looked for, how far each segment has been searched. */
  readonly #searches = new Map<string, WeakMap<Segment, number>>()
  #unfiled: Segment[] = []

  constructor(gate: Gate) {
    this.#gate = gate
  }

  /** How many transactions have a row at the front of a segment. */
  get transactions(): number {
    return this.#byTransaction.size
  }

  get hasLateRows(): boolean {
    return this.#late.size > 0
  }

  add(partition: PartitionBuffer, row: Marked): void {
    const segment = partition.addRow(row)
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

  /** The earliest of the fronts that `test` accepts. */
  earliest(test: (front: Front, isLate: boolean, segment: Segment) => boolean = () => true): Front | undefined {
    let earliest: Front | undefined
    for (const first of this.#byTransaction.values()) {
      for (let segment: Segment | undefined = first; segment?.front; segment = segment.sibling) {
        const { front } = segment
        if ((!earliest || isEarlier(front, earliest)) && test(front, this.#late.has(segment), segment)) earliest = front
      }
    }
    return earliest
  }

  /** A row of a transaction, wherever it lies among those that wait. Asking again looks only at what is new. */
  find(id: string): Mark | undefined {
    const known = this.#byTransaction.get(id)?.front?.mark
    if (known) return known
    if (this.#searches.size > MAX_SEARCHES) this.#searches.clear()
    const reached = this.#searches.get(id) ?? new WeakMap<Segment, number>()
    this.#searches.set(id, reached)
    for (const first of this.#byTransaction.values()) {
      for (let segment: Segment | undefined = first; segment; segment = segment.sibling) {
        let index = Math.max(segment.cursor, reached.get(segment) ?? 0)
        while (index < segment.length && segment.at(index).mark.id !== id) index++
        reached.set(segment, index)
        if (index < segment.length) return segment.at(index).mark
      }
    }
    return undefined
  }

  /** Among transactions at one position: the front that rows of this one lie behind, which shows it to be earlier. */
  tiedBefore({ id, commit, source }: Mark): Front | undefined {
    if (!source.hasTies) return undefined
    return this.earliest((front, _, segment) => {
      for (let index = segment.cursor; front.mark.id !== id && index < segment.length; index++) {
        const { mark } = segment.at(index)
        if (mark.commit !== commit || mark.id === id) return mark.id === id
      }
      return false
    })
  }

  /** Moves its rows to a transaction, until that has `maxBytes`. Returns whether it got all that have arrived. */
  gather(into: Transaction, maxBytes: number): boolean {
    const { id } = into
    for (let hasMoved = true; hasMoved && into.bytes < maxBytes;) {
      hasMoved = false
      let segment = this.#byTransaction.get(id)
      if (!segment) break
      this.#byTransaction.delete(id)
      while (segment) {
        const sibling: Segment | undefined = segment.sibling
        // Two databases can have a transaction at one LSN.
        if (into.stream === undefined || into.stream === segment.stream) {
          this.#take(segment, into, maxBytes)
          this.#file(segment)
          hasMoved = true
        } else {
          this.#link(segment, id)
        }
        segment = sibling
      }
    }
    return into.bytes < maxBytes
  }

  /** Takes back the rows of a transaction that is not the next after all. */
  restore(transaction: Transaction): void {
    for (const { segment, from } of transaction.ranges.toReversed()) {
      this.#unlink(segment)
      segment.cursor = from
      segment.range = undefined
      this.#file(segment)
    }
  }

  #take(segment: Segment, into: Transaction, maxBytes: number): void {
    const isStrict = this.#gate.isStrict(segment.front as Front)
    for (let isFront = true; segment.cursor < segment.length && into.bytes < maxBytes; isFront = false) {
      const row = segment.at(segment.cursor)
      if (row.mark.id !== into.id || (isStrict && !isFront)) break
      into.add(segment, row)
      segment.cursor++
    }
  }

  #file(segment: Segment): void {
    segment.front = segment.sibling = undefined
    if (this.#late.size > 0) this.#late.delete(segment)
    for (; segment.cursor < segment.length && !this.refusal; segment.cursor++) {
      const row = segment.at(segment.cursor)
      const admission = this.#gate.admit(row)
      if (admission === 'repeats' || admission === 'skipped') {
        if (segment.cursor >= segment.droppedTo) this.#gate.drop(row, admission)
        segment.droppedTo = Math.max(segment.droppedTo, segment.cursor + 1)
        continue
      }
      if (admission instanceof Error) {
        this.refusal = admission
        break
      }
      const { origin, offset, timestamp, mark } = row
      segment.front = { origin, offset, timestamp, mark }
      if (admission === 'hold-late') this.#late.add(segment)
      this.#link(segment, mark.id)
      break
    }
    segment.isTracked = segment.front !== undefined
  }

  #link(segment: Segment, id: string): void {
    segment.sibling = this.#byTransaction.get(id)
    this.#byTransaction.set(id, segment)
  }

  #unlink(segment: Segment): void {
    if (!segment.front) return
    const { id } = segment.front.mark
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
