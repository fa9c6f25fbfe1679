import type {
  Batch,
  Checkpoint,
  Logger,
  Provenance,
  RawConfig,
  TableVerification,
  TopicPartition,
} from '../../sdk/index.ts'
import type { Incident, Incidents } from '../health/incidents.ts'
import type { TableCount } from '../health/table-counts.ts'
import type { Pipeline } from '../pipeline/pipeline.ts'
import type { TopicAccount } from './accounts.ts'
import type { WaitKind } from './task-monitor.ts'
import type { TaskScope } from './task-scope.ts'

/** What a task is given to run. */
export interface TaskSpec {
  readonly connector: string
  readonly taskId: number
  /** The connector's config, with placeholders resolved. */
  readonly config: RawConfig
  readonly startPaused: boolean
  readonly log: Logger
  /** Called whenever the state or the trace changes, starting with RUNNING or PAUSED, or with FAILED. */
  readonly onStatus: (status: TaskStatus) => void
  /** Called the first time that the task reads a record from a topic, and again after `forgetTopics`. */
  readonly onTopic: (topic: string) => void
  /** Whether the task may have been given to another worker, although it has not been told to stop yet. */
  readonly hasLapsed?: () => boolean
  /** Those of the task's earlier runs on this worker, to add to. */
  readonly incidents?: Incidents
}

export interface TaskStatus {
  readonly state: 'RUNNING' | 'PAUSED' | 'FAILED'
  /** Why it failed; or, while it is RUNNING, what it has been waiting for and since when. */
  readonly trace?: string
}

/** A task's live figures. Counters start at zero when the task starts. */
export interface TaskProgress {
  /** Those that it is reading. */
  readonly partitions: readonly TopicPartition[]
  readonly waiting: { readonly kind: WaitKind; readonly reason: string; readonly since: number } | null
  readonly failure: { readonly message: string; readonly hint?: string; readonly at: number } | null
  readonly incidents: readonly Incident[]
  /** What the sink has found by comparing its tables with their source. */
  readonly verification?: readonly TableVerification[]
  readonly lastTransaction: { readonly id: string; readonly committedAt: number | null } | null
  /** What became of each topic's records (G8). */
  readonly topics: readonly TopicAccount[]
  readonly tables: readonly TableCount[]
  /** The tables that joined later, and are not level yet. */
  readonly catchingUp: readonly string[]
  readonly bufferedBytes: number
  readonly openTransactions: number
  /** Over the last few seconds. */
  readonly perSecond: { readonly records: number; readonly transactions: number; readonly bytes: number }
  /** Over the same time. The averages are `NaN` if no batch was written. */
  readonly recent: { readonly readPerSecond: number; readonly batchRecords: number; readonly batchSeconds: number }
  readonly counters: Readonly<Record<string, number>>
}

/** A task's freshly opened and claimed sink, while the task itself writes nothing. */
export interface SinkLoan {
  readonly scope: TaskScope
  readonly partitions: readonly TopicPartition[]
  readonly pipeline: Pipeline
  /** By partition: what the sink's checkpoint has on the last replay of a dead letter from there. */
  readonly replayed: ReadonlyMap<string, string>
  /** Where the task stands, for a borrower's batches. */
  readonly checkpoint: (replayed: ReadonlyMap<string, string>) => Checkpoint
  readonly write: (batch: Batch<Provenance>) => Promise<void>
  readonly signal: AbortSignal
}

/** Someone who waits for a loan. It gets no lender if the assignment ends first. It never rejects. */
export type Borrower = (
  lender: { lend<Result>(use: (loan: SinkLoan) => Promise<Result>): Promise<Result> } | undefined,
) => Promise<void>

export interface Task {
  pause(): void
  resume(): void
  forgetTopics(): void
  progress(): TaskProgress
  /** Lends the task's sink out between two writes. Gives `undefined` if the task has failed or has no partitions. */
  lendSink<Result>(borrower: (loan: SinkLoan) => Promise<Result>): Promise<Result | undefined>
  /**
   * Finishes the write in hand, commits, closes the sink and leaves the consumer group. After `graceMs` it aborts
   * instead; with 0 it does so at once. It never rejects, and resolves even if a plugin never answers.
   */
  stop(graceMs: number): Promise<void>
}

export interface PartitionOffset extends TopicPartition {
  /** `null` forgets the partition's offset. */
  readonly offset: bigint | null
}
