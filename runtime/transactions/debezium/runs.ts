import type { Stamp } from '../buffers/horizon.ts'
import { mayRestartBetween } from './lane.ts'
import type { Event, Strand } from './lane.ts'

/** What one start of the source connector sent of a transaction. */
export interface Run {
  readonly first: Stamp
  /** How many BEGINs of the transaction came before it. Numbering may start anew at each. */
  readonly begins: number
  /**
   * Whether it may go on with the numbers from before its last BEGIN. A run that numbered anew and died before it
   * stored an offset leaves that to the next one.
   */
  readonly mayKeepNumbers: boolean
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

class Cursor {
  row: Event | undefined
  readonly #slices: Iterator<readonly Event[], void>
  #slice: readonly Event[] = []
  #index = 0

  constructor({ segment, from, to }: Strand) {
    this.#slices = segment.slices(from, to)
    this.advance()
  }

  get order(): number {
    return this.row?.mark.order ?? Infinity
  }

  advance(): void {
    if (this.#index === this.#slice.length) {
      this.#slice = this.#slices.next().value ?? []
      this.#index = 0
    }
    this.row = this.#slice[this.#index++]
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
function* merge(strands: readonly Strand[]): Generator<Event, void> {
  const heap = strands.map((strand) => new Cursor(strand)).filter((cursor) => cursor.row)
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

interface Cluster {
  first: Stamp
  last: Stamp
  readonly strands: Strand[]
}

function widen(cluster: Cluster, strand: Strand): void {
  if (isWrittenBefore(strand.first, cluster.first)) cluster.first = strand.first
  if (isWrittenBefore(cluster.last, strand.last)) cluster.last = strand.last
  cluster.strands.push(strand)
}

function clusterOf(strand: Strand): Cluster {
  return { first: strand.first, last: strand.last, strands: [strand] }
}

/** A partition that both wrote to tells their order without any clock. */
function compareClusters(a: Cluster, b: Cluster): number {
  const starts = new Map(a.strands.map(({ first }) => [first.origin, first]))
  const shared = b.strands.find(({ first }) => starts.has(first.origin))?.first
  return shared ? compareWriting(starts.get(shared.origin) ?? a.first, shared) : compareWriting(a.first, b.first)
}

/** By their header. A strand with none joins the run that was under way when it was written. */
function clusters(strands: readonly Strand[], beginsBefore: (row: Stamp) => number): Cluster[] {
  const named = new Map<string, Cluster>()
  for (const strand of strands.filter(({ segment }) => segment.run !== '')) {
    const cluster = named.get(strand.segment.run)
    if (cluster) widen(cluster, strand)
    else named.set(strand.segment.run, clusterOf(strand))
  }
  const all = [...named.values()]
  for (const strand of strands.filter(({ segment }) => segment.run === '')) {
    const cluster = all.findLast(
      ({ first, last }) =>
        beginsBefore(last) === beginsBefore(strand.last) &&
        !mayRestartBetween(last, strand.first) &&
        !mayRestartBetween(strand.last, first),
    )
    if (cluster) widen(cluster, strand)
    else all.push(clusterOf(strand))
  }
  return all.sort(compareClusters)
}

/** Whether a transaction lies in one partition, markers and all, so that none of its rows can be late. */
export function isInOnePartition(strands: readonly Strand[], markers: readonly Stamp[]): boolean {
  const origin = strands[0]?.first.origin
  return strands.every(({ first }) => first.origin === origin) && markers.every((it) => it.origin === origin)
}

/** Sorts a transaction's rows into runs, oldest first. */
export function runsOf(strands: readonly Strand[], begins: readonly Stamp[], ends: readonly Stamp[]): Run[] {
  const beginsBefore = (row: Stamp): number => Math.max(1, begins.filter((it) => !isWrittenBefore(row, it)).length)
  const sorted = strands.toSorted((a, b) => compareWriting(a.first, b.first))
  const isInOrder = isInOnePartition(strands, [...begins, ...ends])
  // There, every step back in the numbering is a new attempt, and no header is needed.
  const found = isInOrder ? sorted.map(clusterOf) : clusters(sorted, beginsBefore)
  return found.map(({ first, last, strands: own }, index) => {
    const earlier = found[index - 1]
    const followsItsBegin = earlier === undefined || beginsBefore(earlier.last) < beginsBefore(last)
    return { first, begins: beginsBefore(last), mayKeepNumbers: isInOrder || !followsItsBegin, rows: () => merge(own) }
  })
}

/** All the rows as one run, unless their headers say otherwise. It needs no timestamps. */
export function asOneRun(strands: readonly Strand[]): Run | undefined {
  const names = new Set(strands.map(({ segment }) => segment.run).filter((name) => name !== ''))
  const [strand] = strands
  if (!strand || names.size > 1) return undefined
  return { first: strand.first, begins: 1, mayKeepNumbers: false, rows: () => merge(strands) }
}
