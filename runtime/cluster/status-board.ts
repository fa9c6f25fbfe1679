import type { Plugin } from '../plugins/registry.ts'
import type { ConfigState, StoredConnector } from './config-topic.ts'
import type { WorkerContext } from './context.ts'
import type { LocalTasks } from './local-tasks.ts'
import type { Status, StatusStore, Subject } from './status-store.ts'
import { parseTaskKey, taskKey, type TaskId } from './task-key.ts'
import type { TaskSlot } from './task-slot.ts'
import type { WorkerGroup } from './worker-group.ts'

export interface ConnectorStatus {
  readonly connector: Status
  readonly tasks: readonly (Status & { readonly id: number })[]
}

interface Parts {
  readonly context: WorkerContext
  readonly configs: ConfigState
  readonly group: WorkerGroup
  readonly tasks: LocalTasks
  readonly statuses: StatusStore
}

/** Says what state connectors and tasks are in, and keeps the status topic saying the same. */
export class StatusBoard {
  readonly #parts: Parts
  readonly #sinks = new WeakMap<object, Plugin<'sink'> | undefined>()

  constructor(parts: Parts) {
    this.#parts = parts
  }

  /** `undefined` for a source connector or an unknown class, which is left as it is found. */
  sinkOf({ config }: StoredConnector): Plugin<'sink'> | undefined {
    const { plugins } = this.#parts.context.environment
    if (!this.#sinks.has(config)) this.#sinks.set(config, plugins.sinksFor(config)[0])
    return this.#sinks.get(config)
  }

  statusOf(stored: StoredConnector): ConnectorStatus {
    const tasks = (this.sinkOf(stored) ? stored.taskConfigs : []).flatMap((_, id) => {
      const status = this.#taskStatus({ connector: stored.name, task: id })
      return status ? [{ ...status, id }] : []
    })
    return { connector: this.#connectorStatus(stored), tasks }
  }

  topicsOf(connector: string): string[] {
    const subjects = this.#parts.statuses.subjects(connector)
    return subjects.flatMap((subject) => (subject.is === 'topic' ? [subject.topic] : [])).sort()
  }

  resetTopics(connector: string): void {
    for (const topic of this.topicsOf(connector)) this.#parts.statuses.remove({ is: 'topic', connector, topic })
  }

  publishTopic(id: TaskId, topic: string): void {
    const { configs, context, statuses } = this.#parts
    if (context.settings['topic.tracking.enable'] && configs.get(id.connector)) statuses.putTopic(id, topic)
  }

  publishTask(id: TaskId, slot: TaskSlot): void {
    const { group, statuses } = this.#parts
    const subject = { is: 'task', ...id } as const
    const status = this.#localStatus(id, slot)
    const owner = group.plan?.ownerOf(taskKey(id.connector, id.task))
    if (!status || group.plan === null || owner?.isSelf === false || this.#isGone(subject)) return
    statuses.put(subject, status, group.plan.generation)
  }

  /**
   * Corrects the topic. Each worker says again what another wrote over, such as a frozen one that woke up. The leader
   * speaks for the connectors, and removes the records of what is gone.
   */
  tidy(): void {
    const { configs, group, statuses, tasks } = this.#parts
    for (const [key, slot] of tasks.slots) this.publishTask(parseTaskKey(key), slot)
    if (!group.plan?.leader.isSelf) return
    for (const stored of configs.all().filter((connector) => this.sinkOf(connector))) {
      statuses.put({ is: 'connector', connector: stored.name }, this.#connectorStatus(stored), group.plan.generation)
    }
    for (const subject of statuses.subjects()) if (this.#isGone(subject)) statuses.remove(subject)
  }

  #isGone(subject: Subject): boolean {
    const stored = this.#parts.configs.get(subject.connector)
    if (stored === undefined) return true
    return subject.is === 'task' && this.sinkOf(stored) !== undefined && subject.task >= stored.taskConfigs.length
  }

  /** A connector is only a config, with nothing of its own to run, so its state follows from what is wanted of it. */
  #connectorStatus(stored: StoredConnector): Status {
    const { context, group } = this.#parts
    const sink = this.sinkOf(stored)
    const facts = { workerId: group.plan?.leader.id ?? context.identity.id, version: sink?.version ?? null }
    if (sink || stored.target === 'STOPPED') {
      return { state: stored.target === 'STARTED' ? 'RUNNING' : stored.target, ...facts }
    }
    const trace =
      `Not run: Penstock runs only sink connectors, and has no sink named ${stored.config['connector.class'] ?? ''}. ` +
      'The config and offsets are left untouched, so Java Kafka Connect can still run it.'
    return { state: 'FAILED', trace, ...facts }
  }

  #localStatus({ connector }: TaskId, { status }: TaskSlot): Status | undefined {
    const { configs, context } = this.#parts
    const stored = configs.get(connector)
    if (status === undefined || stored === undefined) return undefined
    return {
      state: status.state,
      ...(status.trace !== undefined && { trace: context.secrets.hide(status.trace) }),
      workerId: context.identity.id,
      version: this.sinkOf(stored)?.version ?? null,
    }
  }

  /** A task of this worker is asked directly, so its status is current even while Kafka is away. */
  #taskStatus(id: TaskId): Status | undefined {
    const { group, statuses, tasks } = this.#parts
    const key = taskKey(id.connector, id.task)
    const slot = tasks.slots.get(key)
    const owner = group.plan?.ownerOf(key)
    const local = slot && owner?.isSelf !== false ? this.#localStatus(id, slot) : undefined
    if (local) return local
    const stored = statuses.status({ is: 'task', ...id })
    if (stored === undefined || group.plan === null || (owner?.id === stored.workerId && !owner.isSelf)) return stored
    // The record is from an earlier owner, which may have died without a word.
    return { state: 'UNASSIGNED', workerId: stored.workerId, version: stored.version }
  }
}
