import type { TopicPartition } from './record.ts'

export interface SourceTransaction {
  readonly id: string
  /** When the source committed it, in milliseconds since the epoch. */
  readonly committedAt: number | null
  /** The same in microseconds, if its rows tell it that closely. */
  readonly committedAtUs?: number
}

/** Where a record of a batch came from. */
export interface Provenance {
  readonly origin: TopicPartition
  readonly offset: bigint
  /** The same object on every record of one source transaction; `null` outside one. */
  readonly transaction: SourceTransaction | null
}

/** One partition's progress. `state` is opaque text. */
export interface CheckpointEntry extends TopicPartition {
  readonly state: string
}

/** Plain JSON data. Storing one replaces the entries of the partitions that it names, and leaves the others. */
export type Checkpoint = readonly CheckpointEntry[]

/** Where a partition stood, and where it is to go on, when someone sets a connector's offsets. The two may be equal. */
export interface OffsetChange extends TopicPartition {
  /** `null` if nothing of this topic has been applied, as when it was made anew. */
  readonly from: bigint | null
  /** 0 if the partition is to be read from its beginning. */
  readonly to: bigint
}

/**
 * One atomic unit of work: whole source transactions in commit order, and each partition's loose records in offset
 * order. It may hold no records, when only the checkpoint moves.
 */
export interface Batch<Item> {
  /** All of it at once. A sink that may meet transactions larger than memory uses {@link chunks}. */
  readonly records: readonly Item[]
  /** The source transactions among {@link records}, in commit order. */
  readonly transactions: readonly (SourceTransaction & { readonly records: readonly Item[] })[]
  /**
   * Walks the batch piece by piece, as often as need be. A transaction may run on from one piece into the next.
   *
   * @param records Asks for pieces of about this many, where they would be larger. Small ones are cheaper to make.
   */
  chunks(records?: number): AsyncIterable<readonly Item[]>
  /** Where every partition of the task stands once this batch is durable. */
  readonly checkpoint: Checkpoint
  /** Set on a batch of dead letters that are replayed. They are older than what the target has. */
  readonly isOutOfTurn?: boolean
  /** Set on the batch, with no records, by which an operator resets the offsets: every topic will be read anew. */
  readonly isReset?: boolean
  /** Set on the batch, with no records, by which an operator sets or resets them, or a topic proves to be new. */
  readonly offsetChanges?: readonly OffsetChange[]
  /**
   * Hands over a record that the target will never take; inside a source transaction, that hands over the whole
   * transaction. It resolves once the dead letters are acknowledged, and from then on the batch leaves those records
   * out. If the connector tolerates no errors it throws: let that error through, and commit nothing. Calls may overlap,
   * and then share their round trips to Kafka.
   */
  reject(record: Item, error: unknown): Promise<void>
}
