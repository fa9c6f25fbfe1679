import { isDeepStrictEqual } from 'node:util'
import { toFault, type RawConfig } from '../../sdk/index.ts'
import type { Task, TaskSpec } from '../task/contract.ts'
import type { State } from './status-store.ts'

/** What the cluster wants of one task. */
export interface Order {
  /** With its placeholders. */
  readonly config: RawConfig
  readonly revision: number
  readonly isPaused: boolean
}

export interface SlotStatus {
  readonly state: State
  readonly trace?: string
}

export interface SlotServices {
  readonly graceMs: number
  readonly resolve: (config: RawConfig) => Promise<RawConfig>
  readonly start: (spec: Pick<TaskSpec, 'config' | 'startPaused' | 'onStatus'>) => Task
  /** Whether the group may have given the task to another worker. */
  readonly hasLapsed: () => boolean
  readonly onStatus: () => void
  /** Nothing runs here any more, and nothing is ordered. */
  readonly onVacant: () => void
}

/** One task on this worker. It moves towards its latest order a step at a time, so two runs of it never overlap. */
export class TaskSlot {
  /** `undefined` until the first run has said something. */
  status: SlotStatus | undefined
  task: Task | undefined
  readonly #services: SlotServices
  #order: Order | null = null
  #applied: (Order & { readonly resolved: RawConfig | undefined }) | undefined
  /** Identifies the run whose statuses count. */
  #run: symbol | undefined
  #request: 'restart' | 'refresh' | undefined
  #isSuspended = false
  #isStale = false
  #moving: Promise<void> | undefined

  constructor(services: SlotServices) {
    this.#services = services
  }

  /** `null` ends the task. Resolves when the order has been carried out. */
  order(order: Order | null): Promise<void> {
    const old = this.#order
    const isSame = old?.revision === order?.revision && old?.isPaused === order?.isPaused && !this.#isSuspended
    this.#order = order
    this.#isSuspended = false
    return isSame ? (this.#moving ?? Promise.resolve()) : this.#move()
  }

  restart(): Promise<void> {
    if (this.#order === null) return Promise.resolve()
    this.#request = 'restart'
    this.#run = undefined
    this.#report({ state: 'RESTARTING' })
    return this.#move()
  }

  /** Resolves the placeholders again, and restarts if a value has changed. */
  refresh(): Promise<void> {
    this.#request ??= 'refresh'
    return this.#move()
  }

  /** Aborts the task at once. The next order starts it again, unless it had failed. */
  suspend(trace: string): void {
    if (this.#isSuspended) return
    this.#isSuspended = true
    this.#run = undefined
    void this.task?.stop(0)
    if (this.status?.state !== 'FAILED') {
      this.#applied = undefined
      this.#report({ state: this.#order?.isPaused ? 'PAUSED' : 'RUNNING', trace })
    }
    void this.#move()
  }

  #move(): Promise<void> {
    this.#isStale = true
    this.#moving ??= (async () => {
      await Promise.resolve()
      while (this.#isStale) {
        this.#isStale = false
        await this.#step()
      }
      this.#moving = undefined
      if (this.#order === null) this.#services.onVacant()
    })()
    return this.#moving
  }

  async #step(): Promise<void> {
    const order = this.#order
    if (order === null || this.#isSuspended) {
      await this.#stop()
      if (order !== null) return
      this.#applied = undefined
      this.#report({ state: 'UNASSIGNED' })
      return
    }
    const request = this.#request
    this.#request = undefined
    try {
      if (request !== undefined || order.revision !== this.#applied?.revision) await this.#configure(order, request)
      if (this.#applied === undefined || this.#applied.isPaused === order.isPaused) return
      this.#applied = { ...this.#applied, isPaused: order.isPaused }
      if (order.isPaused) this.task?.pause()
      else this.task?.resume()
    } catch (error) {
      await this.#stop()
      this.#applied = { ...order, resolved: undefined }
      this.#report({ state: 'FAILED', trace: toFault(error).trace })
    }
  }

  async #configure(order: Order, request: 'restart' | 'refresh' | undefined): Promise<void> {
    const resolved = await this.#services.resolve(order.config)
    const applied = this.#applied
    const getsAnotherTry = this.status?.state === 'FAILED' && order.revision !== applied?.revision
    if (applied && request !== 'restart' && !getsAnotherTry && isDeepStrictEqual(resolved, applied.resolved)) {
      this.#applied = { ...applied, revision: order.revision }
      return
    }
    if (applied && request !== 'restart') this.#report({ state: 'UNASSIGNED' })
    this.#applied = undefined
    await this.#stop()
    // A worker that wakes from a freeze can get here before it hears of its loss, which then suspends the slot.
    if (this.#isStale || this.#services.hasLapsed()) return

    const run = (this.#run = Symbol())
    this.#applied = { ...order, resolved }
    this.task = this.#services.start({
      config: resolved,
      startPaused: order.isPaused,
      onStatus: (status) => {
        if (run === this.#run) this.#report(status)
      },
    })
  }

  async #stop(): Promise<void> {
    this.#run = undefined
    await this.task?.stop(this.#services.graceMs)
    this.task = undefined
  }

  #report(status: SlotStatus): void {
    this.status = status
    this.#services.onStatus()
  }
}
