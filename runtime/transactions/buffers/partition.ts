import type { TopicPartition } from '../../../sdk/index.ts'
import type { Position } from '../contract.ts'
import { comparePositions, type Mark, type Marked } from '../marks/mark.ts'
import type { Stamp } from './horizon.ts'
import { PagedLog, PagedQueue, type PagePool } from './paged-log.ts'

/** No source connector restarts faster than this. */
const RESTART_MS = 500

export function mayRestartBetween(earlier: Pick<Stamp, 'timestamp'>, later: Pick<Stamp, 'timestamp'>): boolean {
  return (later.timestamp ?? 0) - (earlier.timestamp ?? 0) >= RESTART_MS
}

export type RowFacts = Pick<Mark, 'id' | 'stream' | 'commit' | 'place' | 'order' | 'start' | 'hasKey'>

/** A row that no transaction has taken yet, with the rows before it in its segment gone. */
export interface Front extends Stamp {
  readonly mark: Mark
}

/** A stretch of one partition whose rows are in the order of the source's log. A resend starts the next. */
export class Segment extends PagedLog<Mark> {
  readonly partition: PartitionBuffer
  readonly stream: string
  start = ''
  last: RowFacts
  lastTimestamp: number | null = null
  /** The first row that no transaction has taken. */
  cursor = 0
  /** The cursor can be set back, and a row must not be reported as dropped twice. */
  droppedTo = 0
  /** That row, while the backlog has the segment filed. */
  front: Front | undefined
  /** The next segment that is filed under the same transaction. */
  sibling: Segment | undefined
  /** Whether it is filed, or about to be. */
  isTracked = false
  /** The first rows that the transaction in hand has taken from it. They are still held. */
  range: RowRange | undefined

  constructor(pool: PagePool<Mark>, partition: PartitionBuffer, first: Mark) {
    super(pool, partition)
    this.partition = partition
    this.stream = first.stream
    this.last = first
  }

  get oldestOffset(): bigint | undefined {
    const oldest = this.range?.first ?? this.front
    return oldest?.offset ?? (this.cursor < this.length ? this.at(this.cursor).offset : undefined)
  }

  /** Ending a segment where there was no resend costs only time. */
  isContinuedBy(row: Marked): boolean {
    const { mark } = row
    const { last } = this
    const areNamed = mark.start !== '' && this.start !== ''
    if (areNamed && mark.start !== this.start) return false
    const mayBeResumed = !areNamed && mayRestartBetween({ timestamp: this.lastTimestamp }, row)
    // A logical message does not name its start, and must not take the name of another.
    if (mayBeResumed && mark.start !== this.start) return false
    if (mark.id === last.id) {
      if (mark.order <= last.order) return false
    } else {
      const [commit, lastCommit] = [mark.commit, last.commit]
      if (commit !== lastCommit || commit === 0n) return commit >= lastCommit
      if (mark.place < last.place) return false
    }
    return !mayBeResumed
  }
}

/** One transaction's rows in one segment. */
export interface RowRange {
  readonly segment: Segment
  readonly from: number
  to: number
  readonly first: Marked
  last: Marked
}

/** Snapshot rows that wait for the end of the snapshot. */
export interface HeldRows {
  readonly from: bigint
  /** `undefined` after a restart, if there were too many to store. */
  readonly tables: Set<string> | undefined
}

const lower = (a: bigint, b: bigint | undefined): bigint => (b !== undefined && b < a ? b : a)

/** One partition's held records, in plain queues: nothing is indexed by row or by transaction (G6). */
export class PartitionBuffer {
  readonly origin: TopicPartition
  nextOffset: bigint
  newestTimestamp = -Infinity
  heldBytes = 0
  segments: Segment[] = []
  readonly markers: PagedQueue<Mark>
  /** BEGINs that have left `markers`, and whose transaction has not ended. */
  begins: Marked[] = []
  /** The markers before this offset are followed by one that is applied, so the source sends the rest of them again. */
  resentBefore = 0n
  readonly loose: PagedQueue<Mark>
  /** Records outside transactions before this offset have been applied, or are among the held ones. */
  looseThrough = 0n
  readonly heldRows: PagedQueue<Mark>
  held: HeldRows | undefined
  /** Whether its latest data shows that the snapshot is over here. */
  isPastSnapshot = false
  /** Reading began in mid-stream, and no transaction has been seen to end here since. */
  isCut = false
  /** Transactions that began before this offset were under way before the connector was. */
  alignUntil: bigint | undefined
  /** Whether Kafka has left out offsets since the last row that was applied from it, as compaction does. */
  hasHole = false
  #holeBefore = 0n
  readonly #pool: PagePool<Mark>

  constructor({ origin, resumeOffset }: Position, pool: PagePool<Mark>) {
    this.origin = origin
    this.nextOffset = resumeOffset
    this.markers = new PagedQueue(pool, this)
    this.loose = new PagedQueue(pool, this)
    this.heldRows = new PagedQueue(pool, this)
    this.#pool = pool
  }

  /** The offset of the oldest row that is held, else of the next record. */
  get oldestRowOffset(): bigint {
    return this.segments.reduce((oldest, segment) => lower(oldest, segment.oldestOffset), this.nextOffset)
  }

  /** Whether it holds a row of a transaction after the one in hand. */
  get isAhead(): boolean {
    return this.segments.some((segment) => segment.front !== undefined)
  }

  /** @param keepsBegins Whether an open BEGIN must be read again after a restart. */
  resumeOffset(keepsBegins: boolean): bigint {
    const marker = (keepsBegins ? this.begins[0]?.offset : undefined) ?? this.markers.frontOffset
    return lower(lower(lower(this.oldestRowOffset, marker), this.loose.frontOffset), this.held?.from)
  }

  /** Returns the segment that took the row. */
  addRow(row: Marked): Segment {
    const { mark } = row
    let segment = this.newestSegment(mark.stream)
    if (!segment?.isContinuedBy(row)) this.segments.push((segment = new Segment(this.#pool, this, mark)))
    if (segment.start === '') segment.start = mark.start
    segment.push(row)
    segment.last = mark
    segment.lastTimestamp = row.timestamp
    return segment
  }

  newestSegment(stream: string): Segment | undefined {
    const newest = this.segments[this.segments.length - 1]
    return newest?.stream === stream ? newest : this.segments.findLast((segment) => segment.stream === stream)
  }

  /** Ends a delivery of so many records. */
  advance(nextOffset: bigint, records: number): void {
    if (nextOffset - this.nextOffset > records) [this.hasHole, this.#holeBefore] = [true, nextOffset]
    this.nextOffset = nextOffset
    for (const segment of this.segments) {
      // A mark keeps the columns of its whole delivery in memory.
      if (!('kind' in segment.last)) continue
      const { id, stream, commit, place, order, start, hasKey } = segment.last as RowFacts
      segment.last = { id, stream, commit, place, order, start, hasKey }
    }
  }

  /** Frees what has been consumed. */
  trim(): void {
    for (const queue of [this.markers, this.loose, this.heldRows]) queue.trim(queue.cursor)
    for (const segment of this.segments) segment.trim(segment.range?.from ?? segment.cursor)
    if (this.segments.length > 1) {
      const isKept = (it: Segment): boolean =>
        it.range !== undefined || it.cursor < it.length || it === this.newestSegment(it.stream)
      this.segments = this.segments.filter(isKept)
    }
  }

  noteApplied(row: Stamp): void {
    if (this.hasHole && row.offset >= this.#holeBefore) this.hasHole = false
  }
}

export const isLaterThan =
  (position: Mark | undefined) =>
  (row: RowFacts): boolean =>
    position !== undefined && row.id !== position.id && (comparePositions(row, position) ?? 0) > 0

/** Whether a start of the source has written a row at or after a Kafka timestamp. */
export function outlived(
  partitions: readonly PartitionBuffer[],
  writer: { start: string; timestamp: number },
): boolean {
  return partitions.some(({ segments }) =>
    segments.some(
      ({ start, lastTimestamp }) => start === writer.start && start !== '' && (lastTimestamp ?? -1) >= writer.timestamp,
    ),
  )
}

/** Those that hold no row for which `isLater` holds. A row with a key cannot follow such a row in its partition. */
export function notPast(
  partitions: readonly PartitionBuffer[],
  isLater: (row: RowFacts) => boolean,
): PartitionBuffer[] {
  return partitions.filter(({ segments }) => !segments.some(({ last }) => isLater(last)))
}

/**
 * The last row of each partition, if one start of the source wrote them all. That start has then written whatever lies
 * before the earliest of them, to whichever partition.
 */
export function lastRowsOfOneStart(partitions: readonly PartitionBuffer[], stream: string): RowFacts[] | undefined {
  const rows: RowFacts[] = []
  let first: Segment | undefined
  for (const partition of partitions) {
    const segment = partition.newestSegment(stream)
    if (!segment || segment.start !== (first ??= segment).start) return undefined
    const [one, other] = [{ timestamp: first.lastTimestamp }, { timestamp: segment.lastTimestamp }]
    if (segment.start === '' && (mayRestartBetween(one, other) || mayRestartBetween(other, one))) return undefined
    rows.push(segment.last)
  }
  return rows
}
