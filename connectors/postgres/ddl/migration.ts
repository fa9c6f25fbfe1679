// Applies what one statement at the source changed, in an order that Postgres accepts.
import { FatalError } from '../../../sdk/index.ts'
import type { Row, Statement } from '../database/statement.ts'
import { quote, quoteTable, type QualifiedName } from '../names.ts'
import { DESCRIBE } from './describe-sql.ts'
import { changesOf, parentsFirst, type Change, type Description, type TableDescription } from './description.ts'
import type { Fragments } from './fragments.ts'
import { moveAside } from './objects.ts'
import { alterTable, constraintStatements, createTable, releaseTable } from './tables.ts'
import { alterType, createType } from './types.ts'

/** The copy, in a transaction with the canonical settings. */
export interface Catalog {
  ask(statement: Statement): Promise<readonly Row[]>
  change(sql: readonly string[]): Promise<void>
  /** Deletes the table's own rows. */
  empty(table: QualifiedName): Promise<void>
}

type Named = Exclude<Description, { kind: 'schema' }>

const IN_SCHEMA = `(SELECT oid FROM pg_namespace WHERE nspname = $1)`
const FIND = {
  table: DESCRIBE.table(`(SELECT oid FROM pg_class WHERE relnamespace = ${IN_SCHEMA} AND relname = $2)`),
  type: DESCRIBE.type(`(SELECT oid FROM pg_type WHERE typnamespace = ${IN_SCHEMA} AND typname = $2)`),
}

/** No description may reach the sink's own tables, or Postgres's. */
export function refuseReserved({ schema }: Pick<QualifiedName, 'schema'>): void {
  if (/^(pg_|information_schema$|penstock($|_dropped_))/.test(schema)) {
    throw new FatalError(`The source tells of a change in the schema ${quote(schema)}, which is never mirrored`)
  }
}

/** A partitioned table has no rows, so only its partitions know the value that a new column has in the old ones. */
function withStoredDefaults(table: TableDescription, changes: readonly Change<TableDescription>[]): TableDescription {
  const partitions = changes.flatMap(({ after }) => (after?.parents.some(({ oid }) => oid === table.oid) ? after : []))
  const theirs = partitions.flatMap((partition) => withStoredDefaults(partition, changes).columns)
  const stored = (name: string): string | null =>
    theirs.find((column) => column.name === name && column.storedDefault !== null)?.storedDefault ?? null
  if (table.partitionKey === null) return table
  return { ...table, columns: table.columns.map((column) => ({ ...column, storedDefault: stored(column.name) })) }
}

class Migration {
  readonly #catalog: Catalog
  readonly #sql: Fragments

  constructor(catalog: Catalog, sql: Fragments) {
    this.#catalog = catalog
    this.#sql = sql
  }

  async apply(changes: readonly Change[]): Promise<Map<number, TableDescription>> {
    const [schemas, types] = [changesOf('schema', changes), changesOf('type', changes)]
    const tables = parentsFirst(changesOf('table', changes), ({ before, after }) => after ?? before)
    for (const { before, after } of schemas) {
      if (after) await this.#provideSchema(after.name, before?.name)
    }
    for (const change of tables.toReversed()) await this.#clear(change)
    for (const change of tables) {
      const current = change.after && (await this.#find(change))
      if (current) await this.#catalog.change(constraintStatements(change, current))
    }
    for (const change of types) await this.#type(change)
    const hasRefills = tables.some(({ isRefilled }) => isRefilled)
    for (const { before, after, isRefilled } of tables) {
      if (!after) continue
      const isEmptied = isRefilled || (after.partitionKey !== null && hasRefills)
      await this.#table({ before, after: withStoredDefaults(after, tables), isRefilled: isEmptied })
    }
    for (const { before, after } of schemas) {
      if (before && !after) await this.#dropIfEmpty(before.name)
    }
    const results = new Map<number, TableDescription>()
    for (const { after } of tables) {
      const result = after && (await this.#look(after))
      if (result) results.set(after.oid, result)
    }
    return results
  }

  async #look<Found extends Named>({ kind, schema, name }: Found): Promise<Found | undefined> {
    const [[json] = []] = await this.#catalog.ask({ sql: FIND[kind], values: [schema, name] })
    return json ? (JSON.parse(json) as Found) : undefined
  }

  /** Under its new name if it has that already, as after its schema was renamed or a change by hand. */
  async #find<Found extends Named>({ before, after }: Change<Found>): Promise<Found | undefined> {
    return (before && (await this.#look(before))) ?? (after ? this.#look(after) : undefined)
  }

  async #finds(sql: string, ...values: string[]): Promise<boolean> {
    return (await this.#catalog.ask({ sql, values })).length > 0
  }

  async #provideSchema(name: string, earlierName?: string): Promise<void> {
    if (await this.#finds(IN_SCHEMA, name)) return
    const isRenamed = earlierName !== undefined && (await this.#finds(IN_SCHEMA, earlierName))
    await this.#catalog.change([
      isRenamed ? `ALTER SCHEMA ${quote(earlierName)} RENAME TO ${quote(name)}` : `CREATE SCHEMA ${quote(name)}`,
    ])
  }

  async #dropIfEmpty(name: string): Promise<void> {
    const isOursAndEmpty = `SELECT FROM pg_namespace n WHERE nspname = $1 AND pg_has_role(nspowner, 'USAGE')
      AND NOT EXISTS (SELECT FROM pg_depend WHERE refclassid = 'pg_namespace'::regclass AND refobjid = n.oid)`
    if (await this.#finds(isOursAndEmpty, name)) await this.#catalog.change([`DROP SCHEMA ${quote(name)}`])
  }

  /** Rows are destroyed only where the source's own are about to replace them. */
  async #clear(change: Change<TableDescription>): Promise<void> {
    const { before, after, isRefilled } = change
    const current = after && !isRefilled ? undefined : await this.#find(change)
    if (!current) return
    const isStranger = !before && (await this.#finds(`SELECT FROM ONLY ${quoteTable(current)} LIMIT 1`))
    if (!after || isStranger) await this.#catalog.change([...releaseTable(current), ...moveAside('TABLE', current)])
    else if (current.partitionKey === null) await this.#catalog.empty(current)
  }

  async #type(change: Change<Extract<Description, { kind: 'type' }>>): Promise<void> {
    const { before, after } = change
    const current = await this.#find(change)
    if (!after) return this.#catalog.change(current ? moveAside('TYPE', current) : [])
    await this.#provideSchema(after.schema)
    return this.#catalog.change(
      current ? alterType([before, after, current], this.#sql) : [createType(after, this.#sql)],
    )
  }

  async #table(change: Change<TableDescription> & { readonly after: TableDescription }): Promise<void> {
    const current = await this.#find(change)
    if (!current && !change.isRefilled) {
      const statements = createTable(change.after, this.#sql).map((sql) => `${sql.replaceAll('\n ', '')};`)
      throw new FatalError(`The source has changed ${quoteTable(change.after)}, which the copy lacks`, {
        hint: ['Create it, restart the task, and resync the table:', ...statements].join('\n  '),
      })
    }
    await this.#provideSchema(change.after.schema)
    await this.#catalog.change(current ? alterTable(change, current, this.#sql) : createTable(change.after, this.#sql))
    if (current) await this.#dropSpareSequences(change, current)
  }

  /** The source tells of a sequence only while a column uses it. One that is left would keep its name from the next. */
  async #dropSpareSequences({ before, after }: Change<TableDescription>, current: TableDescription): Promise<void> {
    const isUnused = `SELECT FROM pg_sequence WHERE seqrelid = to_regclass($1) AND NOT EXISTS (
      SELECT FROM pg_depend WHERE (refclassid, refobjid) = ('pg_class'::regclass, seqrelid) AND deptype = 'n')`
    for (const { name, sequence } of before?.columns ?? []) {
      if (!sequence || after?.columns.some((column) => column.sequence?.oid === sequence.oid)) continue
      const held = current.columns.find((column) => column.name === name && !column.identity)?.sequence
      if (held?.isOwned && (await this.#finds(isUnused, quoteTable(held)))) {
        await this.#catalog.change([`DROP SEQUENCE ${quoteTable(held)}`])
      }
    }
  }
}

/** Gives the copy's tables as they are afterwards, by the oid of the source's. */
export function migrate(
  changes: readonly Change[],
  catalog: Catalog,
  sql: Fragments,
): Promise<Map<number, TableDescription>> {
  for (const object of changes.flatMap(({ before, after }) => [before, after])) {
    if (object) refuseReserved({ schema: object.kind === 'schema' ? object.name : object.schema })
  }
  return new Migration(catalog, sql).apply(changes)
}
