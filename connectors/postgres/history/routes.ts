// Works out, once for each binding, which history its steps go to and how.
import { quoteTable } from '../names.ts'
import type { Binding } from '../write/binding.ts'
import type { Step } from '../write/steps.ts'
import { momentAt, type Moment } from './timeline.ts'
import type { Tracked } from './sql.ts'
import { keyless, sourceName, type TrackedTables } from './tables.ts'

export interface Route {
  /** The quoted name and the oid of the table whose history it is. */
  readonly name: string
  readonly oid: number
  /** The same for routes with one table and one key. */
  readonly id: string
  /**
   * A step's data is a whole version for `begin`, and for `amend` it lacks only values that have not changed. For `read` the
   * copy has a say in the row, and for `compare` no key tells which rows have changed.
   */
  readonly way: 'begin' | 'amend' | 'end' | 'read' | 'compare'
}

const sourceOf = ({ target }: Binding): string => sourceName(target.upstream?.table ?? '')

function wayOf({ verb, table, target, columns, keyLength }: Binding, tracked: Tracked): Route['way'] {
  if (verb === 'truncate') return 'compare'
  if (table.runsCode || columns.slice(0, keyLength).some((column) => column.ignoresSpelling)) return 'read'
  if (verb === 'delete') return 'end'
  const known = [...columns.map(({ name }) => name), ...(target.unavailable ?? [])]
  if (!tracked.columns.every(({ name }) => known.includes(name))) return 'read'
  if (!target.unavailable) return 'begin'
  return target.action === 'update' ? 'amend' : 'read'
}

/** Whether the copy's foreign keys may change other rows for a step, and no event will tell of it. */
export function cascades({ binding: { table, target, verb }, from }: Step): boolean {
  if (target.upstream?.wantsReplicaRole) return false
  if (verb === 'delete' || verb === 'truncate') return table.cascadesDeletes
  return table.cascadingColumns.some((name) => from !== undefined || !target.key.includes(name))
}

export class Routes {
  readonly #tables: TrackedTables
  readonly #fitted: Set<string>
  readonly #routes = new Map<Binding, Route | null>()

  /** @param fitted Names each state of a table to which its history has been fitted. */
  constructor(tables: TrackedTables, fitted: Set<string>) {
    this.#tables = tables
    this.#fitted = fitted
  }

  /** It is `null` if the table has no history, and `undefined` until {@link find} has looked at it. */
  known({ binding, record }: Step): Route | null | undefined {
    const route = this.#routes.get(binding)
    if (route !== undefined) return route
    this.#tables.refuseHistory(binding.table, record)
    if (this.#tables.isWanted(binding.table, sourceOf(binding))) return undefined
    this.#routes.set(binding, null)
    return null
  }

  /** @param onStale Is told the oid of a table whose history has not kept up with its columns. */
  async find({ binding, record }: Step, onStale: (oid: number) => void): Promise<Route | null> {
    const tables = this.#tables
    const { table, target, verb, keyNames } = binding
    const name = quoteTable(table.root ?? table)
    const state = `${table.oid} ${table.version} ${keyNames}`
    if (!this.#fitted.has(state)) {
      if (verb !== 'truncate' && target.key.length === 0) throw keyless(table, record)
      const top = await tables.topOf(table)
      const key = verb !== 'truncate' && { key: target.key }
      // One that has no history yet has had no change since the connector began.
      const start = (): Moment => momentAt(null)
      if (await tables.fit(top, { source: sourceOf(binding), start, at: record, ...key })) onStale(top.oid)
      this.#fitted.add(state)
    }
    const tracked = tables.all.get(name)
    const route = tracked ? { name, oid: tracked.oid, id: `${name}\0${keyNames}`, way: wayOf(binding, tracked) } : null
    this.#routes.set(binding, route)
    return route
  }
}
