import { BadRecordError, FatalError, RetriableError, type Logger } from '../../../sdk/index.ts'
import { columnOf, type Table } from '../database/catalog.ts'
import type { Connection } from '../database/connection.ts'
import { lockForDdl } from '../database/locks.ts'
import type { Transaction } from '../database/transaction.ts'
import { alterSql, alterType, hintWith } from '../hints.ts'
import { commentOnMark, refuseMarked, softColumns } from '../history/soft-delete.ts'
import { quote, quoteTable } from '../names.ts'
import type { Options } from '../options.ts'
import { refuseUnsafe, vanished } from '../replica/guards.ts'
import type { Replica } from '../replica/replica.ts'
import type { Roles } from '../replica/roles.ts'
import { holds, isSameType, keepsValues, typeText, widened } from '../sql-type.ts'
import { sourceColumns, type Item, type RowTarget, type TargetColumn } from '../target.ts'
import { bindingOf, type Binding } from './binding.ts'
import { addition, createTable, loosening, missingColumns, surplusColumns, widenings, type Widening } from './ddl.ts'
import { instanceIndex } from './fabric.ts'
import type { Sources } from './sources.ts'
import { fittedSparse } from './sparse.ts'
import { Tables } from './tables.ts'

/** An error says why every record of the target is bad. */
export type Bound = Binding | BadRecordError | 'nothing to do'

/** What outlasts a transaction. */
export interface Knowledge {
  /** By quoted name, as of the last commit. */
  readonly tables: Map<string, Table>
  readonly bindings: WeakMap<Table, WeakMap<RowTarget, Binding>>
  readonly sources: Sources
  readonly roles: Roles
}

const BRINGS_NO_ROW = new Set(['delete', 'leave', 'truncate', 'alter'])

/** Fits targets to tables for one transaction, and creates or alters the tables inside it where they do not fit. */
export class Binder {
  readonly #transaction: Transaction
  readonly #knowledge: Knowledge
  readonly #replica: Replica | null
  readonly #options: Options
  readonly #log: Logger
  readonly #bound = new Map<RowTarget, Bound>()
  readonly #tables: Tables
  /** Tables, and `table.column`s, that the encoder cannot have seen. */
  readonly #created = new Set<string>()
  readonly #sources = new Map<string, string>()
  readonly #lastShapes = new Map<number, RowTarget>()
  #walks = 0

  constructor(transaction: Transaction, knowledge: Knowledge, replica: Replica | null, options: Options, log: Logger) {
    this.#transaction = transaction
    this.#knowledge = knowledge
    this.#replica = replica
    this.#options = options
    this.#log = log
    this.#tables = new Tables(transaction, knowledge.tables, () => this.#bound.clear())
  }

  /** Tells whether it is the first. Only that one sees the source's history unfold. */
  beginWalk(): boolean {
    return this.#walks++ === 0
  }

  known(target: RowTarget): Bound | undefined {
    return this.#bound.get(target)
  }

  /** For a record whose target is sparse, and is not known. */
  async fitSparse(record: Item, mayStay: boolean): Promise<Item> {
    return fittedSparse(record, await this.#tables.use((record.target as RowTarget).table), this.#options, mayStay)
  }

  async bind(record: Item, isFirstWalk: boolean): Promise<Bound> {
    const target = record.target as RowTarget
    const bound = this.#replica?.isSuperseded(target)
      ? 'nothing to do'
      : await this.#bind(target, record, isFirstWalk ? this.#replica : null)
    // A record must not be called bad if the fault is that its table is another source's.
    if (bound instanceof Error) await this.#transaction.flush()
    this.#bound.set(target, bound)
    return bound
  }

  noteMovedValues(record: Item): void {
    this.#replica?.rewinds?.note(record)
  }

  /** The last row of each table decides which columns are dropped. */
  noteColumns({ table, target }: Binding): void {
    this.#lastShapes.set(table.oid, target)
  }

  async finish(): Promise<void> {
    for (const target of this.#lastShapes.values()) {
      const table = await this.#tables.use(target.table)
      const drops = table
        ? surplusColumns(target, table, this.#options).map(({ name }) => `DROP COLUMN ${quote(name)}`)
        : []
      if (table && drops.length > 0) await this.#tables.alter(table, drops)
    }
    await this.#replica?.concludeSnapshots((name) => this.#tables.use(name))
    this.#tables.finish()
  }

  committed(): void {
    this.#tables.committed()
    for (const [name, source] of this.#sources) this.#knowledge.sources.confirmed.set(name, source)
    for (const sql of this.#tables.news) this.#log.info({ sql }, 'Changed a table')
  }

  /** After a rollback: forgets the tables that someone else has changed, and tells whether there were any. */
  forgetChanged(connection: Connection): Promise<boolean> {
    return this.#tables.forgetChanged(connection)
  }

  async #bind(target: RowTarget, record: Item, replica: Replica | null): Promise<Bound> {
    const name = quoteTable(target.table)
    let table = await this.#tables.use(target.table)
    if (!table && (await replica?.misses(target.table, !BRINGS_NO_ROW.has(target.action)))) {
      // Another task may have created it a moment ago.
      await this.#tables.verify(target.table)
      throw vanished(name, record)
    }
    if (!table && BRINGS_NO_ROW.has(target.action)) return 'nothing to do'
    // The schema-change topic tells of every table of the source, also of one that only shares this one's name.
    if (target.action === 'alter' && (await this.#isOfAnotherSource(name, target.source))) return 'nothing to do'
    table ??= await this.#create(target)
    if (target.source !== null && target.action !== 'alter') this.#confirmSource(name, target.source)
    const drift = await replica?.review(record, table)
    if (drift && drift.changes.length > 0) table = await this.#follow(target, table, drift.changes)
    const bound = this.#knowledge.bindings.get(table)?.get(target) ?? (await this.#fit(record, table, drift?.blanks))
    if (!replica || bound instanceof Error || target.action === 'alter') return bound
    const hasMovedOn = await replica.admit(
      record,
      (await this.#tables.use(table)) ?? table,
      this.#created.has(name),
      drift,
    )
    // A target that comes again, after this one, is then news too.
    if (hasMovedOn) this.#bound.clear()
    return bound
  }

  async #follow(target: RowTarget, table: Table, changes: readonly string[]): Promise<Table> {
    const name = quoteTable(table)
    this.#transaction.add([lockForDdl(name)])
    await this.#tables.verify(table)
    for (const column of missingColumns(sourceColumns(target), table)) this.#created.add(`${name}.${column.name}`)
    return this.#tables.alter(table, changes)
  }

  async #fit(record: Item, found: Table, blanks?: readonly string[]): Promise<Bound> {
    const target = record.target as RowTarget
    if (this.#options.isReplica) refuseUnsafe(found, this.#knowledge.roles.user)
    if (!this.#options.softDeletes) await refuseMarked(record, found, this.#transaction)
    const marks = this.#options.softDeletes ? softColumns(record, found) : []
    const table = await this.#adapt(record, marks.length > 0 ? await this.#follow(target, found, marks) : found)
    if (marks.length > 0) this.#transaction.add([commentOnMark(found)])
    if (table instanceof Error) return table
    if (target.action === 'alter' || (target.columns.length === 0 && target.action !== 'truncate'))
      return 'nothing to do'
    if (target.action === 'create' && target.unavailable && !this.#options.isReplica) {
      this.#log.warn(
        { table: quoteTable(table), columns: target.unavailable },
        'A new row lacks values that the source did not send. After a key change, only transaction.topic keeps them',
      )
    }
    const setting = this.#knowledge.roles.settingFor(target, table)
    const history = this.#replica?.history(target) ?? { blanks: [], hasEveryRow: false }
    const binding = bindingOf(target, setting, blanks ? { ...history, blanks } : history, this.#options)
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
    await this.#tables.verify(target.table)
    const { schema } = target.table
    const schemas = await this.#transaction.flush({
      sql: 'SELECT FROM pg_namespace WHERE nspname = $1',
      values: [schema],
    })
    this.#created.add(name)
    if (schemas.length === 0) this.#transaction.add([{ sql: `CREATE SCHEMA ${quote(schema)}` }])
    const forget = this.#knowledge.sources.forget(name)
    return this.#tables.create(target.table, [createTable(target), ...instanceIndex(target), forget])
  }

  async #adapt(record: Item, found: Table): Promise<Table | BadRecordError> {
    const target = record.target as RowTarget
    const name = quoteTable(found)
    const missing = missingColumns(target.columns, found)
    const wider = widenings(target.columns, found, this.#options)
    const loosened = surplusColumns(target, found, this.#options).filter((column) => column.isNotNull)
    const isStale = this.#isStale(target, found)
    if (!this.#options.coercesValues) this.#refuseUnforeseen(record, found)
    if (missing.length + wider.length + loosened.length === 0 && !isStale) return found
    const refuses = missing.length > 0 && !this.#options.addsColumns
    if (!refuses && !isStale) this.#transaction.add([lockForDdl(name)])
    await this.#tables.verify(found)
    if (isStale) throw new RetriableError(`The table ${name} has changed since its rows were encoded`, { afterMs: 0 })
    const additions = missing.map((column) => addition(column))
    if (refuses) {
      const names = missing.map((column) => quote(column.name)).join(', ')
      return new BadRecordError(`The table ${name} has no column ${names}, and the connector may not add columns`, {
        hint: hintWith('Add what is missing, then restart the task.', [['To add it', alterSql(found, ...additions)]]),
      })
    }
    for (const column of missing) this.#created.add(`${name}.${column.name}`)
    const changes = [...additions, ...loosened.map(loosening)]
    let table = changes.length === 0 ? found : await this.#tables.alter(found, changes)
    for (const widening of wider) table = await this.#widen(record, table, widening)
    return table
  }

  async #widen(at: Item, table: Table, { column, type, isNeeded }: Widening): Promise<Table> {
    const widening = `ALTER COLUMN ${quote(column.name)} TYPE ${typeText(type)}`
    const outcome = column.isDomain ? new Error('it has a domain') : await this.#tables.tryToAlter(table, widening)
    if (!(outcome instanceof Error)) return outcome
    if (isNeeded) {
      const subject = `The column ${quote(column.name)} of ${quoteTable(table)}`
      throw new FatalError(`${subject} is too narrow for a value, and cannot be widened: ${outcome.message}`, {
        hint: hintWith('Widen it, then restart the task.', [['To widen it', alterSql(table, widening)]]),
        at,
      })
    }
    this.#log.warn({ table: quoteTable(table), widening, reason: outcome.message }, 'Cannot widen a column')
    return table
  }

  #isNew(table: Table, column: string): boolean {
    const name = quoteTable(table)
    return this.#created.has(name) || this.#created.has(`${name}.${column}`)
  }

  /** Whether the encoder would write these rows in another way if it saw the table now. */
  #isStale(target: RowTarget, table: Table): boolean {
    if (target.action === 'alter' || this.#created.has(quoteTable(table))) return false
    const differs = ({ name, type, declared, needs }: TargetColumn): boolean => {
      const column = columnOf(table, name)
      if (!column || this.#isNew(table, name)) return false
      if (column.isGenerated) return !target.key.includes(name)
      if (isSameType(type, column.type) || (needs && holds(column.type, needs))) return false
      const wider = (declared ?? needs) && widened(type, column.type)
      return !(wider && isSameType(wider, column.type))
    }
    const keyDiffers = target.primaryKey !== null && target.primaryKey.join('\0') !== table.primaryKey.join('\0')
    return keyDiffers || target.columns.some(differs)
  }

  /**
   * Values for a column that this transaction has made were checked against the type that they would have given it. If
   * it got another, the rows before this one are committed first, and the encoder then sees the column as it is.
   */
  #refuseUnforeseen(at: Item, table: Table): void {
    for (const { name, type, declared } of (at.target as RowTarget).columns) {
      const column = this.#isNew(table, name) ? columnOf(table, name) : undefined
      if (!column || (column.type.name === 'text' && !column.type.isArray)) continue
      const eventual = (declared && this.#options.widensColumns && widened(column.type, declared)) || column.type
      if (keepsValues(type, eventual)) continue
      throw new FatalError(`The column ${quote(name)} of ${quoteTable(table)} gets values of two types`, {
        hint: hintWith('Create it with a type that holds both, then restart the task.', [
          ['If it exists by now', alterType(table, name, type)],
        ]),
        at,
      })
    }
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
