import type { Fault, Logger } from '../../sdk/index.ts'
import type { Connector } from '../config/connector.ts'
import type { Environment } from '../config/environment.ts'
import type { ConsumerGroup, KafkaClient } from '../kafka/index.ts'
import type { WorkerMetrics } from '../metrics/worker-metrics.ts'
import type { ThreadPool } from '../pipeline/pool.ts'
import type { BufferBudget } from './consume/buffer-budget.ts'
import type { DeadLetters } from './dead-letters/dead-letters.ts'
import type { SpillSpace } from './consume/spill-space.ts'
import type { TaskMonitor } from './task-monitor.ts'

/** What all tasks of a worker share. */
export interface SharedResources {
  readonly environment: Environment
  readonly pool: ThreadPool
  readonly budget: BufferBudget
  readonly spillSpace: SpillSpace
  readonly metrics: WorkerMetrics
  /** By pipeline id: who hears of an error that a plugin left unhandled in a thread. */
  readonly strayListeners: Map<string, (fault: Fault) => void>
}

/** What lasts from joining the group to leaving it, through rebalances and outages. */
export interface TaskScope extends SharedResources {
  readonly connector: Connector
  readonly taskId: number
  readonly log: Logger
  readonly monitor: TaskMonitor
  readonly client: KafkaClient
  readonly group: ConsumerGroup
  readonly deadLetters: DeadLetters | null
  /** Ends the assignment at once if the session of the task, or of its worker, has run out by the clock. */
  readonly abortIfLapsed: () => void
}
