import { monitorEventLoopDelay } from 'node:perf_hooks'
import type * as Prometheus from 'prom-client'
import type { TableVerification } from '../../sdk/index.ts'
import { OUTCOMES, type TopicAccount } from '../task/accounts.ts'
import { Counter, Gauge, Histogram, Registry } from './prom-client.ts'

/** The events that have a counter of their own. Any other is counted under `penstock_events_total`. */
const COUNTERS = {
  records_read: 'Records read from Kafka, transaction markers included.',
  bytes_read: 'Bytes read from Kafka, as the broker stores them.',
  records_written: 'Records, rows or documents made durable in the target.',
  transactions_written: 'Source transactions made durable in the target.',
  retries: 'Attempts repeated after an outage.',
  bad_records: 'Records that could not be converted, transformed or stored.',
  dead_letters: 'Records acknowledged by the dead-letter topic.',
  rebalances: "Assignments that tasks got from their connector's consumer group.",
} as const

const GAUGES = {
  lag_records: 'Records in Kafka beyond the committed offsets. Reported by the worker that has task 0.',
  lag_seconds: 'Age of the oldest of those records. Reported by the worker that has task 0.',
  open_transactions: 'Source transactions whose records are held until they are whole.',
  buffered_bytes: 'Memory held by records that are fetched and not yet written.',
  waiting_seconds: 'How long the longest-waiting task has made no progress.',
  tasks: 'Tasks on this worker.',
  failed_tasks: 'Tasks on this worker that have failed.',
} as const

const WORKER_GAUGES = {
  buffer_limit_bytes: 'The buffer.memory.bytes of the worker.',
  spilled_bytes: 'Disk held by spilled records.',
  spill_limit_bytes: 'The spill.max.bytes of the worker.',
  threads: 'How many threads may process records at once.',
} as const

const TABLE_GAUGES: readonly (readonly [name: string, help: string, read: (table: TableVerification) => number])[] = [
  ['differing_rows', 'Rows in which a table differed from its source.', (table) => table.differingRows],
  ['problem', '1 if a table lacks a column, or could not be compared.', (table) => Number(table.problem !== null)],
  ['last_checked_timestamp_seconds', 'When a table was last compared.', (table) => (table.checkedAt ?? 0) / 1000],
  ['last_equal_timestamp_seconds', 'When a table was last found equal, or 0.', (table) => (table.equalAt ?? 0) / 1000],
]

const SECONDS = [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600]
/** Coarse, as every sample wakes an idle worker. */
const LOOP_SAMPLE_MS = 100

export type ConnectorReadings = Partial<Record<keyof typeof GAUGES, number>>

export type WorkerReadings = Record<keyof typeof WORKER_GAUGES, number> & { readonly threadBusySeconds: number }

export interface WrittenBatch {
  readonly records: number
  readonly seconds: number
  /** From the source's commit, or else Kafka's timestamp, of its last record. */
  readonly delaySeconds: number | null
}

/** One task's way to its connector's series. */
export interface TaskMetrics {
  count(event: string, by: number): void
  observe(batch: WrittenBatch): void
  verified(tables: readonly TableVerification[]): void
  /** Has the task's counts for each topic read whenever they are asked for. */
  account(read: () => readonly TopicAccount[]): void
  /** A connector's series go when its last task on this worker does, which keeps the labels bounded. */
  release(): void
}

/** What `GET /metrics` shows. Threads hand their counts back with each result, so this one registry has them too. */
export class WorkerMetrics {
  readonly #registry = new Registry()
  readonly #loopDelay = monitorEventLoopDelay({ resolution: LOOP_SAMPLE_MS })
  readonly #users = new Map<string, { tasks: number; readonly events: Set<string> }>()
  readonly #verified = new Map<string, readonly TableVerification[]>()
  readonly #accounts = new Set<{ readonly connector: string; read: () => readonly TopicAccount[] }>()
  readonly #counters = new Map(
    Object.entries(COUNTERS).map(([name, help]) => [name, new Counter(this.#describe(`${name}_total`, help))]),
  )
  readonly #events = new Counter({
    ...this.#describe('events_total', 'What sinks and sequencers count for themselves.'),
    labelNames: ['connector', 'event'],
  })
  readonly #batchRecords = this.#histogram('batch_records', 'Records in a batch.', [1, 10, 100, 1000, 10_000, 100_000])
  readonly #batchSeconds = this.#histogram('batch_duration_seconds', 'Time that the sink took over a batch.', SECONDS)
  readonly #delay = this.#histogram(
    'delay_seconds',
    "From the source to the target, for a batch's last record.",
    SECONDS,
  )

  constructor() {
    this.#loopDelay.enable()
  }

  forTask(connector: string): TaskMetrics {
    const labels = { connector }
    const users = this.#users.get(connector) ?? { tasks: 0, events: new Set<string>() }
    this.#users.set(connector, users)
    users.tasks++
    const accounts = { connector, read: (): readonly TopicAccount[] => [] }
    this.#accounts.add(accounts)
    for (const counter of this.#counters.values()) counter.inc(labels, 0)
    return {
      count: (event, by) => {
        if (!(by > 0 && by < Infinity) || users.tasks === 0) return
        const counter = this.#counters.get(event)
        if (counter) {
          counter.inc(labels, by)
          return
        }
        users.events.add(event)
        this.#events.inc({ connector, event }, by)
      },
      observe: ({ records, seconds, delaySeconds }) => {
        this.#batchRecords.observe(labels, records)
        this.#batchSeconds.observe(labels, seconds)
        if (delaySeconds !== null) this.#delay.observe(labels, Math.max(delaySeconds, 0))
      },
      verified: (tables) => {
        if (users.tasks > 0) this.#verified.set(connector, tables)
      },
      account: (read) => void (accounts.read = read),
      release: () => {
        this.#accounts.delete(accounts)
        if (--users.tasks > 0) return
        this.#users.delete(connector)
        this.#verified.delete(connector)
        const series = [...this.#counters.values(), this.#batchRecords, this.#batchSeconds, this.#delay]
        for (const metric of series) metric.remove(labels)
        for (const event of users.events) this.#events.remove({ connector, event })
      },
    }
  }

  /** In Prometheus's text format. */
  render(connectors: ReadonlyMap<string, ConnectorReadings>, worker: WorkerReadings): Promise<string> {
    const readings = new Registry()
    const registers = [readings]
    for (const [name, help] of Object.entries(GAUGES)) {
      const gauge = new Gauge({ name: `penstock_${name}`, help, labelNames: ['connector'], registers })
      for (const [connector, { [name as keyof ConnectorReadings]: value }] of connectors) {
        if (value !== undefined) gauge.set({ connector }, value)
      }
    }
    for (const [name, help, read] of TABLE_GAUGES) {
      const gauge = new Gauge({ name: `penstock_verify_${name}`, help, labelNames: ['connector', 'table'], registers })
      for (const [connector, tables] of this.#verified) {
        for (const table of tables) gauge.set({ connector, table: table.table }, read(table))
      }
    }
    this.#renderAccounts(registers)
    const gauge = (name: string, help: string, value: number): void => new Gauge({ name, help, registers }).set(value)
    const total = (name: string, help: string, value: number): void => new Counter({ name, help, registers }).inc(value)
    for (const [name, help] of Object.entries(WORKER_GAUGES)) {
      gauge(`penstock_${name}`, help, worker[name as keyof typeof WORKER_GAUGES])
    }
    const { user, system } = process.cpuUsage()
    const longestDelay = Math.max(this.#loopDelay.max / 1e6 - LOOP_SAMPLE_MS, 0) / 1000
    this.#loopDelay.reset()
    total('penstock_thread_busy_seconds_total', 'Time that threads spent on records.', worker.threadBusySeconds)
    gauge(
      'penstock_event_loop_delay_seconds',
      'The longest stall of the main thread since the last scrape.',
      longestDelay,
    )
    total('process_cpu_seconds_total', 'CPU time of the process, threads included.', (user + system) / 1e6)
    gauge(
      'process_resident_memory_bytes',
      'Resident memory of the process, threads included.',
      process.memoryUsage.rss(),
    )
    return Registry.merge([this.#registry, readings]).metrics()
  }

  close(): void {
    this.#loopDelay.disable()
  }

  /** Counts start at zero with each task, and the tasks of a connector on this worker are added up. */
  #renderAccounts(registers: Prometheus.Registry[]): void {
    const series = (
      name: string,
      help: string,
      ...more: string[]
    ): Prometheus.GaugeConfiguration<string> & { collect?: never } => ({
      name: `penstock_topic_records_${name}`,
      help,
      labelNames: ['connector', 'topic', ...more],
      registers,
    })
    const read = new Gauge(series('read', 'Records read from a topic: those that have an outcome, and those held.'))
    const held = new Gauge(series('held', 'Records read from a topic that have no outcome yet.'))
    const ended = new Counter(series('total', "What became of a topic's records.", 'outcome'))
    for (const accounts of this.#accounts) {
      for (const account of accounts.read()) {
        const labels = { connector: accounts.connector, topic: account.topic }
        read.inc(labels, account.read)
        held.inc(labels, account.held)
        for (const outcome of OUTCOMES) ended.inc({ ...labels, outcome }, account[outcome])
      }
    }
  }

  #describe(name: string, help: string): Prometheus.CounterConfiguration<string> & { collect?: never } {
    return { name: `penstock_${name}`, help, labelNames: ['connector'], registers: [this.#registry] }
  }

  #histogram(name: string, help: string, buckets: number[]): Prometheus.Histogram {
    return new Histogram({ ...this.#describe(name, help), buckets })
  }
}
