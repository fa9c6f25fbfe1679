// The rows of the source's `penstock.log`, as they pass from the encoder to the writer. All of it is plain JSON data.
import type { QualifiedName } from '../names.ts'
import type { Plan, Shape } from '../target.ts'

/**
 * - `change` has a `Change`, and `end` closes the changes of one statement.
 * - `rows` has some of the rows of a table that is refilled.
 * - `mark` is a place in the stream for `verify`.
 * - `fault` says that the source could not describe a statement.
 * - `refusal` stands for a record that could not be encoded.
 */
export const INSTRUCTIONS = ['change', 'end', 'rows', 'mark', 'fault', 'refusal'] as const

/** A record's `key` is its position in the source's log, and its `data` is JSON. */
export interface InstructionTarget {
  readonly action: 'instruction'
  readonly kind: (typeof INSTRUCTIONS)[number]
  /** What `table.name.format` may use of the event's `source` block. */
  readonly source: Readonly<Record<'name' | 'db' | 'connector', string>>
}

export interface RefilledRows {
  readonly table: QualifiedName
  readonly columns: readonly string[]
  /** As COPY takes them. */
  readonly lines: string
}

export interface Refusal {
  readonly isFatal: boolean
  readonly message: string
  readonly hint?: string | undefined
}

/** What a table will be like from a position in the source's log on, once the sink has got there. */
export interface PendingPlan {
  readonly lsn: string
  readonly plan: Plan
}

/** The encoder's question whose answer is every `PendingPlan`, in the order of their positions. */
export const PENDING_PLANS = 'pending plans'

export type Question = Shape | typeof PENDING_PLANS
export type Answer = Plan | readonly PendingPlan[]
