// Debezium's records, written one by one as a test needs them: JSON with no schemas, in the separate layout.
import type { TestKafka } from './kafka.ts'

/** How a database spells a transaction's id and a row's `source` block. */
export interface Spelling {
  /** The part of a table's name that comes before its own. */
  namespace: string
  source: Record<string, unknown>
}

export const POSTGRES = { namespace: 'public', source: { connector: 'postgresql', db: 'shop', schema: 'public' } }
export const MYSQL = { namespace: 'shop', source: { connector: 'mysql', db: 'shop', file: 'binlog.000001', row: 0 } }
export const ORACLE = { namespace: 'SHOP', source: { connector: 'oracle', db: 'PDB', schema: 'SHOP', redo_thread: 1 } }
export const SQL_SERVER = { namespace: 'one.dbo', source: { connector: 'sqlserver', db: 'one', schema: 'dbo' } }

export interface Row {
  id: number
  /** `total_order`, and `data_collection_order` unless that is given too. */
  number: number
  tableNumber?: number
  table?: string
  source?: Record<string, unknown>
  op?: string
  isKeyless?: boolean
}

export class HandMade {
  readonly prefix: string
  readonly markerTopic: string
  readonly #spelling: Spelling
  #pending: { topic: string; key: string | null; value: string; timestamp: number; headers: Record<string, string> }[] =
    []
  #clock = 1_900_000_000_000
  #start = 1

  constructor(prefix: string, spelling: Spelling) {
    this.prefix = prefix
    this.markerTopic = `${prefix}.transaction`
    this.#spelling = spelling
  }

  topicOf(table: string) {
    return `${this.prefix}.${this.#spelling.namespace}.${table}`
  }

  /** The source connector starts again. */
  restart() {
    this.#clock += 9000
    this.#start++
    return this
  }

  begin(id: string) {
    return this.#add(this.markerTopic, { id }, { status: 'BEGIN', id, event_count: null, data_collections: null })
  }

  /** @param counts By table. A name with a dot is taken as it is. */
  end(id: string, counts: Record<string, number>) {
    const data_collections = Object.entries(counts).map(([table, event_count]) => ({
      data_collection: table.includes('.') ? table : `${this.#spelling.namespace}.${table}`,
      event_count,
    }))
    const event_count = Object.values(counts).reduce((sum, count) => sum + count, 0)
    return this.#add(this.markerTopic, { id }, { status: 'END', id, event_count, data_collections })
  }

  row(transaction: string, { id, number, tableNumber = number, table = 't', source, op = 'c', isKeyless }: Row) {
    const block = { id: transaction, total_order: number, data_collection_order: tableNumber }
    const value = { op, before: null, after: { id }, source: this.#source({ table, ...source }), transaction: block }
    return this.#add(this.topicOf(table), isKeyless ? null : { id }, value, true)
  }

  /** Rows with these ids, numbered from `first` on. */
  rows(transaction: string, ids: number[], more: (id: number) => Partial<Row> = () => ({}), first = 1) {
    ids.forEach((id, index) => this.row(transaction, { id, number: first + index, ...more(id) }))
    return this
  }

  whole(transaction: string, ids: number[], more?: (id: number) => Partial<Row>) {
    return this.begin(transaction).rows(transaction, ids, more).end(transaction, { t: ids.length })
  }

  schemaChange(source: Record<string, unknown>, ddl: string) {
    const value = { source: this.#source(source), databaseName: 'shop', ddl, tableChanges: [] }
    return this.#add(this.prefix, { databaseName: 'shop' }, value, true)
  }

  /** Writes what has been added since the last time. Topics are made as they are needed. */
  async flush(kafka: TestKafka) {
    const records = this.#pending.splice(0)
    const existing = await kafka.admin.listTopics()
    const topics = [...new Set(records.map(({ topic }) => topic))]
    const missing = topics.filter((topic) => !existing.includes(topic))
    if (missing.length > 0) await kafka.createTopics(Object.fromEntries(missing.map((topic) => [topic, 1])))
    for (const topic of topics) {
      await kafka.produce(
        topic,
        records.filter((record) => record.topic === topic),
      )
    }
  }

  #source(fields: Record<string, unknown>) {
    return { version: '3.7.1.Final', name: this.prefix, ts_ms: 1_900_000_000_000, ...this.#spelling.source, ...fields }
  }

  #add(topic: string, key: object | null, value: object, namesStart = false) {
    const headers = namesStart ? { '__debezium.context.runId': `start-${this.#start}` } : {}
    const text = key && JSON.stringify(key)
    this.#pending.push({ topic, key: text, value: JSON.stringify(value), timestamp: this.#clock++, headers })
    return this
  }
}

export const SCHEMALESS = {
  'key.converter': 'org.apache.kafka.connect.json.JsonConverter',
  'key.converter.schemas.enable': 'false',
  'value.converter': 'org.apache.kafka.connect.json.JsonConverter',
  'value.converter.schemas.enable': 'false',
}
