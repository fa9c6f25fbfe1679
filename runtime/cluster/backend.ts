import type { Membership, MembershipOptions } from '../kafka/index.ts'

/** A record of an internal topic. `null` is a tombstone. */
export interface Entry {
  readonly key: string
  readonly value: Readonly<Record<string, unknown>> | null
}

/** A compacted topic that is read from its start, and followed. */
export interface Journal {
  /** Resolves once every entry that was acknowledged before this call has been delivered. Waits out outages. */
  catchUp(signal: AbortSignal): Promise<void>
  /** After a `RetriableError` the entries may or may not be there. */
  append(entries: readonly Entry[], signal: AbortSignal): Promise<void>
}

export interface JournalListener {
  readonly onEntry: (entry: Entry, offset: number) => void
  /** Why Kafka refuses to give more of it, and `null` when it gives again. */
  readonly onRefused?: (reason: string | null) => void
  /** Kafka has lost entries that were delivered. */
  readonly onLost?: () => void
  readonly onFailed: (error: Error) => void
}

/** Where a cluster keeps its state and its members: in Kafka, or in memory for a worker that stands alone. */
export interface Backend {
  /** Makes what is missing, and refuses what cannot be used. Rejects with a `RetriableError` during an outage. */
  prepare(signal: AbortSignal): Promise<void>
  follow(topic: 'configs' | 'statuses', listener: JournalListener): Journal
  joinGroup(options: MembershipOptions): Membership
}
