// The statements that create a table on the copy, follow a change to it, or move it aside.
import { quote, quoteTable, type QualifiedName } from '../names.ts'
import {
  attributeStatements,
  columnStatements,
  defaultOf,
  generationOf,
  identityOf,
  sequenceStatements,
  typeOf,
} from './columns.ts'
import type { Change, ColumnDescription, KeyDescription, TableDescription } from './description.ts'
import type { Fragments } from './fragments.ts'
import { moveStatements, vanished } from './objects.ts'

function keyClause({ columns, isDeferrable, isDeferred }: KeyDescription): string {
  const timing = `${isDeferrable ? ' DEFERRABLE' : ''}${isDeferred ? ' INITIALLY DEFERRED' : ''}`
  return `PRIMARY KEY (${columns.map(quote).join(', ')})${timing}`
}

const namedKey = (key: KeyDescription): string => `CONSTRAINT ${quote(key.name)} ${keyClause(key)}`

function definition(column: ColumnDescription, sql: Fragments): string {
  const value = defaultOf(column, sql)
  const parts = [
    `${quote(column.name)} ${typeOf(column, sql)}`,
    value !== null && `DEFAULT ${value}`,
    column.generated && generationOf(column, sql),
    column.identity && identityOf(column, sql),
    column.isNotNull && 'NOT NULL',
  ]
  return parts.filter(Boolean).join(' ')
}

/** They can be run twice. */
export function createTable(table: TableDescription, sql: Fragments): string[] {
  const { columns, primaryKey, parents, bound, partitionKey } = table
  const sequences = columns.map((column) => sequenceStatements(table, column, sql))
  const parts = [
    ...columns.flatMap((column) => (column.isInherited ? [] : definition(column, sql))),
    ...(primaryKey && !primaryKey.isInherited ? [namedKey(primaryKey)] : []),
  ]
  const list = `(${parts.map((part) => `\n  ${part}`).join(',')})`
  const parentNames = parents.map(quoteTable).join(', ')
  const clauses = [
    `CREATE TABLE IF NOT EXISTS ${quoteTable(table)}`,
    bound === null ? list : `PARTITION OF ${parentNames}${parts.length > 0 ? ` ${list}` : ''} ${sql.bound(bound)}`,
    bound === null && parents.length > 0 && `INHERITS (${parentNames})`,
    partitionKey !== null && `PARTITION BY ${sql.partitionKey(partitionKey)}`,
  ]
  const inherited = columns.filter(({ isInherited, generated }) => isInherited && !generated)
  return [
    ...sequences.flatMap(({ create }) => create),
    clauses.filter(Boolean).join(' '),
    ...sequences.flatMap(({ own }) => own),
    ...inherited.flatMap((column) =>
      attributeStatements(table, [undefined, column, { ...column, expression: null, isNotNull: false }], sql),
    ),
  ]
}

/** The copy must lose what the source has lost, or it would refuse rows that the source now takes. */
export function constraintStatements({ before, after }: Change<TableDescription>, current: TableDescription): string[] {
  const alter = `ALTER TABLE ${quoteTable(current)}`
  return vanished(before?.constraints ?? [], after?.constraints ?? [], current.constraints).flatMap(
    ({ name, form, newName }) => {
      const index = quoteTable({ schema: current.schema, name })
      if (newName !== undefined) {
        const rename = form === 'index' ? `ALTER INDEX ${index} RENAME` : `${alter} RENAME CONSTRAINT ${quote(name)}`
        return `${rename} TO ${quote(newName)}`
      }
      if (form === 'primary key') return []
      return form === 'index' ? `DROP INDEX ${index} CASCADE` : `${alter} DROP CONSTRAINT ${quote(name)} CASCADE`
    },
  )
}

function leaveParent(table: TableDescription, parent: QualifiedName): string {
  return table.bound === null
    ? `ALTER TABLE ${quoteTable(table)} NO INHERIT ${quoteTable(parent)}`
    : `ALTER TABLE ${quoteTable(parent)} DETACH PARTITION ${quoteTable(table)}`
}

function parentStatements(
  [before, after, current]: readonly [TableDescription | null, TableDescription, TableDescription],
  sql: Fragments,
): string[] {
  const isHeld = (parent: QualifiedName): boolean => current.parents.some((it) => quoteTable(it) === quoteTable(parent))
  const lackedBy = (table: TableDescription | null, parents: TableDescription['parents']): QualifiedName[] =>
    parents.filter(({ oid }) => !table?.parents.some((parent) => parent.oid === oid))
  const join = (parent: QualifiedName): string =>
    after.bound === null
      ? `ALTER TABLE ${quoteTable(after)} INHERIT ${quoteTable(parent)}`
      : `ALTER TABLE ${quoteTable(parent)} ATTACH PARTITION ${quoteTable(after)} ${sql.bound(after.bound)}`
  return [
    ...lackedBy(after, before?.parents ?? [])
      .filter(isHeld)
      .map((parent) => leaveParent({ ...after, bound: current.bound }, parent)),
    ...lackedBy(before, after.parents)
      .filter((parent) => !isHeld(parent))
      .map(join),
  ]
}

/** The key by its columns' numbers, which a rename leaves alone. */
function keyIdentity({ primaryKey, columns }: TableDescription): string | null {
  const numberOf = (name: string): string => String(columns.find((column) => column.name === name)?.number)
  return primaryKey && keyClause({ ...primaryKey, columns: primaryKey.columns.map(numberOf) })
}

/**
 * Does to the copy's table what was done to the source's, as far as it is not done yet. What the source did not change
 * stays as the copy has it.
 */
export function alterTable(
  { before, after, isRefilled }: Change<TableDescription> & { readonly after: TableDescription },
  current: TableDescription,
  sql: Fragments,
): string[] {
  const alter = `ALTER TABLE ${quoteTable(after)}`
  const { structure, attributes } = columnStatements(
    { table: after, before: before?.columns ?? [], after: after.columns, current: current.columns, isRefilled },
    sql,
  )
  const [wanted, held] = [after.primaryKey, current.primaryKey]
  const isKeyChanged = !before || keyIdentity(before) !== keyIdentity(after)
  // A key goes with a column that is dropped, even if another column takes that name.
  const losesKey = held?.columns.some((name) => structure.includes(`${alter} DROP ${quote(name)}`))
  const isRekeyed = isKeyChanged && (losesKey === true || (held && keyClause(held)) !== (wanted && keyClause(wanted)))
  return [
    ...moveStatements('TABLE', current, after),
    ...(isRekeyed && held ? [`${alter} DROP CONSTRAINT ${quote(held.name)} CASCADE`] : []),
    ...structure,
    ...attributes,
    ...(isRekeyed && wanted ? [`${alter} ADD ${namedKey(wanted)}`] : []),
    ...parentStatements([before, after, current], sql),
  ]
}

/** What lets a table that is moved aside stand alone. */
export function releaseTable(current: TableDescription): string[] {
  return [
    ...current.parents.map((parent) => leaveParent(current, parent)),
    ...current.constraints
      .filter(({ form }) => form === 'foreign key')
      .map(({ name }) => `ALTER TABLE ${quoteTable(current)} DROP CONSTRAINT ${quote(name)}`),
  ]
}
