import type { Struct } from '../value.ts'

export interface ColumnDefinition {
  readonly name: string
  /** In the source's own words. */
  readonly type: string | null
  /** How the source wants it to be searched. */
  readonly tags: readonly string[]
}

/** A change to what a source's table is. Columns that it does not name stay as they are. */
export interface TableChange {
  readonly operation: 'define' | 'drop'
  readonly table: string
  readonly database: string | null
  readonly source: Struct
  /** Those that are new, or have changed. */
  readonly columns: readonly ColumnDefinition[]
  readonly removedColumns: readonly string[]
}
