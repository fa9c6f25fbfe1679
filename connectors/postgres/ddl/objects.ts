// Statements and comparisons that tables and types have in common.
import { quote, quoteTable, type QualifiedName } from '../names.ts'
import type { ConstraintDescription } from './description.ts'

export function moveStatements(kind: 'TABLE' | 'TYPE', from: QualifiedName, to: QualifiedName): string[] {
  const moved = { schema: to.schema, name: from.name }
  return [
    ...(from.schema === to.schema ? [] : [`ALTER ${kind} ${quoteTable(from)} SET SCHEMA ${quote(to.schema)}`]),
    ...(from.name === to.name ? [] : [`ALTER ${kind} ${quoteTable(moved)} RENAME TO ${quote(to.name)}`]),
  ]
}

/** Each gets a schema of its own, so that neither its name nor those of its indexes and sequences can collide. */
export function moveAside(kind: 'TABLE' | 'TYPE', current: QualifiedName & { readonly oid: number }): string[] {
  const schema = `penstock_dropped_${current.oid}`
  return [`CREATE SCHEMA IF NOT EXISTS ${quote(schema)}`, ...moveStatements(kind, current, { ...current, schema })]
}

/**
 * The constraints that the source has dropped, replaced or renamed, and that the copy still has. Retyping a column
 * gives its constraints new oids, and renaming one gives them new digests, so only both together mean a new one.
 */
export function vanished(
  before: readonly ConstraintDescription[],
  after: readonly ConstraintDescription[],
  current: readonly ConstraintDescription[],
): (ConstraintDescription & { readonly newName?: string })[] {
  return before.flatMap((old) => {
    if (!current.some(({ name, form }) => name === old.name && form === old.form)) return []
    const kept = after.find(({ oid, name, digest }) => oid === old.oid || (name === old.name && digest === old.digest))
    if (!kept) return old
    return kept.name === old.name ? [] : { ...old, newName: kept.name }
  })
}
