import { BadRecordError, FatalError, RetriableError, type Logger } from '../../../sdk/index.ts'
import { arrayOf } from '../copy-text.ts'
import { compareTables, describeTable, readTable, type Table } from '../database/catalog.ts'
import type { Connection } from '../database/connection.ts'
import { lockForDdl } from '../database/locks.ts'
import { hasState } from '../database/statement.ts'
import { CHECK_CONSTRAINTS, DEFER_CONSTRAINTS, type Transaction } from '../database/transaction.ts'
import { quote, quoteTable, type QualifiedName } from '../names.ts'
import type { Options } from '../options.ts'
import { isSameType, widened } from '../sql-type.ts'
import type { RowTarget, TargetColumn } from '../target.ts'
import { bindingOf, type Binding } from './binding.ts'
import { addition, alterTable, columnOf, createTable, missingColumns, surplusColumns, widenings } from './ddl.ts'
import { instanceIndex } from './fabric.ts'
import { TableChanged } from './setbacks.ts'
import type { Sources } from './sources.ts'

/** An error says why every record of the target is bad. */
export type Bound = Binding | BadRecordError | 'nothing to do'

/** What outlasts a transaction. */
export interface Knowledge {
  /** By quoted name, as of the last commit. */
  readonly tables: Map<string, Table>
  readonly bindings: WeakMap<Table, WeakMap<RowTarget, Binding>>
  readonly sources: Sources
}

/** A view, a generated column or a partition key depends on the column, and only its owner can sort that out. */
const CANNOT_WIDEN = ['0A000', '42P16', '42804', '42501']

const BRINGS_NO_ROW = new Set(['delete', 'leave', 'truncate', 'alter'])

function refuseChange(): never {
  throw new TableChanged()
}

/** Fits targets to tables for one transaction, and creates or alters the tables inside it where they do not fit. */
export class Binder {
  readonly #transaction: Transaction
  readonly #knowledge: Knowledge
  readonly #options: Options
  readonly #log: Logger
  readonly #bound = new Map<RowTarget, Bound>()
  /** The tables in use, by quoted name. `null` for one that does not exist. */
  readonly #tables = new Map<string, Table | null>()
  /** The tables whose description holds only if this transaction commits. */
  readonly #provisional = new Set<string>()
  #hasAltered = false
  /** Tables, and `table.column`s, that the encoder cannot have seen. */
  readonly #created = new Set<string>()
  readonly #sources = new Map<string, string>()
  readonly #lastShapes = new Map<number, RowTarget>()
  readonly #news: string[] = []

  constructor(transaction: Transaction, knowledge: Knowledge, options: Options, log: Logger) {
    this.#transaction = transaction
    this.#knowledge = knowledge
    this.#options = options
    this.#log = log
  }

  known(target: RowTarget): Bound | undefined {
    return this.#bound.get(target)
  }

  async bind(target: RowTarget): Promise<Bound> {
    const name = quoteTable(target.table)
    if (this.#hasAltered && !this.#tables.has(name)) await this.#reread(target.table)
    if (!this.#tables.has(name)) {
      this.#tables.set(name, this.#knowledge.tables.get(name) ?? (await this.#describe(target.table)))
    }
    const table = this.#tables.get(name)
    const bound = (table && this.#knowledge.bindings.get(table)?.get(target)) ?? (await this.#fit(target, name))
    if (target.source !== null && bound !== 'nothing to do') this.#confirmSource(name, target.source)
    // A record must not be called bad if the fault is that its table is another source's.
    if (bound instanceof Error) await this.#transaction.flush()
    this.#bound.set(target, bound)
    return bound
  }

  /** The last row of each table decides which columns are dropped. */
  noteColumns({ table, target }: Binding): void {
    this.#lastShapes.set(table.oid, target)
  }

  /** By now the transaction has locked the tables that it wrote, so if they are unchanged they will stay so. */
  async finish(): Promise<void> {
    for (const target of this.#lastShapes.values()) {
      const table = this.#tables.get(quoteTable(target.table))
      const drops = table ? surplusColumns(target, table).map(({ name }) => `DROP COLUMN ${quote(name)}`) : []
      if (table && drops.length > 0) await this.#alter(table, drops)
    }
    if (this.#tables.size > 0) this.#transaction.add([compareTables(this.#inUse(), refuseChange)])
  }

  committed(): void {
    for (const [name, table] of this.#tables) if (table) this.#knowledge.tables.set(name, table)
    for (const [name, source] of this.#sources) this.#knowledge.sources.confirmed.set(name, source)
    for (const sql of this.#news) this.#log.info({ sql }, 'Changed a table')
  }

  /** After a rollback: forgets the tables that someone else has changed, and tells whether there were any. */
  async forgetChanged(connection: Connection): Promise<boolean> {
    const changed: Table[] = []
    const tables = [...this.#tables].flatMap(
      ([name, table]) => (this.#provisional.has(name) ? this.#knowledge.tables.get(name) : table) ?? [],
    )
    // Outside a transaction a pooler may give us any session, so nothing that is prepared can be relied on.
    await connection.run([{ ...compareTables(tables, (table) => changed.push(table)), isReused: false }])
    for (const table of changed) this.#knowledge.tables.delete(quoteTable(table))
    return changed.length > 0
  }

  #inUse(): Table[] {
    return [...this.#tables.values()].filter((table) => table !== null)
  }

  async #describe({ schema, name }: QualifiedName): Promise<Table | null> {
    return readTable(await this.#transaction.flush(describeTable(arrayOf([schema]), arrayOf([name]))))
  }

  /** Makes sure that what we are about to act on is how the table is now. */
  async #verify(name: QualifiedName): Promise<void> {
    const now = await this.#describe(name)
    if (now?.version === this.#tables.get(quoteTable(name))?.version) return
    this.#knowledge.tables.delete(quoteTable(name))
    throw new TableChanged()
  }

  async #reread(name: QualifiedName): Promise<void> {
    this.#provisional.add(quoteTable(name))
    this.#tables.set(quoteTable(name), await this.#describe(name))
    this.#bound.clear()
  }

  #require(name: QualifiedName): Table {
    return this.#tables.get(quoteTable(name)) ?? refuseChange()
  }

  /** Altering one table also changes its partitions and the other ends of its foreign keys. */
  async #alter(table: Table, changes: readonly string[]): Promise<Table> {
    const alter = alterTable(table, changes)
    const affected = new Set([table])
    await this.#transaction.flush(
      compareTables(this.#inUse(), refuseChange),
      // Postgres alters no table that has checks outstanding.
      ...(table.hasDeferrables ? [CHECK_CONSTRAINTS, alter, DEFER_CONSTRAINTS] : [alter]),
      compareTables(this.#inUse(), (used) => affected.add(used)),
    )
    this.#hasAltered = true
    this.#news.push(alter.sql)
    for (const used of affected) await this.#reread(used)
    return this.#require(table)
  }

  async #fit(target: RowTarget, name: string): Promise<Bound> {
    const found = this.#tables.get(name)
    if (!found && BRINGS_NO_ROW.has(target.action)) return 'nothing to do'
    // The schema-change topic tells of every table of the source, also of one that only shares this one's name.
    if (target.action === 'alter' && (await this.#isOfAnotherSource(name, target.source))) return 'nothing to do'
    const table = found ? await this.#adapt(target, found) : await this.#create(target)
    if (table instanceof Error) return table
    if (target.action === 'alter' || (target.columns.length === 0 && target.action !== 'truncate'))
      return 'nothing to do'
    if (target.action === 'create' && target.unavailable) {
      this.#log.warn(
        { table: name, columns: target.unavailable },
        'A new row lacks values that the source did not send. After a key change, only transaction.topic keeps them',
      )
    }
    const binding = bindingOf(target, table, this.#options)
    const bindings = this.#knowledge.bindings.get(table) ?? new WeakMap<RowTarget, Binding>()
    this.#knowledge.bindings.set(table, bindings.set(target, binding))
    return binding
  }

  async #create(target: RowTarget): Promise<Table> {
    const name = quoteTable(target.table)
    if (!this.#options.createsTables) {
      throw new FatalError(`The table ${name} does not exist`, {
        hint: 'Create it, or let the connector create tables.',
      })
    }
    this.#transaction.add([lockForDdl('')])
    await this.#verify(target.table)
    const { schema } = target.table
    const schemas = await this.#transaction.flush({
      sql: 'SELECT FROM pg_namespace WHERE nspname = $1',
      values: [schema],
    })
    this.#created.add(name)
    const create = createTable(target)
    if (schemas.length === 0) this.#transaction.add([{ sql: `CREATE SCHEMA ${quote(schema)}` }])
    this.#transaction.add([create, ...instanceIndex(target), this.#knowledge.sources.forget(name)])
    this.#news.push(create.sql)
    await this.#reread(target.table)
    return this.#require(target.table)
  }

  async #adapt(target: RowTarget, found: Table): Promise<Table | BadRecordError> {
    const name = quoteTable(found)
    const missing = missingColumns(target, found)
    const wider = widenings(target, found, this.#options)
    const loosened = surplusColumns(target, found).filter((column) => column.isNotNull)
    const isStale = this.#isStale(target, found)
    if (missing.length + wider.length + loosened.length === 0 && !isStale) return found
    const refuses = missing.length > 0 && !this.#options.addsColumns
    if (!refuses && !isStale) this.#transaction.add([lockForDdl(name)])
    await this.#verify(found)
    if (isStale) throw new RetriableError(`The table ${name} has changed since its rows were encoded`, { afterMs: 0 })
    if (refuses) {
      const names = missing.map((column) => quote(column.name)).join(', ')
      return new BadRecordError(`The table ${name} has no column ${names}, and the connector may not add columns`)
    }
    for (const column of missing) this.#created.add(`${name}.${column.name}`)
    const changes = [
      ...missing.map(addition),
      ...loosened.map((column) => `ALTER COLUMN ${quote(column.name)} DROP NOT NULL`),
    ]
    let table = changes.length === 0 ? found : await this.#alter(found, changes)
    for (const widening of wider) table = await this.#widen(table, widening)
    return table
  }

  async #widen(table: Table, widening: string): Promise<Table> {
    await this.#transaction.flush({ sql: 'SAVEPOINT widening' })
    try {
      const wider = await this.#alter(table, [widening])
      this.#transaction.add([{ sql: 'RELEASE widening' }])
      return wider
    } catch (error) {
      if (!hasState(error, ...CANNOT_WIDEN)) throw error
      this.#log.warn({ table: quoteTable(table), widening, reason: error.message }, 'Cannot widen a column')
      await this.#transaction.flush({ sql: 'ROLLBACK TO widening' }, { sql: 'RELEASE widening' })
      return table
    }
  }

  /** Whether the encoder would write these rows in another way if it saw the table now. */
  #isStale(target: RowTarget, table: Table): boolean {
    const name = quoteTable(table)
    if (target.action === 'alter' || this.#created.has(name)) return false
    const differs = ({ name: columnName, type, declared }: TargetColumn): boolean => {
      const column = columnOf(table, columnName)
      if (!column || this.#created.has(`${name}.${columnName}`)) return false
      if (column.isGenerated) return !target.key.includes(columnName)
      const wider = declared && widened(type, column.type)
      return !isSameType(type, column.type) && !(wider && isSameType(wider, column.type))
    }
    const keyDiffers = target.primaryKey !== null && target.primaryKey.join('\0') !== table.primaryKey.join('\0')
    return keyDiffers || target.columns.some(differs)
  }

  async #isOfAnotherSource(name: string, source: string | null): Promise<boolean> {
    if (source === null) return false
    const [row] = await this.#transaction.flush(this.#knowledge.sources.lookUp(name))
    return row !== undefined && row[0] !== source
  }

  /** The answer comes with the next round trip, which is before any commit. */
  #confirmSource(name: string, source: string): void {
    if ((this.#sources.get(name) ?? this.#knowledge.sources.confirmed.get(name)) === source) return
    this.#transaction.add(this.#knowledge.sources.confirm(name, source))
    this.#sources.set(name, source)
  }
}
