import type { Header, Struct, Value } from '../../sdk/index.ts'

/** A record as a converter gives it, and where and when the producer wrote it. */
export interface Written {
  topic: string
  partition: number
  timestamp: number
  key: Value
  value: Value
  headers: Header[]
  /** Names the source's change, alike in every copy of it. Absent on markers and tombstones. */
  change?: string
}

export function seededRandom(seed: number) {
  let state = Math.imul(seed, 0x9e3779b1) ^ 0x5bd1e995
  const next = () => {
    state = (state + 0x6d2b79f5) | 0
    let mixed = Math.imul(state ^ (state >>> 15), state | 1)
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61)
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32
  }
  const below = (limit: number) => Math.floor(next() * limit)
  return {
    below,
    chance: (probability: number) => next() < probability,
    pick: <T>(items: readonly T[]) => items[below(items.length)],
  }
}

export type Random = ReturnType<typeof seededRandom>

export const DATABASES = ['postgres', 'mysql-gtid', 'mysql-binlog', 'mariadb', 'oracle', 'sqlserver'] as const
export type Database = (typeof DATABASES)[number]

/** `keyed` places a record by its transaction id, `scattered` by chance. */
export type ModelLayout = 'separate' | 'mixed' | 'keyed' | 'scattered'

export interface ModelChange {
  table: string
  /** `null` for a table with no key, whose rows land on any partition. */
  key: number | null
  op?: 'c' | 'u' | 'd' | 't' | 'm'
  half?: 'leaves' | 'takes'
  /** Whether it has the same log position as the change before it, as rows of one COPY do. */
  sharesPlace?: boolean
}

export interface ModelOptions {
  database?: Database
  layout?: ModelLayout
  partitions?: number
  tables?: readonly string[]
  /** Whether records name their run, as they do from Debezium 3.4. */
  hasRunIds?: boolean
  name?: string
  firstPosition?: bigint
  startTime?: number
  seed?: number
}

interface Transaction {
  number: number
  time: number
  previousCommit: bigint | null
  begin: bigint
  commit: bigint
  changes: (ModelChange & { place: bigint; name: string })[]
}

type LogEvent =
  | { is: 'begin' | 'end'; transaction: Transaction }
  | { is: 'change'; transaction: Transaction; index: number }
  | { is: 'ddl' | 'truncate'; transaction: Transaction; table: string }

/** How a restarted connector takes up the transaction in which its stored offset lies. */
export type Resumption = 'continues' | 'renumbers' | 'slot-behind'

const SERVER = '3e11fa47-71ca-11e1-9e33-c80aa9429562'
const hex = (value: bigint | number, width: number) => value.toString(16).padStart(width, '0')
const sqlServerLsn = (at: bigint) => `${hex(at >> 8n, 8)}:${hex((at >> 2n) & 63n, 8)}:${hex(at & 3n, 4)}`
const header = (key: string, value: string): Header => ({ key, value, schema: null })

/**
 * A database with Debezium in front of it, written from the formats that Debezium documents and from recorded streams.
 * The connector's producer can be behind on any partition, and the connector can be killed and resend.
 */
export class ModelSource {
  /** What the database committed: each transaction's changes, or one event outside any. */
  readonly truth: { id: string | null; changes: string[] }[] = []
  readonly prefix: string
  readonly transactionTopic: string
  readonly #options: Required<ModelOptions>
  readonly #random: Random
  readonly #log: LogEvent[] = []
  #position: bigint
  #previousCommit: bigint | null = null
  #number = 0
  #clock: number
  #run = 1
  #cursor = 0
  #counts = new Map<string, number>()
  /** Sent and not yet written, with the index in the log. */
  #inFlight: { record: Written; index: number }[] = []
  /** The offsets that this run could have stored: how many events are behind it, and the counts there. */
  #offsets: { cursor: number; counts: Map<string, number> }[] = [{ cursor: 0, counts: new Map() }]

  constructor(options: ModelOptions = {}) {
    const defaults = { database: 'postgres', layout: 'separate', partitions: 2, tables: ['a', 'b'] } as const
    const more = { hasRunIds: true, name: 'bank', firstPosition: 1000n, startTime: 1_700_000_000_000, seed: 1 }
    this.#options = { ...defaults, ...more, ...options }
    this.#random = seededRandom(this.#options.seed)
    this.#position = this.#options.firstPosition
    this.#clock = this.#options.startTime
    this.prefix = 'bank'
    this.transactionTopic = this.#options.layout === 'separate' ? 'bank.transaction' : 'bank.all'
  }

  /** Partitions for each topic, and the sink's settings. */
  get subscription() {
    const { layout, partitions, tables } = this.#options
    const config: Record<string, string> = { 'transaction.topic': this.transactionTopic }
    if (layout !== 'separate') return { config, partitions: { 'bank.all': layout === 'mixed' ? 1 : partitions } }
    const topics = Object.fromEntries(tables.map((table) => [this.topicOf(table), partitions]))
    return { config, partitions: { 'bank.transaction': 1, ...topics } as Record<string, number> }
  }

  get isDrained() {
    return this.#cursor === this.#log.length && this.#inFlight.length === 0
  }

  get hasSoloInFlight() {
    return this.#inFlight.some(({ index }) => ['ddl', 'truncate'].includes(this.#log[index]?.is))
  }

  topicOf(table: string) {
    if (this.#options.layout !== 'separate') return 'bank.all'
    return `bank.${this.#collection(table).replace('ORCLPDB1.', '')}`
  }

  /** Commits a transaction in the database. Returns its id as the sink names it. */
  commit(changes: readonly ModelChange[], { sharesScn = false } = {}) {
    const transaction = this.#begin()
    // Postgres transactions overlap, so a change can lie before the previous commit.
    let place = this.#position - (this.#options.database === 'postgres' ? BigInt(this.#random.below(30)) : 0n)
    transaction.changes = changes.map((change, index) => {
      if (!change.sharesPlace && change.half !== 'takes') place++
      return { ...change, place, name: `${transaction.number}.${index}.${change.table}` }
    })
    this.#position += BigInt(changes.length + 2)
    const isTied = sharesScn && this.#options.database === 'oracle' && this.#previousCommit !== null
    this.#previousCommit = transaction.commit = isTied ? this.#previousCommit! : this.#position
    this.#log.push(
      { is: 'begin', transaction },
      ...changes.map((_, index) => ({ is: 'change', transaction, index }) as const),
      { is: 'end', transaction },
    )
    const id = this.#options.database === 'postgres' ? String(transaction.number) : this.#id(transaction, 0n)
    if (changes.length > 0) this.truth.push({ id, changes: transaction.changes.map(({ name }) => name) })
    return id
  }

  /** DDL, or a truncate in a binlog: it uses up a position, and has no markers. */
  alone(is: 'ddl' | 'truncate', table: string) {
    const transaction = this.#begin()
    transaction.commit = this.#position += 2n
    this.#log.push({ is, transaction, table })
    this.truth.push({ id: null, changes: [`${transaction.number}.${is}.${table}`] })
  }

  /** A row of a snapshot, written at once. */
  snapshotRow(table: string, key: number, snapshot = 'true'): Written {
    const source = { name: this.#options.name, ts_ms: this.#clock, snapshot, ...this.#tableFields(table) }
    const value = { op: 'r', before: null, after: { id: key }, source, transaction: null }
    return { ...this.#address(table, key, null), value, headers: [], change: `r.${key}.${table}` }
  }

  /** The connector hands its next events to the producer. */
  send(count = Infinity) {
    for (let left = count; left > 0 && this.#cursor < this.#log.length; left--) {
      const index = this.#cursor++
      for (const record of this.#render(this.#log[index])) this.#inFlight.push({ record, index })
      this.#offsets.push({ cursor: this.#cursor, counts: new Map(this.#counts) })
    }
    return this
  }

  /** The producer writes each partition's records, up to the first that `isStuck`. */
  flush(isStuck: (record: Written) => boolean = () => false): Written[] {
    const stuck = new Set<string>()
    const written: Written[] = []
    this.#inFlight = this.#inFlight.filter(({ record }) => {
      const partition = `${record.topic}:${record.partition}`
      if (stuck.has(partition) || isStuck(record)) stuck.add(partition)
      else written.push(record)
      return stuck.has(partition)
    })
    return written
  }

  drain() {
    return this.send().flush()
  }

  /**
   * Kills the connector. What the producer had not written is lost, and the next run starts from an offset before it.
   *
   * @param behindBy How many written events lie beyond the stored offset.
   */
  crash(resumption: Resumption, behindBy = 0) {
    const stored = this.#storedOffset(behindBy)
    this.#inFlight = []
    this.#offsets = [stored]
    this.#cursor = stored.cursor
    this.#counts = new Map(stored.counts)
    this.#run++
    this.#clock += 5000

    const next = this.#log[this.#cursor]
    if (!next || (next.is !== 'change' && next.is !== 'end')) return this
    const resend = (event: LogEvent) => this.#inFlight.push({ record: this.#render(event)[0], index: stored.cursor })
    if (resumption === 'slot-behind') {
      const finished = this.#log.slice(0, this.#cursor).filter(({ is }) => is === 'end')
      for (const { transaction } of finished.slice(-2)) {
        resend({ is: 'begin', transaction })
        resend({ is: 'end', transaction })
      }
    }
    if (resumption !== 'continues') resend({ is: 'begin', transaction: next.transaction })
    // Both halves of a key change have one position, so the second is taken to have been sent.
    const isSecondHalf = next.is === 'change' && next.transaction.changes[next.index].half === 'takes'
    if (isSecondHalf && this.#options.database === 'postgres') this.#cursor++
    return this
  }

  /** Whether such a crash would lose a change at the source, or leave no way to tell which rows the runs share. */
  wouldLose(resumption: Resumption, behindBy: number) {
    const { cursor } = this.#storedOffset(behindBy)
    const isWritten = (at: number) => at < this.#cursor && !this.#inFlight.some(({ index }) => index === at)
    const changeAt = (at: number) => {
      const event = this.#log[at]
      return event?.is === 'change' ? event.transaction.changes[event.index] : undefined
    }
    if (changeAt(cursor)?.half === 'takes') return !isWritten(cursor)
    for (let at = cursor; resumption !== 'continues' && changeAt(at)?.sharesPlace; at++) if (!isWritten(at)) return true
    return false
  }

  #storedOffset(behindBy: number) {
    const acknowledged = this.#inFlight[0]?.index ?? this.#cursor
    const usable = this.#offsets.filter(({ cursor }, index) => index === 0 || cursor <= acknowledged)
    return usable[Math.max(0, usable.length - 1 - behindBy)]
  }

  #begin(): Transaction {
    const begin = ++this.#position
    const time = this.#options.startTime + ++this.#number
    return { number: this.#number, time, previousCommit: this.#previousCommit, begin, commit: begin, changes: [] }
  }

  #collection(table: string) {
    const { db, schema, table: name } = this.#tableFields(table)
    return [this.#options.database === 'postgres' ? undefined : db, schema, name].filter(Boolean).join('.')
  }

  #tableFields(table: string): Record<string, string> {
    const { database } = this.#options
    if (database === 'postgres') return { connector: 'postgresql', db: 'shop', schema: 'public', table }
    if (database === 'oracle')
      return { connector: 'oracle', db: 'ORCLPDB1', schema: 'SHOP', table: table.toUpperCase() }
    if (database === 'sqlserver') return { connector: 'sqlserver', db: 'shop', schema: 'dbo', table }
    return { connector: database === 'mariadb' ? 'mariadb' : 'mysql', db: 'shop', table }
  }

  #binlog(at: bigint) {
    return { file: `binlog.${999_990n + at / 200n}`, pos: at % 200n }
  }

  #id({ number, begin, commit }: Transaction, lsn: bigint) {
    const { file, pos } = this.#binlog(begin)
    return {
      postgres: `${number}:${lsn}`,
      'mysql-gtid': `${SERVER}:${number}`,
      'mysql-binlog': `file=${file},pos=${pos}`,
      mariadb: `0-1-${number}`,
      oracle: hex(Math.imul(number, 0x9e3779b1) >>> 0, 16),
      sqlserver: sqlServerLsn(commit),
    }[this.#options.database]
  }

  #source(transaction: Transaction, table: string, place: bigint): Struct {
    const { database, name } = this.#options
    const { number, time, previousCommit, begin, commit } = transaction
    const common = { name, ts_ms: BigInt(time), snapshot: 'false', ...this.#tableFields(table) }
    if (database === 'postgres') {
      const sequence = JSON.stringify([previousCommit?.toString() ?? null, String(place)])
      return { ...common, sequence, txId: number, lsn: place }
    }
    if (database === 'oracle') return { ...common, scn: String(place), commit_scn: String(commit), redo_thread: 1 }
    if (database === 'sqlserver')
      return { ...common, change_lsn: sqlServerLsn(place), commit_lsn: sqlServerLsn(commit) }
    const { file, pos } = this.#binlog(begin)
    const gtid = database === 'mysql-binlog' ? null : this.#id(transaction, 0n)
    return { ...common, file, pos: pos + place - begin, row: 0, gtid }
  }

  #address(table: string, key: number | null, transaction: Transaction | null) {
    const { layout, partitions } = this.#options
    const chosen = { separate: key, mixed: 0, keyed: transaction?.number ?? key, scattered: null }[layout]
    this.#clock += this.#random.below(2)
    return {
      topic: this.topicOf(table),
      partition: (chosen ?? this.#random.below(partitions)) % partitions,
      timestamp: this.#clock,
      key: key === null ? null : { id: key },
    }
  }

  #marker(transaction: Transaction, value: Struct): Written {
    const { layout, partitions } = this.#options
    // A marker's key is its id, so every copy lands in the same partition.
    const spread = layout === 'scattered' && value.status === 'BEGIN' ? transaction.number * 7 + 1 : transaction.number
    const partition = layout === 'keyed' || layout === 'scattered' ? spread % partitions : 0
    const address = { ...this.#address('', 0, transaction), topic: this.transactionTopic, partition }
    return { ...address, value: { ...value, ts_ms: BigInt(transaction.time) }, headers: [] }
  }

  #render(event: LogEvent): Written[] {
    const { transaction } = event
    const total = () => [...this.#counts.values()].reduce((sum, count) => sum + count, 0)
    const headers = this.#options.hasRunIds ? [header('__debezium.context.runId', `run-${this.#run}`)] : []
    if (event.is === 'begin') {
      this.#counts = new Map()
      const id = this.#id(transaction, transaction.begin)
      return [this.#marker(transaction, { status: 'BEGIN', id, event_count: null, data_collections: null })]
    }
    if (event.is === 'end') {
      const data_collections = [...this.#counts].map(([table, count]) => ({
        data_collection:
          table === 'message' ? 'io.debezium.LogicalDecodingMessageMonitor$Id@1f' : this.#collection(table),
        event_count: BigInt(count),
      }))
      const id = this.#id(transaction, transaction.commit)
      return [this.#marker(transaction, { status: 'END', id, event_count: BigInt(total()), data_collections })]
    }
    if (event.is !== 'change') {
      const { table } = event as { table: string }
      const source = this.#source(transaction, table, transaction.begin)
      const record = { ...this.#address(table, null, transaction), headers }
      const change = `${transaction.number}.${event.is}.${table}`
      if (event.is === 'truncate') return [{ ...record, change, value: { op: 't', source, transaction: null } }]
      const address = this.#options.layout === 'separate' ? { topic: 'bank', partition: 0 } : {}
      return [{ ...record, ...address, change, value: { source, ddl: `ALTER TABLE ${table} ADD x int` } }]
    }

    const { table, key, half, place, name, op = half === 'leaves' ? 'd' : 'c' } = transaction.changes[event.index]
    const tableOrder = (this.#counts.get(table) ?? 0) + 1
    this.#counts.set(table, tableOrder)
    const block = { id: this.#id(transaction, place), total_order: total(), data_collection_order: BigInt(tableOrder) }
    const value = { op, source: this.#source(transaction, table, place), transaction: block }
    if (half) headers.push(header(half === 'leaves' ? '__debezium.newkey' : '__debezium.oldkey', '{}'))
    const record = { ...this.#address(table, key, transaction), value, headers, change: name }
    if (op === 'm') {
      const address = this.#options.layout === 'separate' ? { topic: 'bank.message', partition: 0 } : {}
      return [{ ...record, ...address, headers: [] }]
    }
    return op === 'd' ? [record, { ...record, value: null, change: undefined }] : [record]
  }
}
