import type { Arrival } from '../contract.ts'
import { byTime } from '../sources/opaque.ts'
import { NO_POSITION, type Located } from '../sources/source.ts'

/** What a record is to the sequencer. */
export const Kind = {
  /** A change inside a source transaction. */
  row: 0,
  begin: 1,
  end: 2,
  tombstone: 3,
  heartbeat: 4,
  /** A row of an initial or blocking snapshot. */
  snapshot: 5,
  /** An event outside any transaction that has a position in the log: DDL, MySQL's truncate, a logical message. */
  event: 6,
  /** Data with no place but its offset: an incremental snapshot's row, or a record that is no change event. */
  loose: 7,
} as const
export type Kind = (typeof Kind)[keyof typeof Kind]

export const Trait = {
  none: 0,
  /** The delete with which a key change begins. */
  leavesKey: 1,
  /** The insert with which it ends. */
  takesKey: 2,
  truncate: 3,
  schemaChange: 4,
  message: 5,
  firstOfSnapshot: 6,
  lastOfTable: 7,
  lastOfSnapshot: 8,
  /** A streamed change that names no transaction. */
  unattributed: 9,
} as const
export type Trait = (typeof Trait)[keyof typeof Trait]

/** A record's place in the source's history. Every mark has every field, so that the code reading them stays fast. */
export interface Mark extends Located {
  readonly kind: Kind
  readonly trait: Trait
  /** Of the change's table, operation and images, before any transform. With `place` it is the change's identity. */
  readonly digest: bigint
  /** Whether the record has a Kafka key, which sends every copy of it to one partition. */
  readonly hasKey: boolean
  /** Whether another change may have the same identity. */
  readonly mayHaveTwin: boolean
  /** Set on a table's second row, if the source's release skips the rest of a place when it restarts there. */
  readonly skipsRest: boolean
  /** `total_order` */
  readonly order: number
  /** `data_collection_order` */
  readonly tableOrder: number
  readonly table: string
  /** Tells one start of the source connector from the next. Empty before Debezium 3.4, and on logical messages. */
  readonly start: string
  /** The source connector's own name. */
  readonly server: string
  /** The source's own time, in milliseconds since the epoch. 0 if unknown. */
  readonly time: number
  /** A row's microseconds beyond `time`. -1 if unknown. */
  readonly micros: number
  /** On END: the tables, and how many rows each has. */
  readonly tables: readonly string[]
  readonly counts: readonly number[]
}

export type Marked = Arrival<Mark>

export const NOTHING: readonly never[] = []

export const BLANK_MARK: Mark = {
  kind: Kind.loose,
  trait: Trait.none,
  source: byTime,
  id: '',
  stream: '',
  commit: NO_POSITION,
  previous: NO_POSITION,
  place: 0n,
  digest: 0n,
  hasKey: false,
  mayHaveTwin: false,
  skipsRest: false,
  order: 0,
  tableOrder: 0,
  table: '',
  start: '',
  server: '',
  time: 0,
  micros: -1,
  tables: NOTHING,
  counts: NOTHING,
}

/** Negative if `a` is the earlier. `undefined` if they are not counted on one scale, or if either has no position. */
export function comparePositions(a: Pick<Mark, 'stream' | 'commit'>, b: typeof a): number | undefined {
  const [one, other] = [a.commit, b.commit]
  if (a.stream !== b.stream || one === NO_POSITION || other === NO_POSITION) return undefined
  return one < other ? -1 : one > other ? 1 : 0
}
