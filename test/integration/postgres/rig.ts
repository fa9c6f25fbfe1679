// Stands in for the runtime: it encodes records, answers plans and hands batches to the real sink on a real server.
import type { Test } from 'tap'
import definitions from '../../../connectors/postgres/index.ts'
import { FatalError, RetriableError, toFault } from '../../../sdk/index.ts'
import type { Batch, Encoded, Provenance, SinkDefinition, SinkRecord, SourceTransaction } from '../../../sdk/index.ts'
import { uniqueName } from '../../support/kafka.ts'
import type { TestDatabase } from '../../support/postgres.ts'

/** A list is one source transaction. */
export type Unit = SinkRecord | (SinkRecord[] & { source?: SourceTransaction })

export interface RigOptions {
  config?: Record<string, string>
  /** Whether bad records are skipped. */
  tolerant?: boolean
  transactionFormat?: 'debezium' | null
  chunkSize?: number
  url?: string
}

type Item = Encoded & Provenance

class PlanNeeded extends Error {}

const origin = { topic: 'origin', partition: 0 }

export class Task {
  readonly rejected: { offset: number; message: string }[] = []
  readonly counters: Record<string, number> = {}
  readonly waits: string[] = []
  readonly warnings: string[] = []
  verified: readonly object[] | undefined
  reopened = 0
  nextOffset = 0
  sink!: Awaited<ReturnType<SinkDefinition['open']>>
  readonly #options: RigOptions
  readonly #rawConfig: Record<string, string>
  readonly #signal = new AbortController().signal
  encoder!: Awaited<ReturnType<NonNullable<SinkDefinition['encoder']>>>
  #plans = new Map<string, unknown>()
  #targets = new Map<unknown, unknown>()

  constructor(rawConfig: Record<string, string>, options: RigOptions) {
    this.#rawConfig = rawConfig
    this.#options = options
  }

  /** Gives the stored checkpoint. */
  async open(partitions = [origin], isTask = true) {
    await this.sink?.close()
    const rawConfig = this.#rawConfig
    const definition = definitions.find(({ name }) => name.includes(rawConfig['connector.class'])) as SinkDefinition
    const config = definition.config.parse(rawConfig)
    const { transactionFormat = 'debezium' } = this.#options
    const ignore = () => undefined
    const context = {
      connector: rawConfig.name,
      rawConfig,
      transactionFormat,
      taskId: 0,
      ...(isTask && { topics: [origin.topic], partitionCounts: new Map([[origin.topic, partitions.length]]) }),
      signal: this.#signal,
      log: {
        debug: ignore,
        info: ignore,
        error: ignore,
        warn: (...parts: unknown[]) => this.warnings.push(JSON.stringify(parts)),
      },
      count: (event: string) => (this.counters[event] = (this.counters[event] ?? 0) + 1),
      waitingFor: (reason: string) => this.waits.push(reason),
      verified: (tables: readonly object[]) => (this.verified = tables),
      checkOwnership: ignore,
      extension: () => Promise.reject(new Error('No extensions')),
    }
    this.#plans = new Map()
    const plan = (shape: unknown) => {
      if (!this.#plans.has(JSON.stringify(shape))) throw new PlanNeeded(JSON.stringify(shape))
      return this.#plans.get(JSON.stringify(shape))
    }
    this.encoder = await definition.encoder!(config, plan, context)
    this.sink = await definition.open(config, context)
    return this.sink.claim!(partitions, this.#signal)
  }

  async encode(record: SinkRecord): Promise<Encoded[]> {
    try {
      return [this.encoder(record, { key: null, value: null }) ?? []].flat()
    } catch (error) {
      if (!(error instanceof PlanNeeded)) throw error
      this.#plans.set(error.message, await this.sink.plan!(JSON.parse(error.message), this.#signal))
      return this.encode(record)
    }
  }

  /** Records are numbered on from those of the last batch that was written. */
  async batchOf(units: readonly Unit[]): Promise<Batch<Item> & { nextOffset: number }> {
    let items: Item[] = []
    let offset = this.nextOffset
    for (const unit of units) {
      const transaction = Array.isArray(unit) ? (unit.source ?? { id: String(offset), committedAt: null }) : null
      for (const record of [unit].flat()) {
        const at = BigInt(offset++)
        for (const { target, key, data, needsParents = false } of await this.encode({ ...record, offset: at })) {
          items.push({ target: this.#intern(target), key, data, needsParents, origin, offset: at, transaction })
        }
      }
    }
    const { chunkSize = 10_000, tolerant } = this.#options
    return {
      nextOffset: offset,
      checkpoint: [{ ...origin, state: String(offset) }],
      get records(): never {
        throw new Error('A sink that takes large transactions must not ask for all records at once')
      },
      transactions: [],
      async *chunks() {
        for (let start = 0; start < items.length; start += chunkSize) yield items.slice(start, start + chunkSize)
      },
      reject: async (record, error) => {
        if (!tolerant) throw error
        this.rejected.push({ offset: Number(record.offset), message: toFault(error).message })
        items = items.filter((item) =>
          record.transaction ? item.transaction !== record.transaction : item.offset !== record.offset,
        )
      },
    }
  }

  /** Writes one batch, and like the runtime begins again if a plan turns out to be stale. */
  async write(...units: Unit[]): Promise<void> {
    return this.writeAll(units)
  }

  /** As a dead letter is replayed. */
  async replay(...units: Unit[]) {
    const checkpoint = [{ ...origin, state: String(this.nextOffset) }]
    await this.sink.write(Object.assign(await this.batchOf(units), { checkpoint, isOutOfTurn: true }), this.#signal)
  }

  /** As the runtime does while there is nothing to write. */
  async check() {
    await this.sink.check!(this.#signal)
  }

  resetOffsets() {
    return this.setOffset(0, true)
  }

  /** Sets the offset as an operator does, so the next records take the place of earlier ones. */
  async setOffset(offset: number, isReset = false) {
    const offsetChanges = [{ ...origin, from: BigInt(this.nextOffset), to: BigInt(offset) }]
    this.nextOffset = offset
    await this.moveOffsets(isReset, offsetChanges)
  }

  /** As Kafka's own tools set it, of which the sink learns when a task starts. */
  async adoptOffset(offset: number) {
    const offsetChanges = [{ ...origin, from: BigInt(this.nextOffset), to: BigInt(offset) }]
    this.nextOffset = offset
    await this.open()
    await this.sink.write(Object.assign(await this.batchOf([]), { offsetChanges }), this.#signal)
  }

  async moveOffsets(isReset = false, offsetChanges?: Batch<Item>['offsetChanges']) {
    await this.open(undefined, false)
    await this.sink.write(Object.assign(await this.batchOf([]), { isReset, offsetChanges }), this.#signal)
    await this.open()
  }

  async writeAll(units: readonly Unit[], attemptsLeft = 3): Promise<void> {
    const batch = await this.batchOf(units)
    try {
      await this.sink.write(batch, this.#signal)
      this.nextOffset = batch.nextOffset
    } catch (error) {
      const stop = error instanceof FatalError && error.at ? Number(error.at.offset) - this.nextOffset : 0
      const before = units.filter((_, index) => units.slice(0, index + 1).flat().length <= stop)
      if (before.length > 0) {
        await this.writeAll(before)
        return this.writeAll(units.slice(before.length))
      }
      if (!(error instanceof RetriableError && error.afterMs === 0) || attemptsLeft === 0) throw error
      this.reopened++
      await this.open()
      await this.writeAll(units, attemptsLeft - 1)
    }
  }

  get fallbacks() {
    return this.counters.batches_in_source_order ?? 0
  }

  /** A target crosses to the sink as JSON. */
  #intern(target: unknown) {
    if (!this.#targets.has(target)) this.#targets.set(target, JSON.parse(JSON.stringify(target)))
    return this.#targets.get(target)
  }
}

/** A schema of its own in the database, with these tables, and an open task that writes to it. */
export async function rig(t: Test, db: TestDatabase, ddl: string, options: RigOptions = {}) {
  const schema = uniqueName('s')
  const client = await db.connect()
  await client.query(`CREATE SCHEMA ${schema}; SET search_path = ${schema}, public; SET TimeZone = UTC; ${ddl}`)
  const config = {
    name: schema,
    'connector.class': 'PostgresSink',
    'connection.url': `${options.url ?? db.url}?currentSchema=${schema},public`,
    ...options.config,
  }
  t.teardown(() => client.end())
  const newTask = (changes: Record<string, string> = {}, more: RigOptions = {}) => {
    const task = new Task({ ...config, ...changes }, { ...options, ...more })
    t.teardown(() => task.sink?.close())
    return task
  }
  const task = newTask()
  await task.open()
  const asText = { getTypeParser: () => (value: string) => value }
  /** Each row as its values' text, between bars. */
  const rows = async (text: string) => {
    const result = await client.query({ text, rowMode: 'array', types: asText as never })
    return result.rows.map((row: unknown[]) => row.map((value) => value ?? '∅').join('|'))
  }
  const columns = (table: string) =>
    rows(`SELECT attname || ' ' || format_type(atttypid, atttypmod) || CASE WHEN attnotnull THEN '!' ELSE '' END
      FROM pg_attribute WHERE attrelid = '${table}'::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum`)
  return { task, newTask, schema, rows, columns, sql: (text: string) => client.query(text) }
}
