import { arrayOf } from '../copy-text.ts'
import { compareTables, describeTable, readTable, type Table } from '../database/catalog.ts'
import type { Connection } from '../database/connection.ts'
import { hasState, type Statement, type StatementError } from '../database/statement.ts'
import { CHECK_CONSTRAINTS, DEFER_CONSTRAINTS, type Transaction } from '../database/transaction.ts'
import { alterSql } from '../hints.ts'
import { quoteTable, type QualifiedName } from '../names.ts'
import { TableChanged } from './setbacks.ts'

/** A view, a generated column or a partition key depends on the column, and only its owner can sort that out. */
const CANNOT_ALTER = ['0A000', '42P16', '42804', '42501']

/** Every reader queues behind a request for an exclusive lock, so it is given up soon, and made again later. */
export const IMPATIENT: Statement = { sql: `SET LOCAL lock_timeout = '1s'` }
export const PATIENT: Statement = { sql: 'SET LOCAL lock_timeout TO DEFAULT' }

function refuseChange(): never {
  throw new TableChanged()
}

/** The tables that one transaction uses, as they are inside it. */
export class Tables {
  /** The DDL that it has run. */
  readonly news: string[] = []
  readonly #transaction: Transaction
  readonly #known: Map<string, Table>
  readonly #onChange: () => void
  /** By quoted name. `null` for one that does not exist. */
  readonly #used = new Map<string, Table | null>()
  /** The tables whose description holds only if this transaction commits. */
  readonly #provisional = new Set<string>()
  #hasAltered = false

  /** @param known By quoted name, as of the last commit. */
  constructor(transaction: Transaction, known: Map<string, Table>, onChange: () => void) {
    this.#transaction = transaction
    this.#known = known
    this.#onChange = onChange
  }

  async use(name: QualifiedName): Promise<Table | null> {
    const quoted = quoteTable(name)
    if (this.#hasAltered && !this.#used.has(quoted)) await this.#reread(name)
    if (!this.#used.has(quoted)) this.#used.set(quoted, this.#known.get(quoted) ?? (await this.#describe(name)))
    return this.#used.get(quoted) ?? null
  }

  /** Makes sure that what we are about to act on is how the table is now. */
  async verify(name: QualifiedName): Promise<void> {
    const now = await this.#describe(name)
    if (now?.version === this.#used.get(quoteTable(name))?.version) return
    this.#known.delete(quoteTable(name))
    throw new TableChanged()
  }

  /** @param statements The first is the one to tell of. */
  async create(name: QualifiedName, statements: readonly [Statement, ...Statement[]]): Promise<Table> {
    this.#transaction.add(statements)
    this.news.push(statements[0].sql)
    return this.#reread(name).then((table) => table ?? refuseChange())
  }

  /** Altering one table also changes its partitions and the other ends of its foreign keys. */
  async alter(table: Table, changes: readonly string[]): Promise<Table> {
    const alter = { sql: alterSql(table, ...changes) }
    const affected = new Set([table])
    await this.#transaction.flush(
      compareTables(this.#inUse(), refuseChange),
      IMPATIENT,
      // Postgres alters no table that has checks outstanding.
      ...(table.hasDeferrables ? [CHECK_CONSTRAINTS, alter, DEFER_CONSTRAINTS] : [alter]),
      PATIENT,
      compareTables(this.#inUse(), (used) => affected.add(used)),
    )
    this.#hasAltered = true
    this.news.push(alter.sql)
    for (const used of affected) await this.#reread(used)
    return this.#used.get(quoteTable(table)) ?? refuseChange()
  }

  /** Like {@link alter}, but gives the error if Postgres will not have it, and the transaction goes on. */
  async tryToAlter(table: Table, change: string): Promise<Table | StatementError> {
    await this.#transaction.flush({ sql: 'SAVEPOINT altering' })
    try {
      const altered = await this.alter(table, [change])
      this.#transaction.add([{ sql: 'RELEASE altering' }])
      return altered
    } catch (error) {
      if (!hasState(error, ...CANNOT_ALTER)) throw error
      await this.#transaction.flush({ sql: 'ROLLBACK TO altering' }, { sql: 'RELEASE altering' })
      return error
    }
  }

  /** By now the transaction has locked the tables that it wrote, so if they are unchanged they will stay so. */
  finish(): void {
    if (this.#used.size > 0) this.#transaction.add([compareTables(this.#inUse(), refuseChange)])
  }

  committed(): void {
    for (const [name, table] of this.#used) if (table) this.#known.set(name, table)
  }

  /** After a rollback: forgets the tables that someone else has changed, and tells whether there were any. */
  async forgetChanged(connection: Connection): Promise<boolean> {
    const changed: Table[] = []
    const tables = [...this.#used].flatMap(
      ([name, table]) => (this.#provisional.has(name) ? this.#known.get(name) : table) ?? [],
    )
    // Outside a transaction a pooler may give us any session, so nothing that is prepared can be relied on.
    await connection.run([{ ...compareTables(tables, (table) => changed.push(table)), isReused: false }])
    for (const table of changed) this.#known.delete(quoteTable(table))
    return changed.length > 0
  }

  #inUse(): Table[] {
    return [...this.#used.values()].filter((table) => table !== null)
  }

  async #describe({ schema, name }: QualifiedName): Promise<Table | null> {
    return readTable(await this.#transaction.flush(describeTable(arrayOf([schema]), arrayOf([name]))))
  }

  async #reread(name: QualifiedName): Promise<Table | null> {
    const table = await this.#describe(name)
    this.#provisional.add(quoteTable(name))
    this.#used.set(quoteTable(name), table)
    this.#onChange()
    return table
  }
}
