import type { TopicPartition } from '../../../sdk/index.ts'
import type { Stamp } from '../buffers/horizon.ts'
import { PagedLog, PagedQueue } from '../buffers/paged-log.ts'
import type { PagePool } from '../buffers/paged-log.ts'
import type { Arrival, Position } from '../contract.ts'
import { comparePositions } from './commit-order.ts'
import { UNPLACED } from './mark.ts'
import type { Mark } from './mark.ts'
import { MEMORY_VERSION, memoryOf } from './memory.ts'
import type { PartitionMemory } from './memory.ts'

export type Event = Arrival<Mark>

const MAX_HELD_TABLES_BYTES = 500

/** No source connector restarts faster than this. */
const RESTART_MS = 500

export function mayRestartBetween(earlier: Pick<Stamp, 'timestamp'>, later: Pick<Stamp, 'timestamp'>): boolean {
  return (later.timestamp ?? 0) - (earlier.timestamp ?? 0) >= RESTART_MS
}

/** A stretch of one partition in which rows are in the source's order. A resend starts the next. */
export class Segment extends PagedLog<Mark> {
  readonly lane: Lane
  run = ''
  /** The first row that no transaction has gathered. */
  cursor = 0
  /** The mark of that row, while the segment is filed in the backlog under its transaction. */
  front: Mark | undefined
  frontOffset = 0n
  frontTimestamp: number | null = null
  /** The next segment that is filed under the same transaction. */
  sibling: Segment | undefined
  /** Whether it is filed, or about to be. */
  isTracked = false
  /** The rows that the transaction at the head has gathered from it. They are still held. */
  strand: Strand | undefined

  constructor(pool: PagePool<Mark>, lane: Lane) {
    super(pool, lane)
    this.lane = lane
  }

  get oldestOffset(): bigint | undefined {
    if (this.strand) return this.strand.first.offset
    if (this.front) return this.frontOffset
    return this.cursor < this.length ? this.at(this.cursor).offset : undefined
  }
}

/** One transaction's rows in one segment. */
export interface Strand {
  readonly segment: Segment
  readonly from: number
  to: number
  readonly first: Stamp
  last: Stamp
}

/** Snapshot rows that wait for the end of the snapshot. */
export interface HeldRows {
  readonly from: bigint
  /** `undefined` after a restart, if there were too many to store. */
  readonly tables: Set<string> | undefined
}

function lower(a: bigint, b: bigint | undefined): bigint {
  return b !== undefined && b < a ? b : a
}

/** One partition's held records, in plain queues: nothing is indexed by row or by transaction (G6). */
export class Lane {
  readonly origin: TopicPartition
  nextOffset: bigint
  newestTimestamp = -Infinity
  heldBytes = 0
  segments: Segment[] = []
  lastRow: Mark | undefined
  readonly markers: PagedQueue<Mark>
  /** BEGINs that have left `markers`, and whose transaction has not ended. */
  begins: Event[] = []
  readonly loose: PagedQueue<Mark>
  looseThrough: bigint
  readonly heldRows: PagedQueue<Mark>
  held: HeldRows | undefined
  /** Whether its latest data shows that the snapshot is over here. */
  isPastSnapshot = false
  isCut: boolean
  alignUntil: bigint | undefined
  readonly #lastWriting: { timestamp: number | null } = { timestamp: null }
  readonly #pool: PagePool<Mark>

  /** @param isFirstStart Whether nothing is remembered of the source, so that the offset is someone else's choice. */
  constructor(position: Position, isFirstStart: boolean, pool: PagePool<Mark>) {
    const memory = memoryOf(position)
    this.origin = position.origin
    this.nextOffset = position.resumeOffset
    this.markers = new PagedQueue(pool, this)
    this.loose = new PagedQueue(pool, this)
    this.heldRows = new PagedQueue(pool, this)
    this.looseThrough = BigInt(memory?.looseThrough ?? 0)
    this.held = memory?.held && {
      from: BigInt(memory.held.from),
      tables: memory.held.tables && new Set(memory.held.tables),
    }
    this.isCut = isFirstStart ? position.resumeOffset > 0n : memory?.isCut === true
    this.alignUntil = memory?.alignUntil === undefined ? undefined : BigInt(memory.alignUntil)
    this.#pool = pool
  }

  /** Returns the segment that took the row. */
  addRow(row: Event): Segment {
    const { mark } = row
    let segment = this.segments[this.segments.length - 1]
    if (!segment || this.#startsResend(row, segment)) this.segments.push((segment = new Segment(this.#pool, this)))
    if (segment.run === '') segment.run = mark.run
    segment.push(row)
    this.lastRow = mark
    this.#lastWriting.timestamp = row.timestamp
    return segment
  }

  /** The offset of the oldest row that is held, else of the next record. */
  get oldestRowOffset(): bigint {
    return this.segments.reduce((oldest, segment) => lower(oldest, segment.oldestOffset), this.nextOffset)
  }

  /** Whether it holds a row of a transaction after the one at the head. */
  get isAhead(): boolean {
    return this.segments.some((segment) => segment.front !== undefined)
  }

  get resumeOffset(): bigint {
    const marker = this.begins[0]?.offset ?? this.markers.frontOffset
    return lower(lower(lower(this.oldestRowOffset, marker), this.loose.frontOffset), this.held?.from)
  }

  /** `undefined` if there is nothing to remember, as for most partitions most of the time. */
  save(resumeOffset: bigint): PartitionMemory | undefined {
    const { held, isCut, alignUntil, looseThrough } = this
    const isAligning = alignUntil !== undefined
    if (looseThrough <= resumeOffset && !held && !isCut && !isAligning) return undefined
    const tables = held?.tables && [...held.tables]
    const fits = tables && Buffer.byteLength(JSON.stringify(tables)) <= MAX_HELD_TABLES_BYTES
    return {
      version: MEMORY_VERSION,
      ...(looseThrough > resumeOffset && { looseThrough: String(looseThrough) }),
      ...(held && { held: { from: String(held.from), ...(fits && { tables }) } }),
      ...(isCut && { isCut }),
      ...(isAligning && { alignUntil: String(alignUntil) }),
    }
  }

  /** Frees what has been consumed. */
  trim(): void {
    for (const queue of [this.markers, this.loose, this.heldRows]) queue.trim(queue.cursor)
    for (const segment of this.segments) segment.trim(segment.strand?.from ?? segment.cursor)
    if (this.segments.length > 1) {
      const newest = this.segments.at(-1)
      this.segments = this.segments.filter((it) => it === newest || it.strand || it.cursor < it.length)
    }
  }

  #startsResend(row: Event, segment: Segment): boolean {
    const { mark } = row
    const last = this.lastRow
    if (!last) return false
    const areNamed = mark.run !== '' && segment.run !== ''
    if (areNamed && mark.run !== segment.run) return true
    const step = mark.id === last.id ? 0 : (comparePositions(mark, last) ?? 1)
    if (step !== 0) return step < 0
    if (mark.id === last.id && mark.order <= last.order) return true
    // Rows that name no commit position would otherwise start a segment at every pause between transactions.
    if (mark.id !== last.id && mark.commit <= UNPLACED) return mark.place < last.place
    // With no header and no step back, only a pause can betray a restart.
    return !areNamed && mayRestartBetween(this.#lastWriting, row)
  }
}
