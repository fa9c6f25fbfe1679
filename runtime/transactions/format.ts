import type { TransactionConfig } from './config.ts'
import type { Position, SpillStore } from './sequencer.ts'

/** Something that operators must hear of: a log line, and a counter under the event's name. */
export interface Notice {
  /** One of a few fixed names, in snake_case. */
  readonly event: string
  readonly message: string
  readonly count: number
}

export interface SequencerOptions {
  readonly config: TransactionConfig
  /** One for each assigned partition, as last stored, or with just a `resumeOffset`. */
  readonly positions: readonly Position[]
  /** Whether the connector's `topics` or `topics.regex` covers a name, whether or not that topic exists. */
  readonly isDataTopic: (topic: string) => boolean
  readonly store: SpillStore
  readonly notify: (notice: Notice) => void
}
