import type { Stamp } from '../horizon.ts'
import type { Event, Strand } from './lane.ts'

/** What one start of the source connector sent of a transaction. */
export interface Run {
  readonly first: Stamp
  /** How many BEGINs of the transaction came before it. Numbering may start anew at each. */
  readonly begins: number
  /** In the order of their numbers. A row that the producer wrote twice comes once. */
  rows(): Iterable<Event>
}

/** Offsets decide within a partition. Across partitions only the producer's clock can. */
export function isWrittenBefore(a: Stamp, b: Stamp): boolean {
  return a.origin === b.origin ? a.offset < b.offset : (a.timestamp ?? 0) < (b.timestamp ?? 0)
}

function compareWriting(a: Stamp, b: Stamp): number {
  return isWrittenBefore(a, b) ? -1 : Number(isWrittenBefore(b, a))
}

interface Source {
  readonly strand: Strand
  readonly takes?: (row: Event) => boolean
}

class Cursor {
  row: Event | undefined
  readonly #slices: Iterator<readonly Event[], void>
  readonly #takes: Source['takes']
  #slice: readonly Event[] = []
  #index = 0

  constructor({ strand, takes }: Source) {
    this.#slices = strand.segment.slices(strand.from, strand.to)
    this.#takes = takes
    this.advance()
  }

  get order(): number {
    return this.row?.mark.order ?? Infinity
  }

  advance(): void {
    do {
      if (this.#index === this.#slice.length) {
        this.#slice = this.#slices.next().value ?? []
        this.#index = 0
      }
      this.row = this.#slice[this.#index++]
    } while (this.row && this.#takes && !this.#takes(this.row))
  }
}

function siftDown(heap: Cursor[]): void {
  const cursor = heap[0]
  if (!cursor) return
  let at = 0
  for (;;) {
    const left = 2 * at + 1
    const index = (heap[left + 1]?.order ?? Infinity) < (heap[left]?.order ?? Infinity) ? left + 1 : left
    const child = heap[index]
    if (!child || child.order >= cursor.order) break
    heap[at] = child
    at = index
  }
  heap[at] = cursor
}

/** Merges strands with one page of each in memory. */
function* merge(sources: readonly Source[]): Generator<Event, void> {
  const heap = sources.map((source) => new Cursor(source)).filter((cursor) => cursor.row)
  heap.sort((a, b) => a.order - b.order)
  let previous: Event | undefined
  for (let cursor = heap[0]; cursor?.row; cursor = heap[0]) {
    const { row } = cursor
    if (previous?.mark.order !== row.mark.order || previous.mark.place !== row.mark.place) yield row
    previous = row
    cursor.advance()
    siftDown(heap)
  }
}

interface Draft {
  first: Stamp
  last: Stamp
  readonly sources: Source[]
}

function draftsByHeader(strands: readonly Strand[]): Draft[] {
  const drafts = new Map<string, Draft>()
  for (const strand of strands) {
    const { first, last, segment } = strand
    const draft = drafts.get(segment.run) ?? { first, last, sources: [] }
    if (isWrittenBefore(first, draft.first)) draft.first = first
    if (isWrittenBefore(draft.last, last)) draft.last = last
    draft.sources.push({ strand })
    drafts.set(segment.run, draft)
  }
  return [...drafts.values()].sort((a, b) => compareWriting(a.first, b.first))
}

/** Sorts a transaction's rows into runs, oldest first. Some may turn out to have no rows. */
export function runsOf(strands: readonly Strand[], begins: readonly Stamp[], end: Stamp | undefined): Run[] {
  const beginsBefore = (row: Stamp): number => Math.max(1, begins.filter((it) => !isWrittenBefore(row, it)).length)
  const toRun = ({ first, last, sources }: Draft): Run => ({
    first,
    begins: beginsBefore(last),
    rows: () => merge(sources),
  })
  // In one partition with the markers, every step back in the numbering is a new attempt. No header is needed.
  if (strands.every(({ first }) => first.origin === (end ?? strands[0]?.first)?.origin)) {
    return strands
      .toSorted((a, b) => compareWriting(a.first, b.first))
      .map((strand) => toRun({ first: strand.first, last: strand.last, sources: [{ strand }] }))
  }

  const named = draftsByHeader(strands.filter(({ segment }) => segment.run !== ''))
  const unnamed = strands.filter(({ segment }) => segment.run === '')
  if (unnamed.length === 0) return named.map(toRun)

  // A row that names no run belongs to the one that was under way when it was written.
  const runs: Run[] = []
  for (let epoch = 1; epoch <= Math.max(1, begins.length); epoch++) {
    const drafts = named.filter(({ last }) => beginsBefore(last) === epoch)
    const start = begins[epoch - 1] ?? unnamed[0]?.first
    if (drafts.length === 0 && start) drafts.push({ first: start, last: start, sources: [] })
    for (const draft of drafts) {
      const takes = (row: Event): boolean =>
        beginsBefore(row) === epoch && draft === (drafts.findLast((it) => !isWrittenBefore(row, it.first)) ?? drafts[0])
      const sources = [...draft.sources, ...unnamed.map((strand) => ({ strand, takes }))]
      runs.push({ first: draft.first, begins: epoch, rows: () => merge(sources) })
    }
  }
  return runs
}
