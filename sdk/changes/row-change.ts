import type { StructSchema } from '../schema.ts'
import type { Struct } from '../value.ts'

/** `read` is a row of a snapshot. */
export type Operation = 'create' | 'read' | 'update' | 'delete' | 'truncate'

/** One change to one row of a source's table, or the emptying of that table. Parts are read only when asked for. */
export interface RowChange {
  readonly operation: Operation
  /** `null` if the record does not say. For MongoDB it is the collection. */
  readonly table: string | null
  /** The table's schema. MySQL and MongoDB have none, and go by the database. */
  readonly namespace: string | null
  readonly database: string | null
  /** Everything that the source says about the change's origin. */
  readonly source: Struct
  /** The row as it was. Many sources leave it out, or fill in only its key and put zeros in the other fields. */
  readonly before: Struct | null
  /** The row as it is now. Some of its values may be placeholders: see `unavailableValueTest`. */
  readonly after: Struct | null
  /** The schema of both images. */
  readonly rowSchema: StructSchema | null
  /** Whether this is the `delete` or the `create` that an update of the row's key was split into. */
  readonly isKeyChange: boolean
  /**
   * Set if the source keeps its tables once for each business entity, as Fabric does. The change then concerns that
   * instance's rows alone, `key` names the columns that tell them apart, if any do, and an update may name only some.
   */
  readonly instance?: { readonly id: string; readonly key: readonly string[] }
}
