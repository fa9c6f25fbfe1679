import type { ConnectorContext, Fault } from '../../sdk/index.ts'
import type { Chunk, OffsetAt } from '../kafka/index.ts'
import type { TransactionConfig } from '../transactions/config.ts'
import type { PackedArrivals } from './packing.ts'
import type { PluginUse } from './plugin-use.ts'
import type { StagesSpec } from './stages.ts'

/** G6: a chunk that unpacks to more than this comes back in parts. */
export const MAX_RESULT_BYTES = 8 * 1024 * 1024

/** Everything that a thread needs to process one opened sink's records, as plain data. */
export interface PipelineSpec {
  /** New for every opened sink, since its plans hold only for that one. */
  readonly id: string
  readonly stages: StagesSpec
  readonly sink: PluginUse
  /** Whether the sink borrows its data as bytes. */
  readonly lendsBytes: boolean
  readonly transactions: TransactionConfig
  /** Whether the checkpoint has them, so that records are marked even with no transaction format. */
  readonly hasHighWaterMarks: boolean
  /** The partitions that must not have change events, since their beginning is gone. */
  readonly lateStarts?: readonly OffsetAt[]
  readonly context: ConnectorContext
}

/** The names of the pipeline's plugins that are not built in. */
export function usersPlugins({ sink, stages }: PipelineSpec): string[] {
  const steps = stages.transforms.flatMap(({ transform, predicate }) => [transform, predicate ?? transform])
  const uses = [stages.key, stages.value, stages.header, ...steps, sink]
  return [...new Set(uses.filter(({ builtIn }) => !builtIn).map(({ name }) => name))]
}

/** What the sink said about a shape: its plan, or why records of that shape are bad. */
export type PlanAnswer = { readonly plan: unknown } | { readonly refusal: Fault }

export interface Job {
  readonly spec: PipelineSpec
  /** By the JSON text of their shapes. */
  readonly plans: ReadonlyMap<string, PlanAnswer>
  readonly chunks: readonly Chunk[]
  /** For each chunk, memory for the bytes of its outputs. There may be none. */
  readonly rooms: readonly ArrayBuffer[]
}

export interface ChunkResult {
  readonly arrivals: PackedArrivals
  /** What the arrivals weigh together. */
  readonly size: number
  /** Short of the chunk's own if the result grew large, or if there is an obstacle. */
  readonly nextOffset: bigint
  /** Why the record at `nextOffset` can be neither processed nor skipped. */
  readonly obstacle: Fault | null
  /** Offsets that the operator asked to skip. */
  readonly skipped: readonly bigint[]
  /** Whether the sink's encoder found any record bad. */
  readonly hasRefusals: boolean
}

export type JobOutcome =
  | { readonly is: 'done'; readonly results: readonly ChunkResult[] }
  | { readonly is: 'unplanned'; readonly shapes: readonly string[] }
  | { readonly is: 'failed'; readonly fault: Fault }

export interface JobReply {
  readonly outcome: JobOutcome
  /** The chunks' buffers, handed back in order. */
  readonly buffers: readonly ArrayBuffer[]
}

/** What a thread posts when a plugin's error has no caller to go to. */
export interface StrayFault {
  readonly pipelineId: string
  readonly fault: Fault
}
