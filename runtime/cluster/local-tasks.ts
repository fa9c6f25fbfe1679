import { Incidents } from '../health/incidents.ts'
import type { Task } from '../task/contract.ts'
import type { WorkerContext } from './context.ts'
import { parseTaskKey, type TaskId } from './task-key.ts'
import { TaskSlot, type Order } from './task-slot.ts'

export interface LocalTaskListener {
  readonly onStatus: (id: TaskId, slot: TaskSlot) => void
  readonly onTopic: (id: TaskId, topic: string) => void
  /** A task has finished stopping, and is no longer held. */
  readonly onReleased: () => void
  readonly hasLapsed: () => boolean
}

/** The tasks that this worker holds, by their keys. */
export class LocalTasks {
  /** How tasks' starts have gone, by their first status. */
  readonly startups = { attempts: 0, success: 0, failure: 0 }
  readonly #slots = new Map<string, TaskSlot>()
  readonly #context: WorkerContext
  readonly #listener: LocalTaskListener

  constructor(context: WorkerContext, listener: LocalTaskListener) {
    this.#context = context
    this.#listener = listener
  }

  get slots(): ReadonlyMap<string, TaskSlot> {
    return this.#slots
  }

  slotsOf(connector: string): TaskSlot[] {
    return [...this.#slots].filter(([key]) => parseTaskKey(key).connector === connector).map(([, slot]) => slot)
  }

  running(): (TaskId & { readonly handle: Task })[] {
    return [...this.#slots].flatMap(([key, { task }]) => (task ? [{ ...parseTaskKey(key), handle: task }] : []))
  }

  /** Starts, changes and stops tasks until they match `orders`. No task waits for another. */
  async follow(orders: ReadonlyMap<string, Order>): Promise<void> {
    for (const key of orders.keys()) if (!this.#slots.has(key)) this.#slots.set(key, this.#createSlot(key))
    await Promise.all([...this.#slots].map(([key, slot]) => slot.order(orders.get(key) ?? null)))
  }

  suspend(trace: string): void {
    for (const slot of this.#slots.values()) slot.suspend(trace)
  }

  #createSlot(key: string): TaskSlot {
    const { host, logging, providers, settings } = this.#context
    const id = parseTaskKey(key)
    const log = logging.logger('penstock.task', id)
    const onTopic = (topic: string): void => this.#listener.onTopic(id, topic)
    const { hasLapsed } = this.#listener
    const incidents = new Incidents()
    const slot: TaskSlot = new TaskSlot({
      graceMs: settings['task.shutdown.graceful.timeout.ms'],
      hasLapsed,
      resolve: (config) => providers.resolve(config),
      start: (spec) => {
        log.info('Starting a task')
        let hasStarted = false
        const onStatus: typeof spec.onStatus = (status) => {
          if (!hasStarted) this.startups[status.state === 'FAILED' ? 'failure' : 'success']++
          hasStarted = true
          spec.onStatus(status)
        }
        this.startups.attempts++
        return host.start({
          ...spec,
          onStatus,
          connector: id.connector,
          taskId: id.task,
          log,
          onTopic,
          hasLapsed,
          incidents,
        })
      },
      onStatus: () => this.#listener.onStatus(id, slot),
      onVacant: () => {
        this.#slots.delete(key)
        this.#listener.onReleased()
      },
    })
    return slot
  }
}
