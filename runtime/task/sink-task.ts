import { toFault } from '../../sdk/index.ts'
import { parseConnector } from '../config/connector.ts'
import { FencedError } from '../kafka/index.ts'
import { Alarm } from './alarm.ts'
import type { Task, TaskProgress, TaskSpec } from './contract.ts'
import { GroupMember } from './group-member.ts'
import { RetriesUsedUp } from './deliver/retry-schedule.ts'
import type { SinkLoan } from './sink-loan.ts'
import { TaskMonitor } from './task-monitor.ts'
import type { SharedResources } from './task-scope.ts'

/** A fenced task is either the stale one, which its worker is about to stop, or was fenced by a stale one. */
const REJOIN_AFTER_FENCE_MS = 2000
const FIRST_RESTART_MS = 30_000
const MAX_RESTART_MS = 600_000
const FAILURE_GRACE_MS = 1000

/** A task from its start to its stop: it joins its group, and fails or starts again as each fault deserves. */
export class SinkTask implements Task {
  readonly #shared: SharedResources
  readonly #spec: TaskSpec
  readonly #monitor: TaskMonitor
  readonly #alarm = new Alarm()
  readonly #topics = new Set<string>()
  readonly #life: Promise<void>
  #member: GroupMember | undefined
  #isPaused: boolean
  /** Set once the task is told to stop. */
  #graceMs: number | undefined

  constructor(shared: SharedResources, spec: TaskSpec) {
    this.#shared = shared
    this.#spec = spec
    this.#isPaused = spec.startPaused
    this.#monitor = new TaskMonitor(spec, shared.metrics.forTask(spec.connector))
    this.#life = this.#live()
  }

  pause(): void {
    this.#setPaused(true)
  }

  resume(): void {
    this.#setPaused(false)
  }

  forgetTopics(): void {
    this.#topics.clear()
  }

  progress(): TaskProgress {
    const { waiting, failure, incidents, lastTransaction, counters, perSecond, recent, verification } = this.#monitor
    const session = this.#member?.assignment?.session?.progress() ?? {
      partitions: [],
      bufferedBytes: 0,
      openTransactions: 0,
    }
    return {
      ...session,
      waiting,
      failure,
      incidents,
      lastTransaction,
      perSecond,
      recent,
      verification,
      counters: { ...counters },
      topics: this.#monitor.accounts.topics,
      tables: this.#monitor.tables.all,
      catchingUp: this.#monitor.catchingUp,
    }
  }

  async lendSink<Result>(borrower: (loan: SinkLoan) => Promise<Result>): Promise<Result | undefined> {
    return this.#member?.assignment?.lend(borrower)
  }

  stop(graceMs: number): Promise<void> {
    // A second call may only hurry the first.
    if (this.#graceMs !== undefined) void this.#member?.assignment?.end(graceMs)
    this.#graceMs ??= graceMs
    this.#monitor.stop()
    this.#alarm.ring()
    return this.#life
  }

  #setPaused(isPaused: boolean): void {
    this.#isPaused = isPaused
    this.#member?.setPaused(isPaused)
    this.#monitor.setPaused(isPaused)
  }

  async #live(): Promise<void> {
    let restartMs = FIRST_RESTART_MS
    while (this.#isLive()) {
      const startedAt = Date.now()
      try {
        await this.#serve()
      } catch (error) {
        if (error instanceof FencedError) {
          await this.#rest(REJOIN_AFTER_FENCE_MS)
          continue
        }
        this.#monitor.setFailure(toFault(error))
        if (!(error instanceof RetriesUsedUp)) return
        if (Date.now() - startedAt > MAX_RESTART_MS) restartMs = FIRST_RESTART_MS
        await this.#rest(restartMs)
        restartMs = Math.min(restartMs * 2, MAX_RESTART_MS)
      }
    }
  }

  /** Resolves when the task is stopped, and rejects when it fails. Either way it has left its group. */
  async #serve(): Promise<void> {
    const connector = await parseConnector(this.#spec.config, this.#shared.environment)
    if (!this.#isLive()) return
    if (connector.unknownKeys.length > 0 && this.#spec.taskId === 0) {
      this.#spec.log.warn({ keys: connector.unknownKeys }, 'Passing over keys that mean nothing here')
    }
    const failures: unknown[] = []
    const member = (this.#member = new GroupMember(this.#shared, {
      connector,
      spec: this.#spec,
      monitor: this.#monitor,
      isPaused: this.#isPaused,
      onTopic: (topic) => this.#noteTopic(topic),
      onFailed: (error) => {
        failures.push(error)
        this.#alarm.ring()
      },
    }))
    this.#monitor.setFailure(undefined)
    while (this.#isLive() && failures.length === 0) await this.#alarm.sleep()
    await member.stop(failures[0] instanceof FencedError ? 0 : (this.#graceMs ?? FAILURE_GRACE_MS))
    if (this.#isLive()) throw failures[0]
  }

  async #rest(delayMs: number): Promise<void> {
    const until = Date.now() + delayMs
    while (this.#isLive() && Date.now() < until) await this.#alarm.sleep(until)
  }

  #isLive(): boolean {
    return this.#graceMs === undefined
  }

  #noteTopic(topic: string): void {
    if (this.#topics.has(topic)) return
    this.#topics.add(topic)
    this.#spec.onTopic(topic)
  }
}
