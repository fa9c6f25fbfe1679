import type { ConnectorStatus } from '../cluster/status-board.ts'
import type { PartitionLag } from '../operations/lag.ts'
import type { TaskProgress } from '../task/contract.ts'
import type { Reason } from './contract.ts'

/** A task's figures, from the worker that runs it. Plain JSON data, with no secret in it. */
export type Reading = TaskProgress & { readonly id: number }

/** What Kafka says of a connector. */
export interface Survey {
  readonly lags: readonly PartitionLag[]
  /** Those that the config names and Kafka does not have. */
  readonly missingTopics: readonly string[]
  readonly matchesNoTopic: boolean
  readonly deadLetterTopic: string | null
}

/** All that a verdict rests on. */
export interface Facts {
  readonly status: ConnectorStatus
  readonly readings: readonly Reading[]
  /** Absent if Kafka was not asked, or did not answer. */
  readonly survey?: Survey | undefined
  /** What could not be found out, in whole sentences. */
  readonly unavailable: readonly string[]
  /** What keeps the judging worker itself from Kafka. */
  readonly kafkaTrouble: string | null
}

/** A reason whose time may be unknown. */
export type Symptom = Omit<Reason, 'since'> & { readonly at?: number }
