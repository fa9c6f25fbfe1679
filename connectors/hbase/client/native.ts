import { bytesOf, encodeCells, type Binary, type Cell } from './cells.ts'
import { Cluster, type ClusterOptions } from './cluster.ts'
import { Delivery } from './delivery.ts'
import { Master } from './master.ts'
import { MutationType } from './protocol.ts'
import { readRows, rowsUpTo } from './reading.ts'
import { Regions, type Region } from './regions.ts'
import type { Attributes, Family, Mutation, Puts, RowQuery, Store, TableName, TableSpec } from './store.ts'

const EQUAL = 2
const BINARY_COMPARATOR = 'org.apache.hadoop.hbase.filter.BinaryComparator'

/** HBase over its own RPC protocol, straight to the region servers. */
export class NativeStore implements Store {
  readonly #cluster: Cluster
  readonly #master: Master
  readonly #regions: Regions

  constructor(options: ClusterOptions) {
    this.#cluster = new Cluster(options)
    this.#master = new Master(this.#cluster)
    this.#regions = new Regions(this.#cluster)
  }

  async ping(): Promise<void> {
    await this.#regions.ping()
  }

  familiesOf(table: TableName): Promise<readonly Family[] | undefined> {
    return this.#master.familiesOf(table)
  }

  createTable(table: TableName, spec: TableSpec): Promise<void> {
    return this.#master.createTable(table, spec)
  }

  addFamily(table: TableName, family: string, attributes: Attributes): Promise<void> {
    return this.#master.addFamily(table, family, attributes)
  }

  mutate(mutations: readonly Mutation[]): Promise<void> {
    const delivery = new Delivery(this.#cluster, this.#regions, mutations)
    return this.#cluster.retrying(() => delivery.attempt())
  }

  put(puts: Puts): Promise<void> {
    const delivery = new Delivery(this.#cluster, this.#regions).addPuts(puts)
    return this.#cluster.retrying(() => delivery.attempt())
  }

  readRows(queries: readonly RowQuery[]): Promise<Cell[][]> {
    return readRows(this.#cluster, this.#regions, queries)
  }

  rowsUpTo(table: TableName, version: bigint): AsyncIterable<readonly Binary[]> {
    return rowsUpTo(this.#cluster, this.#atRegion.bind(this), table, version)
  }

  compareAndPut(table: TableName, cells: readonly [Cell, ...Cell[]], expected: Uint8Array): Promise<boolean> {
    const [{ row, family, qualifier }] = cells
    const mutation = { row: bytesOf(row), type: MutationType.put, cellCount: cells.length }
    const condition = {
      row: bytesOf(row),
      family: bytesOf(family),
      qualifier: bytesOf(qualifier),
      operator: EQUAL,
      comparator: { className: BINARY_COMPARATOR, comparable: { bytes: { value: expected } } },
    }
    return this.#atRegion(table, row, async ({ server, specifier: region }) => {
      const { body } = await this.#cluster.call(server, 'Mutate', { region, mutation, condition }, [encodeCells(cells)])
      return body.processed
    })
  }

  close(): void {
    this.#cluster.close()
  }

  #atRegion<T>(table: TableName, row: Binary, call: (region: Region) => Promise<T>): Promise<T> {
    return this.#cluster.retrying(async () => {
      const region = this.#regions.cached(table, row) ?? (await this.#regions.lookUp(table, row))
      try {
        return await call(region)
      } catch (error) {
        this.#regions.forget(region)
        throw error
      }
    })
  }
}
