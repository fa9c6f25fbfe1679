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
  solo: 6,
  /** Data with no place but its offset: an incremental snapshot's row, or a record that is no change event. */
  loose: 7,
} as const
export type Kind = (typeof Kind)[keyof typeof Kind]

/** How a source spells positions in its log. It decides what `stream` and `commit` of a {@link Mark} hold. */
export const Dialect = {
  none: 0,
  /** `commit` is the commit's LSN on END, and the LSN of the commit before on a row. */
  postgres: 1,
  /** MySQL and MariaDB. `stream` is the server, and `commit` its transaction number. */
  gtid: 2,
  /** MySQL and MariaDB without GTIDs. `stream` is the file, and `commit` the position in it. */
  binlog: 3,
  /** `stream` is the first part of the commit LSN, and `commit` the rest. */
  sqlServer: 4,
  /**
   * Oracle, and any other id that has no position in it. Only rows have one, and transactions can share it. `stream` is
   * the redo thread and `commit` the commit SCN, or else the best that the row offers, down to {@link UNPLACED}.
   */
  oracle: 5,
} as const
export type Dialect = (typeof Dialect)[keyof typeof Dialect]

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

/** The table under which logical messages are counted. Debezium's default topic for them ends in this word. */
export const MESSAGES = 'message'

export const NO_POSITION = -1n

/** The position that all rows share whose source gives none. */
export const UNPLACED = 0n

/** A point in a source's log. */
export interface LogPosition {
  readonly dialect: Dialect
  readonly stream: string
  readonly commit: bigint
}

/** A record's place in the source's history. Every mark has every field, so that the code reading them stays fast. */
export interface Mark extends LogPosition {
  readonly kind: Kind
  readonly trait: Trait
  /** The transaction, spelled alike on BEGIN, rows and END. */
  readonly id: string
  /** A row's own position. Unlike its numbers it is the same in every run, but neighbours can share it. */
  readonly place: bigint
  /** `total_order` */
  readonly order: number
  /** `data_collection_order` */
  readonly tableOrder: number
  readonly table: string
  /** Tells one start of the source connector from the next. Empty before Debezium 3.4, and on logical messages. */
  readonly run: string
  readonly source: string
  /** The source's own time, in milliseconds since the epoch. 0 if unknown. */
  readonly time: number
  /** On END: the tables, and how many rows each has. */
  readonly tables: readonly string[]
  readonly counts: readonly number[]
}

/** A plain copy. A mark that came through a thread cannot be spread, and keeps its whole run in memory. */
export function copyOf(mark: Mark): Mark {
  const { kind, trait, dialect, id, stream, commit, place, order, tableOrder, table, run, source, time } = mark
  const { tables, counts } = mark
  return {
    kind,
    trait,
    dialect,
    id,
    stream,
    commit,
    place,
    order,
    tableOrder,
    table,
    run,
    source,
    time,
    tables,
    counts,
  }
}

export const NOTHING: readonly never[] = []

export const BLANK_MARK: Mark = {
  kind: Kind.loose,
  trait: Trait.none,
  dialect: Dialect.none,
  id: '',
  stream: '',
  commit: NO_POSITION,
  place: 0n,
  order: 0,
  tableOrder: 0,
  table: '',
  run: '',
  source: '',
  time: 0,
  tables: NOTHING,
  counts: NOTHING,
}
