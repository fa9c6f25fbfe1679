// What a database's catalog says about its schemas, types and tables. The source's event trigger writes these as JSON,
// and the sink reads its own catalog in the same form, so that the two can be compared.
import type { QualifiedName } from '../names.ts'
import type { SqlType } from '../sql-type.ts'

export interface SequenceDescription extends QualifiedName {
  readonly oid: number
  readonly type: string
  readonly start: string
  readonly increment: string
  readonly min: string
  readonly max: string
  readonly cache: string
  readonly cycles: boolean
  /** Whether it is dropped with the column. */
  readonly isOwned: boolean
}

export interface ColumnDescription {
  /** Stays the same when the column is renamed, and is never used again. */
  readonly number: number
  readonly name: string
  /** As `format_type` prints it. */
  readonly type: string
  /** Tells a type from another that has taken its name. */
  readonly typeOid: number
  readonly base: SqlType
  /** Set if it is not the type's own. */
  readonly collation: QualifiedName | null
  readonly isNotNull: boolean
  readonly isInherited: boolean
  /** The default, or what a generated column is computed from. */
  readonly expression: string | null
  readonly generated: 'STORED' | 'VIRTUAL' | null
  readonly identity: 'ALWAYS' | 'BY DEFAULT' | null
  readonly sequence: SequenceDescription | null
  /** The value that the rows which are older than the column have in it. */
  readonly storedDefault: string | null
}

export interface ConstraintDescription {
  readonly oid: number
  readonly name: string
  readonly form: 'primary key' | 'foreign key' | 'index' | 'other'
  /** Tells one that was replaced under its old name. */
  readonly digest: string
}

export interface KeyDescription {
  readonly name: string
  readonly columns: readonly string[]
  readonly isDeferrable: boolean
  readonly isDeferred: boolean
  readonly isInherited: boolean
}

export interface SchemaDescription {
  readonly kind: 'schema'
  readonly oid: number
  readonly name: string
}

export interface TableDescription extends QualifiedName {
  readonly kind: 'table'
  readonly oid: number
  readonly columns: readonly ColumnDescription[]
  readonly primaryKey: KeyDescription | null
  /** Its constraints and indexes. */
  readonly constraints: readonly ConstraintDescription[]
  /** Set on a partitioned table, such as `RANGE (day)`. */
  readonly partitionKey: string | null
  /** Set on a partition, such as `FOR VALUES IN (1, 2)`. */
  readonly bound: string | null
  readonly parents: readonly (QualifiedName & { readonly oid: number })[]
}

export interface TypeDescription extends QualifiedName {
  readonly kind: 'type'
  readonly oid: number
  readonly form: 'enum' | 'domain' | 'composite' | 'range'
  /** An enum's, in their order. */
  readonly labels: readonly { readonly oid: number; readonly label: string }[]
  /** A composite's. */
  readonly columns: readonly ColumnDescription[]
  /** What a domain or a range is built on. */
  readonly base: string | null
  /** The rest are a domain's. */
  readonly collation: QualifiedName | null
  readonly isNotNull: boolean
  readonly expression: string | null
  readonly constraints: readonly ConstraintDescription[]
}

export type Description = SchemaDescription | TableDescription | TypeDescription

/** What one statement at the source did to one object. `before` is `null` if it is new, and `after` if it is gone. */
export interface Change<Described extends Description = Description> {
  readonly before: Described | null
  readonly after: Described | null
  /** Whether all of the table's rows follow, to replace those of the copy. */
  readonly isRefilled: boolean
}

export function changesOf<Kind extends Description['kind']>(
  kind: Kind,
  changes: readonly Change[],
): Change<Extract<Description, { kind: Kind }>>[] {
  return changes.filter(({ before, after }) => (after ?? before)?.kind === kind) as never
}

export const fullName = ({ schema, name }: QualifiedName): string => `${schema}.${name}`

/** Puts each table after those of its ancestors that are in the list. */
export function parentsFirst<Item>(items: readonly Item[], tableOf: (item: Item) => TableDescription | null): Item[] {
  const unplaced = new Map(items.map((item) => [tableOf(item)?.oid, item]))
  const placed: Item[] = []
  const place = (oid: number | undefined): void => {
    const item = unplaced.get(oid)
    if (item === undefined) return
    unplaced.delete(oid)
    for (const parent of tableOf(item)?.parents ?? []) place(parent.oid)
    placed.push(item)
  }
  for (const oid of [...unplaced.keys()]) place(oid)
  return placed
}
