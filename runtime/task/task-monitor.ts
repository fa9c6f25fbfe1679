import { messageOf, type Fault, type Logger, type TableVerification } from '../../sdk/index.ts'
import { Incidents } from '../health/incidents.ts'
import { TableCounts } from '../health/table-counts.ts'
import type { ConsumerAssignment } from '../kafka/index.ts'
import { Rates } from '../metrics/rates.ts'
import type { TaskMetrics, WrittenBatch } from '../metrics/worker-metrics.ts'
import { Accounts } from './accounts.ts'
import { nextMultipleOf } from './alarm.ts'
import type { TaskProgress, TaskSpec, TaskStatus } from './contract.ts'

/** What a task can wait for, the most telling first, with how long a wait lasts before it is worth showing. */
const SHOWN_AFTER_MS = {
  outage: 0,
  group: 1000,
  fetch: 1000,
  sink: 0,
  openTransaction: 0,
  sequencer: 3000,
  topics: 15_000,
} as const

export type WaitKind = keyof typeof SHOWN_AFTER_MS

export type Reading = Pick<TaskProgress, 'partitions' | 'bufferedBytes' | 'openTransactions'>

const CHECK_EVERY_MS = 1000
/** Plugins name their own counters, and each name becomes a label. */
const MAX_COUNTERS = 64

/** Turns what happens in a task into its status and its figures (G7). */
export class TaskMonitor {
  readonly counters: Record<string, number> = Object.create(null) as Record<string, number>
  lastTransaction: TaskProgress['lastTransaction'] = null
  #verification: readonly TableVerification[] = []
  /** The tables that are behind the transactions which have been applied. */
  catchingUp: readonly string[] = []
  readonly accounts = new Accounts()
  readonly tables = new TableCounts()
  #failure: TaskProgress['failure'] = null
  readonly #incidents: Incidents
  readonly #onStatus: (status: TaskStatus) => void
  readonly #onTopic: (topic: string) => void
  readonly #topics = new Set<string>()
  readonly #log: Logger
  readonly #metrics: TaskMetrics
  readonly #rates = new Rates()
  readonly #batches = { batches: 0, batch_seconds: 0 }
  readonly #waits = new Map<WaitKind, NonNullable<TaskProgress['waiting']>>()
  readonly #remarks = new Map<string, string>()
  #timer: NodeJS.Timeout | undefined
  #isPaused: boolean
  #isStopped = false
  #trace: string | undefined
  #published: TaskStatus | undefined

  constructor({ startPaused, onStatus, onTopic, log, incidents }: TaskSpec, metrics: TaskMetrics) {
    this.#incidents = incidents ?? new Incidents()
    this.#isPaused = startPaused
    this.#onStatus = onStatus
    this.#onTopic = onTopic
    this.#log = log
    this.#metrics = metrics
    metrics.account(() => this.accounts.topics)
    this.#checkLater()
  }

  /** @param reading Absent while the task reads nothing. */
  progress(reading: Reading = { partitions: [], bufferedBytes: 0, openTransactions: 0 }): TaskProgress {
    const rate = (event: string): number => this.#rates.perSecond(event)
    return {
      ...reading,
      waiting: this.#waiting,
      failure: this.#failure,
      incidents: this.#incidents.recent(Date.now()),
      lastTransaction: this.lastTransaction,
      perSecond: {
        records: rate('records_written'),
        transactions: rate('transactions_written'),
        bytes: rate('bytes_read'),
      },
      recent: {
        readPerSecond: rate('records_read'),
        batchRecords: rate('records_written') / rate('batches'),
        batchSeconds: rate('batch_seconds') / rate('batches'),
      },
      verification: this.#verification,
      counters: { ...this.counters },
      topics: this.accounts.topics,
      tables: this.tables.all,
      catchingUp: this.catchingUp,
    }
  }

  get #waiting(): TaskProgress['waiting'] {
    for (const [kind, shownAfterMs] of Object.entries(SHOWN_AFTER_MS)) {
      const wait = this.#waits.get(kind as WaitKind)
      if (wait && Date.now() - wait.since >= shownAfterMs) return wait
    }
    return null
  }

  /** A wait keeps its start while its reason changes. `null` ends it. */
  wait(kind: WaitKind, reason: string | null): void {
    if (reason === null) this.#waits.delete(kind)
    else this.#waits.set(kind, { kind, reason, since: this.#waits.get(kind)?.since ?? Date.now() })
  }

  /** @param message Makes it count against the connector's health, whatever its name. */
  count(event: string, by = 1, message?: string): void {
    if (event in this.counters || Object.keys(this.counters).length < MAX_COUNTERS) {
      this.counters[event] = (this.counters[event] ?? 0) + by
      this.#metrics.count(event, by)
      this.#incidents.note(event, by, Date.now(), message)
    }
  }

  noteAssigned({ partitions, topics }: ConsumerAssignment): void {
    this.count('rebalances')
    this.#log.info({ partitions: partitions.length }, 'The task has its partitions')
    this.wait('topics', topics.length === 0 ? "none of the connector's topics exists yet" : null)
    if (partitions.length === 0) this.wait('outage', null)
  }

  /** With no delay it is no outage. */
  noteRetry(error: unknown, delayMs: number): void {
    const reason = messageOf(error)
    this.#log[delayMs === 0 ? 'info' : 'warn']({ reason, delayMs: Math.round(delayMs) }, 'Retrying')
    if (delayMs === 0) return
    this.count('retries')
    this.wait('outage', `retrying after: ${reason}`)
    this.#publish()
  }

  noteTopic(topic: string): void {
    if (this.#topics.has(topic)) return
    this.#topics.add(topic)
    this.#onTopic(topic)
  }

  forgetTopics(): void {
    this.#topics.clear()
  }

  noteBatch(batch: WrittenBatch, transactions: number): void {
    this.count('records_written', batch.records)
    this.count('transactions_written', transactions)
    this.#batches.batches++
    this.#batches.batch_seconds += batch.seconds
    this.#metrics.observe(batch)
  }

  noteVerified(tables: readonly TableVerification[]): void {
    this.#verification = tables
    this.#metrics.verified(tables)
  }

  /** Counts an exception to a guarantee that the user chose, and keeps the last of its kind in the status. */
  remark(event: string, message: string, by = 1): void {
    this.count(event, by, message)
    this.#remarks.set(event, message)
  }

  setPaused(isPaused: boolean): void {
    this.#isPaused = isPaused
    this.#publish()
  }

  /** `undefined` when the task starts again. */
  setFailure(fault: Fault | undefined): void {
    this.#waits.clear()
    this.#trace = fault && describeFailure(fault)
    const hint = fault?.kind === 'fatal' ? fault.hint : undefined
    this.#failure = fault ? { message: fault.message, ...(hint !== undefined && { hint }), at: Date.now() } : null
    if (fault) this.#log.error({ trace: this.#trace }, 'The task failed')
    this.#publish()
  }

  #publish(): void {
    const status = this.#status()
    if (this.#isStopped || (status.state === this.#published?.state && status.trace === this.#published.trace)) return
    this.#published = status
    this.#onStatus(status)
  }

  /** No status follows. */
  stop(): void {
    if (!this.#isStopped) this.#metrics.release()
    this.#isStopped = true
    clearTimeout(this.#timer)
  }

  #checkLater(): void {
    const check = (): void => {
      this.#checkLater()
      this.#rates.sample({ ...this.counters, ...this.#batches }, performance.now())
      this.#publish()
    }
    // A timer may fire a millisecond early, which would then be the same multiple again.
    this.#timer = setTimeout(check, nextMultipleOf(CHECK_EVERY_MS) - Date.now() + 2).unref()
  }

  #status(): TaskStatus {
    if (this.#trace !== undefined) return { state: 'FAILED', trace: this.#trace }
    if (this.#isPaused) return { state: 'PAUSED' }
    const lines = [...this.#remarks].map(([event, message]) => `${message} (${event}: ${this.counters[event] ?? 1})`)
    const [waiting, { catchingUp }] = [this.#waiting, this]
    if (catchingUp.length > 0) lines.unshift(`Catching up on ${catchingUp.join(', ')}, outside their transactions`)
    if (waiting) lines.unshift(`Waiting since ${new Date(waiting.since).toISOString()}: ${waiting.reason}`)
    return lines.length === 0 ? { state: 'RUNNING' } : { state: 'RUNNING', trace: lines.join('\n') }
  }
}

/** What to do, then what happened, then where. */
function describeFailure(fault: Fault): string {
  const hint = fault.kind === 'fatal' ? fault.hint : undefined
  const message = fault.trace.includes(fault.message) ? undefined : fault.message
  return [hint, message, fault.trace].filter((part) => part !== undefined && part !== '').join('\n')
}
