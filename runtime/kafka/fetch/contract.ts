import type { TopicPartition } from '../../../sdk/index.ts'
import type { EpochOffset, Isolation, OffsetAt, Truncation, WaitListener } from '../contract.ts'
import type { ChunkBytes } from '../records/index.ts'

/** Consecutive whole record batches of one partition, still packed. Plain data: post it and transfer `buffer`. */
export interface Chunk extends ChunkBytes, TopicPartition {
  /** Where the next chunk starts. It moves past empty, aborted and control batches too. */
  readonly nextOffset: bigint
  /** The leader epoch of its last batch, or -1 if that has none. */
  readonly leaderEpoch: number
  /** The last stable offset under read_committed, else the high watermark, when the chunk was fetched. */
  readonly endOffset: bigint
}

export type Loss =
  | { readonly cause: 'out-of-range' | 'topic-recreated' }
  | ({ readonly cause: 'truncated' } & Truncation)

/** Why a partition cannot be read from `offset`. */
export type LostPosition = OffsetAt & Loss

/** Callbacks may call the fetcher. If one throws, the fetcher fails with that error. */
export interface FetcherOptions {
  readonly isolation: Isolation
  /** Bytes in one response, unless its first batch is bigger. 4 MiB by default. */
  readonly maxResponseBytes?: number
  /** Bytes of one partition in one response, with the same exception. By default a fair share of the response. */
  readonly maxPartitionBytes?: number
  /** Gets each partition's chunks in offset order, with no gap. A chunk is at most 1 MiB, unless it is one bigger batch. */
  readonly onChunk: (chunk: Chunk) => void
  /** A fetch found nothing to read: the partition has been delivered up to its end. Repeats every 10 s, or sooner. */
  readonly onIdle?: (partition: TopicPartition, endOffset: bigint) => void
  /** Names an open Kafka transaction that has hidden a partition's newest records for some seconds. */
  readonly onOpenTransaction?: WaitListener
  /** The partition has been removed from the fetcher. The owner decides where to `add` it again, if at all. */
  readonly onPositionLost: (lost: LostPosition) => void
  readonly onWaiting: WaitListener
  /** The fetcher has closed itself, as retrying cannot help. */
  readonly onFailed: (error: Error) => void
}

/** Fetches ahead without being asked, follows leaders and waits out outages. It never calls back from within a method. */
export interface Fetcher {
  /**
   * Starts to read at `offset`, unpaused. For a partition that it already has, this is a seek: nothing fetched for the
   * old position is delivered afterwards. `topicId` is the topic that the offset belongs to; by default the current one.
   * `readTo` is how far an earlier reader came, which may be beyond `offset`.
   */
  add(partition: TopicPartition, offset: bigint, topicId?: string | null, readTo?: EpochOffset): void
  remove(partition: TopicPartition): void
  /** Asks for no more. What one response already on its way holds is still delivered. Cheap, and may be repeated. */
  pause(partition: TopicPartition): void
  /** `maxBytes` further limits the partition's bytes in each response, unless its first batch is bigger. */
  resume(partition: TopicPartition, maxBytes?: number): void
  /** Takes back a chunk's buffer for reuse. Optional: one that is not returned is left to the garbage collector. */
  recycle(buffer: ArrayBuffer): void
  /** No callback follows. */
  close(): void
}
