// A small Postgres as Debezium shows it, under the default REPLICA IDENTITY.
import { stringifyJson, UNAVAILABLE_VALUE } from '../../index.ts'
import type { Field, Header, Struct, StructSchema, TopicPartition, Value } from '../../index.ts'
import { FIRST_TIMESTAMP, testRecord, withBytes, type Sendable } from '../records.ts'
import type { TestTable } from './driver.ts'

const field = (name: string, type: 'int32' | 'int64' | 'string', optional = true): Field => ({
  name,
  schema: { type, optional },
})
const struct = (fields: readonly Field[], optional = true): StructSchema => ({ type: 'struct', optional, fields })

const ID = field('id', 'int32', false)
const COLUMNS = [ID, field('title', 'string'), field('body', 'string'), field('code', 'int32', false)]
const KEY = struct([ID], false)
const SOURCE = struct([
  ...['connector', 'name', 'db', 'schema', 'table', 'snapshot'].map((name) => field(name, 'string')),
  field('ts_ms', 'int64'),
  field('lsn', 'int64'),
])
const LARGE = 2000

function envelopeOf(columns: readonly Field[]): StructSchema {
  const row = struct(columns)
  const parts = Object.entries({ before: row, after: row, source: SOURCE }).map(([name, schema]) => ({ name, schema }))
  return struct([...parts, field('op', 'string', false)], false)
}

/** One table. Each statement changes its rows, and appends its events to the log. */
class SourceRows {
  readonly name: TestTable
  rows: Struct[] = []
  /** Where the next events go. A truncate has no key. */
  partitionOf: (id: number | null) => number = () => 0
  readonly #source: TestSource
  readonly #hasKey: boolean
  #columns = COLUMNS
  #envelope = envelopeOf(COLUMNS)

  constructor(source: TestSource, name: TestTable, hasKey: boolean) {
    this.#source = source
    this.name = name
    this.#hasKey = hasKey
  }

  insert(id: number, values: Struct = {}): void {
    const row = this.#shaped({ id, title: 'new', body: null, code: id, ...values })
    this.rows.push(row)
    this.#source.advance()
    this.#emit('c', id, null, row)
  }

  /** With a new `id` it is a key change. */
  update(id: number, values: Struct): void {
    const row = this.rows.find((one) => one.id === id) ?? {}
    const isLeftOut = !('body' in values) && typeof row.body === 'string' && row.body.length > LARGE
    const after: Struct = { ...Object.assign(row, values), ...(isLeftOut && { body: UNAVAILABLE_VALUE }) }
    this.#source.advance()
    if (after.id === id) {
      this.#emit('u', id, null, after)
      return
    }
    const header = (key: string, other: Value): Header[] => [{ key, schema: null, value: stringifyJson({ id: other }) }]
    this.#emitDelete(id, header('__debezium.newkey', after.id ?? null))
    this.#emit('c', after.id as number, null, after, header('__debezium.oldkey', id))
  }

  delete(id: number): void {
    this.rows = this.rows.filter((row) => row.id !== id)
    this.#source.advance()
    this.#emitDelete(id, [])
  }

  truncate(): void {
    this.rows = []
    this.#source.advance()
    this.#emit('t', null, null, null)
  }

  /** Sends every row again. */
  snapshot(): void {
    this.#source.advance()
    this.rows.forEach((row, at) => {
      const mark = at === this.rows.length - 1 ? 'last' : at === 0 ? 'first' : 'true'
      this.#emit('r', row.id as number, null, row, [], mark)
    })
  }

  dropColumn(name: string): void {
    this.#alter(this.#columns.filter((column) => column.name !== name))
  }

  addColumn(name: string, defaultValue: string): void {
    const column: Field = { name, schema: { type: 'string', optional: true, defaultValue } }
    this.#alter([...this.#columns, column], () => ({ [name]: defaultValue }))
  }

  renameColumn(from: string, to: string): void {
    const columns = this.#columns.map((column) => (column.name === from ? { ...column, name: to } : column))
    this.#alter(columns, (row) => ({ [to]: row[from] ?? null }))
  }

  /** As at a real source, no event tells of the rows' new values. */
  #alter(columns: Field[], newValues: (row: Struct) => Struct = () => ({})): void {
    this.#columns = columns
    this.#envelope = envelopeOf(columns)
    this.rows = this.rows.map((row) => this.#shaped({ ...row, ...newValues(row) }))
  }

  #shaped(row: Struct): Struct {
    return Object.fromEntries(this.#columns.map(({ name }) => [name, row[name] ?? null]))
  }

  #emitDelete(id: number, headers: readonly Header[]): void {
    this.#emit('d', id, this.#shaped({ id, code: 0 }), null, headers)
    this.#source.append(this.name.topic, this.partitionOf(id), { key: { id }, keySchema: KEY, headers })
  }

  #emit(
    op: string,
    id: number | null,
    before: Struct | null,
    after: Struct | null,
    headers: readonly Header[] = [],
    snapshot = 'false',
  ): void {
    const { server: name, database: db, namespace: schema, table, topic } = this.name
    const source = {
      connector: 'postgresql',
      name,
      db,
      schema,
      table,
      snapshot,
      ts_ms: BigInt(this.#source.time),
      lsn: this.#source.lsn,
    }
    this.#source.append(topic, this.partitionOf(id), {
      ...(id !== null && this.#hasKey && { key: { id }, keySchema: KEY }),
      value: { before, after: after && { ...after }, source, op },
      valueSchema: this.#envelope,
      headers,
    })
  }
}

/** The tables of one check, and their events in the order in which they were made. */
export class TestSource {
  readonly tables: SourceRows[] = []
  readonly log: Sendable[] = []
  lsn = 50_000_000n
  time = FIRST_TIMESTAMP
  readonly #name: string
  readonly #ends = new Map<string, { readonly origin: TopicPartition; offset: bigint }>()

  constructor(name: string) {
    this.#name = name
  }

  /** Those that have events. */
  get partitions(): TopicPartition[] {
    return [...this.#ends.values()].map(({ origin }) => origin)
  }

  table(parts: Partial<Omit<TestTable, 'database'>> = {}, hasKey = true): SourceRows {
    const { server = 'east', namespace = 'public' } = parts
    const table = `${parts.table ?? 'orders'}_${this.#name}`
    const topic = parts.topic === undefined ? `${server}.${namespace}.${table}` : `${parts.topic}_${this.#name}`
    const rows = new SourceRows(this, { server, database: 'shop', namespace, table, topic }, hasKey)
    this.tables.push(rows)
    return rows
  }

  advance(): void {
    this.lsn += 120n
    this.time += 10
  }

  append(topic: string, partition: number, fields: Parameters<typeof testRecord>[0]): void {
    const end = this.#ends.get(`${topic}:${partition}`) ?? { origin: { topic, partition }, offset: 0n }
    this.#ends.set(`${topic}:${partition}`, end)
    const record = testRecord({
      topic,
      partition,
      origin: end.origin,
      offset: end.offset++,
      timestamp: this.time,
      ...fields,
    })
    this.log.push({ transaction: null, changes: [withBytes(record)] })
  }
}
