// What passes between the encoder, in the threads, and the writer. All of it is plain JSON data.
import type { EncodedRecord } from '../../sdk/index.ts'
import type { QualifiedName, TableName } from './names.ts'
import type { SqlType } from './sql-type.ts'

/** The encoder's question: what does this table look like? */
export interface Shape {
  readonly table: TableName
  /** Fields that an earlier answer had no column for. Naming them makes a new question, and so a fresh answer. */
  readonly lacking?: readonly string[]
}

export interface PlannedColumn {
  readonly name: string
  readonly type: SqlType
  readonly isGenerated: boolean
  readonly hasDefault: boolean
}

export interface Plan {
  /** Where the table is, or where it would be created. */
  readonly table: QualifiedName
  readonly exists: boolean
  readonly columns: readonly PlannedColumn[]
  readonly primaryKey: readonly string[]
  readonly hasParents: boolean
}

export interface TargetColumn {
  readonly name: string
  /** The type that its values were encoded for. */
  readonly type: SqlType
  /** The type that the field's schema asks for. `null` if there is no schema. */
  readonly declared: SqlType | null
  readonly isRequired: boolean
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
  /** Columns that are left out because the source sent a placeholder. */
  readonly unavailable?: readonly string[]
  readonly fabric?: FabricRole
}

/** A record's `key` is the event's id, and its `data` a JSON list with the parameters of each statement. */
export interface EventTarget {
  readonly action: 'event'
  readonly type: string
}

export type Target = RowTarget | EventTarget

export type Item = EncodedRecord<Target>
