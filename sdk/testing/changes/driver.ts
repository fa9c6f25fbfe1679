import type { RawConfig, SinkDefinition, SourceTable } from '../../index.ts'

type Awaitable<T> = T | Promise<T>

/** A table `(id int primary key, title text, body text, code int)` of a Postgres source, and the topic of its changes. */
export interface TestTable extends SourceTable {
  readonly server: string
  readonly database: string
  readonly namespace: string
  readonly table: string
  readonly topic: string
}

/** A column that a row lacks counts as null. Numbers may come back as text. */
export type TableRow = Readonly<Record<string, unknown>>

export interface ChangeTarget {
  /** The sink's settings. */
  readonly config: RawConfig
  /** The rows that the target has where it keeps this table, in any order. */
  read(table: TestTable): Awaitable<readonly TableRow[]>
  close?(): Awaitable<void>
}

export type ChangeCheckId =
  | 'rows'
  | 'large-value'
  | 'lost-value'
  | 'key-change'
  | 'truncate'
  | 'two-sources'
  | 'two-schemas'
  | 'added-partition'
  | 'replaced-source'
  | 'dropped-column'
  | 'filled-column'
  | 'renamed-column'
  | 'keyless'
  | 'second-snapshot'
  | 'other-key'

/** Tells the kit how to see what a sink for change events did. */
export interface ChangeDriver {
  readonly sink: SinkDefinition
  /** A sink that `converges` is given records again. One that is `exactly-once` is only restarted. */
  readonly guarantee: 'exactly-once' | 'converges'
  /**
   * Makes an empty target for one check.
   *
   * @param name Is unique, and safe in the name of a table, an index or a path. The check's tables have it in theirs.
   */
  createTarget(name: string): Awaitable<ChangeTarget>
  /** The settings that make the sink find rows by this column, in place of their key. Without it, `other-key` is left out. */
  keyedBy?(column: string): RawConfig
  readonly except?: readonly ChangeCheckId[]
  /** How long one call to the sink, or one recovery, may take. 30 s by default. */
  readonly timeoutMs?: number
}
