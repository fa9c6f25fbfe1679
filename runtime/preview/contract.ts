import type { ConnectorContext, Fault, RawConfig } from '../../sdk/index.ts'
import type { PlanAnswer } from '../pipeline/job.ts'
import type { PluginUse } from '../pipeline/plugin-use.ts'
import type { StagesSpec } from '../pipeline/stages.ts'
import type { TransactionConfig } from '../transactions/config.ts'
import type { ReadableRecord } from './readable-record.ts'

/** A record as Kafka would hold it. */
export interface PreviewRecord {
  readonly topic: string
  readonly partition: number
  readonly offset: bigint
  readonly timestamp: number | null
  readonly key: Uint8Array | null
  readonly value: Uint8Array | null
  readonly headers: readonly { readonly key: string; readonly value: Uint8Array | null }[]
}

export interface PreviewRequest {
  readonly config: RawConfig
  /** `null` asks for a sample of the connector's topics. */
  readonly records: readonly PreviewRecord[] | null
  /** The most records in a sample. */
  readonly limit: number
  /** Whether to show each record before the transforms too. */
  readonly showsBefore: boolean
}

/** A converted record. Each key and value is JsonConverter's envelope, or `null` with no schema and no value. */
export interface ShownRecord {
  readonly topic: string
  readonly timestamp: number | null
  readonly key: string | null
  readonly value: string | null
  readonly headers: readonly (readonly [name: string, value: string | null])[]
}

/** What became of one record. */
export interface PreviewResult {
  /** Where a sampled record was read. */
  readonly source?: { readonly topic: string; readonly partition: number; readonly offset: number }
  readonly before?: ShownRecord
  /** The same, for people. */
  readonly readable?: ReadableRecord
  /** After the transforms. */
  readonly record?: ShownRecord
  readonly dropped?: true
  /** What the sink would write, in its own words. Only for a sample, and a sink that has an encoder. */
  readonly writes?: readonly unknown[]
  readonly error?: 'convert' | 'transform' | 'write'
  readonly message?: string
}

export interface SinkSpec {
  readonly use: PluginUse
  readonly transactions: TransactionConfig
  readonly context: ConnectorContext
  /** By the JSON text of their shapes. */
  readonly plans: ReadonlyMap<string, PlanAnswer>
}

/** What a pool thread is asked. */
export interface PreviewJob {
  readonly stages: StagesSpec
  readonly sink: SinkSpec | null
  readonly records: readonly PreviewRecord[]
  readonly showsBefore: boolean
}

/** Results count only if no shape is unplanned. */
export type PreviewReply =
  | { readonly results: readonly PreviewResult[]; readonly unplanned: readonly string[] }
  | { readonly fault: Fault }
