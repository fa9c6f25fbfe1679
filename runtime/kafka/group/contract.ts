import type { TopicPartition } from '../../../sdk/index.ts'
import type { CommittedOffset, TopicInfo, WaitListener } from '../contract.ts'

/** What the worker group and consumer groups share. If a callback throws, the member fails with that error. */
export interface GroupOptions {
  readonly groupId: string
  /** Makes the member static: it takes the place of an earlier member with this id at once, and Kafka fences that one. */
  readonly instanceId?: string
  readonly sessionTimeoutMs: number
  /** Also the longest that a rebalance goes unnoticed, unless the member has been alone in its group for a while. */
  readonly heartbeatIntervalMs: number
  /** How long the group waits for every member's `onRevoke`. */
  readonly rebalanceTimeoutMs: number
  /**
   * A rebalance has begun. Called once per assignment, unless that was lost. The member joins again when this
   * resolves; until then heartbeats go on and commits still work. The signal fires if the assignment is lost meanwhile.
   */
  readonly onRevoke: (signal: AbortSignal) => Promise<void>
  /**
   * The assignment may be somebody else's by now: the coordinator dropped this member, or has been out of touch for the
   * session timeout. Stop at once. It can come during a rebalance too. The member joins again when this settles.
   */
  readonly onLost: (reason: string) => void | Promise<void>
  /** The member has stopped for good and holds nothing. A `FencedError` says that a successor took its instance id. */
  readonly onFailed: (error: Error) => void
  readonly onWaiting: WaitListener
}

export interface GroupMember {
  readonly memberId: string
  readonly instanceId: string | null
  readonly metadata: Buffer
}

export interface Generation {
  readonly id: number
  readonly memberId: string
  readonly leaderId: string
  /** What the leader's `assign` gave this member. */
  readonly assignment: Buffer
}

export interface MembershipOptions extends GroupOptions {
  readonly protocolType: string
  readonly protocolName: string
  /** Whether to wait while members that offer only other names hold the group, or fail with `INCONSISTENT_GROUP_PROTOCOL`. */
  readonly waitsForStrangers?: boolean
  /** What to tell the leader. Asked before every join; a `RetriableError` is waited out. */
  readonly metadata: (signal: AbortSignal) => Buffer | Promise<Buffer>
  /** Runs on the leader, and gives each member id its assignment. A `RetriableError` starts the rebalance again. */
  readonly assign: (
    members: readonly GroupMember[],
    round: Omit<Generation, 'assignment'>,
    signal: AbortSignal,
  ) => ReadonlyMap<string, Buffer> | Promise<ReadonlyMap<string, Buffer>>
  readonly onAssigned: (generation: Generation) => void
}

export interface Membership {
  /** From `onAssigned` until `onRevoke` has resolved or the assignment is lost; otherwise `null`. */
  readonly generation: Generation | null
  /** Whether `onLost` is due by the clock. After a freeze this is right at once, while timers still wait their turn. */
  readonly hasLapsed: boolean
  /** Makes the whole group rebalance. During a rebalance, it causes another if `metadata` was already asked. */
  rejoin(): void
  /**
   * Asks the coordinator now whether this member still holds `generation`; it does while a rebalance waits for its
   * `onRevoke`. Rejects with a `RetriableError` if there is no answer.
   */
  confirm(signal: AbortSignal): Promise<boolean>
  /** Stops with no further callback, and tells the coordinator if that can be done before the signal fires. Never rejects. */
  leave(signal: AbortSignal): Promise<void>
}

/** A predicate is never asked about Kafka's internal topics. A listed topic need not exist yet. */
export type Subscription = readonly string[] | ((topic: string) => boolean)

export interface ConsumerAssignment {
  readonly generationId: number
  /** Sorted. It may be empty. */
  readonly partitions: readonly TopicPartition[]
  /** The subscribed topics that existed at the join, with their ids. */
  readonly topics: readonly TopicInfo[]
}

/** A topic that is new, gone, recreated or grown causes a rebalance within `metadata.max.age.ms`. */
export interface ConsumerGroupOptions extends GroupOptions {
  readonly subscription: Subscription
  /** Both are sticky. `all-to-one` gives every partition to one member and leaves the others idle. */
  readonly spread: 'balanced' | 'all-to-one'
  readonly onAssigned: (assignment: ConsumerAssignment) => void
}

export interface ConsumerGroup extends Omit<Membership, 'generation'> {
  /** Looks at the topics now. Resolves to `true` if they changed, in which case a rebalance follows. */
  refreshTopics(signal: AbortSignal): Promise<boolean>
  /**
   * Commits under the generation in hand. Resolves to `false`, with nothing committed, if that generation is over or
   * one of the partitions is not this member's.
   */
  commit(offsets: readonly CommittedOffset[], signal: AbortSignal): Promise<boolean>
  /** Leaves out partitions that have no offset. */
  committed(partitions: readonly TopicPartition[], signal: AbortSignal): Promise<CommittedOffset[]>
}
