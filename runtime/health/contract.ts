// The health verdict as the REST API gives it. The console imports this too, so it imports nothing.

/** From best to worst. The metrics give a level's index. */
export const LEVELS = ['ok', 'warning', 'down'] as const

export type Level = (typeof LEVELS)[number]

export const REASON_CODES = [
  'failed',
  'kafka-unreachable',
  'outage',
  'waiting',
  'records-lost',
  'exception',
  'retention',
  'topic-missing',
  'table-differs',
  'table-unverified',
  'catching-up',
  'behind',
  'rebalancing',
  'unassigned',
  'unknown',
  'paused',
  'stopped',
] as const

export interface Reason {
  readonly code: (typeof REASON_CODES)[number]
  readonly level: Exclude<Level, 'ok'>
  readonly cause: string
  /** When it began or last happened. Where nothing records that, when the answering worker first noticed it. */
  readonly since: string
  /** What to do. SQL in it stands on lines of its own. */
  readonly cure: string
  /** The transaction or record that `skip` could skip. */
  readonly skip?: string
}

export interface Health {
  /** That of the worst reason. */
  readonly level: Level
  /** Worst first. */
  readonly reasons: readonly Reason[]
}
