import { FatalError, type Batch, type SinkContext } from '../../../sdk/index.ts'
import { only, type Table } from '../database/catalog.ts'
import type { Connection } from '../database/connection.ts'
import type { Statement } from '../database/statement.ts'
import type { Transaction } from '../database/transaction.ts'
import { ON_SERVER } from '../encode/upstream.ts'
import { hintWith } from '../hints.ts'
import { isLive } from '../history/names.ts'
import { literal, quote, quoteTable, type QualifiedName } from '../names.ts'
import type { Options } from '../options.ts'
import { sourceColumns, type Item, type RowTarget, type TargetColumn } from '../target.ts'
import type { History } from '../write/binding.ts'
import { missingColumns } from '../write/ddl.ts'
import type { Sources } from '../write/sources.ts'
import { Drift, precedes, type Question } from './drift.ts'
import { refuseEmptyStandIn } from './guards.ts'
import { CONNECTOR, Rewinds } from './rewinds.ts'
import type { Roles } from './roles.ts'
import { SharedKeys } from './shared-keys.ts'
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
  /** The tables from which the transaction has deleted the rows that a snapshot left out, with its time. */
  pruned: { readonly table: QualifiedName; readonly takenAt: number }[] = []
  readonly #parts: ReplicaParts
  readonly #states: TableStates
  readonly #snapshots: Snapshots
  readonly #sharedKeys: SharedKeys
  readonly #rewinds: Rewinds
  /** The tables that the transaction has rows for, which may not have been sent yet. */
  readonly #written = new Set<string>()
  #tightened: { table: Table; column: TargetColumn; at: Item }[] = []
  readonly #checked = new WeakMap<StoredSchema, Table>()
  #transaction!: Transaction
  #isQuiet = false
  #isOutOfTurn = false

  constructor(parts: ReplicaParts) {
    this.#parts = parts
    this.#states = parts.states
    this.#rewinds = new Rewinds(parts.states, parts.context.log)
    this.#sharedKeys = new SharedKeys(parts.states)
    this.#snapshots = new Snapshots(parts.states, parts.options, parts.context)
  }

  /** Whether a transaction with no records would have something to do. */
  get hasQuietWork(): boolean {
    return this.#snapshots.hasDue(true)
  }

  /** Absent where whole transactions show which rows share a key, and for records that are out of turn. */
  get sharedKeys(): SharedKeys | undefined {
    return this.#isSequenced || this.#isOutOfTurn ? undefined : this.#sharedKeys
  }

  /** Absent for records that are out of turn. */
  get rewinds(): Rewinds | undefined {
    return this.#isOutOfTurn ? undefined : this.#rewinds
  }

  get #isSequenced(): boolean {
    return this.#parts.context.transactionFormat !== null
  }

  /** @param batch Is out of turn unless its records are the next of their partitions. */
  begin(transaction: Transaction, batch: { isQuiet: boolean; isOutOfTurn: boolean }): void {
    this.#transaction = transaction
    this.#isQuiet = batch.isQuiet
    this.#isOutOfTurn = batch.isOutOfTurn
    this.#written.clear()
    this.#tightened = []
    this.pruned = []
    this.#states.begin()
    this.#snapshots.begin()
    this.#rewinds.begin()
  }

  isSuperseded(target: RowTarget): boolean {
    return this.#snapshots.isSuperseded(target)
  }

  history({ table, upstream }: RowTarget): History {
    const { schema, snapshot } = (upstream && this.#states.get(quoteTable(table))?.sources[upstream.table]) ?? {}
    const isFollowed = this.#isSequenced && this.#parts.options.followsDrift
    return {
      blanks: schema?.dropped.map(({ name }) => name) ?? [],
      hasEveryRow: isFollowed && (snapshot?.isWhole ?? false),
    }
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
    if (!schema) await this.#refuseRename(record, table)
    if (!schema || this.#isAsBefore(target, table)) return undefined
    const state = await this.#states.lock(this.#transaction, quoteTable(table))
    if (this.#isAsBefore(target, table)) return undefined
    const { options } = this.#parts
    const [stored, isCreated] = [this.#storedSchema(target), state?.isCreated ?? false]
    const drift = new Drift({ target, schema, data: record.data as string, table, stored, isCreated, options })
    const isLate = this.#isLate(target)
    const questions = isLate ? [drift.renamedSince() ?? []].flat() : drift.questions()
    const hasRows = questions.length > 0 && (await this.#hasRows(table, table.root))
    const [question] = questions.filter(({ isAboutNewRows }) => hasRows || isAboutNewRows)
    if (question?.mayBeAnsweredByRow && (target.action === 'delete' || target.action === 'leave')) return undefined
    if (question) throw this.#stop(record, table, question)
    if (isLate) return undefined
    for (const column of drift.tightened()) this.#tightened.push({ table, column, at: record })
    return { changes: drift.changes(), blanks: drift.blanks(), stored: (altered) => drift.stored(altered) }
  }

  /** For a record whose table fits by now. Tells whether the source's table has moved on, to a new schema or snapshot. */
  async admit(record: Item, table: Table, isCreated: boolean, review: Review | undefined): Promise<boolean> {
    const { upstream, snapshot, action, key } = record.target as RowTarget
    const name = quoteTable(table)
    let isReplay = false
    if (this.#states.get(name)?.oid !== table.oid) {
      const state = await this.#states.lock(this.#transaction, name)
      isReplay = state?.oid === null
      if (state?.oid && state.oid !== table.oid && upstream && !snapshot && this.#parts.options.followsDrift)
        await refuseEmptyStandIn(this.#transaction, this.#states, table, record)
      const sources = Object.entries(state?.sources ?? {}).map(([source, { schema }]) => [source, { schema }] as const)
      // Under another oid, as after a restore, the rows no longer show which snapshot wrote them.
      const kept = state?.oid === table.oid ? state : { sources: Object.fromEntries(sources) as TableState['sources'] }
      this.#states.set(name, { ...kept, oid: table.oid, isCreated: isCreated || (state?.isCreated ?? false) })
    }
    if (action === 'truncate' && !this.#isSequenced) this.#requireOnePartition(record, name)
    if (upstream) await this.#keepApart(record, upstream.table)
    if (upstream && key.length === 0 && (action === 'create' || action === 'read')) this.rewinds?.note(record)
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
    return this.#snapshots.conclude(
      this.#transaction,
      this.#isQuiet,
      tableOf,
      async (table, sql, { since, takenAt }) => {
        this.pruned.push({ table: table.root ?? table, takenAt })
        const role = roles.switchFor(!options.firesTriggers, table)
        const check: Statement['check'] = ({ count }) => {
          context.log.info({ table: quoteTable(table), rows: count }, 'Deleting the rows that a snapshot has replaced')
        }
        await this.#transaction.flush(...(role ? [role] : []), { sql, values: [since], check })
      },
    )
  }

  /** After a reset every topic is read anew, so what the tables held before no longer counts. */
  async finish({ isReset, offsetChanges }: Pick<Batch<Item>, 'isReset' | 'offsetChanges'>): Promise<void> {
    for (const { table, column, at } of this.#tightened) await this.#refuseNulls(table, column, at)
    await this.sharedKeys?.judge(this.#transaction)
    await this.#rewinds.finish(this.#transaction, offsetChanges)
    if (isReset) {
      await this.#transaction.flush()
      const named = await this.#parts.sources.targets(this.#parts.connection)
      for (const name of new Set([...this.#states.all().keys(), ...named.values()])) {
        const isCreated = this.#states.get(name)?.isCreated ?? false
        if (name !== CONNECTOR) this.#states.set(name, { oid: null, isCreated, sources: {} })
      }
    }
    this.#transaction.add(this.#states.save())
  }

  committed(): void {
    this.#states.committed()
    this.sharedKeys?.committed()
  }

  /** Two servers may have tables of one name, and a table that is merged on purpose cannot follow one source's truncate. */
  async #keepApart(at: Item, source: string): Promise<void> {
    const { table, action, source: label } = at.target as RowTarget
    const name = quoteTable(table)
    const isMergedTruncate = action === 'truncate' && this.#parts.options.tableNameFormat !== null
    if (this.#states.get(name)?.sources[source] && !isMergedTruncate) return
    await this.#states.lock(this.#transaction, name)
    this.#states.setSource(name, source, {})
    const others = (await this.#states.sourcesOf(this.#transaction, name)).filter((other) => other !== source)
    const other = isMergedTruncate
      ? others[0]
      : others.find((each) => label !== null && each.startsWith(label + ON_SERVER))
    if (other === undefined) return
    const [finding, advice] = isMergedTruncate
      ? [
          `A truncate of the ${source} would also remove the rows of the ${other} from`,
          'Delete the right rows yourself, and set truncate.enabled=false.',
        ]
      : [
          `Both the ${other} and the ${source} would be written to`,
          'Set table.name.format to keep them apart, or to merge them on purpose.',
        ]
    throw new FatalError(`${finding} ${name}`, {
      hint: hintWith(advice, [['If the source was only renamed', this.#states.forgetting(name)]]),
      at,
    })
  }

  /** Other formats than Debezium's have no row schema, but a row that should be whole shows a rename all the same. */
  async #refuseRename(at: Item, table: Table): Promise<void> {
    const [target, { options }] = [at.target as RowTarget, this.#parts]
    const { upstream, action, columns, isDocument } = target
    const isWhole = action === 'create' || (action === 'update' && upstream?.connector === 'mysql')
    if (!upstream || !isWhole || isDocument || !options.followsDrift) return
    if (missingColumns(columns, table).length === 0) return
    const schema = { id: '', columns, key: null, excluded: [] }
    const situation = {
      target: { ...target, schema },
      schema,
      data: '',
      table,
      stored: undefined,
      isCreated: false,
      options,
    }
    const question = new Drift(situation).renamed()
    if (question && (await this.#hasRows(table, table.root))) throw this.#stop(at, table, question)
  }

  /** A truncate lies in one partition, and nothing but transactions places it among the rows of the others. */
  #requireOnePartition(at: Item, table: string): void {
    const { topic, partition } = at.origin
    if (partition === 0 && (this.#parts.context.partitionCounts?.get(topic) ?? 1) === 1) return
    throw new FatalError(`A truncate of ${table} cannot be placed among the rows in the other partitions of ${topic}`, {
      hint:
        'Set transaction.topic on the sink, and provide.transaction.metadata=true on the source. To get past this ' +
        'truncate, set truncate.enabled=false for now, and take a new snapshot with snapshot.scope=whole.',
      at,
    })
  }

  /** Debezium reads defaults from the live catalog, and so may miss that of a column which has only just been added. */
  async #refuseNulls(table: Table, { name, default: given }: TargetColumn, at: Item): Promise<void> {
    const isNull = `WHERE ${quote(name)} IS NULL AND ${isLive(table, this.#parts.options)}`
    if ((await this.#transaction.flush({ sql: `SELECT FROM ${only(table)} ${isNull} LIMIT 1` })).length === 0) return
    const fill = `UPDATE ${only(table)} SET ${quote(name)} = ${literal(given?.text ?? '<value>')} ${isNull}`
    throw new FatalError(`The table ${quoteTable(table)} has nulls in ${quote(name)}, where its source allows none`, {
      hint: hintWith("Give those rows the source's values, then restart the task.", [
        ['If they all hold one value', fill],
      ]),
      at,
    })
  }

  #storedSchema({ table, upstream }: RowTarget): StoredSchema | undefined {
    return upstream && this.#states.get(quoteTable(table))?.sources[upstream.table]?.schema
  }

  /** A partition that is behind, or a dead letter, brings an earlier schema. */
  #isLate(target: RowTarget): boolean {
    const [stored, { schema }] = [this.#storedSchema(target), target]
    if (!stored || !schema || stored.id === schema.id) return false
    return (!this.#isSequenced || this.#isOutOfTurn) && precedes(schema, stored)
  }

  #isAsBefore(target: RowTarget, table: Table): boolean {
    const [stored, id] = [this.#storedSchema(target), target.schema?.id ?? '']
    if (stored?.id !== id) return this.#isLate(target) && missingColumns(sourceColumns(target), table).length === 0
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
    const forget = this.#states.forgetting(name)
    const all = mayBeSettings
      ? [...cures, ["If only a connector's settings have changed, or its offsets were moved back", forget] as const]
      : cures
    const lead = `${advice ? `${advice} ` : ''}Restart the task once the table fits.`
    return new FatalError(`The table ${name} ${finding}`, { hint: hintWith(lead, all), at })
  }
}
