// Walks a transaction's row ranges together, with one page of each in memory.
import { Trait, type Mark, type Marked } from '../marks/mark.ts'
import type { Stamp } from './horizon.ts'
import { mayRestartBetween, type RowRange } from './partition.ts'

const PIECE_BYTES = 1024 * 1024

/** What one start of the source connector wrote of a transaction. */
export interface Start {
  /** The oldest has 0. */
  rank: number
  readonly ranges: RowRange[]
}

/** One record of a change. */
export interface Copy {
  readonly row: Marked
  readonly start: Start
}

/** Offsets decide within a partition. Across partitions only the producer's clock can. */
export function isWrittenBefore(a: Stamp, b: Stamp): boolean {
  return a.origin === b.origin ? a.offset < b.offset : (a.timestamp ?? 0) < (b.timestamp ?? 0)
}

const compareWriting = (a: Stamp, b: Stamp): number => Number(isWrittenBefore(b, a)) - Number(isWrittenBefore(a, b))

function compareStarts({ ranges: [first, ...rest] }: Start, other: Start): number {
  for (const one of [first as RowRange, ...rest]) {
    const neighbour = other.ranges.find((range) => range.first.origin === one.first.origin)
    if (neighbour) return compareWriting(one.first, neighbour.first)
  }
  return compareWriting((first as RowRange).first, (other.ranges[0] as RowRange).first)
}

/**
 * Sorts ranges by the start that wrote them, oldest first. Before Debezium 3.4 records do not name it, and then a pause
 * or a step back stands for a restart. Seeing one that never was does no harm.
 */
export function startsOf(ranges: readonly RowRange[]): Start[] {
  const starts: Start[] = []
  for (const range of ranges.toSorted((a, b) => (a.first.timestamp ?? 0) - (b.first.timestamp ?? 0))) {
    const { segment, first } = range
    const start = starts.findLast(({ ranges: others }) => {
      if (others[0]?.segment.start !== segment.start) return false
      const isResend = others.some((it) => it.segment !== segment && it.first.origin === first.origin)
      return segment.start !== '' || (!isResend && others.some(({ last }) => !mayRestartBetween(last, first)))
    })
    if (start) start.ranges.push(range)
    else starts.push({ rank: 0, ranges: [range] })
  }
  starts.sort(compareStarts).forEach((start, rank) => (start.rank = rank))
  return starts
}

class Cursor {
  row: Marked | undefined
  readonly start: Start
  readonly #slices: Iterator<readonly Marked[], void>
  #slice: readonly Marked[] = []
  #index = 0

  constructor({ segment, from, to }: RowRange, start: Start) {
    this.start = start
    this.#slices = segment.slices(from, to)
    this.advance()
  }

  advance(): void {
    if (this.#index === this.#slice.length) {
      this.#slice = this.#slices.next().value ?? []
      this.#index = 0
    }
    this.row = this.#slice[this.#index++]
  }
}

const byNumber = (a: Mark, b: Mark): boolean => a.order < b.order
const byPlace = (a: Mark, b: Mark): boolean => (a.place === b.place ? a.order < b.order : a.place < b.place)

/** Every copy, by its place in the source's log. One start's own numbers give that order too. */
export function* inLogOrder(starts: readonly Start[]): Generator<Copy, void> {
  const comesFirst = starts.length > 1 ? byPlace : byNumber
  const precedes = (a: Cursor | undefined, b: Cursor | undefined): boolean =>
    a?.row !== undefined && (b?.row === undefined || comesFirst(a.row.mark, b.row.mark))
  const heap = starts.flatMap((start) => start.ranges.map((range) => new Cursor(range, start)))
  heap.sort((a, b) => Number(precedes(b, a)) - Number(precedes(a, b)))
  for (let top = heap[0]; top?.row; top = heap[0]) {
    yield { row: top.row, start: top.start }
    top.advance()
    let at = 0
    for (;;) {
      const child = 2 * at + (precedes(heap[2 * at + 2], heap[2 * at + 1]) ? 2 : 1)
      if (!precedes(heap[child], top)) break
      heap[at] = heap[child] as Cursor
      at = child
    }
    heap[at] = top
  }
}

/** Cuts rows into pieces of bounded size, and keeps the halves of a key change together. */
export function* piecesOf(copies: Iterable<Copy>): Generator<readonly Marked[], void> {
  let piece: Marked[] = []
  let bytes = 0
  for (const { row } of copies) {
    piece.push(row)
    bytes += row.size
    if (bytes < PIECE_BYTES || row.mark.trait === Trait.leavesKey) continue
    yield piece
    piece = []
    bytes = 0
  }
  if (piece.length > 0) yield piece
}
