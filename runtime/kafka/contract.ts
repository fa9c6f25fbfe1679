import type { TopicPartition } from '../../sdk/index.ts'
import type { Fetcher, FetcherOptions } from './fetch/contract.ts'
import type { ConsumerGroup, ConsumerGroupOptions, Membership, MembershipOptions } from './group/contract.ts'
import type { RecordHeader } from './records/index.ts'

/** Java's client properties: `bootstrap.servers`, `client.id`, `security.protocol`, `ssl.*`, `sasl.*`. */
export type ClientProperties = Readonly<Record<string, string>>

export type Isolation = 'read_committed' | 'read_uncommitted'

export interface TopicInfo {
  readonly name: string
  /** Changes when the topic is deleted and made again. `null` on brokers before 2.8. */
  readonly id: string | null
  readonly partitionCount: number
  readonly internal: boolean
}

export interface OffsetAt extends TopicPartition {
  readonly offset: bigint
}

/**
 * How far a partition has been read: the offset after the last record batch, and the leader epoch that wrote that batch.
 * A log that still has this epoch up to this offset also has everything that was read before (KIP-320).
 */
export interface EpochOffset {
  readonly offset: bigint
  readonly epoch: number
}

export interface PartitionRead extends TopicPartition {
  readonly readTo: EpochOffset
}

/** The log no longer has all that was read from it. */
export interface Truncation extends PartitionRead {
  /** The first offset that was lost. `null` if the leader cannot tell. */
  readonly truncatedAt: bigint | null
}

/** `offset` is the next one to read. */
export interface CommittedOffset extends OffsetAt {
  readonly metadata: string
}

/**
 * `latest` is the last stable offset under read_committed, else the high watermark. A timestamp gives the first
 * record at or after it, or `latest` if there is none.
 */
export type OffsetQuery =
  | { readonly at: 'earliest' }
  | { readonly at: 'latest' | number; readonly isolation: Isolation }

export interface NewTopic {
  readonly name: string
  /** -1 takes the broker's default. */
  readonly partitions: number
  /** -1 takes the broker's default. */
  readonly replicationFactor: number
  readonly configs?: Readonly<Record<string, string>>
}

export interface GroupDescription {
  /** Kafka's word: `Empty`, `Stable`, `PreparingRebalance`, `CompletingRebalance`, or `Dead` if there is no such group. */
  readonly state: string
  readonly protocolType: string
  readonly protocolName: string
  readonly members: readonly {
    readonly memberId: string
    readonly clientId: string
    readonly clientHost: string
    readonly metadata: Buffer
  }[]
}

export interface OutgoingRecord {
  readonly topic: string
  /** By default Java's murmur2 of the key decides; records with no key go to one partition per call. */
  readonly partition?: number
  readonly key: Uint8Array | null
  readonly value: Uint8Array | null
  readonly headers?: readonly { readonly key: string; readonly value: Uint8Array | null }[]
  /** Now, if absent or `null`. */
  readonly timestamp?: number | null
}

/** A record that owns its bytes, so it may be kept. */
export interface StoredRecord extends OffsetAt {
  readonly timestamp: number | null
  readonly key: Buffer | null
  readonly value: Buffer | null
  readonly headers: readonly RecordHeader[]
}

export interface OffsetRange extends TopicPartition {
  readonly from: bigint
  /** Exclusive. */
  readonly to: bigint
  readonly isolation: Isolation
}

/** Says what is being waited for, again when that changes, and `null` when the wait is over. */
export type WaitListener = (reason: string | null) => void

export interface FollowOptions {
  readonly topic: string
  readonly isolation: Isolation
  /** Gets every record from the earliest on, in offset order per partition. If it throws, the follower fails. */
  readonly onRecord: (record: StoredRecord) => void
  readonly onWaiting?: WaitListener
  /** The topic was cut back or made again. The follower goes on with what is there, so offsets may repeat. */
  readonly onRewound?: (reason: string) => void
  /** Once it has read to the end, it waits out refusals too. This tells of one that keeps it from new records. */
  readonly onRefused?: WaitListener
  /** The follower has stopped for good. `readToEnd` rejects with the same error. */
  readonly onFailed: (error: Error) => void
}

export interface TopicFollower {
  /** Resolves once `onRecord` has had every record that was acknowledged before this call. Waits out outages. */
  readToEnd(signal: AbortSignal): Promise<void>
  close(): void
}

/**
 * One set of connections to a Kafka cluster, opened when first needed. No call makes a topic by accident.
 *
 * A call rides out leader and coordinator moves for `default.api.timeout.ms` (10 s by default). It rejects with a
 * `RetriableError` for an outage, with the signal's reason when aborted, and otherwise with a `FatalError`, which is a
 * `KafkaRefusal` if the broker said no.
 */
export interface KafkaClient {
  clusterId(signal: AbortSignal): Promise<string>
  /** How many brokers are up. */
  brokerCount(signal: AbortSignal): Promise<number>
  /** Fresh facts on the named topics, leaving out those that do not exist; or on every topic. */
  topics(names: readonly string[] | 'all', signal: AbortSignal): Promise<TopicInfo[]>
  /** Answers in the order of `partitions`. */
  listOffsets(partitions: readonly TopicPartition[], query: OffsetQuery, signal: AbortSignal): Promise<OffsetAt[]>
  /** Those of the partitions whose logs have lost records that were read. */
  truncations(reads: readonly PartitionRead[], signal: AbortSignal): Promise<Truncation[]>
  /** Resolves when the topic is there, to `false` if it already was. */
  createTopic(topic: NewTopic, signal: AbortSignal): Promise<boolean>
  /** Every setting of a topic, defaults included. */
  topicConfig(topic: string, signal: AbortSignal): Promise<ReadonlyMap<string, string>>

  /** Every offset that the group has committed; none if there is no such group. */
  committedOffsets(groupId: string, signal: AbortSignal): Promise<CommittedOffset[]>
  /** Commits from outside the group. Refused as `NON_EMPTY_GROUP` while it has members. */
  commitOffsets(groupId: string, offsets: readonly CommittedOffset[], signal: AbortSignal): Promise<void>
  /** Refused as `GROUP_SUBSCRIBED_TO_TOPIC` while a member reads the topic. A missing group or topic is fine. */
  deleteOffsets(groupId: string, partitions: readonly TopicPartition[], signal: AbortSignal): Promise<void>
  /** Refused as `NON_EMPTY_GROUP` while it has members. A missing group is fine. */
  deleteGroup(groupId: string, signal: AbortSignal): Promise<void>
  describeGroup(groupId: string, signal: AbortSignal): Promise<GroupDescription>

  /**
   * Resolves to each record's place once all in-sync replicas have it. A partition gets records in the order of the
   * calls, which may overlap. Delivery is at least once: after a lost reply or a rejection a record may be there twice.
   * One call's records for a partition go as one batch, so all or none, if they fit in 900 KiB and the topic's limit.
   * A record that is too large by itself is sent compressed.
   */
  produce(records: readonly OutgoingRecord[], signal: AbortSignal): Promise<OffsetAt[]>
  /** The records of a range that still exist, decoded in this thread. It stops early at the partition's end. */
  read(range: OffsetRange, signal: AbortSignal): AsyncIterable<StoredRecord>
  /** Reads a whole topic in this thread and stays at its end. It waits for a topic that does not exist yet. */
  follow(options: FollowOptions): TopicFollower

  fetcher(options: FetcherOptions): Fetcher
  /** Starts to join at once, in the background. */
  joinGroup(options: MembershipOptions): Membership
  /** Starts to join at once, in the background. */
  joinConsumerGroup(options: ConsumerGroupOptions): ConsumerGroup

  /** Ends every call, fetcher, follower and membership at once, leaving no socket or timer. Leave groups first. */
  close(): void
}
