import type { Batch, Checkpoint, Provenance } from './batch.ts'
import type { RawConfig } from './config/setting.ts'
import type { ConnectorContext, Encoded, Encoder, PlanLookup } from './encoder.ts'
import type { Logger } from './logger.ts'
import type { PluginTraits } from './plugin.ts'
import type { SinkRecord, TopicPartition } from './record.ts'

/** What a sink with no encoder finds in a batch. */
export type PlainRecord = SinkRecord & Provenance

/** What a sink with an encoder finds in a batch: one item for each that the encoder returned. */
export type EncodedRecord<Target> = Encoded<Target> & Provenance

/** What a sink found when it last compared a table with its source. Times are in milliseconds since the epoch. */
export interface TableVerification {
  readonly table: string
  readonly checkedAt: number | null
  /** When it was last found equal. */
  readonly equalAt: number | null
  readonly differingRows: number
  /** What is wrong apart from rows, or why it could not be compared. */
  readonly problem: string | null
}

/** What Kafka shows of the keys that moved when partitions were added to a topic. */
export interface TopicGrowth {
  /** From this offset on, the partition's records were written to as many partitions as the topic has now. */
  settledFrom(partition: TopicPartition): Promise<bigint>
  /** Whether the record at `other` has the same key, and a timestamp that is no earlier. */
  isSuperseded(record: Pick<Provenance, 'origin' | 'offset'>, other: typeof record): Promise<boolean>
  /**
   * Finds one of a partition's records, given by rising offsets, whose key has an older record in a higher partition that
   * the connector has not committed yet. Gives that offset and that partition.
   */
  overtaking(
    origin: TopicPartition,
    offsets: readonly bigint[],
  ): Promise<{ readonly offset: bigint; readonly partition: number } | undefined>
}

export interface SinkContext extends ConnectorContext {
  readonly taskId: number
  /** The topics of the task's partitions. Absent if no task has opened the sink, as for a preview or a change of offsets. */
  readonly topics?: readonly string[]
  /** How many partitions each of the connector's topics has, whichever tasks read them. Absent when `topics` is. */
  readonly partitionCounts?: ReadonlyMap<string, number>
  /** Absent where `topics` is. */
  readonly growth?: TopicGrowth
  readonly log: Logger
  /** Aborts when the task stops, or gives this sink up. */
  readonly signal: AbortSignal
  /**
   * Throws if the partitions may be another task's by now. A process that wakes from a freeze runs on for a moment before
   * `signal` fires, so a sink whose target cannot refuse an old write calls this just before each request leaves.
   */
  checkOwnership(): void
  /** Adds to a counter that operators can see. Use a few fixed names, in snake_case. */
  count(event: string, by?: number): void
  /** Tells operators what a slow call is waiting for, such as a lock. It is cleared when the call ends. */
  waitingFor(reason: string): void
  /** Shows operators how the sink's tables compare with their source, in the place of what it said before. */
  verified?(tables: readonly TableVerification[]): void
  /** Creates the extension plugin that the user named, with its own settings. Throws a `ConfigError` if there is none. */
  extension(extensionPoint: string, name: string, config: RawConfig): Promise<unknown>
}

/**
 * An open connection to the target. After a `RetriableError` from any method the runtime closes it, backs off, opens
 * another and goes on from the last checkpoint. An error of no declared kind fails the task.
 */
export interface Sink<Item = PlainRecord, Shape = never, Plan = never> {
  /**
   * Answers the encoder's question about a new table or schema. It is asked ahead of the writes, possibly during one,
   * so it must change nothing. When `write` finds that an answer no longer holds, it throws a `RetriableError`.
   * It is asked again when the encoder refuses a record, and an answer that differs has the sink reopened.
   */
  plan?(shape: Shape, signal: AbortSignal): Plan | Promise<Plan>
  /**
   * For a sink that stores `batch.checkpoint` atomically with the data, which makes it exactly once: shuts out every
   * earlier owner of these partitions, then returns what is stored. Called once, before any write.
   */
  claim?(partitions: readonly TopicPartition[], signal: AbortSignal): Promise<Checkpoint | null | undefined>
  /**
   * Resolves once every record is durable, or was handed to `batch.reject`. Calls never overlap. If the sink cannot
   * tell which record is bad it throws a `BadRecordError`, and the runtime offers smaller batches until it knows.
   */
  write(batch: Batch<Item>, signal: AbortSignal): void | Promise<void>
  /**
   * Called between writes, every few seconds while there is nothing to write. It throws a `RetriableError` if the target
   * is out of reach, or no longer holds the checkpoint that was last stored, as after a restore from a backup.
   */
  check?(signal: AbortSignal): void | Promise<void>
  /** Releases everything. It may be called while an aborted call is still running. */
  close(): void | Promise<void>
}

/** How long a task keeps trying through an outage, and how it waits. */
export interface RetryPolicy {
  /** Failed attempts in a row that are tried again. Unlimited if absent. */
  readonly maxRetries?: number
  /** A fixed wait between attempts. If absent it grows from a moment to a few seconds. */
  readonly backoffMs?: number
}

interface SinkTraits<Config> extends PluginTraits<Config> {
  /** Set by a sink that stands in for a Java one: converters and transforms then take Java's defaults too. */
  readonly standsInForJava?: boolean
  /** Connector keys, such as `value.converter`, that apply when the connector's config leaves them out. */
  readonly connectorDefaults?: RawConfig
  /** The same, for defaults that follow from the keys that are given. Those have not been checked yet. */
  impliedKeys?(given: RawConfig): RawConfig
  /**
   * For a sink with an encoder. Every record's `data` then reaches `write` as bytes, text in UTF-8, and their memory is
   * used again once `write` has resolved. That takes much of the work off the main thread.
   */
  readonly borrowsBytes?: boolean
  /** Whether one task must get every partition, as when the sink keeps state that spans them. */
  singleWriter?(config: Config): boolean
  /** Whether change events keep a copy of their tables, which must not start after the beginning of their topics. */
  copiesTables?(config: Config, raw: RawConfig): boolean
  retryPolicy?(config: Config): RetryPolicy
  /** Shows a person what would be written for an encoded record, as plain JSON data. */
  describe?(encoded: Encoded): unknown
  /**
   * Names what an encoded record overwrites, so that a dead letter is not replayed over something newer. A `null` key
   * stands for any row of the table. If there is no answer, an operator must force the replay.
   */
  rowOf?(encoded: Encoded): { readonly table: string; readonly key: string | null } | undefined
}

interface PlainSinkSpec<Config> extends SinkTraits<Config> {
  readonly encoder?: undefined
  open(config: Config, context: SinkContext): Sink | Promise<Sink>
}

interface EncodingSinkSpec<Config, Target, Shape, Plan> extends SinkTraits<Config> {
  /** Called in each thread, once for every opened sink. */
  encoder(
    config: Config,
    plan: PlanLookup<Shape, Plan>,
    context: ConnectorContext,
  ): Encoder<Target> | Promise<Encoder<Target>>
  open(
    config: Config,
    context: SinkContext,
  ): Sink<EncodedRecord<Target>, Shape, Plan> | Promise<Sink<EncodedRecord<Target>, Shape, Plan>>
}

/** A sink as the runtime sees it, with the types that only its two halves share left open. */
export interface SinkDefinition<Config = unknown> extends SinkTraits<Config> {
  readonly kind: 'sink'
  encoder?(
    config: Config,
    plan: PlanLookup<unknown, unknown>,
    context: ConnectorContext,
  ): Encoder<unknown> | Promise<Encoder<unknown>>
  open(
    config: Config,
    context: SinkContext,
  ): Sink<Provenance, unknown, unknown> | Promise<Sink<Provenance, unknown, unknown>>
}

export function defineSink<Config>(spec: PlainSinkSpec<Config>): SinkDefinition<Config>
export function defineSink<Config, Target, Shape = never, Plan = never>(
  spec: EncodingSinkSpec<Config, Target, Shape, Plan>,
): SinkDefinition<Config>
export function defineSink(spec: object): object {
  return { ...spec, kind: 'sink' }
}
