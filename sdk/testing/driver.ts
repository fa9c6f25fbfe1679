import type { RawConfig, RawRecord, SinkDefinition, SinkRecord } from '../index.ts'

type Awaitable<T> = T | Promise<T>

/** What the kit writes and reads back. Its record has the key `{ id }` and the value `{ id, text }`, with schemas. */
export interface Row {
  readonly id: number
  /** `null` stands for a tombstone. */
  readonly text: string | null
}

export interface Address {
  readonly host: string
  readonly port: number
}

export interface TargetSetup {
  /** The topic of this check's records. It is unique, and safe as the name of a table, an index or a file. */
  readonly topic: string
  /**
   * Opens a TCP relay to a server and gives its address. Put that address in the sink's config: the kit then causes
   * outages, lost replies and stalls by itself. Read back from the server directly.
   */
  readonly relay: (server: Address) => Promise<Address>
}

/** An empty table, index, folder or server, made for one check. */
export interface TestTarget {
  /** The sink's settings. */
  readonly config: RawConfig
  /** Everything that the target holds by now. A target that keeps every record gives them in the order stored. */
  read(): Awaitable<readonly Row[]>
  /** For a target that is not behind a relay: begins an outage, and gives the function that ends it. */
  interrupt?(): Awaitable<() => Awaitable<void>>
  close?(): Awaitable<void>
}

export type CheckId =
  | 'order'
  | 'text'
  | 'transactions'
  | 'tombstones'
  | 'replay'
  | 'bad-record'
  | 'no-tolerance'
  | 'outage'
  | 'lost-reply'
  | 'abort'
  | 'checkpoint'
  | 'atomic'
  | 'fence'
  | 'siblings'
  | 'leaks'

/** The fields of a record to replace. Unless `raw` is given, the bytes are those of a string, or else JSON. */
type RecordChanges = Partial<SinkRecord> & { readonly raw?: RawRecord }

/** Tells the kit what a sink promises, and how to see what it did. */
export interface SinkDriver {
  readonly sink: SinkDefinition
  /**
   * - `exactly-once`: it has `claim`, and stores the checkpoint atomically with the data.
   * - `converges`: records may be written again, and that leaves no trace.
   * - `at-least-once`: records may show twice.
   */
  readonly guarantee: 'exactly-once' | 'converges' | 'at-least-once'
  /** Whether the target is a log, or holds one row for each key. */
  readonly keeps: 'every-record' | 'latest-by-key'
  /** What a tombstone does. By default a log keeps it, and a keyed target deletes the row. */
  readonly tombstones?: 'keep' | 'delete' | 'ignore'
  createTarget(setup: TargetSetup): Awaitable<TestTarget>
  /** Reshapes the kit's record for a sink that reads something else, such as Debezium envelopes. */
  record?(standard: SinkRecord, row: Row): RecordChanges
  /** Spoils a record, so that the sink or its target will never take it. */
  badRecord?(record: SinkRecord): RecordChanges
  /** Checks that do not apply, such as `bad-record` and `no-tolerance` for a sink that takes anything. */
  readonly except?: readonly CheckId[]
  /** How long one call to the sink, or one recovery, may take. 30 s by default. */
  readonly timeoutMs?: number
}
