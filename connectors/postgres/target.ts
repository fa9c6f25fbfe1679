// What passes between the encoder, in the threads, and the writer. All of it is plain JSON data.
import type { EncodedRecord } from '../../sdk/index.ts'
import type { InstructionTarget } from './ddl/instructions.ts'
import { quoteTable, type QualifiedName, type TableName } from './names.ts'
import type { SqlType } from './sql-type.ts'

/** The encoder's question: what does this table look like? */
export interface Shape {
  readonly table: TableName
  /** Set if the table is named after its source. One that the source has been written to before then comes first. */
  readonly source?: string
  /** Set if a table that is created keeps its capitals. */
  readonly keepsCase?: true
  /** Fields that an earlier answer had no column for. Naming them makes a new question, and so a fresh answer. */
  readonly lacking?: readonly string[]
}

export interface PlannedColumn {
  readonly name: string
  readonly type: SqlType
  readonly isGenerated: boolean
  readonly hasDefault: boolean
  /** Set if it holds an enum: the SQL for that type, and its labels. */
  readonly enum?: { readonly type: string; readonly labels: readonly string[] } | null
  /** Set for an interval that keeps no seconds: its least field, such as `day`. */
  readonly leastField?: string | null | undefined
  /** The field that was written to it before it was renamed. */
  readonly formerField?: string
}

export interface Plan {
  /** Where the table is, or where it would be created. */
  readonly table: QualifiedName
  readonly exists: boolean
  /** Set for a partition: the table at the top. */
  readonly root?: QualifiedName
  readonly columns: readonly PlannedColumn[]
  readonly primaryKey: readonly string[]
  readonly hasParents: boolean
  /** Whether two of its rows may share a key for a moment. */
  readonly hasDeferrableKey?: boolean
  /** Whether the sink's session can write to it with triggers and foreign keys off. */
  readonly takesReplicaRole?: boolean
}

/** The default that a field's schema declares. */
export interface FieldDefault {
  readonly text: string
  /** Whether it is what Debezium also sends for a default that is a function, such as the epoch for `now()`. */
  readonly mayStandIn: boolean
}

export interface TargetColumn {
  readonly name: string
  /** The type that its values were encoded for. */
  readonly type: SqlType
  /** The type that the field's schema asks for. `null` if there is no schema. */
  readonly declared: SqlType | null
  readonly isRequired: boolean
  /** The name of its field, if that is another. */
  readonly field?: string
  readonly default?: FieldDefault
  /** Set if the source would not tell of a default. */
  readonly hidesDefault?: true
  /** Set if the source allows no null in it. */
  readonly isNotNull?: true
  /** Set if a value has come that the column would change unless it is widened to this. */
  readonly needs?: SqlType
}

/** The columns and the key of a source's table, as one of its change events shows them. */
export interface RowSchema {
  /** The same for schemas with the same fields, types and key. */
  readonly id: string
  /** In the source's order. A target travels with every run of records, so one that it has too is only its index there. */
  readonly columns: readonly (TargetColumn | number)[]
  /** The columns of the source's key. `null` if the record is keyed by something else. */
  readonly key: readonly string[] | null
  /** Set if the config names the key, which then need not be the source's. */
  readonly hasChosenKey?: true
  /** The table's columns that the config leaves out. */
  readonly excluded: readonly string[]
  /** Set where records come in no common order: one moment at which the source had this schema. */
  readonly at?: SourceMoment
}

/** The source's time, and for Postgres the place in its log. Either is `null` if the record does not give it. */
export type SourceMoment = readonly [time: number | null, lsn: number | null]

/** Tells one snapshot from the next, and where in it a row stands. */
export interface SnapshotMark {
  /** The place in the source's log at which it was taken, or `incremental`. */
  readonly id: string
  /** Tells the starts of the source apart. Debezium sends it from version 3.4 on. */
  readonly run: string | null
  readonly takenAt: number
  /** `last` ends a table, and `end` the whole snapshot. */
  readonly edge: 'first' | 'last' | 'end' | null
}

/** The source's table, for a change event that the sink applies as a replica. */
export interface Upstream {
  /** Its name, with the server's. */
  readonly table: string
  /** Debezium's name for the source, such as `postgresql`. */
  readonly connector: string
  /** Whether the effects of its triggers and cascades are in the events, and must not happen again. */
  readonly wantsReplicaRole: boolean
  /** Whether the user has said that the copy's triggers are meant to fire. */
  readonly firesTriggers: boolean
}

/**
 * `create`, `read` and `update` say what happened at the source, and `put` that the record does not tell. `leave` and
 * `arrive` are the halves of a row's move from one key to another. `alter` brings columns and no row.
 */
export type Action = 'create' | 'read' | 'update' | 'put' | 'delete' | 'leave' | 'arrive' | 'truncate' | 'alter'

/** What a target for Fabric's messages is for. A `purge` deletes every row of one instance. */
export type FabricRole = 'change' | 'republish' | 'purge'

/** A record's `data` is a line of COPY text with a value for each of `columns`, and its `key` one for each of `key`. */
export interface RowTarget {
  readonly action: Action
  readonly table: QualifiedName
  /** For `delete` and `leave`, what the row is found by. If there are none, there is nothing to delete. */
  readonly columns: readonly TargetColumn[]
  /** Empty if rows have no key, and are found by all of their values. */
  readonly key: readonly string[]
  /** The primary key that the encoder took the table to have. `null` if it did not matter. */
  readonly primaryKey: readonly string[] | null
  /** Set if nothing else may write to this table, because the user did not choose its name. */
  readonly source: string | null
  /** Set if the table is to lose every other column. */
  readonly allColumns?: readonly string[]
  /** Fields that were null, with neither a schema nor a column. They get no column, but may have one by now. */
  readonly nulls?: readonly string[]
  /** Set for a whole document, whose fields vary: a column that it has no field for is null. */
  readonly isDocument?: true
  /**
   * Set if its rows each have only some of `columns` and `nulls`. In `data` the key is then followed by pairs of fields:
   * a place in those two lists, taken as one, and the value there.
   */
  readonly isSparse?: boolean
  /** Columns that are left out because the source sent a placeholder. */
  readonly unavailable?: readonly string[]
  readonly fabric?: FabricRole
  readonly upstream?: Upstream
  readonly schema?: RowSchema
  readonly snapshot?: SnapshotMark
  /** For `delete` and `leave`: set if the key in `data` is followed by the rest of the row as it was. */
  readonly hasOldRow?: true
  /** For an `update` with no old row: set if it may have changed `key`, since that is more than the source's key. */
  readonly mayHaveMoved?: true
  /** For an `update`: set if it has no old row. Postgres sends one wherever two rows can share a key. */
  readonly isBlind?: true
  /** For an `update` or an `arrive` that has been applied before: set if a later change may have removed its row. */
  readonly mayBeGone?: true
  /** For a `create` or a `delete`: set if `data` ends with a {@link Stamp}. */
  readonly isStamped?: true
  /** For a stamped `create`, or the `put` of a flattened event: set if it is half of a key change. */
  readonly hasMoved?: true
}

/** Where a change stands in its source's log, for when no transaction topic tells. A part that is unknown is empty. */
export interface Stamp {
  readonly transaction: string
  readonly position: string
}

export function stamped(data: string, { transaction, position }: Stamp): string {
  return `${data}\t${transaction} ${position}`
}

export function stampOf({ data }: Item): Stamp {
  const [transaction = '', position = ''] = (data as string).slice((data as string).lastIndexOf('\t') + 1).split(' ')
  return { transaction, position }
}

export function unstamped(data: string): string {
  return data.slice(0, data.lastIndexOf('\t'))
}

/** The same for targets whose records' keys can be compared. */
export function keyPlace({ table, key }: RowTarget): string {
  return [quoteTable(table), ...key].join('\0')
}

export function sourceColumns({ schema, columns }: RowTarget): TargetColumn[] {
  return schema?.columns.flatMap((column) => (typeof column === 'number' ? (columns[column] ?? []) : column)) ?? []
}

/** A record's `key` is the event's id, and its `data` a JSON list with the parameters of each statement. */
export interface EventTarget {
  readonly action: 'event'
  readonly type: string
}

export type Target = RowTarget | EventTarget | InstructionTarget

export type Item = EncodedRecord<Target>
