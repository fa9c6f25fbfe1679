import { FatalError, type SinkContext } from '../../../sdk/index.ts'
import { only, type Table } from '../database/catalog.ts'
import type { Connection } from '../database/connection.ts'
import type { Statement } from '../database/statement.ts'
import type { Transaction } from '../database/transaction.ts'
import { hintWith } from '../hints.ts'
import { literal, quoteTable, type QualifiedName } from '../names.ts'
import type { Options } from '../options.ts'
import type { Item, RowTarget } from '../target.ts'
import type { Sources } from '../write/sources.ts'
import { blanksOf, Drift, type Question } from './drift.ts'
import type { Roles } from './roles.ts'
import { Snapshots } from './snapshots.ts'
import type { StoredSchema, TableState, TableStates } from './table-states.ts'

export interface ReplicaParts {
  readonly connection: Connection
  readonly sources: Sources
  readonly states: TableStates
  readonly roles: Roles
  readonly options: Options
  readonly context: SinkContext
}

/** How a table is to follow a new row schema. */
export interface Review {
  /** Clauses of an ALTER TABLE. */
  readonly changes: readonly string[]
  readonly blanks: readonly string[]
  readonly stored: (table: Table) => StoredSchema
}

/**
 * Holds each table to the history of its source (G9). The binder tells it of every target, in the order of the records,
 * and what it remembers is committed together with the rows.
 */
export class Replica {
  readonly #parts: ReplicaParts
  readonly #states: TableStates
  readonly #snapshots: Snapshots
  /** The tables that the transaction has rows for, which may not have been sent yet. */
  readonly #written = new Set<string>()
  readonly #checked = new WeakMap<StoredSchema, Table>()
  #transaction!: Transaction
  #isQuiet = false

  constructor(parts: ReplicaParts) {
    this.#parts = parts
    this.#states = parts.states
    this.#snapshots = new Snapshots(parts.states, parts.options, parts.context)
  }

  /** Whether a transaction with no records would have something to do. */
  get hasQuietWork(): boolean {
    return this.#snapshots.hasDue(true)
  }

  begin(transaction: Transaction, isQuiet: boolean): void {
    this.#transaction = transaction
    this.#isQuiet = isQuiet
    this.#written.clear()
    this.#states.begin()
    this.#snapshots.begin()
  }

  isSuperseded(target: RowTarget): boolean {
    return this.#snapshots.isSuperseded(target)
  }

  blanks(target: RowTarget): string[] {
    const stored = this.#storedSchema(target)
    return stored && target.action !== 'read' ? blanksOf(stored) : []
  }

  /** Whether this connector has written to a table that does not exist. Creating it again would hide that loss. */
  async misses(table: QualifiedName, isToBeCreated: boolean): Promise<boolean> {
    const name = quoteTable(table)
    const state = isToBeCreated ? await this.#states.lock(this.#transaction, name) : this.#states.get(name)
    if (state) return state.oid !== null
    return isToBeCreated && (await this.#transaction.flush(this.#parts.sources.lookUp(name))).length > 0
  }

  /** Gives nothing if the record's row schema is the one that was there before. */
  async review(record: Item, table: Table): Promise<Review | undefined> {
    const target = record.target as RowTarget
    const { schema } = target
    if (!schema || this.#isAsBefore(target, table)) return undefined
    const state = await this.#states.lock(this.#transaction, quoteTable(table))
    if (this.#isAsBefore(target, table)) return undefined
    const { options } = this.#parts
    const [stored, isCreated] = [this.#storedSchema(target), state?.isCreated ?? false]
    const drift = new Drift({ target, schema, data: record.data as string, table, stored, isCreated, options })
    const questions = drift.questions()
    const hasRows = questions.length > 0 && (await this.#hasRows(table, table.root))
    const [question] = questions.filter(({ isAboutNewRows }) => hasRows || isAboutNewRows)
    if (question?.mayBeAnsweredByRow && (target.action === 'delete' || target.action === 'leave')) return undefined
    if (question) throw this.#stop(record, table, question)
    return { changes: drift.changes(), blanks: drift.blanks(), stored: (altered) => drift.stored(altered) }
  }

  /** For a record whose table fits by now. Tells whether the source's table has moved on, to a new schema or snapshot. */
  async admit(record: Item, table: Table, isCreated: boolean, review: Review | undefined): Promise<boolean> {
    const { upstream, snapshot, action } = record.target as RowTarget
    const name = quoteTable(table)
    let isReplay = false
    if (this.#states.get(name)?.oid !== table.oid) {
      const state = await this.#states.lock(this.#transaction, name)
      isReplay = state?.oid === null
      const sources = Object.entries(state?.sources ?? {}).map(([source, { schema }]) => [source, { schema }] as const)
      // Under another oid, as after a restore, the rows no longer show which snapshot wrote them.
      const kept = state?.oid === table.oid ? state.sources : (Object.fromEntries(sources) as TableState['sources'])
      this.#states.set(name, { oid: table.oid, isCreated: isCreated || (state?.isCreated ?? false), sources: kept })
    }
    if (upstream && review) this.#states.setSource(name, upstream.table, { schema: review.stored(table) })
    let isNewSnapshot = false
    if (upstream && snapshot && table.kind !== 'other' && this.#parts.options.insertMode === 'upsert') {
      const hasRows = (): Promise<boolean> => this.#hasRows(table)
      const entry = { record, table, source: upstream.table, hasRows, isWritten: this.#written.has(name), isReplay }
      isNewSnapshot = await this.#snapshots.enter(this.#transaction, snapshot, entry)
    } else if (upstream && action !== 'read') {
      await this.#snapshots.follow(this.#transaction)
    }
    if (action !== 'delete' && action !== 'truncate') this.#written.add(name).add(quoteTable(table.root ?? table))
    return review !== undefined || isNewSnapshot
  }

  /** Once every row of the batch is on its way. */
  concludeSnapshots(tableOf: (name: QualifiedName) => Promise<Table | null>): Promise<void> {
    const { roles, options, context } = this.#parts
    return this.#snapshots.conclude(this.#transaction, this.#isQuiet, tableOf, async (table, sql, since) => {
      const role = roles.switchFor(!options.firesTriggers, table)
      const check: Statement['check'] = ({ count }) => {
        context.log.info({ table: quoteTable(table), rows: count }, 'Deleting the rows that a snapshot has replaced')
      }
      await this.#transaction.flush(...(role ? [role] : []), { sql, values: [since], check })
    })
  }

  /** @param isReset Whether every topic is to be read anew, so that what the tables held before no longer counts. */
  async finish(isReset: boolean): Promise<void> {
    if (isReset) {
      await this.#transaction.flush()
      const named = await this.#parts.sources.targets(this.#parts.connection)
      for (const name of new Set([...this.#states.all().keys(), ...named.values()])) {
        this.#states.set(name, { oid: null, isCreated: this.#states.get(name)?.isCreated ?? false, sources: {} })
      }
    }
    this.#transaction.add(this.#states.save())
  }

  committed(): void {
    this.#states.committed()
  }

  #storedSchema({ table, upstream }: RowTarget): StoredSchema | undefined {
    return upstream && this.#states.get(quoteTable(table))?.sources[upstream.table]?.schema
  }

  #isAsBefore(target: RowTarget, table: Table): boolean {
    const [stored, id] = [this.#storedSchema(target), target.schema?.id ?? '']
    // Unless transactions are put in order, a partition that is behind brings an earlier schema again.
    if (stored?.id !== id)
      return this.#parts.context.transactionFormat === null && (stored?.earlier.includes(id) ?? false)
    if (!stored.isStreamed && target.action !== 'read') return false
    return this.#isChecked(stored, table)
  }

  /** Whether the table has the columns that it had when the schema was stored. */
  #isChecked(stored: StoredSchema, table: Table): boolean {
    if (this.#checked.get(stored) === table) return true
    const columns = new Set(table.columns.map(({ name, number }) => `${number} ${name}`))
    const isSame = stored.fields.every(({ name, number }) => columns.has(`${number} ${name}`))
    if (isSame) this.#checked.set(stored, table)
    return isSame
  }

  /** @param root Counts the rows of all its partitions. */
  async #hasRows(table: Table, root: QualifiedName | null = null): Promise<boolean> {
    if (this.#written.has(quoteTable(root ?? table))) return true
    return (
      (await this.#transaction.flush({ sql: `SELECT FROM ${root ? quoteTable(root) : only(table)} LIMIT 1` })).length >
      0
    )
  }

  #stop(at: Item, table: Table, { finding, advice, cures, mayBeSettings }: Question): FatalError {
    const name = quoteTable(table)
    const forget = `UPDATE ${this.#states.table} SET state = jsonb_set(state::jsonb, '{sources}', '{}') WHERE target = ${literal(name)}`
    const all = mayBeSettings ? [...cures, ["If only a connector's settings have changed", forget] as const] : cures
    const lead = `${advice ? `${advice} ` : ''}Restart the task once the table fits.`
    return new FatalError(`The table ${name} ${finding}`, { hint: hintWith(lead, all), at })
  }
}
