import { configEntries, type TargetState } from '../../../runtime/cluster/config-topic.ts'
import type { RawConfig } from '../../../sdk/index.ts'
import { Books } from './books.ts'
import { Judge, type Promises } from './judge.ts'
import { ModelKafka } from './kafka.ts'
import { ModelTarget } from './target.ts'
import { SimulatedWorker } from './worker.ts'
import type { World } from './world.ts'

export const CONNECTOR = 'bank'
export const DEAD_LETTERS = 'dead-letters'

/** Where a change goes wrong: in the converter, in the encoder, in `reject`, or as a refusal of its whole batch. */
export type Poison = 'unreadable' | 'unencodable' | 'rejected' | 'refused'

/** The servers and workers of one run, and what an operator can do to them. */
export class Site {
  readonly world: World
  readonly judge: Judge
  readonly books = new Books(this)
  readonly kafka: ModelKafka
  readonly target: ModelTarget
  /** By the name of the change. */
  readonly poisons = new Map<string, Poison>()
  /** Every process that there has been. */
  readonly processes: SimulatedWorker[] = []
  taskCount = 0
  /** Whether the source has lost a row of a transaction. */
  hasLostRow: (id: string) => boolean = () => false
  readonly #forced = new Set<string>()
  readonly #promises: Promises
  #config: RawConfig = {}

  constructor(world: World, promises: Promises) {
    const judge = new Judge(promises)
    this.world = world
    this.judge = judge
    this.#promises = promises
    this.target = new ModelTarget(judge)
    this.kafka = new ModelKafka(world, {
      onAppend: (record) => record.topic === DEAD_LETTERS && judge.deadLettered(record),
      onCommit: (offset) => judge.offsetStored(offset),
    })
    this.kafka.createTopic(DEAD_LETTERS, 1)
  }

  get workers() {
    return this.processes.filter(({ isAlive }) => isAlive)
  }

  /** The state and worker of each task, as the status topic has them. */
  get statuses() {
    const latest = new Map(this.kafka.journals.statuses.entries.map(({ key, value }) => [key, value]))
    return Array.from({ length: this.taskCount }, (_, task) => latest.get(`status-task-${CONNECTOR}-${task}`))
  }

  startWorker(id: string) {
    if (!this.workers.some((worker) => worker.id === id)) this.processes.push(new SimulatedWorker(this, id))
  }

  configure(taskCount: number, changes: RawConfig = {}) {
    this.taskCount = taskCount
    this.#config = { ...this.#config, ...changes, name: CONNECTOR, 'tasks.max': String(taskCount) }
    const tasks = configEntries.tasks(CONNECTOR, Array(taskCount).fill(this.#config))
    this.kafka.note('configs', [configEntries.connector(CONNECTOR, this.#config), ...tasks])
  }

  setState(state: TargetState) {
    this.kafka.note('configs', [configEntries.target(CONNECTOR, state)])
  }

  restartTasks({ onlyFailed }: { onlyFailed: boolean }) {
    this.kafka.note('configs', [configEntries.restart(CONNECTOR, { includeTasks: true, onlyFailed })])
  }

  onTaskStart(starter: SimulatedWorker, key: string) {
    const rival = this.workers.find(({ running, overdue }) => running.has(key) && !overdue)
    if (rival) this.judge.breach('Assignment', `${starter.id} starts ${key}, which ${rival.id} runs`)
  }

  /**
   * Poison may fail a task if errors are not tolerated, and the operator then mends the record. So may a row that never
   * reached Kafka, and the operator then forces its transaction.
   */
  onTaskFailed(key: string, trace: string) {
    const change = /Poison in (\S+) /.exec(trace)?.[1]
    const id = /Transaction (\S+) can never be whole/.exec(trace)?.[1]
    if (change && !this.#promises.toleratesErrors) this.poisons.delete(change)
    else if (id && this.hasLostRow(id))
      this.configure(this.taskCount, { 'transaction.force': [...this.#forced.add(id)].join() })
    else this.judge.breach('Task states', `${key} failed: ${trace}`)
  }

  onWorkerFailed(worker: SimulatedWorker, error: Error) {
    this.judge.breach('Task states', `${worker.id} failed: ${error.stack}`)
  }
}
