// What the sink remembers of each table that it has written. The JSON is a stored format: see the Postgres guide.
import type { Table } from '../database/catalog.ts'
import type { Connection } from '../database/connection.ts'
import { lockForDdl } from '../database/locks.ts'
import { refuseLaterFormat } from '../database/own-tables.ts'
import type { Row, Statement } from '../database/statement.ts'
import type { Transaction } from '../database/transaction.ts'
import { literal, quoteTable } from '../names.ts'
import type { SqlType } from '../sql-type.ts'
import type { SourceMoment } from '../target.ts'

/** A column of the target. One that is dropped and added again has the same name and another number. */
export interface ColumnId {
  readonly name: string
  readonly number: number
}

/** A field of the source's rows, and the column that it was written to. */
export interface StoredField extends ColumnId {
  readonly field: string
  readonly declared: SqlType | null
  /** The column's own type at the time. */
  readonly type: SqlType
  readonly isNotNull: boolean
  /** Whether a change has had it. Only snapshots have the generated columns of Postgres. */
  readonly isStreamed: boolean
}

export interface StoredSchema {
  readonly id: string
  readonly fields: readonly StoredField[]
  readonly key: readonly string[] | null
  /** Whether the last rows with this schema were changes, and not a snapshot's. */
  readonly isStreamed: boolean
  /** Fields that the source has stopped sending, and whose columns are still there. */
  readonly dropped: readonly StoredField[]
  /** The other columns that no field was written to. */
  readonly unfed: readonly ColumnId[]
  /** The ids of the schemas before it, newest first. */
  readonly earlier: readonly string[]
  readonly at?: SourceMoment
}

/** How far the rows of one snapshot of a table have come. */
export interface Progress {
  /** Whether a row has come that is neither its first nor its last. */
  readonly hasMiddle: boolean
  readonly hasTableEnded: boolean
}

export interface StoredSnapshot extends Progress {
  readonly id: string
  readonly run: string | null
  readonly takenAt: number
  /** When its last row came, give or take a few seconds. */
  readonly seenAt: number
  /** No transaction before this one has written a row of it. */
  readonly since: string
  /** The id under which its first row came. */
  readonly firstId: string | null
  readonly hasEnded: boolean
  /** Whether changes have followed it. */
  readonly isPast: boolean
  /** Whether it is known to hold the whole table: that was empty, or it is a new attempt at one that did. */
  readonly isWhole: boolean
  /** Whether the table has rows from before it, whose fate is yet to be decided. */
  readonly isPending: boolean
  /** By id, the snapshots that it replaces because they seem to have broken off. */
  readonly replaces?: Readonly<Record<string, Progress>>
  /** Set if the table has no key: the columns by which rows are alike. */
  readonly alikeBy?: readonly string[]
}

/**
 * Which deletes of a key may mean the wrong one of two rows: those of the same source transaction that bring a whole old
 * row, any of that transaction, or, where records name no transaction, any at all.
 */
export type Suspicion = 'if whole' | 'any' | 'lasting'

/** The keys that were taken when a source transaction brought rows to them. */
export interface SharedKeysOf {
  readonly transaction: string
  readonly keys: readonly (readonly [key: string, Suspicion])[]
}

export interface SourceState {
  readonly schema?: StoredSchema
  readonly snapshot?: StoredSnapshot
}

export interface TableState {
  /** `null` after the connector's offsets were reset: the table will be filled anew, and need not be there. */
  readonly oid: number | null
  /** Whether the sink created it. */
  readonly isCreated: boolean
  /** By the source's table. */
  readonly sources: Readonly<Record<string, SourceState>>
  /** By topic, partition and source table. */
  readonly sharedKeys?: Readonly<Record<string, SharedKeysOf>>
}

/** For each column, by number, the field that was last written to it. */
export function formerFields(state: TableState | undefined, table: Table): Map<number, string> {
  const sources = state?.oid === table.oid ? Object.values(state.sources) : []
  return new Map(sources.flatMap(({ schema }) => schema?.fields ?? []).map(({ number, field }) => [number, field]))
}

/** Tasks that share a table share its state, so one that is to be changed is first locked and read afresh. */
export class TableStates {
  readonly table: string
  readonly #connector: string
  /** By the quoted name of the table. */
  readonly #committed = new Map<string, TableState>()
  readonly #changed = new Map<string, TableState>()
  readonly #locked = new Set<string>()

  constructor(table: string, connector: string) {
    this.table = table
    this.#connector = connector
  }

  async load(connection: Connection): Promise<void> {
    const sql = `SELECT target, state, version FROM ${this.table} WHERE connector = $1`
    this.#adopt(await connection.query({ sql, values: [this.#connector] }))
  }

  /** Forgets what a transaction that did not commit has changed. */
  begin(): void {
    this.#changed.clear()
    this.#locked.clear()
  }

  get(target: string): TableState | undefined {
    return this.#changed.get(target) ?? this.#committed.get(target)
  }

  all(): Map<string, TableState> {
    return this.#changed.size === 0 ? this.#committed : new Map([...this.#committed, ...this.#changed])
  }

  async lock(transaction: Transaction, target: string): Promise<TableState | undefined> {
    if (!this.#locked.has(target)) {
      const sql = `SELECT target, state, version FROM ${this.table} WHERE connector = $1 AND target = $2`
      const read = { sql, values: [this.#connector, target], isReused: true }
      const rows = await transaction.flush(lockForDdl(`state of ${this.#connector}`), read)
      this.#committed.delete(target)
      this.#adopt(rows)
      this.#locked.add(target)
    }
    return this.get(target)
  }

  /** The state must be locked. */
  set(target: string, state: TableState): void {
    this.#changed.set(target, state)
  }

  /** The state must be locked, and be there. */
  setSource(target: string, source: string, change: SourceState): void {
    const state = this.get(target)
    if (state)
      this.set(target, { ...state, sources: { ...state.sources, [source]: { ...state.sources[source], ...change } } })
  }

  /** The source tables that any connector has written to a table. */
  async sourcesOf(transaction: Transaction, target: string): Promise<string[]> {
    const rows = await transaction.flush({
      sql: `SELECT json_object_keys(state::json -> 'sources') FROM ${this.table} WHERE connector <> $1 AND target = $2`,
      values: [this.#connector, target],
      isReused: true,
    })
    return [...new Set([...Object.keys(this.get(target)?.sources ?? {}), ...rows.flatMap(([source]) => source ?? [])])]
  }

  /** Whether the table's state was last stored before the table was created. */
  async predates(transaction: Transaction, table: Table): Promise<boolean> {
    const rows = await transaction.flush({
      sql: `SELECT FROM ${this.table} stored, pg_type made
        WHERE connector = $1 AND target = $2 AND made.typrelid = $3 AND age(made.xmin) < age(stored.xmin)`,
      values: [this.#connector, quoteTable(table), String(table.oid)],
    })
    return rows.length > 0
  }

  /** SQL with which an operator has the sink take a table as it is. */
  forgetting(target: string, part: 'sources' | 'sharedKeys' = 'sources'): string {
    return `UPDATE ${this.table} SET state = jsonb_set(state::jsonb, '{${part}}', '{}') WHERE target = ${literal(target)}`
  }

  save(): Statement[] {
    return [...this.#changed].map(([target, state]) => ({
      sql: `INSERT INTO ${this.table} (connector, target, state) VALUES ($1, $2, $3)
        ON CONFLICT (connector, target) DO UPDATE SET state = excluded.state`,
      values: [this.#connector, target, JSON.stringify(state)],
      isReused: true,
    }))
  }

  committed(): void {
    for (const [target, state] of this.#changed) this.#committed.set(target, state)
    this.begin()
  }

  #adopt(rows: readonly Row[]): void {
    for (const [target, state, version] of rows) {
      refuseLaterFormat(this.table, version)
      this.#committed.set(target ?? '', JSON.parse(state ?? '') as TableState)
    }
  }
}
