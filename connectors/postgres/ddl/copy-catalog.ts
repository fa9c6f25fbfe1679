import { FatalError, type SinkContext } from '../../../sdk/index.ts'
import { arrayOf } from '../copy-text.ts'
import { describeTable, readTable, type Table } from '../database/catalog.ts'
import { kindOf, wordingOf } from '../database/errors.ts'
import type { Row, ServerError, Statement } from '../database/statement.ts'
import { CHECK_CONSTRAINTS, DEFER_CONSTRAINTS, type Transaction } from '../database/transaction.ts'
import { hintWith } from '../hints.ts'
import { isLive } from '../history/names.ts'
import { vacateKeys } from '../history/soft-delete.ts'
import { quote, quoteTable, type QualifiedName } from '../names.ts'
import type { Options } from '../options.ts'
import type { Roles } from '../replica/roles.ts'
import { CANONICAL_SETTINGS, SET_CANONICAL } from './describe-sql.ts'
import type { Change, TableDescription } from './description.ts'
import { fromTopic, type Fragments } from './fragments.ts'
import type { RefilledRows } from './instructions.ts'
import { migrate, refuseReserved, type Catalog } from './migration.ts'

const SETTING_NAMES = [...Object.keys(CANONICAL_SETTINGS), 'lock_timeout', 'enable_seqscan']

/** Every reader queues behind a request for an exclusive lock, so it is given up soon, and made again later. */
const FOR_DDL = `${SET_CANONICAL}, set_config('lock_timeout', '1s', true), set_config('enable_seqscan', 'on', true)`

interface Parts {
  readonly roles: Roles
  readonly options: Options
  readonly context: SinkContext
}

interface Refilled {
  readonly found: Table
  readonly role: readonly Statement[]
}

/** Changes the copy's tables and refills them, inside one of the sink's transactions. */
export class CopyCatalog implements Catalog {
  readonly #transaction: Transaction
  readonly #parts: Parts
  readonly #news: string[] = []
  readonly #leftOut = new Set<string>()
  /** By quoted name, each table that is refilled, and what puts the session in its role. */
  readonly #refilled = new Map<string, Refilled>()

  constructor(transaction: Transaction, parts: Parts) {
    this.#transaction = transaction
    this.#parts = parts
  }

  get isAltered(): boolean {
    return this.#news.length > 0
  }

  /** Gives the copy's tables as they are afterwards, by the oid of the source's. */
  async migrate(changes: readonly Change[]): Promise<Map<number, TableDescription>> {
    const fragments: Fragments = {
      ...fromTopic,
      default: (text) => fromTopic.default(text) ?? (this.#leftOut.add(text), null),
    }
    const usual = await this.ask({
      sql: 'SELECT current_setting(name) FROM unnest($1::text[]) name',
      values: [arrayOf(SETTING_NAMES)],
    })
    this.#refilled.clear()
    this.#transaction.add([{ sql: FOR_DDL }, CHECK_CONSTRAINTS])
    const tables = await migrate(changes, this, fragments)
    this.#refilled.clear()
    const restore = {
      sql: 'SELECT set_config(name, value, true) FROM unnest($1::text[], $2::text[]) usual (name, value)',
      values: [arrayOf(SETTING_NAMES), arrayOf(usual.flat())],
    }
    this.#transaction.add([restore, DEFER_CONSTRAINTS])
    return tables
  }

  ask(statement: Statement): Promise<readonly Row[]> {
    return this.#transaction.flush(statement)
  }

  async change(statements: readonly string[]): Promise<void> {
    const cure = (sql: string): string =>
      hintWith('Remove what stands in the way, or make the change by hand. Then restart the task.', [
        ['The statement', sql.replaceAll('\n ', '')],
      ])
    if (statements.length === 0) return
    this.#news.push(...statements)
    await this.#transaction.flush(
      ...statements.map((sql) => ({
        sql,
        explain: (error: ServerError) => this.#refusal('a change of the source', error, cure(sql)),
      })),
    )
  }

  async empty(table: QualifiedName): Promise<void> {
    const explain = (error: ServerError): Error | undefined => this.#refillRefusal(table, error)
    const { found, role } = await this.#prepare(table)
    await this.#transaction.flush(...role, {
      sql: `DELETE FROM ONLY ${quoteTable(table)} WHERE ${isLive(found, this.#parts.options)}`,
      explain,
    })
  }

  async load({ table, columns, lines }: RefilledRows): Promise<void> {
    refuseReserved(table)
    const list = columns.length === 0 ? '' : ` (${columns.map(quote).join(', ')})`
    const explain = (error: ServerError): Error | undefined => this.#refillRefusal(table, error)
    const { found, role } = await this.#prepare(table)
    const vacating = this.#parts.options.softDeletes ? vacateKeys(found, columns, lines) : []
    await this.#transaction.flush(...role, ...vacating, {
      sql: `COPY ${quoteTable(table)}${list} FROM STDIN`,
      copy: lines,
      explain,
    })
  }

  committed(): void {
    const { context } = this.#parts
    for (const sql of this.#news) context.log.info({ sql }, 'Followed a change of the source')
    for (const expression of this.#leftOut) {
      context.log.warn(
        { expression },
        'A default calls a function that the sink does not take from a topic. Set it by hand',
      )
      context.count('defaults_left_off')
    }
  }

  async #prepare(name: QualifiedName): Promise<Refilled> {
    const { roles, options } = this.#parts
    const known = this.#refilled.get(quoteTable(name))
    if (known) return known
    const table = readTable(await this.ask(describeTable(arrayOf([name.schema]), arrayOf([name.name]))))
    if (!table) throw new FatalError(`The source sends the rows of ${quoteTable(name)}, which is no table of the copy`)
    const { firesTriggers } = options
    const upstream = {
      table: quoteTable(name),
      connector: 'postgresql',
      wantsReplicaRole: !firesTriggers,
      firesTriggers,
    }
    const refilled = { found: table, role: [roles.settingFor({ upstream }, table).role ?? []].flat() }
    this.#refilled.set(quoteTable(name), refilled)
    return refilled
  }

  #refillRefusal(table: QualifiedName, error: ServerError): Error | undefined {
    const hint = "Let the copy's table take the source's rows, and restart the task."
    return this.#refusal(`the refill of ${quoteTable(table)}`, error, hint)
  }

  #refusal(subject: string, error: ServerError, hint: string): Error | undefined {
    if (kindOf(error) === 'retriable') return undefined
    return new FatalError(`The copy refused ${subject}: ${wordingOf(error, this.#parts.options.showsValues)}`, { hint })
  }
}
