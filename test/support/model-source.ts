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
  /** Whether the broker has removed it, and left a hole in the offsets. */
  isCompacted?: boolean
  endsBatch?: boolean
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

/** `keyed` places a record by its transaction, and `scattered` by its own id, which on Postgres has its LSN. */
export type ModelLayout = 'separate' | 'mixed' | 'keyed' | 'scattered'

export interface ModelChange {
  table: string
  /** `null` for a table with no key, whose rows land on any partition. */
  key: number | null
  op?: 'c' | 'u' | 'd' | 't' | 'm'
  half?: 'leaves' | 'takes'
  /** Whether it has the same log position as the change before it, as rows of one COPY do. */
  sharesPlace?: boolean
  /** Whether it is equal to the change before it. Both then have one name. */
  isTwin?: boolean
  /** For a row with no key. */
  partition?: number
}

export interface ModelOptions {
  database?: Database
  layout?: ModelLayout
  partitions?: number
  tables?: readonly string[]
  /** Whether records name their start, as they do from Debezium 3.4. */
  hasRunIds?: boolean
  name?: string
  firstPosition?: bigint
  startTime?: number
  seed?: number
}

/** Histories that no sink can get right by itself, each shown to be so in test/unit/transactions/undecidable.test.ts. */
export type Hazard =
  /** A row was lost with the producer, and the next start took it for sent. */
  | 'lost-row'
  /** A start began to count anew among equal rows. */
  | 'equal-rows'
  /** A start wrote a BEGIN and died with no offset stored, and the next went on with the old numbers. */
  | 'old-numbers'

interface Transaction {
  number: number
  db: string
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
/** Each database has a log of its own. */
const sqlServerLsn = (at: bigint, db: string) =>
  `${hex((at >> 8n) + (db === 'shop' ? 0n : 90_000n), 8)}:${hex((at >> 2n) & 63n, 8)}:${hex(at & 3n, 4)}`
const header = (key: string, value: string): Header => ({ key, value, schema: null })

/**
 * A database with Debezium in front of it, written from the formats that Debezium documents and from recorded streams.
 * The connector's producer can be behind on any partition, and the connector can be killed and resend.
 */
export class ModelSource {
  /** What the database committed: each transaction's changes, or one event outside any. */
  readonly truth: { id: string | null; db?: string; changes: string[] }[] = []
  readonly hazards = new Map<string, Set<Hazard>>()
  /** The changes that it will never write to Kafka. */
  readonly lost = new Set<string>()
  /** Each record's place among the events of the log. */
  readonly numbers = new WeakMap<Written, number>()
  readonly prefix: string
  readonly transactionTopic: string
  readonly #options: Required<ModelOptions>
  readonly #random: Random
  readonly #log: LogEvent[] = []
  #position: bigint
  #previousCommit: bigint | null = null
  #number = 0
  #clock: number
  #start = 1
  /** The furthest that any start has got. */
  #reached = 0
  readonly #resent = new Set<number>()
  readonly #written = new Set<number>()
  /** The transactions in which a start has counted anew. */
  readonly #renumbered = new Set<Transaction>()
  #cursor = 0
  #counts = new Map<string, number>()
  /** Sent and not yet written, with the index in the log. */
  #inFlight: { record: Written; index: number }[] = []
  /** The offsets that this start could have stored: how many events are behind it, and the counts there. */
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

  /** Whether a restart has made the source send any part of the change's transaction again. */
  wasResent(change: string) {
    return this.#resent.has(parseInt(change))
  }

  get hasTruncates() {
    return this.#log.some(({ is }) => is === 'truncate')
  }

  /** Whether a hole in the GTIDs shows that an event outside transactions is missing. */
  isAnnounced(event: string) {
    const hasGtids = ['mysql-gtid', 'mariadb'].includes(this.#options.database)
    return hasGtids && this.truth.some(({ id, changes }) => id !== null && parseInt(changes[0]) < parseInt(event))
  }

  topicOf(table: string, db = 'shop') {
    if (this.#options.layout !== 'separate') return 'bank.all'
    return `bank.${this.#collection(table, db).replace('ORCLPDB1.', '')}`
  }

  /** Commits a transaction in the database. Returns its id as the sink names it. */
  commit(changes: readonly ModelChange[], { sharesScn = false, db = 'shop' } = {}) {
    const transaction = this.#begin(db)
    // Postgres transactions overlap, so a change can lie before the previous commit.
    let place = this.#position - (this.#options.database === 'postgres' ? BigInt(this.#random.below(30)) : 0n)
    let name = ''
    transaction.changes = changes.map((change, index) => {
      if (!change.sharesPlace && change.half !== 'takes') place++
      if (!change.isTwin) name = `${transaction.number}.${index}.${change.table}`
      return { ...change, place, name }
    })
    this.#position += BigInt(changes.length + 2)
    const isTied = sharesScn && this.#options.database === 'oracle' && this.#previousCommit !== null
    this.#previousCommit = transaction.commit = isTied ? this.#previousCommit! : this.#position
    this.#log.push(
      { is: 'begin', transaction },
      ...changes.map((_, index) => ({ is: 'change', transaction, index }) as const),
      { is: 'end', transaction },
    )
    const id = this.#nameOf(transaction)
    if (changes.length > 0) this.truth.push({ id, db, changes: transaction.changes.map(({ name }) => name) })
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
      if (index < this.#reached) this.#resent.add(this.#log[index].transaction.number)
      const { is, transaction } = this.#log[index]
      if (index < this.#reached && is === 'begin' && transaction.changes[1]?.isTwin)
        this.#note(transaction, 'equal-rows')
      this.#reached = Math.max(this.#reached, this.#cursor)
      for (const record of this.#render(this.#log[index])) this.#inFlight.push({ record, index })
      this.#offsets.push({ cursor: this.#cursor, counts: new Map(this.#counts) })
    }
    return this
  }

  /** The producer writes each partition's records, up to the first that `isStuck`. */
  flush(isStuck: (record: Written) => boolean = () => false): Written[] {
    const stuck = new Set<string>()
    const written: Written[] = []
    this.#inFlight = this.#inFlight.filter(({ record, index }) => {
      const partition = `${record.topic}:${record.partition}`
      if (stuck.has(partition) || isStuck(record)) stuck.add(partition)
      else written.push(record)
      this.numbers.set(record, index)
      if (!stuck.has(partition) && record.change) this.#written.add(index)
      return stuck.has(partition)
    })
    return written
  }

  drain() {
    return this.send().flush()
  }

  /** Writes all that any start has sent, so that the producer is behind on no partition. */
  catchUp() {
    return this.send(this.#reached - this.#cursor).flush()
  }

  /** Stops the connector cleanly and starts it again: everything is written, and nothing is sent twice. */
  stop(resumption: Resumption) {
    const written = this.flush()
    this.crash(resumption)
    return written
  }

  /**
   * Kills the connector. What the producer had not written is lost, and the next start goes on from an offset before it.
   *
   * @param behindBy How many written events lie beyond the stored offset.
   */
  crash(resumption: Resumption, behindBy = 0) {
    const stored = this.#storedOffset(behindBy)
    this.#inFlight = []
    this.#offsets = [stored]
    this.#cursor = stored.cursor
    this.#counts = new Map(stored.counts)
    this.#start++
    this.#clock += 5000

    const next = this.#log[this.#cursor]
    if (!next || (next.is !== 'change' && next.is !== 'end')) return this
    const { transaction } = next
    const { database } = this.#options
    const resend = (event: LogEvent) => this.#inFlight.push({ record: this.#render(event)[0], index: stored.cursor })
    if (resumption === 'slot-behind') {
      const finished = this.#log.slice(0, this.#cursor).filter(({ is }) => is === 'end')
      for (const { transaction } of finished.slice(-2)) {
        resend({ is: 'begin', transaction })
        resend({ is: 'end', transaction })
      }
    }
    if (resumption !== 'continues') resend({ is: 'begin', transaction })
    if (resumption !== 'continues') this.#renumbered.add(transaction)
    else if (this.#renumbered.has(transaction)) this.#note(transaction, 'old-numbers')
    if (next.is !== 'change') return this

    const { half, name } = transaction.changes[next.index]
    const hasTwins = transaction.changes.filter((change) => change.name === name).length > 1
    if (hasTwins && (resumption !== 'continues' || this.#renumbered.has(transaction)))
      this.#note(transaction, 'equal-rows')
    // Both halves of a key change have one position, so the second is taken to have been sent.
    const skipsHalf = half === 'takes' && database === 'postgres'
    // The offset that is stored with BEGIN has the first row's position, and no count for it.
    const skipsFirst = next.index === 0 && (database === 'oracle' || database === 'sqlserver')
    if ((skipsHalf || skipsFirst) && !this.#written.has(this.#cursor)) {
      this.#note(transaction, 'lost-row')
      this.lost.add(name)
    }
    if (skipsHalf || skipsFirst) this.#cursor++
    return this
  }

  #note(transaction: Transaction, hazard: Hazard) {
    const id = this.#nameOf(transaction)
    this.hazards.set(id, new Set([...(this.hazards.get(id) ?? []), hazard]))
  }

  #nameOf(transaction: Transaction) {
    return this.#options.database === 'postgres' ? String(transaction.number) : this.#id(transaction, 0n)
  }

  #storedOffset(behindBy: number) {
    const acknowledged = this.#inFlight[0]?.index ?? this.#cursor
    const usable = this.#offsets.filter(({ cursor }, index) => index === 0 || cursor <= acknowledged)
    return usable[Math.max(0, usable.length - 1 - behindBy)]
  }

  #begin(db = 'shop'): Transaction {
    const begin = ++this.#position
    const time = this.#options.startTime + ++this.#number
    return { number: this.#number, db, time, previousCommit: this.#previousCommit, begin, commit: begin, changes: [] }
  }

  #collection(table: string, database: string) {
    const { db, schema, table: name } = this.#tableFields(table, database)
    return [this.#options.database === 'postgres' ? undefined : db, schema, name].filter(Boolean).join('.')
  }

  #tableFields(table: string, db = 'shop'): Record<string, string> {
    const { database } = this.#options
    if (database === 'postgres') return { connector: 'postgresql', db: 'shop', schema: 'public', table }
    if (database === 'oracle')
      return { connector: 'oracle', db: 'ORCLPDB1', schema: 'SHOP', table: table.toUpperCase() }
    if (database === 'sqlserver') return { connector: 'sqlserver', db, schema: 'dbo', table }
    return { connector: database === 'mariadb' ? 'mariadb' : 'mysql', db: 'shop', table }
  }

  #binlog(at: bigint) {
    return { file: `binlog.${999_990n + at / 200n}`, pos: at % 200n }
  }

  #id({ number, db, begin, commit }: Transaction, lsn: bigint) {
    const { file, pos } = this.#binlog(begin)
    return {
      postgres: `${number}:${lsn}`,
      'mysql-gtid': `${SERVER}:${number}`,
      'mysql-binlog': `file=${file},pos=${pos}`,
      mariadb: `0-1-${number}`,
      oracle: hex(Math.imul(number, 0x9e3779b1) >>> 0, 16),
      sqlserver: sqlServerLsn(commit, db),
    }[this.#options.database]
  }

  #source(transaction: Transaction, table: string, place: bigint): Struct {
    const { database, name } = this.#options
    const { number, db, time, previousCommit, begin, commit } = transaction
    const common = { name, ts_ms: BigInt(time), snapshot: 'false', ...this.#tableFields(table, db) }
    if (database === 'postgres') {
      const sequence = JSON.stringify([previousCommit?.toString() ?? null, String(place)])
      return { ...common, sequence, txId: number, lsn: place }
    }
    if (database === 'oracle') return { ...common, scn: String(place), commit_scn: String(commit), redo_thread: 1 }
    if (database === 'sqlserver')
      return { ...common, change_lsn: sqlServerLsn(place, db), commit_lsn: sqlServerLsn(commit, db) }
    const { file, pos } = this.#binlog(begin)
    const gtid = database === 'mysql-binlog' ? null : this.#id(transaction, 0n)
    return { ...common, file, pos: pos + place - begin, row: 0, gtid }
  }

  /** @param spread Decides the partition in the `scattered` layout. */
  #address(table: string, key: number | null, transaction: Transaction | null, spread = key) {
    const { layout, partitions } = this.#options
    const chosen = { separate: key, mixed: 0, keyed: transaction?.number ?? key, scattered: spread }[layout]
    this.#clock += this.#random.below(2)
    return {
      topic: this.topicOf(table, transaction?.db),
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
    const headers = this.#options.hasRunIds ? [header('__debezium.context.runId', `run-${this.#start}`)] : []
    if (event.is === 'begin') {
      this.#counts = new Map()
      const id = this.#id(transaction, transaction.begin)
      return [this.#marker(transaction, { status: 'BEGIN', id, event_count: null, data_collections: null })]
    }
    if (event.is === 'end') {
      const data_collections = [...this.#counts].map(([table, count]) => ({
        data_collection:
          table === 'message'
            ? 'io.debezium.LogicalDecodingMessageMonitor$Id@1f'
            : this.#collection(table, transaction.db),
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

    const { table, key, half, place, name, partition, ...change } = transaction.changes[event.index]
    const op = change.op ?? (half === 'leaves' ? 'd' : 'c')
    const tableOrder = (this.#counts.get(table) ?? 0) + 1
    this.#counts.set(table, tableOrder)
    const block = { id: this.#id(transaction, place), total_order: total(), data_collection_order: BigInt(tableOrder) }
    const value = { op, after: { name }, source: this.#source(transaction, table, place), transaction: block }
    if (half) headers.push(header(half === 'leaves' ? '__debezium.newkey' : '__debezium.oldkey', '{}'))
    const address = this.#address(table, key, transaction, Number(place % 997n))
    const isPlaced = partition !== undefined && this.#options.layout !== 'mixed'
    const record = { ...address, ...(isPlaced && { partition }), value, headers, change: name }
    if (op === 'm') {
      const own = this.#options.layout === 'separate' ? { topic: 'bank.message', partition: 0 } : {}
      return [{ ...record, ...own, headers: [] }]
    }
    return op === 'd' ? [record, { ...record, value: null, change: undefined }] : [record]
  }
}
