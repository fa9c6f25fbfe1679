import type { SchemaAndValue } from '../record.ts'
import type { StructSchema } from '../schema.ts'
import type { Struct } from '../value.ts'
import type { SourceTable } from './source-table.ts'

/** `read` is a row of a snapshot. */
export type Operation = 'create' | 'read' | 'update' | 'delete' | 'truncate'

/**
 * One change to one row of a source's table. Parts are read only when asked for.
 *
 * A `truncate` removes the rows of its own {@link SourceTable} that came before it: never those of another table that
 * shares their place in the target, and never a row with a later {@link position}.
 */
export interface RowChange extends SourceTable {
  readonly operation: Operation
  /** Everything that the source says about the change's origin. */
  readonly source: Struct
  /**
   * What tells the row from the others of its table, from the record's key or from the message. It is the key that a
   * `delete` vacates, and that any other change writes to. Its value is `null` if the table has no key.
   */
  readonly key: SchemaAndValue
  /**
   * Where the change lies in its source's log, below `POSITION_LIMIT`; `null` if the record does not say. Within one
   * partition the later offset is the newer change. Between partitions, which a row's changes span once their number
   * has changed, it is the higher position. Changes may tie, and positions start afresh when the source is replaced.
   */
  readonly position: bigint | null
  /** The row as it was. Many sources leave it out, or put zeros in all but its key: see `formerRow`. */
  readonly before: Struct | null
  /** The row as it is now. A placeholder in it stands for the value that the row had: see `unavailableValueTest`. */
  readonly after: Struct | null
  /** The schema of both images. */
  readonly rowSchema: StructSchema | null
  /** Whether a column that `after` lacks is unchanged. Otherwise the table no longer has that column. */
  readonly isPartial: boolean
  /**
   * Whether this is the `delete` or the `create` that an update of the row's key was split into. An `update` never
   * changes the key. The halves have one position, and may lie in different partitions.
   */
  readonly isKeyChange: boolean
  /** On the `create` of a key change: the key that the row had, under which its unchanged values are stored. */
  readonly formerKey: SchemaAndValue | null
  /**
   * Set if the source keeps its tables once for each business entity, as Fabric does. The change then concerns that
   * instance's rows alone, and `key` names the columns that tell them apart, if any do.
   */
  readonly instance?: { readonly id: string; readonly key: readonly string[] }
}
