import { setTimeout as sleep } from 'node:timers/promises'
import {
  ConfigError,
  RetriableError,
  type Checkpoint,
  type CheckpointEntry,
  type Logger,
  type TopicPartition,
} from '../../../sdk/index.ts'
import type { Connector } from '../../config/connector.ts'
import { createKafkaClient, type CommittedOffset, type KafkaClient } from '../../kafka/index.ts'
import type { PluginRegistry } from '../../plugins/registry.ts'
import type { PartitionOffset } from '../contract.ts'
import { byPartition, partitionKey } from '../partition-key.ts'
import { resumePoints } from './resume-point.ts'
import { offsetChange, readableEntry, toCheckpointEntry, toCommit, type StoredPosition } from './stored-position.ts'
import { partitionsOf, subscribedPartitions } from '../subscribed-partitions.ts'
import { WatchedSink } from '../watched-sink.ts'

type Change = readonly [TopicPartition, StoredPosition]

const TIMEOUT_MS = 60_000

/** The old topic's id stays, so that a task can tell that rows went with a topic which has been made again. */
function forgetting(entry: CheckpointEntry | undefined): StoredPosition {
  return { offset: null, topicId: readableEntry(entry).topicId }
}

/** Changes a stopped connector's offsets, in its sink's checkpoint and in its consumer group. For one use. */
export class OffsetsEditor {
  readonly #connector: Connector
  readonly #client: KafkaClient
  readonly #sink: WatchedSink
  readonly #end = new AbortController()
  readonly #signal = this.#end.signal
  readonly #timer = setTimeout(() => this.#end.abort(new RetriableError('Changing the offsets timed out')), TIMEOUT_MS)

  constructor(connector: Connector, plugins: PluginRegistry, log: Logger) {
    this.#connector = connector
    this.#client = createKafkaClient(connector.clients.offsets, log)
    const ignore = (): void => undefined
    const onStray = (error: Error): void => this.#end.abort(error)
    const events = { signal: this.#signal, count: ignore, onWaiting: ignore, onStray }
    this.#sink = new WatchedSink({ connector, plugins, log, taskId: 0, ...events })
  }

  /** Sets the given offsets, and leaves the others where they are. The sequencer forgets what it had applied. */
  async alter(changes: readonly PartitionOffset[]): Promise<void> {
    const { groupId } = this.#connector
    const { partitions, existing, commits, checkpoint } = await this.#takeOver(changes)
    const unknown = changes.find((change) => change.offset !== null && !existing.has(partitionKey(change)))
    if (unknown) {
      const message = `There is no partition ${unknown.partition} of a topic ${unknown.topic}`
      throw new ConfigError([{ key: 'offsets', message }])
    }
    const changed = byPartition(changes)
    const entries = byPartition(checkpoint ?? [])
    const positions = partitions.map((partition): Change => {
      const key = partitionKey(partition)
      const change = changed.get(key)
      if (change?.offset === null) return [partition, forgetting(entries.get(key))]
      if (change) return [partition, { offset: change.offset, topicId: existing.get(key) ?? null }]
      // Where the checkpoint is gone, setting offsets is how an operator agrees to go on from the group's copy.
      const stored = resumePoints([partition], commits, entries.has(key) ? checkpoint : null).positions[0]
      return [partition, { offset: stored?.offset ?? null, topicId: stored?.topicId ?? null, readTo: stored?.readTo }]
    })
    await this.#store(positions, entries, false)

    const kind = checkpoint ? 'copy' : 'own'
    const kept = positions.flatMap(([partition, { offset, ...rest }]) =>
      offset === null || !existing.has(partitionKey(partition)) ? [] : [toCommit(partition, { offset, ...rest }, kind)],
    )
    const forgotten = changes.filter(({ offset }) => offset === null)
    if (kept.length > 0) await this.#client.commitOffsets(groupId, kept, this.#signal)
    if (forgotten.length > 0) await this.#client.deleteOffsets(groupId, forgotten, this.#signal)
  }

  async reset(): Promise<void> {
    const { partitions, checkpoint } = await this.#takeOver([])
    const everyPartition = byPartition<TopicPartition>([...partitions, ...(checkpoint ?? [])]).values()
    const entries = byPartition(checkpoint ?? [])
    const positions = [...everyPartition].map((at): Change => [at, forgetting(entries.get(partitionKey(at)))])
    await this.#store(positions, entries, true)
    await this.#client.deleteGroup(this.#connector.groupId, this.#signal)
  }

  async close(): Promise<void> {
    clearTimeout(this.#timer)
    this.#end.abort()
    await this.#sink.close()
    this.#client.close()
  }

  /** Claims every partition that the connector reads, has read, or is about to be given an offset for. */
  async #takeOver(extra: readonly TopicPartition[]): Promise<{
    partitions: TopicPartition[]
    /** The topic id of every partition in the cluster. */
    existing: Map<string, string | null>
    commits: CommittedOffset[]
    checkpoint: Checkpoint | null
  }> {
    const { groupId } = this.#connector
    await this.#awaitEmptyGroup()
    const commits = await this.#client.committedOffsets(groupId, this.#signal)
    const topics = await this.#client.topics('all', this.#signal)
    const read = await subscribedPartitions(this.#client, this.#connector, this.#signal)
    const named = byPartition<TopicPartition>([...read, ...commits, ...extra])
    const partitions = [...named.values()].map(({ topic, partition }) => ({ topic, partition }))
    const existing = new Map(topics.flatMap((topic) => partitionsOf(topic).map((one) => [partitionKey(one), topic.id])))
    await this.#sink.open()
    return { partitions, existing, commits, checkpoint: await this.#sink.claim(partitions) }
  }

  /** Tasks leave a moment after their connector is stopped, and those of a killed worker when their session ends. */
  async #awaitEmptyGroup(): Promise<void> {
    const { groupId, consumer } = this.#connector
    const deadline = Date.now() + consumer['session.timeout.ms'] + 2000
    while ((await this.#client.describeGroup(groupId, this.#signal)).members.length > 0) {
      if (Date.now() > deadline) throw new RetriableError(`The consumer group ${groupId} still has members`)
      await sleep(100, undefined, { signal: this.#signal })
    }
  }

  async #store(positions: readonly Change[], entries: Map<string, CheckpointEntry>, isReset: boolean): Promise<void> {
    if (!this.#sink.storesCheckpoint) return
    const offsetChanges = positions.map(([at, position]) => offsetChange(at, entries.get(partitionKey(at)), position))
    await this.#sink.store(
      positions.map(([at, position]) =>
        toCheckpointEntry(at, { ...position, replayed: readableEntry(entries.get(partitionKey(at))).replayed }),
      ),
      { offsetChanges, ...(isReset && { isReset }) },
    )
  }
}
