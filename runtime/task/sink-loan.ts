import type { Batch, Checkpoint, Provenance, TopicPartition } from '../../sdk/index.ts'
import type { Pipeline } from '../pipeline/pipeline.ts'
import type { TaskScope } from './task-scope.ts'

/** A task's freshly opened and claimed sink, while the task itself writes nothing. */
export interface SinkLoan {
  readonly scope: TaskScope
  readonly partitions: readonly TopicPartition[]
  readonly pipeline: Pipeline
  /** Where the task stands. A borrower's batches carry it unchanged. */
  readonly checkpoint: Checkpoint
  readonly write: (batch: Batch<Provenance>) => Promise<void>
  readonly signal: AbortSignal
}
