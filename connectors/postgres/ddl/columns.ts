// The statements that bring the columns of a table on the copy in line with a change at the source.
import { FatalError } from '../../../sdk/index.ts'
import { literal, quote, quoteTable, type QualifiedName } from '../names.ts'
import type { ColumnDescription, SequenceDescription } from './description.ts'
import type { Fragments } from './fragments.ts'

export const collate = (collation: QualifiedName | null): string =>
  collation ? ` COLLATE ${quoteTable(collation)}` : ''

export const typeOf = (column: ColumnDescription, sql: Fragments): string =>
  sql.type(column.type) + collate(column.collation)

const isSameType = (one: ColumnDescription, other: ColumnDescription): boolean =>
  one.type === other.type && collate(one.collation) === collate(other.collation)

export function sequenceOptions(
  { start, increment, min, max, cache, cycles }: SequenceDescription,
  sql: Fragments,
): string {
  const numbers = Object.entries({ START: start, INCREMENT: increment, MINVALUE: min, MAXVALUE: max, CACHE: cache })
  return numbers.map(([option, value]) => `${option} ${sql.integer(value)}`).join(' ') + (cycles ? ' CYCLE' : '')
}

const identityKind = ({ identity }: ColumnDescription): string => (identity === 'ALWAYS' ? 'ALWAYS' : 'BY DEFAULT')

export function identityOf(column: ColumnDescription, sql: Fragments): string {
  const options = column.sequence ? ` (${sequenceOptions(column.sequence, sql)})` : ''
  return `GENERATED ${identityKind(column)} AS IDENTITY${options}`
}

export function generationOf({ expression, generated }: ColumnDescription, sql: Fragments): string {
  return `GENERATED ALWAYS AS (${sql.generation(expression ?? '')}) ${generated === 'VIRTUAL' ? 'VIRTUAL' : 'STORED'}`
}

export function defaultOf({ expression, generated }: ColumnDescription, sql: Fragments): string | null {
  return expression === null || generated ? null : sql.default(expression)
}

/** What must come before and after a default that draws on a sequence. */
export function sequenceStatements(
  table: QualifiedName,
  { name, sequence, identity, isInherited }: ColumnDescription,
  sql: Fragments,
): { create: string[]; own: string[] } {
  if (!sequence || identity) return { create: [], own: [] }
  const [quoted, type] = [quoteTable(sequence), sql.type(sequence.type)]
  return {
    create: [`CREATE SEQUENCE IF NOT EXISTS ${quoted} AS ${type} ${sequenceOptions(sequence, sql)}`],
    own:
      sequence.isOwned && !isInherited ? [`ALTER SEQUENCE ${quoted} OWNED BY ${quoteTable(table)}.${quote(name)}`] : [],
  }
}

/** Follows the name and the owner of the sequence that a column goes on using. */
function sequenceChanges(
  table: QualifiedName,
  [{ sequence: before }, column, { sequence: current }]: readonly [
    ColumnDescription,
    ColumnDescription,
    ColumnDescription,
  ],
): string[] {
  const after = column.sequence
  if (!before || !current || after?.oid !== before.oid || current.name !== before.name) return []
  const alter = `ALTER SEQUENCE IF EXISTS ${quoteTable({ schema: after.schema, name: before.name })}`
  if (after.name !== before.name) return [`${alter} RENAME TO ${quote(after.name)}`]
  if (after.isOwned === before.isOwned || after.isOwned === current.isOwned) return []
  return [`${alter} OWNED BY ${after.isOwned ? `${quoteTable(table)}.${quote(column.name)}` : 'NONE'}`]
}

export interface ColumnChange {
  /** Its name on the copy. */
  readonly table: QualifiedName
  readonly before: readonly ColumnDescription[]
  readonly after: readonly ColumnDescription[]
  /** What the copy has. It may have been changed by hand, or along with a parent. */
  readonly current: readonly ColumnDescription[]
  /** Whether the table's rows are to be replaced, so that no value has to be worked out. */
  readonly isRefilled: boolean
}

/** A column's default, identity and `NOT NULL`, where the source changed them and the copy does not have them yet. */
export function attributeStatements(
  table: QualifiedName,
  [before, after, current]: readonly [ColumnDescription | undefined, ColumnDescription, ColumnDescription],
  sql: Fragments,
): string[] {
  const alter = (action: string, only = ''): string =>
    `ALTER TABLE ${only}${quoteTable(table)} ALTER ${quote(after.name)} ${action}`
  const isDue = (key: 'expression' | 'generated' | 'identity' | 'isNotNull'): boolean =>
    before?.[key] !== after[key] && current[key] !== after[key]
  const statements: string[] = []
  if (isDue('identity') && !after.identity) statements.push(alter('DROP IDENTITY IF EXISTS'))
  if (isDue('generated') && !after.generated) statements.push(alter('DROP EXPRESSION'))
  if (isDue('expression') && !after.generated) {
    const [value, { create, own }] = [defaultOf(after, sql), sequenceStatements(table, after, sql)]
    // Each heir has a default of its own.
    statements.push(...create, alter(value === null ? 'DROP DEFAULT' : `SET DEFAULT ${value}`, 'ONLY '), ...own)
  } else if (isDue('expression') && current.generated) {
    statements.push(alter(`SET EXPRESSION AS (${sql.generation(after.expression ?? '')})`))
  }
  if (isDue('isNotNull')) statements.push(alter(`${after.isNotNull ? 'SET' : 'DROP'} NOT NULL`))
  if (isDue('identity') && after.identity && !after.isInherited) {
    statements.push(alter(current.identity ? `SET GENERATED ${identityKind(after)}` : `ADD ${identityOf(after, sql)}`))
  }
  return statements
}

/** The rows that are there get the value that they have at the source, whatever the default has become since. */
function addition(table: QualifiedName, column: ColumnDescription, sql: Fragments): [string[], ColumnDescription] {
  const add = `ALTER TABLE ${quoteTable(table)} ADD ${quote(column.name)} ${typeOf(column, sql)}`
  const bare = { ...column, identity: null, isNotNull: false }
  if (column.generated) return [[`${add} ${generationOf(column, sql)}`], bare]
  const stored = column.storedDefault === null ? 'NULL' : literal(column.storedDefault)
  // With NOT NULL in the same statement, Postgres need not scan the table.
  const isNotNull = column.isNotNull && column.storedDefault !== null
  return [[`${add} DEFAULT ${stored}${isNotNull ? ' NOT NULL' : ''}`], { ...bare, isNotNull, expression: '' }]
}

/**
 * The statements that drop, rename, add and retype columns, and apart from them those for the columns' attributes.
 * An inherited column has had the first kind done to it through its parent, which may have changed its attributes too.
 */
export function columnStatements(
  { table, before, after, current, isRefilled }: ColumnChange,
  sql: Fragments,
): { structure: string[]; attributes: string[] } {
  const alter = `ALTER TABLE ${quoteTable(table)}`
  const held = new Map(current.map((column) => [column.name, column]))
  const [structure, attributes]: [string[], string[]] = [[], []]
  for (const { number, name, isInherited } of before.toSorted((a, b) => +!a.generated - +!b.generated)) {
    const isDropped = !after.some((column) => column.number === number)
    if (isDropped && !isInherited && held.delete(name)) structure.push(`${alter} DROP ${quote(name)}`)
  }
  for (const column of after.toSorted((a, b) => +!!a.generated - +!!b.generated)) {
    let earlier = before.find(({ number }) => number === column.number)
    const renamed = earlier && !held.has(column.name) ? held.get(earlier.name) : undefined
    if (renamed) structure.push(`${alter} RENAME ${quote(renamed.name)} TO ${quote(column.name)}`)
    let now = renamed ?? held.get(column.name)
    if (!now) {
      if (earlier && !isRefilled) {
        throw new FatalError(`The copy's table ${quoteTable(table)} lacks the column ${quote(earlier.name)}`, {
          hint: `Run ${alter} ADD ${quote(column.name)} ${column.type}, restart the task, and resync the table.`,
        })
      }
      const [statements, added] = addition(table, column, sql)
      structure.push(...statements)
      ;[earlier, now] = [undefined, added]
    } else if (!(earlier?.typeOid === column.typeOid && isSameType(earlier, column)) && !isSameType(now, column)) {
      const name = quote(column.name)
      if (!now.generated && now.expression !== null) {
        // Postgres would try to convert it.
        structure.push(`${alter} ALTER ${name} DROP DEFAULT`)
        ;[earlier, now] = [undefined, { ...now, expression: null }]
      }
      const using = isRefilled && !now.generated ? ` USING ${name}::text::${sql.type(column.type)}` : ''
      structure.push(`${alter} ALTER ${name} TYPE ${typeOf(column, sql)}${using}`)
    }
    if (earlier) structure.push(...sequenceChanges(table, [earlier, column, now]))
    if (column.isInherited) earlier = undefined
    // A generated column's expression reads differently once a column in it is renamed, on the copy too.
    const isReworded = column.generated && now.generated && !isRefilled
    attributes.push(
      ...attributeStatements(
        table,
        [earlier, column, isReworded ? { ...now, expression: column.expression } : now],
        sql,
      ),
    )
  }
  return { structure, attributes }
}
