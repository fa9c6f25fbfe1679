import { perText } from '../per-text.ts'

/** What names a table. Two tables are the same only if all four parts are. A part that a record lacks is `null`. */
export interface SourceTable {
  /** The name that the source goes by, such as Debezium's `topic.prefix`. */
  readonly server: string | null
  readonly database: string | null
  /** The table's schema. MySQL and MongoDB have none, and go by the database. */
  readonly namespace: string | null
  /** For MongoDB it is the collection. */
  readonly table: string | null
}

export function isSameTable(one: SourceTable, other: SourceTable): boolean {
  return (
    one.table === other.table &&
    one.namespace === other.namespace &&
    one.database === other.database &&
    one.server === other.server
  )
}

const interned = perText((_, table: SourceTable) => table)
let last: SourceTable | undefined

/** A change's table as plain JSON data, and as the same object for change after change. */
export function sourceTable(change: SourceTable): SourceTable {
  if (last && isSameTable(last, change)) return last
  const { server, database, namespace, table } = change
  return (last = interned(`${server}\0${database}\0${namespace}\0${table}`, { server, database, namespace, table }))
}

/** For people: `shop.public.orders of the source east`. */
export function tableLabel({ server, database, namespace, table }: SourceTable): string {
  const name = [database, namespace, table].filter((part) => part !== null).join('.') || 'a table with no name'
  return server === null ? name : `${name} of the source ${server}`
}
