// Writes change events as Debezium's Postgres connector does. Schemas and headers come from a recorded stream.
import { readFileSync } from 'node:fs'
import { gunzipSync } from 'node:zlib'
import type { WireRecord } from '../stream.ts'

/** `separate`: a topic for each table. `mixed`: one topic for all. `schemaless`: separate, with no schemas. */
export type Style = 'separate' | 'mixed' | 'schemaless'

/** A field of a schema, as JsonConverter writes it. */
export type Field = Readonly<Record<string, unknown>> & { readonly field: string }

/** Each table's columns. A column named `id` is its key; a table without one is keyless. */
export type Tables = Readonly<Record<string, readonly Field[]>>

export interface Change {
  table: string
  op: 'c' | 'u' | 'r'
  row: Readonly<Record<string, string | number | null>>
}

interface Struct {
  fields: Field[]
}

/** The text that comes before a payload, and after it. */
type Wrapping = readonly [string, string]

interface Shape {
  topic: string
  key: Wrapping | undefined
  value: Wrapping
}

const bytesOfLogPerChange = 152

export class DebeziumWriter {
  readonly #prefix: string
  readonly #style: Style
  readonly #headers: WireRecord['headers']
  readonly #shapes = new Map<string, Shape>()
  readonly #markers: Shape
  #transactionId = 1000
  #lsn = 40_000_000
  #lastCommit: number | undefined

  constructor(prefix: string, style: Style, tables: Tables) {
    this.#prefix = prefix
    this.#style = style
    const { change, marker } = recordedSamples(prefix, style === 'mixed' ? 'bank-mixed' : 'bank-separate')
    this.#headers = change.headers
    this.#markers = this.#shape(`${prefix}.transaction`, schemaOf(marker.key), schemaOf(marker.value))
    for (const [table, columns] of Object.entries(tables)) {
      const ofTable = (text: string | null): Struct => schemaOf(text?.replaceAll('.accounts.', `.${table}.`) ?? null)
      const [key, envelope] = [ofTable(change.key), ofTable(change.value)]
      const id = columns.find(({ field }) => field === 'id')
      envelope.fields = envelope.fields.map((part) =>
        part.field === 'before' || part.field === 'after' ? { ...part, fields: columns } : part,
      )
      const keySchema = id && { ...key, fields: key.fields.with(0, id) }
      this.#shapes.set(table, this.#shape(`${prefix}.public.${table}`, keySchema, envelope))
    }
  }

  /** The next transaction: BEGIN, the changes and END. */
  transaction(changes: readonly Change[], commitMs: number): WireRecord[] {
    const counts = new Map<string, number>()
    this.#transactionId++
    const records = [this.#marker('BEGIN', 'null', 'null', commitMs)]
    for (const change of changes) {
      const tableOrder = (counts.get(change.table) ?? 0) + 1
      counts.set(change.table, tableOrder)
      const transaction = `{"id":${this.#id},"total_order":${records.length},"data_collection_order":${tableOrder}}`
      records.push(this.#change(change, transaction, 'null', commitMs))
      this.#lsn += bytesOfLogPerChange
    }
    const collections = [...counts].map(([table, n]) => `{"data_collection":"public.${table}","event_count":${n}}`)
    records.push(this.#marker('END', String(changes.length), `[${collections.join()}]`, commitMs))
    this.#lastCommit = this.#lsn
    return records
  }

  /** A row of the initial snapshot. `place` is its `source.snapshot`, such as `first` or `true`. */
  snapshotRow(table: string, row: Change['row'], place: string, ms: number): WireRecord {
    return this.#change({ table, op: 'r', row }, 'null', `"${place}"`, ms)
  }

  get #id(): string {
    return `"${this.#transactionId}:${this.#lsn}"`
  }

  #marker(status: string, count: string, collections: string, ms: number): WireRecord {
    const counts = `"event_count":${count},"data_collections":${collections}`
    return wire(this.#markers, this.#id, `{"status":"${status}","id":${this.#id},${counts},"ts_ms":${ms}}`, [])
  }

  #change({ table, op, row }: Change, transaction: string, snapshot: string, ms: number): WireRecord {
    const shape = this.#shapes.get(table)
    if (!shape) throw new Error(`The writer was not told of the table ${table}`)
    const previous = this.#lastCommit === undefined ? 'null' : `\\"${this.#lastCommit}\\"`
    const source =
      `{"version":"3.7.1.Final","connector":"postgresql","name":"${this.#prefix}","ts_ms":${ms},"snapshot":${snapshot},` +
      `"db":"bank","sequence":"[${previous},\\"${this.#lsn}\\"]","ts_us":${ms}597,"ts_ns":${ms}597000,` +
      `"schema":"public","table":"${table}","txId":${this.#transactionId},"lsn":${this.#lsn},` +
      `"xmin":null,"origin":null,"origin_lsn":null}`
    const payload =
      `{"before":null,"after":${JSON.stringify(row)},"source":${source},"transaction":${transaction},` +
      `"op":"${op}","ts_ms":${ms},"ts_us":${ms}910,"ts_ns":${ms}910476}`
    return wire(shape, JSON.stringify(row.id ?? null), payload, this.#headers)
  }

  #shape(topic: string, key: Struct | undefined, value: Struct): Shape {
    const wrap = (schema: Struct): Wrapping =>
      this.#style === 'schemaless' ? ['', ''] : [`{"schema":${JSON.stringify(schema)},"payload":`, '}']
    const routed = this.#style === 'mixed'
    const origin = routed ? `,"__dbz__physicalTableIdentifier":"${topic}"` : ''
    return {
      topic: routed ? `${this.#prefix}.all` : topic,
      key: key && [`${wrap(key)[0]}{"id":`, `${origin}}${wrap(key)[1]}`],
      value: wrap(value),
    }
  }
}

function wire({ topic, key, value }: Shape, id: string, payload: string, headers: WireRecord['headers']): WireRecord {
  return { topic, key: key ? key[0] + id + key[1] : null, value: value[0] + payload + value[1], headers }
}

function schemaOf(message: string | null): Struct {
  return (JSON.parse(message ?? '{}') as { schema: Struct }).schema
}

/** An update of an account and an END, with `prefix` in place of the one they were recorded with. */
function recordedSamples(prefix: string, scenario: string): { change: WireRecord; marker: WireRecord } {
  const file = new URL(`../../../test/fixtures/debezium/${scenario}/records.jsonl.gz`, import.meta.url)
  const lines = gunzipSync(readFileSync(file)).toString().split('\n')
  const find = (pattern: RegExp): WireRecord => {
    const line = lines.find((candidate) => pattern.test(candidate))
    if (!line) throw new Error(`${scenario} has no record that matches ${String(pattern)}`)
    return JSON.parse(line.replace(/\bcap[ab]\b/g, prefix)) as WireRecord
  }
  return { change: find(/"table\\":\\"accounts\\".*"op\\":\\"u\\"/), marker: find(/"status\\":\\"END\\"/) }
}
