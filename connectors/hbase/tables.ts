import { FatalError, RetriableError, type Logger } from '../../sdk/index.ts'
import type { Binary } from './client/cells.ts'
import type { Store, TableName, TableSpec } from './client/store.ts'
import type { HBaseConfig } from './config.ts'
import type { Target } from './destinations.ts'

export type Blueprint = Omit<TableSpec, 'families'>

const TWO_BYTES = 65_536

/** Divides the two-byte prefixes evenly. The first ranges take what is left over. */
export function splitKeys(regions: number): Binary[] {
  return Array.from({ length: regions - 1 }, (_, index) => {
    const prefix = (index + 1) * Math.floor(TWO_BYTES / regions) + Math.min(index + 1, TWO_BYTES % regions)
    return String.fromCharCode(prefix >> 8, prefix & 0xff)
  })
}

export function blueprintOf(config: HBaseConfig): Blueprint {
  const ttl = config['column.family.ttl.seconds']
  return {
    familyAttributes: {
      VERSIONS: String(config['column.family.max.versions']),
      MIN_VERSIONS: String(config['column.family.min.versions']),
      COMPRESSION: config['column.family.compression'],
      ...(ttl !== null && { TTL: String(ttl) }),
    },
    attributes: { REGION_REPLICATION: String(config['table.region.replication']) },
    splitKeys: splitKeys(config['table.regions']),
  }
}

/** Creates the tables and families that are missing, and leaves the others as they are. */
export class Tables {
  readonly #store: Store
  readonly #config: HBaseConfig
  readonly #log: Logger
  readonly #families = new Map<TableName, readonly string[]>()

  constructor(store: Store, config: HBaseConfig, log: Logger) {
    this.#store = store
    this.#config = config
    this.#log = log
  }

  /** Says whether the table exists now. One of which no family is needed, as by a row's delete, is not created. */
  async ensure({ table, families }: Target, blueprint: Blueprint): Promise<boolean> {
    const known = this.#families.get(table)
    if (known && families.every((family) => known.includes(family))) return true
    let present = await this.#store.familiesOf(table)
    if (!present && families.length === 0) return false
    present ??= await this.#create(table, { ...blueprint, families })
    const missing = families.filter((family) => !present.includes(family))
    for (const family of missing) {
      this.#require('auto.create.column.families', `The table ${table} has no family ${family}`)
      await this.#store.addFamily(table, family, blueprint.familyAttributes)
      this.#log.info({ table, family }, 'Added a column family')
    }
    this.#families.set(table, [...present, ...missing])
    return true
  }

  async #create(table: TableName, spec: TableSpec): Promise<readonly string[]> {
    this.#require('auto.create.tables', `HBase has no table ${table}`)
    await this.#store.createTable(table, spec)
    const present = await this.#store.familiesOf(table)
    if (!present) throw new RetriableError(`The table ${table} is still being created`)
    this.#log.info({ table }, 'Created a table')
    if (spec.splitKeys.length > 0 && this.#config['hbase.rest.url'] !== null) {
      this.#log.warn({ table }, 'The table has one region, since the gateway cannot split a new table')
    }
    return present
  }

  #require(key: 'auto.create.tables' | 'auto.create.column.families', lack: string): void {
    if (!this.#config[key]) throw new FatalError(lack, { hint: `Create it, or set ${key}=true.` })
  }
}
