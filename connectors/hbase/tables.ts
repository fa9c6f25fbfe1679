import { FatalError, RetriableError, type Logger } from '../../sdk/index.ts'
import type { Binary } from './client/cells.ts'
import { DeniedError } from './client/faults.ts'
import { familyOf, type Family, type Store, type TableName, type TableSpec } from './client/store.ts'
import type { HBaseConfig } from './config.ts'
import type { Target } from './destinations.ts'

export type Needs = Pick<Target, 'table' | 'families'>

export type Blueprint = Omit<TableSpec, 'families'>

export const HBASE_DEFAULTS: Blueprint = { familyAttributes: {}, attributes: {}, splitKeys: [] }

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
  readonly #beforeCreating: (table: TableName) => Promise<void>
  /** `null` for a table that we may not look at. */
  readonly #families = new Map<TableName, readonly Family[] | null>()

  constructor(store: Store, config: HBaseConfig, log: Logger, beforeCreating: (table: TableName) => Promise<void>) {
    this.#store = store
    this.#config = config
    this.#log = log
    this.#beforeCreating = beforeCreating
  }

  get mayCreate(): boolean {
    return this.#config['auto.create.tables']
  }

  /** Says whether the table exists now. One of which no family is needed, as by a row's delete, is not created. */
  async ensure({ table, families }: Needs, blueprint: Blueprint): Promise<boolean> {
    const lacking = (present: readonly Family[]): string[] =>
      families.filter((name) => !present.some((one) => one.name === name))
    const known = this.#families.get(table)
    if (known === null || (known && lacking(known).length === 0)) return true
    let present = await this.#look(table)
    if (present === undefined && families.length === 0) return false
    if (present === undefined) present = await this.#create(table, { ...blueprint, families })
    const missing = present ? lacking(present) : []
    for (const family of missing) {
      this.#require('auto.create.column.families', `The table ${table} has no family ${family}`)
      await this.#store.addFamily(table, family, blueprint.familyAttributes)
      this.#log.info({ table, family }, 'Added a column family')
    }
    this.#families.set(
      table,
      present && [...present, ...missing.map((name) => familyOf(name, blueprint.familyAttributes))],
    )
    return true
  }

  /** Whether the family of an ensured target keeps a single version. Where HBase does not say, the config does. */
  keepsOne({ table, families: [name] }: Needs): boolean {
    const family = this.#families.get(table)?.find((one) => one.name === name)
    return (family?.versions ?? this.#config['column.family.max.versions']) === 1
  }

  /** Whether a family of an ensured table lets its cells expire. */
  hasTtl(table: TableName): boolean {
    return (
      this.#config['column.family.ttl.seconds'] !== null ||
      this.#families.get(table)?.some(({ hasTtl }) => hasTtl) === true
    )
  }

  /** A user who may not look may not create either, and the first write shows whether the table is there. */
  async #look(table: TableName): Promise<readonly Family[] | null | undefined> {
    try {
      return await this.#store.familiesOf(table)
    } catch (error) {
      if (error instanceof DeniedError) return null
      throw error
    }
  }

  async #create(table: TableName, spec: TableSpec): Promise<readonly Family[]> {
    this.#require('auto.create.tables', `HBase has no table ${table}`)
    await this.#beforeCreating(table)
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
