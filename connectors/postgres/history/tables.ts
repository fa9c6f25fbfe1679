// Which tables have a history, and the history tables themselves.
import { FatalError, type Provenance } from '../../../sdk/index.ts'
import { arrayOf } from '../copy-text.ts'
import { columnOf, describeTable, readTable, type Column, type Table } from '../database/catalog.ts'
import { lockForDdl } from '../database/locks.ts'
import type { Statement } from '../database/statement.ts'
import type { Transaction } from '../database/transaction.ts'
import { fullName } from '../ddl/description.ts'
import type { Notes } from '../ddl/notes.ts'
import { moveStatements } from '../ddl/objects.ts'
import { ON_SERVER } from '../encode/upstream.ts'
import { quote, quoteTable, type QualifiedName, type TableName } from '../names.ts'
import type { Options } from '../options.ts'
import type { TableState, TableStates } from '../replica/table-states.ts'
import { StartOver } from '../write/setbacks.ts'
import { IMPATIENT, PATIENT } from '../write/tables.ts'
import { alterHistory, createFunction, createHistory, dropFunction, indexesOf, missingIndexes } from './ddl.ts'
import { historyOf, isMark, names, numbered, VERSION_COLUMNS } from './names.ts'
import { seed, type Tracked } from './sql.ts'
import type { Clock, Moment } from './timeline.ts'

export interface TableParts {
  readonly notes: Notes
  readonly states: TableStates
  readonly options: Options
}

export interface Fitting {
  readonly source: string
  /** The key of the rows that have come. Without it, the earlier key holds, or else the primary key. */
  readonly key?: readonly string[]
  /** When the rows begin that a table has already, if its history is new. Without it, they are left to the caller. */
  readonly start?: () => Moment
  readonly at?: Provenance
}

/** The name in an `Upstream`'s label, such as `shop.public.orders`. */
export function sourceName(label: string): string {
  return (label.split(ON_SERVER)[0] ?? '').replace(/^table /, '')
}

/** The state with no name is the connector's own. */
export const writtenTables = (states: TableStates): [string, TableState][] =>
  [...states.all()].filter(([name]) => name !== '')

export function keyless(table: QualifiedName, at: Provenance): FatalError {
  return new FatalError(`The table ${quoteTable(table)} has no key, so its rows can have no history`, {
    hint: 'Give it a primary key, name one in primary.key.fields, or list only the other tables in history.tables.',
    at,
  })
}

function nameInUse(table: QualifiedName, at: Provenance | undefined): FatalError {
  const history = quoteTable(historyOf(table))
  return new FatalError(`The history of ${quoteTable(table)} needs the name ${history}, which another table has`, {
    hint: 'Rename one of the two tables, or leave this one out of history.tables.',
    ...(at && { at }),
  })
}

/** A history that was there already, as from a connector of another name, goes further than this connector's clock. */
export class LaterVersions extends StartOver {
  readonly through: number

  constructor(through: number) {
    super()
    this.through = through
  }
}

/** The tables that have a history, as one attempt at a batch changes them. */
export class TrackedTables {
  /** By quoted name. */
  readonly all: Map<string, Tracked>
  /** The DDL that it has run. */
  readonly news: string[] = []
  readonly #before: ReadonlyMap<string, Tracked>
  readonly #transaction: Transaction
  readonly #parts: TableParts
  readonly #recordedThrough: number

  constructor(transaction: Transaction, parts: TableParts, committed: ReadonlyMap<string, Tracked>, clock: Clock) {
    this.#recordedThrough = clock.at ?? -Infinity
    this.#transaction = transaction
    this.#parts = parts
    this.#before = committed
    this.all = new Map(committed)
  }

  /** The first of some names, or else the table's own, that `history.tables` has. */
  listing(table: QualifiedName, ...sources: string[]): string | undefined {
    const entries = this.#parts.options.history?.tables ?? []
    return [...sources, fullName(table)].find((name) => name !== '' && entries.some((entry) => names(entry, name)))
  }

  /** Whether a table has a history or is to get one. A partition's is that of the table at the top. */
  isWanted(table: Table, source: string): boolean {
    const top = table.root ?? table
    return this.all.has(quoteTable(top)) || this.listing(top, source) !== undefined
  }

  async describe({ schema, name }: TableName): Promise<Table | null> {
    return readTable(await this.#transaction.flush(describeTable(schema && arrayOf([schema]), arrayOf([name]))))
  }

  async topOf(table: Table): Promise<Table> {
    return (table.root && (await this.describe(table.root))) ?? table
  }

  /** Stops at a table of the source whose copy would be a history table. */
  refuseHistory(table: QualifiedName, at: Provenance): void {
    if (!table.name.endsWith('_history')) return
    const owner = [...this.all.values()].find((other) => quoteTable(historyOf(other.table)) === quoteTable(table))
    if (owner) throw nameInUse(owner.table, at)
  }

  setBehind(name: string, isBehind: boolean): void {
    const tracked = this.all.get(name)
    if (tracked && tracked.isBehind !== isBehind) this.all.set(name, { ...tracked, isBehind })
  }

  /**
   * Makes the table's history, or brings its columns in line. A table whose key is not known yet gets none.
   *
   * @returns Whether the current versions may differ from the table's rows now.
   */
  async fit(table: Table, { source, key: given, start, at }: Fitting): Promise<boolean> {
    const stored = this.all.get(quoteTable(table))
    const columns = table.columns.filter((column) => !isMark(column, this.#parts.options))
    // Under another oid, as after a restore, the columns may have other numbers.
    const formerName = ({ name, number }: Column): string | undefined =>
      stored?.oid === table.oid ? stored.columns.find((column) => column.number === number)?.name : name
    const oldKey = stored?.key.map((name) => columns.find((column) => formerName(column) === name)?.name)
    const key = given ?? (oldKey?.every((name) => name !== undefined) ? oldKey : table.primaryKey)
    if (key.length === 0) {
      this.all.delete(quoteTable(table))
      return false
    }
    const history = await this.#historyOf(table, columns, at)
    if (history && !stored) await this.#refuseLater(history)
    const alteration = history && alterHistory(history, columns, formerName)
    if (!alteration) this.#transaction.add([lockForDdl('')])
    this.#change(alteration?.statements ?? [createHistory(table, columns)])
    const indexes = await this.#transaction.flush(indexesOf(table))
    const { statements, hadOtherKey } = missingIndexes(table, key, indexes, this.#parts.options)
    const tracked: Tracked = {
      table: { schema: table.schema, name: table.name },
      oid: table.oid,
      listedAs: this.listing(table, stored?.listedAs ?? '', source) ?? source,
      isPartitioned: table.kind !== 'plain',
      hasParents: table.parents.length > 0,
      isSoft: columns.length < table.columns.length,
      columns: columns.map(({ name, number }) => ({ name, number })),
      key,
      hadOtherKey: hadOtherKey || (stored?.hadOtherKey ?? false),
      isBehind: stored?.isBehind ?? false,
    }
    if (JSON.stringify(tracked) !== JSON.stringify(stored)) this.all.set(quoteTable(table), tracked)
    if (!history && start) this.#transaction.add([seed(tracked, start())])
    this.#change([...statements, ...(history && stored ? [] : [createFunction(table)])])
    if (!alteration) return !start
    return alteration.added.length > 0 || stored?.oid !== table.oid || oldKey?.join() !== key.join()
  }

  /** Has a history follow its table to a new name. One that a dropped table has left there gets a number. */
  async move(tracked: Tracked, to: QualifiedName): Promise<void> {
    const [old, place] = [historyOf(tracked.table), historyOf(to)]
    // It has gone along if the schema was renamed.
    const history = (await this.describe(old)) ?? (await this.describe({ ...old, schema: to.schema }))
    const occupant = await this.describe(place)
    this.all.delete(quoteTable(tracked.table))
    if (occupant && occupant.oid !== history?.oid) {
      if (!this.#isHistory(occupant)) throw nameInUse(to, undefined)
      const taken = await this.#transaction.flush({
        sql: 'SELECT relname FROM pg_class WHERE relnamespace = $1::regnamespace',
        values: [quote(to.schema)],
      })
      const name = numbered(place.name, (name) => taken.some(([other]) => other === name))
      this.#change([dropFunction(to), ...moveStatements('TABLE', place, { ...place, name })])
    }
    if (history) {
      const oldFunction = dropFunction({ ...tracked.table, schema: history.schema })
      this.#change([oldFunction, ...moveStatements('TABLE', history, place), createFunction(to)])
    }
    this.all.set(quoteTable(to), { ...tracked, table: to })
  }

  save(): Statement[] {
    const { notes } = this.#parts
    const gone = [...this.#before.keys()].filter((name) => !this.all.has(name))
    const changed = [...this.all].filter(([name, tracked]) => this.#before.get(name) !== tracked)
    return [
      ...gone.map((name) => notes.forget('history', 'key = $3', name)),
      ...changed.map(([name, tracked]) => notes.write('history', name, JSON.stringify(tracked))),
    ]
  }

  async #refuseLater(history: Table): Promise<void> {
    const [[latest] = []] = await this.#transaction.flush({
      sql: `SELECT (extract(epoch FROM max(greatest(_valid_from, _valid_to))) * 1000000)::int8 FROM ${quoteTable(history)}
        WHERE isfinite(greatest(_valid_from, _valid_to))`,
    })
    if (latest && Number(latest) > this.#recordedThrough) throw new LaterVersions(Number(latest))
  }

  #isHistory(table: Table): boolean {
    const isCopy = this.#parts.states.get(quoteTable(table)) !== undefined
    return !isCopy && table.kind === 'plain' && Object.keys(VERSION_COLUMNS).every((name) => columnOf(table, name))
  }

  async #historyOf(table: Table, columns: readonly Column[], at: Provenance | undefined): Promise<Table | null> {
    const clash = columns.find(({ name }) => Object.hasOwn(VERSION_COLUMNS, name))
    if (clash) {
      throw new FatalError(
        `The table ${quoteTable(table)} has a column ${quote(clash.name)}, which its history needs`,
        {
          hint: 'Leave the table out of history.tables, or rename the column.',
          ...(at && { at }),
        },
      )
    }
    const history = await this.describe(historyOf(table))
    // Long names are cut short.
    const isShared = [...this.all].some(
      ([name, other]) => name !== quoteTable(table) && fullName(historyOf(other.table)) === fullName(historyOf(table)),
    )
    if (isShared || (history && !this.#isHistory(history))) throw nameInUse(table, at)
    return history
  }

  #change(statements: readonly string[]): void {
    if (statements.length === 0) return
    this.news.push(...statements)
    this.#transaction.add([IMPATIENT, ...statements.map((sql) => ({ sql })), PATIENT])
  }
}
