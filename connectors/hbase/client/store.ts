import type { Binary, Cell } from './cells.ts'

/** `namespace:name`, or the bare name of a table in the default namespace. */
export type TableName = string

/** HBase's own names and text, such as `VERSIONS: '3'`. */
export type Attributes = Readonly<Record<string, string>>

export interface TableSpec {
  readonly families: readonly string[]
  readonly familyAttributes: Attributes
  readonly attributes: Attributes
  readonly splitKeys: readonly Binary[]
}

/** A change to one row. It names its versions, so it can be sent twice, and in any order with others. */
export type Mutation = { readonly table: TableName; readonly row: Binary } & (
  | { readonly kind: 'put' | 'delete'; readonly block: Uint8Array; readonly cellCount: number }
  | { readonly kind: 'delete-row'; readonly version: Cell['version'] }
)

/** Puts of one cell each, as columns of one length. */
export interface Puts {
  readonly tables: readonly TableName[]
  readonly rows: readonly Binary[]
  readonly blocks: readonly Uint8Array[]
}

export interface Family {
  readonly name: string
  /** The most that it keeps. */
  readonly versions: number
  readonly hasTtl: boolean
}

const FOREVER = 2 ** 31 - 1

export function familyOf(name: string, { VERSIONS = '1', TTL }: Partial<Attributes>): Family {
  return { name, versions: Number(VERSIONS), hasTtl: Number(TTL) < FOREVER }
}

export interface RowQuery {
  readonly table: TableName
  readonly row: Binary
  readonly family?: Binary
  /** Only the cells of this version, which needs a family. */
  readonly version?: number
}

export const ROWS_PER_PAGE = 2000

export function putOf(table: TableName, row: Binary, block: Uint8Array): Mutation {
  return { kind: 'put', table, row, block, cellCount: 1 }
}

/** A way to reach HBase. Its methods reject with the SDK's three kinds of error. */
export interface Store {
  /** Tries once to reach the cluster. */
  ping(): Promise<void>
  /** `undefined` if there is no such table. HBase tells only a user who may create tables. */
  familiesOf(table: TableName): Promise<readonly Family[] | undefined>
  /** Creates the namespace too. It is no error if someone else was quicker. */
  createTable(table: TableName, spec: TableSpec): Promise<void>
  addFamily(table: TableName, family: string, attributes: Attributes): Promise<void>
  /** Resolves once all are durable. If it rejects, any of them may have been applied. */
  mutate(mutations: readonly Mutation[]): Promise<void>
  /** As `mutate`, with fewer objects. */
  put(puts: Puts): Promise<void>
  /** The newest version of each column. */
  readRows(queries: readonly RowQuery[]): Promise<Cell[][]>
  /** Walks the rows that have a cell up to this version, a page at a time. */
  rowsUpTo(table: TableName, version: bigint): AsyncIterable<readonly Binary[]>
  /**
   * Puts the cells of one row at once, if the first one's column holds `expected`; empty stands for absent. `false`
   * may also mean that they were put, by an attempt whose reply was lost.
   */
  compareAndPut(table: TableName, cells: readonly [Cell, ...Cell[]], expected: Uint8Array): Promise<boolean>
  /** Also ends the calls that are under way. */
  close(): void
}

export function splitTableName(table: TableName): { namespace: string; name: string } {
  const colon = table.indexOf(':')
  return { namespace: colon < 0 ? 'default' : table.slice(0, colon), name: table.slice(colon + 1) }
}
