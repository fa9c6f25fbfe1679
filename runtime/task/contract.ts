import type { Logger, RawConfig, TopicPartition } from '../../sdk/index.ts'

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
}

export interface TaskStatus {
  readonly state: 'RUNNING' | 'PAUSED' | 'FAILED'
  /** Why it failed; or, while it is RUNNING, what it has been waiting for and since when. */
  readonly trace?: string
}

export interface PartitionProgress extends TopicPartition {
  /** Everything before this offset is written. */
  readonly nextOffset: bigint
  readonly endOffset: bigint | null
}

/** A task's live figures. Counters start at zero when the task starts. */
export interface TaskProgress {
  readonly partitions: readonly PartitionProgress[]
  readonly waiting: { readonly reason: string; readonly since: number } | null
  readonly lastTransaction: { readonly id: string; readonly committedAt: number | null } | null
  readonly bufferedBytes: number
  readonly counters: Readonly<Record<string, number>>
}

export interface Task {
  pause(): void
  resume(): void
  forgetTopics(): void
  progress(): TaskProgress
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
