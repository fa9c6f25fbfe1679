import { setMaxListeners } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import { toFault, type Logger } from '../../sdk/index.ts'
import { parseLevel } from '../worker/logging.ts'
import type { Backend, Entry, Journal } from './backend.ts'
import { configEntries, ConfigState, type Command } from './config-topic.ts'
import type { WorkerContext } from './context.ts'
import { Leader } from './leader.ts'
import { LocalTasks } from './local-tasks.ts'
import type { Plan } from './plan.ts'
import { StatusBoard } from './status-board.ts'
import { StatusStore } from './status-store.ts'
import { parseTaskKey, taskKey } from './task-key.ts'
import type { Order } from './task-slot.ts'
import { throughOutages, underSignals, Watch } from './waiting.ts'
import { WorkerGroup } from './worker-group.ts'

/** How long a read waits for the config topic, and a stopping worker for each of its last words to Kafka. */
const PATIENCE_MS = 1000
const TIDY_DELAY_MS = 50

export interface Health {
  readonly status: 'healthy' | 'starting' | 'unhealthy'
  readonly message: string
}

/**
 * One worker's part in the cluster. It follows the config topic and the group's plan, and after any change to either
 * brings its own tasks into line with both.
 */
export class Cluster {
  readonly configs = new ConfigState()
  readonly group: WorkerGroup
  readonly tasks: LocalTasks
  readonly board: StatusBoard
  readonly leader: Leader
  /** Resolves if the worker cannot go on. */
  readonly failure: Promise<Error>
  readonly #context: WorkerContext
  readonly #backend: Backend
  readonly #log: Logger
  readonly #journal: Journal
  readonly #statuses: StatusStore
  readonly #closed = new AbortController()
  readonly #watch = new Watch()
  #fail: (error: Error) => void = () => undefined
  #phase: 'preparing' | 'joining' | 'running' | 'stopping' = 'preparing'
  #startupTrouble: string | null = null
  #configRefusal: string | null = null
  /** The latest plan for which this worker has read as much of the config topic as the leader had. */
  #understoodPlan: Plan | undefined
  #repairedTerm: AbortSignal | undefined
  /** How often Kafka has lost configs that this worker had read, and how often it had when they were last restored. */
  readonly #losses = { seen: 0, restored: 0 }
  #rebalanceAskedAt = 0
  #isReconcileDue = false
  #tidyTimer: NodeJS.Timeout | undefined

  constructor(context: WorkerContext, backend: Backend) {
    this.#context = context
    this.#backend = backend
    const log = (this.#log = context.logging.logger('penstock.cluster'))
    const closed = this.#closed.signal
    setMaxListeners(0, closed)
    this.failure = new Promise((resolve) => (this.#fail = resolve))
    const onFailed = this.#fail
    this.#journal = backend.follow('configs', {
      onEntry: (entry, offset) => this.#read(entry, offset),
      onRefused: (reason) => (this.#configRefusal = reason),
      onLost: () => {
        this.#losses.seen++
        this.#repairedTerm = undefined
        if (this.group.plan) this.#adopt(this.group.plan)
      },
      onFailed,
    })
    this.#statuses = new StatusStore(
      backend,
      {
        onChange: ({ is, connector }, isRemoved) => {
          if (is === 'topic' && isRemoved) for (const { task } of this.tasks.slotsOf(connector)) task?.forgetTopics()
          this.#tidySoon()
        },
        onFailed,
      },
      log,
      closed,
    )
    this.tasks = new LocalTasks(context, {
      onStatus: (id, slot) => this.board.publishTask(id, slot),
      onTopic: (id, topic) => this.board.publishTopic(id, topic),
      onReleased: () => this.#reconcileSoon(),
      hasLapsed: () => this.group.hasLapsed,
    })
    this.group = new WorkerGroup(
      context.identity,
      context.settings,
      {
        held: () => this.tasks.slots.keys(),
        wanted: async (signal) => {
          await this.#journal.catchUp(signal)
          return { tasks: this.#wanted(), configOffset: this.configs.offset }
        },
        onPlan: (plan) => this.#adopt(plan),
        onLost: (reason) => this.#suspend(reason),
        onFailed,
      },
      log,
    )
    const parts = { context, configs: this.configs, group: this.group }
    this.board = new StatusBoard({ ...parts, tasks: this.tasks, statuses: this.#statuses })
    this.leader = new Leader({ ...parts, journal: this.#journal, board: this.board })
  }

  /** Joins in the background, waiting for Kafka for as long as it takes. */
  start(): void {
    const { signal } = this.#closed
    const onOutage = (cause: string): void => {
      if (cause !== this.#startupTrouble) this.#log.warn({ cause }, 'Waiting for Kafka')
      this.#startupTrouble = cause
    }
    this.#inBackground(async () => {
      await throughOutages(() => this.#backend.prepare(signal), signal, onOutage)
      this.#startupTrouble = null
      await Promise.all([this.#journal.catchUp(signal), this.#statuses.catchUp(signal)])
      if (this.#phase === 'stopping') return
      this.#phase = 'joining'
      this.group.join(this.#backend)
    })
  }

  /** Resolves once the worker has joined for the first time. */
  async started(signal: AbortSignal): Promise<void> {
    await this.#watch.until(() => this.#understoodPlan, signal)
  }

  health(): Health {
    const trouble = this.#startupTrouble ?? this.group.trouble ?? this.#configRefusal
    const because = trouble === null ? '' : ` ${this.#context.secrets.hide(trouble)}`
    if (this.#phase === 'stopping') return { status: 'unhealthy', message: 'Worker is shutting down.' }
    if (this.#phase !== 'running') return { status: 'starting', message: `Worker is still starting up.${because}` }
    if (this.group.plan === null) return { status: 'unhealthy', message: `Worker is not in its group.${because}` }
    if (this.#configRefusal !== null)
      return { status: 'unhealthy', message: `Worker cannot read its configs.${because}` }
    return { status: 'healthy', message: 'Worker has completed startup and is ready to handle requests.' }
  }

  /** Makes what any worker has acknowledged visible here. If Kafka is slow or away, what is known has to do. */
  async refresh(signal: AbortSignal): Promise<void> {
    await this.started(signal)
    if (this.group.plan === null || this.group.settledPlan?.leader.isSelf || this.group.trouble !== null) return
    await this.#briefly((soon) => this.#journal.catchUp(soon))
  }

  /** Sets a logger's level on every worker that is running. No decision rests on the record, so any worker writes it. */
  async broadcastLevel(logger: string, level: string, signal: AbortSignal): Promise<void> {
    await throughOutages(() => this.#journal.append([configEntries.level(logger, level)], signal), signal)
  }

  /** Drains the tasks, then leaves the group, so that the others take over at once. */
  async stop(): Promise<void> {
    this.#phase = 'stopping'
    await this.tasks.follow(new Map())
    if (this.group.plan !== null)
      await Promise.race([this.#statuses.flushed(), sleep(PATIENCE_MS, null, { ref: false })])
    await this.#briefly((soon) => this.group.leave(soon))
    clearTimeout(this.#tidyTimer)
    this.#closed.abort()
  }

  async #briefly(work: (signal: AbortSignal) => Promise<void>): Promise<void> {
    await underSignals([this.#closed.signal, AbortSignal.timeout(PATIENCE_MS)], work).catch(() => undefined)
  }

  #inBackground(work: () => Promise<void>): void {
    work().catch((error: unknown) => {
      if (!this.#closed.signal.aborted) this.#fail(error instanceof Error ? error : new Error(String(error)))
    })
  }

  #wanted(): string[] {
    return this.configs
      .all()
      .filter((connector) => this.board.sinkOf(connector) !== undefined)
      .flatMap(({ name, taskConfigs }) => taskConfigs.map((_, task) => taskKey(name, task)))
  }

  #read(entry: Entry, offset: number): void {
    const command = this.configs.apply(entry, offset)
    // What was asked before this worker started is history.
    if (command && this.#phase === 'running') this.#obey(command)
    this.#reconcileSoon()
  }

  #obey(command: Command): void {
    if (command.is === 'set-level') {
      const level = parseLevel(command.level)
      if (level) this.#context.logging.setLevel(command.logger, level)
      return
    }
    for (const slot of this.tasks.slotsOf(command.connector)) {
      if (command.includeTasks && (!command.onlyFailed || slot.status?.state === 'FAILED')) void slot.restart()
      else if (!command.onlyFailed) void slot.refresh()
    }
  }

  #adopt(plan: Plan): void {
    this.#inBackground(async () => {
      if (this.configs.offset < plan.configOffset) await this.#journal.catchUp(this.#closed.signal)
      if (plan !== this.group.plan || this.#phase === 'stopping') return
      this.#phase = 'running'
      this.#understoodPlan = plan
      this.#reconcile()
      this.#watch.notify()
      const { term } = this.group
      if (!plan.leader.isSelf || term === this.#repairedTerm) return
      this.#repairedTerm = term
      await this.#repair(term).catch((error: unknown) => {
        if (!term.aborted) this.#log.error({ trace: toFault(error).trace }, 'Cannot bring the config topic up to date')
      })
    })
  }

  async #repair(term: AbortSignal): Promise<void> {
    const { seen, restored } = this.#losses
    if (seen > restored) await this.leader.restoreConfigs(term)
    if (!term.aborted) this.#losses.restored = seen
    await this.leader.repairTasks(term)
  }

  #suspend(reason: string): void {
    const since = new Date().toISOString()
    this.#statuses.dropUnsentStatuses()
    this.tasks.suspend(`Waiting for Kafka since ${since}: the worker has lost touch with its group. ${reason}`)
  }

  /** Waits for the rest of the records in hand, as one write is several of them. */
  #reconcileSoon(): void {
    if (this.#isReconcileDue) return
    this.#isReconcileDue = true
    queueMicrotask(() => {
      this.#isReconcileDue = false
      this.#reconcile()
    })
  }

  #reconcile(): void {
    const { plan } = this.group
    if (plan === null || plan !== this.#understoodPlan || this.#phase !== 'running') return
    const orders = new Map<string, Order>()
    for (const key of plan.own.tasks) {
      const { connector, task } = parseTaskKey(key)
      const stored = this.configs.get(connector)
      if (stored === undefined || task >= stored.taskConfigs.length) continue
      orders.set(key, { config: stored.config, revision: stored.revision, isPaused: stored.target === 'PAUSED' })
    }
    void this.tasks.follow(orders)
    this.#tidySoon()
    if (plan !== this.group.settledPlan) return

    const hasReleased = plan.own.releasing.some((key) => !this.tasks.slots.has(key))
    // Asking once for each change keeps workers that have different plugins from rebalancing for ever.
    const hasNews = this.configs.offset > Math.max(plan.configOffset, this.#rebalanceAskedAt)
    if (hasReleased || (hasNews && !plan.wasMadeFor(this.#wanted()))) {
      this.#rebalanceAskedAt = this.configs.offset
      this.group.rebalance()
    }
  }

  #tidySoon(): void {
    this.#tidyTimer ??= setTimeout(() => {
      this.#tidyTimer = undefined
      if (this.#phase === 'running' && this.group.plan === this.#understoodPlan) this.board.tidy()
    }, TIDY_DELAY_MS)
  }
}
