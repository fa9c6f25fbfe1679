import { FatalError, RetriableError, type Checkpoint, type TopicPartition } from '../../sdk/index.ts'
import type { CommittedOffset, ConsumerAssignment } from '../kafka/index.ts'
import type { Position } from '../transactions/sequencer.ts'
import { OffsetCommitter } from './offset-committer.ts'
import { refuseRecreatedTopic, resumePoints } from './resume-point.ts'
import { toCheckpointEntry, toCommit, type StoredPosition } from './stored-position.ts'
import type { TaskScope } from './task-scope.ts'
import { checkpointOnly } from './unit-batch.ts'
import type { WatchedSink } from './watched-sink.ts'

const notOurs = (): RetriableError => new RetriableError('The task is no longer in its consumer group')

/** Where a task's partitions stand, in the sink's checkpoint and in the consumer group. */
export class Ledger {
  readonly topicIds: ReadonlyMap<string, string | null>
  /** Everything before these is durable. */
  positions: readonly Position[] = []
  readonly #scope: TaskScope
  readonly #sink: WatchedSink
  readonly #partitions: readonly TopicPartition[]
  #committer: OffsetCommitter | undefined

  constructor(scope: TaskScope, sink: WatchedSink, { partitions, topics }: ConsumerAssignment) {
    this.#scope = scope
    this.#sink = sink
    this.#partitions = partitions
    this.topicIds = new Map(topics.map(({ name, id }) => [name, id]))
  }

  /** Claims the partitions in the sink, and finds where each goes on. */
  async open(signal: AbortSignal, onFailed: (error: unknown) => void): Promise<void> {
    const { group } = this.#scope
    // A task that was frozen must not so much as interrupt its successor.
    if (this.#sink.storesCheckpoint && !(await group.confirm(signal))) throw notOurs()
    const checkpoint = await this.#sink.claim(this.#partitions)
    // G3: with the fence raised and the partitions still ours, any later owner's fence will be higher.
    if (!(await group.confirm(signal))) throw notOurs()

    const commits = await group.committed(this.#partitions, signal)
    const { positions: stored, areAdopted } = resumePoints(this.#partitions, commits, checkpoint)
    const { positions, fresh } = await this.#fillIn(stored, signal)
    // Where `latest` was must be stored, or a restart would skip what has arrived since.
    const startsAtEnd = fresh.length > 0 && this.#scope.connector.consumer['auto.offset.reset'] === 'latest'
    const known = [...commits, ...(startsAtEnd ? [] : this.#toCommits(fresh))]
    this.#committer = new OffsetCommitter(group, known, signal, onFailed)

    const mustStore = areAdopted || startsAtEnd
    if (mustStore) await this.store(positions)
    else this.advance(positions)
    // Until they are tagged, these commits would win over the checkpoint of the first write.
    if (mustStore && !(await this.#committer.flush(signal))) throw notOurs()
  }

  toCheckpoint(positions: readonly Position[]): Checkpoint {
    return positions.map((position) => toCheckpointEntry(position.origin, this.#toStored(position)))
  }

  /** Makes positions durable that moved with no record to write. */
  async store(positions: readonly Position[]): Promise<void> {
    if (this.#sink.storesCheckpoint) await this.#sink.write(checkpointOnly(this.toCheckpoint(positions)))
    this.advance(positions)
  }

  advance(positions: readonly Position[]): void {
    this.positions = positions
    this.#committer?.advance(() => this.#toCommits(positions))
  }

  /** Commits what is durable. A failure only means a replay, for a sink with no checkpoint of its own. */
  async close(signal: AbortSignal): Promise<void> {
    await this.#committer?.flush(signal).catch(() => false)
  }

  async #fillIn(
    stored: readonly StoredPosition[],
    signal: AbortSignal,
  ): Promise<{ positions: Position[]; fresh: Position[] }> {
    const unplaced = this.#partitions.filter((_, index) => stored[index]?.offset === null)
    const starts = await this.#startOffsets(unplaced, signal)
    const positions = this.#partitions.map((origin, index): Position => {
      const position = stored[index] as StoredPosition
      refuseRecreatedTopic(origin, position, this.topicIds.get(origin.topic) ?? null)
      return { origin, resumeOffset: position.offset ?? starts.get(origin) ?? 0n, memory: position.memory }
    })
    return { positions, fresh: positions.filter(({ origin }) => starts.has(origin)) }
  }

  async #startOffsets(
    partitions: readonly TopicPartition[],
    signal: AbortSignal,
  ): Promise<Map<TopicPartition, bigint>> {
    const { client, connector } = this.#scope
    const { 'auto.offset.reset': at, 'isolation.level': isolation } = connector.consumer
    if (!partitions[0]) return new Map()
    if (at === 'none') {
      throw new FatalError(`Topic ${partitions[0].topic}, partition ${partitions[0].partition} has no offset`, {
        hint: "auto.offset.reset is none, so stop the connector and set the connector's offsets.",
      })
    }
    const offsets = await client.listOffsets(partitions, at === 'earliest' ? { at } : { at, isolation }, signal)
    return new Map(offsets.map(({ offset }, index) => [partitions[index] as TopicPartition, offset]))
  }

  #toStored({ origin, resumeOffset, memory }: Position): StoredPosition & { offset: bigint } {
    return { offset: resumeOffset, topicId: this.topicIds.get(origin.topic) ?? null, memory }
  }

  #toCommits(positions: readonly Position[]): CommittedOffset[] {
    const kind = this.#sink.storesCheckpoint ? 'copy' : 'own'
    return positions.map((position) => toCommit(position.origin, this.#toStored(position), kind))
  }
}
