import { RetriableError } from '../../../sdk/index.ts'
import { addressOf, type Address } from './address.ts'
import { binaryOf, bytesOf, decodeCells, type Binary } from './cells.ts'
import type { Cluster } from './cluster.ts'
import { MissingSchemaError } from './faults.ts'
import { messageType, STORED_MAGIC } from './protocol.ts'
import type { TableName } from './store.ts'

export interface Region {
  readonly table: TableName
  /** How a request names it. */
  readonly specifier: object
  readonly start: Binary
  /** The first row past it; empty for the table's last region. */
  readonly end: Binary
  readonly server: Address
}

interface RegionInfo {
  readonly start?: Buffer
  readonly end?: Buffer
  readonly offline?: boolean
  readonly split?: boolean
}

const FULL_NAME = 1
const META = { type: FULL_NAME, name: Buffer.from('hbase:meta,,1') }
/** A row of `hbase:meta` holds a table's row and more, under the same limit. */
const LONGEST_LOOKUP = 32_000

function holds({ start, end }: Pick<Region, 'start' | 'end'>, row: Binary): boolean {
  return start <= row && (end === '' || row < end)
}

/** Which server has which rows, as far as we have needed to know. */
export class Regions {
  readonly #cluster: Pick<Cluster, 'callHolder'>
  /** Sorted, and never overlapping. */
  readonly #known = new Map<TableName, readonly Region[]>()

  constructor(cluster: Pick<Cluster, 'callHolder'>) {
    this.#cluster = cluster
  }

  async ping(): Promise<void> {
    await this.#cluster.callHolder('meta', 'Scan', { region: META, scan: {}, rows: 1, close: true })
  }

  cached(table: TableName, row: Binary): Region | undefined {
    const regions = this.#known.get(table) ?? []
    let [low, high] = [0, regions.length]
    while (high - low > 1) {
      const middle = (low + high) >>> 1
      if ((regions[middle] as Region).start <= row) low = middle
      else high = middle
    }
    const region = regions[low]
    return region && holds(region, row) ? region : undefined
  }

  async lookUp(table: TableName, row: Binary): Promise<Region> {
    const region = await this.#readMeta(table, row)
    const apart = (this.#known.get(table) ?? []).filter(
      (other) => !holds(other, region.start) && !holds(region, other.start),
    )
    this.#known.set(
      table,
      [...apart, region].sort((one, other) => (one.start < other.start ? -1 : 1)),
    )
    return region
  }

  forget(region: Region): void {
    const others = (this.#known.get(region.table) ?? []).filter((other) => other !== region)
    this.#known.set(region.table, others)
  }

  /** Rows of `hbase:meta` are `table,start,id`, and a colon sorts after every id. */
  async #readMeta(table: TableName, row: Binary): Promise<Region> {
    const start = bytesOf(`${table},${row.slice(0, LONGEST_LOOKUP)},:`)
    const scan = { columns: [{ family: bytesOf('info') }], start, stop: bytesOf(`${table},,`), reversed: true }
    const { block } = await this.#cluster.callHolder('meta', 'Scan', { region: META, scan, rows: 1, close: true })
    const cells = decodeCells(block)
    const [info, server] = ['regioninfo', 'server'].map((name) => cells.find(({ qualifier }) => qualifier === name))
    if (!info?.row.startsWith(`${table},`)) throw new MissingSchemaError(`HBase has no region of the table ${table}`)

    const type = messageType('RegionInfo')
    const facts = type.toObject(type.decode(info.value.subarray(STORED_MAGIC.length))) as RegionInfo
    const range = { start: binaryOf(facts.start ?? ''), end: binaryOf(facts.end ?? '') }
    const [, host, port] = /^\[?(.+?)\]?:(\d+)$/.exec(binaryOf(server?.value ?? '')) ?? []
    if (host === undefined || facts.offline === true || facts.split === true || !holds(range, row)) {
      throw new RetriableError(`A region of ${table} is on no server at the moment`)
    }
    const specifier = { type: FULL_NAME, name: bytesOf(info.row) }
    return { table, specifier, ...range, server: addressOf({ host, port: Number(port) }) }
  }
}
