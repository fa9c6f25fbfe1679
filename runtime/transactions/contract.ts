import type { Encoded, Fault, IndexedRecord, RawRecord, SourceTransaction, TopicPartition } from '../../sdk/index.ts'
import type { TransactionConfig } from './config.ts'

/** Connect's names for the stages at which a record can fail. */
export type Stage = 'KEY_CONVERTER' | 'VALUE_CONVERTER' | 'HEADER_CONVERTER' | 'TRANSFORMATION' | 'TASK_PUT'

/** Why a record is bad. Plain JSON data. */
export interface RecordFailure {
  readonly stage: Stage
  readonly plugin: string
  readonly fault: Fault
}

/** One Kafka record after the threads. Its fields may be getters: it cannot be spread, and `outputs` is made anew. */
export interface Arrival<Mark = unknown> {
  /** One object for each partition, the very one that the sequencer was created with. */
  readonly origin: TopicPartition
  readonly offset: bigint
  readonly timestamp: number | null
  /** Its place in the source's history. `null` with no transaction format. */
  readonly mark: Mark
  /** What the sink gets for it. Empty if it is a marker, was dropped, or failed. */
  readonly outputs: readonly Encoded[]
  /** Set if a transform or the encoder refused it, or if it is unreadable and that does not stop the task. */
  readonly failure: RecordFailure | null
  /** How it counts once its unit is written (G8). A control record only speaks of the stream, as a heartbeat does. */
  readonly fate: 'applied' | 'filtered' | 'control_records'
  /** Whether one of its outputs asks for the batch to end with its transaction. */
  readonly endsBatch: boolean
  /** Roughly the memory that it holds, in bytes. */
  readonly size: number
  /** Set if it is only a view of packed columns. Keeping these two then costs less than keeping the view. */
  readonly chunk?: Arrivals<Mark>
  readonly index?: number
}

/** Makes a new view each time. */
export interface Arrivals<Mark = unknown> {
  at(index: number): Arrival<Mark>
}

/** A chunk's records while they are still packed, and so cost the garbage collector next to nothing. */
export interface UnreadArrivals<Mark = unknown> {
  readonly length: number
  /** The sum of their sizes. */
  readonly size: number
  /** Makes new objects each time. */
  read(): readonly Arrival<Mark>[]
  /** Nothing that was read may be used afterwards. */
  free(): void
}

/** Reads marks in the threads, and moves them to the main thread in bulk. */
export interface Marking<Mark = unknown> {
  /** Runs on the converted record, before any transform. Throws if the record's place cannot be told. */
  read(record: IndexedRecord): Mark
  /**
   * For a format whose transactions show by themselves that they lack a record: marks one that could not be converted
   * or read, which then is a bad record. Without this, such a record stops the task.
   */
  salvage?(raw: RawRecord): Mark
  /** Whether the record goes on to the transforms and the sink. Markers and the source's tombstones do not. */
  isData(mark: Mark): boolean
  /** Gives something that structured cloning moves quickly: a few typed arrays and strings, not an object a mark. */
  pack(marks: readonly Mark[]): unknown
  unpack(packed: unknown): { at(index: number): Mark | undefined }
}

/** What must be applied whole: a source transaction, one loose record, or the held part of a snapshot. */
export interface Unit {
  /** `null` if the records are no source transaction, so that a bad one is skipped alone. */
  readonly transaction: SourceTransaction | null
  /** Its records in order, in pieces of bounded size. Can be walked any number of times until the batch is done. */
  pieces(): Iterable<readonly Arrival[]>
}

/** Where one partition stands. It is stored with the data, or with the committed offset. */
export interface Position {
  readonly origin: TopicPartition
  /** Where to read from after a restart: the oldest record that is still held, else the next one. */
  readonly resumeOffset: bigint
  /** The rest of what the sequencer must remember, as JSON data of under 3,000 bytes. Absent after an offset change. */
  readonly memory?: unknown
  /** Set at the start if nothing was stored for the partition. */
  readonly isNew?: boolean
  /** Set at the start if records before `resumeOffset` are gone, or if its topic has been deleted and made again. */
  readonly followsLoss?: boolean
}

/** Units that are ready, in the order in which they must be applied. */
export interface ReadyBatch {
  /** Empty when only the positions moved. */
  readonly units: readonly Unit[]
  /** Every partition's position once the first `unitCount` units are applied. Quick for all of them, right for any. */
  positionsAfter(unitCount: number): readonly Position[]
  /** Set if a unit may be many loose records that need not go together. Gives this batch with a unit for each. */
  divided?(): ReadyBatch
  /** Frees the memory and spill files behind the units. */
  done(): void
}

/** What the sequencer asks of its driver. */
export interface Needs {
  /** Partitions that must be read on although the buffers are full, because nothing can be released without them. */
  readonly partitions: readonly TopicPartition[]
  /** Set when it needs end offsets that are fetched from now on. Answer with `endOffsets`, and the same number. */
  readonly endOffsetsRequest?: number
  /** Topics that a transaction needs and that the task does not have. The driver looks for them, and starts afresh. */
  readonly topics?: readonly string[]
  /** When to call `take` again even if nothing arrives, on the clock that `take` is given. */
  readonly wakeAt?: number
  /** What holds up the next unit, in words for an operator. Absent when it is simply idle. */
  readonly waitingFor?: string
  /** The topics that are behind the transactions which have been applied, and are being brought level. */
  readonly catchingUp?: readonly string[]
  /** Roughly how many transactions have records held. */
  readonly openTransactions?: number
}

/**
 * Turns each partition's records into units in commit order. It is pure: no clock, no network, and a disk only through
 * the store that it is given. Any method may throw a `FatalError`, when going on would lose or tear data.
 */
export interface Sequencer<Mark = unknown> {
  /** Takes a partition's next records, in offset order. `nextOffset` also skips those that Kafka hides. */
  accept(origin: TopicPartition, arrivals: readonly Arrival<Mark>[], nextOffset: bigint): void
  /** Stands in for `accept`, if it need not look at the records. */
  acceptUnread?(origin: TopicPartition, arrivals: UnreadArrivals<Mark>, nextOffset: bigint): void
  endOffsets(request: number, offsets: ReadonlyMap<TopicPartition, bigint>): void
  /**
   * Gives what is ready, up to about `maxBytes` but never less than one unit, or `undefined` if nothing has moved.
   * It is not called again before the previous batch is done; `accept` and `needs` are.
   */
  take(maxBytes: number, now: number): ReadyBatch | undefined
  /**
   * Does some of the next `take`'s work, on about `turnBytes` of records. It may be called whenever `take` may, and the
   * first call sets the size of that batch.
   */
  prepare?(maxBytes: number, now: number, turnBytes: number): void
  /** Called after every `accept` and `take`, also during a write, so it must be cheap. */
  needs(): Needs
  /** The memory that its records hold, in all or for one partition. Spilled records hold none. */
  heldBytes(origin?: TopicPartition): number
  /** The part of that memory which `take` would surely release, as far as it knows. */
  readyBytes?(): number
  /** Moves held records to the store, the ones needed last first, until at most `maxBytes` remain in memory. */
  spill(maxBytes: number): void
}

/** Where held records go when memory is short. Its calls are synchronous, and throw a `RetriableError` when it is full. */
export interface SpillStore {
  put<Mark>(arrivals: readonly Arrival<Mark>[]): SpilledPiece<Mark>
}

export interface SpilledPiece<Mark = unknown> {
  read(): Arrival<Mark>[]
  free(): void
}

/** Something that operators must hear of: a log line, and a counter under the event's name. */
export interface Notice {
  /** One of a few fixed names, in snake_case. */
  readonly event: string
  readonly message: string
  readonly count: number
}

/** How a record ends that the sequencer hands to no sink (G8). */
export type Omission = 'repeats' | 'control_records' | 'skipped'

export interface SequencerOptions {
  readonly config: TransactionConfig
  /** One for each assigned partition, as last stored, or with just a `resumeOffset`. */
  readonly positions: readonly Position[]
  /** Whether the connector's `topics` or `topics.regex` covers a name, whether or not that topic exists. */
  readonly isDataTopic: (topic: string) => boolean
  /** Any text that changes when `topics` or `topics.regex` does. */
  readonly subscription: string
  readonly store: SpillStore
  readonly notify: (notice: Notice) => void
  /** Called once for every record that it was given and that is in no unit. */
  readonly omit: (origin: TopicPartition, why: Omission, count: number) => void
}
