import { RetriableError, type Checkpoint, type OffsetChange, type TopicPartition } from '../../../sdk/index.ts'
import {
  furthest,
  type CommittedOffset,
  type ConsumerAssignment,
  type EpochOffset,
  type Chunk,
  type OffsetAt,
} from '../../kafka/index.ts'
import type { Position } from '../../transactions/contract.ts'
import { OffsetCommitter } from './offset-committer.ts'
import { lateStartsAmong } from './late-start.ts'
import { isChosenStart, resetOffsets, startOffsets } from './offset-reset.ts'
import { byPartition, partitionKey } from '../partition-key.ts'
import { refuseRecreatedTopic, resumePoints } from './resume-point.ts'
import { offsetChange, readableEntry, toCheckpointEntry, toCommit, type StoredPosition } from './stored-position.ts'
import type { TaskScope } from '../task-scope.ts'
import type { StoreCause, WatchedSink } from '../watched-sink.ts'

const notOurs = (): RetriableError => new RetriableError('The task is no longer in its consumer group')

/** Where a task's partitions stand, in the sink's checkpoint and in the consumer group. */
export class OffsetStore {
  readonly topicIds: ReadonlyMap<string, string | null>
  /** Everything before these is durable. */
  positions: readonly Position[] = []
  /** By partition, as in a `StoredPosition`. Every checkpoint carries them on. */
  readonly replayed = new Map<string, string>()
  /** By partition: where those start whose first change event must fail the task, since Kafka has deleted their beginning. */
  lateStarts: ReadonlyMap<string, OffsetAt> = new Map()
  readonly #readTo = new Map<string, EpochOffset | undefined>()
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
    const { positions, fresh, areReset } = await this.#fillIn(stored, signal)
    const starts = fresh.map(({ origin, resumeOffset: offset }) => ({ ...origin, offset }))
    this.lateStarts = byPartition(lateStartsAmong(this.#scope.connector, starts))
    const isChosen = starts.some(({ offset }) => isChosenStart(this.#scope, offset))
    const known = [...commits, ...(isChosen ? [] : this.#toCommits(fresh))]
    this.#committer = new OffsetCommitter(group, known, signal, onFailed)

    const mustStore = areAdopted || areReset || isChosen
    const entries = byPartition(checkpoint ?? [])
    for (const [key, entry] of entries) {
      const { replayed } = readableEntry(entry)
      if (replayed !== undefined) this.replayed.set(key, replayed)
    }
    const changeOf = (to: Position): OffsetChange =>
      offsetChange(to.origin, entries.get(partitionKey(to.origin)), this.#toStored(to))
    // A topic that was made anew after a reset has none of the records that the sink expects to see again.
    const remade = mustStore ? [] : positions.filter(({ followsLoss }) => followsLoss)
    const asStored = remade.flatMap(({ origin }) => entries.get(partitionKey(origin)) ?? [])
    if (asStored.length > 0) await this.#sink.store(asStored, { offsetChanges: remade.map(changeOf) })
    if (mustStore) await this.store(positions, entries.size > 0 ? { offsetChanges: positions.map(changeOf) } : {})
    else this.advance(positions)
    // Until they are tagged, these commits would win over the checkpoint of the first write.
    if (mustStore && !(await this.#committer.flush(signal))) throw notOurs()
  }

  /** How far the partition has been read, by this session or an earlier one. */
  readTo(partition: TopicPartition): EpochOffset | undefined {
    return this.#readTo.get(partitionKey(partition))
  }

  noteFetched(chunk: Chunk): void {
    this.#readTo.set(partitionKey(chunk), furthest(this.readTo(chunk), chunk))
  }

  toCheckpoint(positions: readonly Position[], replayed: ReadonlyMap<string, string> = this.replayed): Checkpoint {
    return positions.map((position) =>
      toCheckpointEntry(position.origin, {
        ...this.#toStored(position),
        ...(this.#isAtLateStart(position) && { offset: null }),
        replayed: replayed.get(partitionKey(position.origin)),
      }),
    )
  }

  /** Makes positions durable that moved with no record to write. */
  async store(positions: readonly Position[], cause?: StoreCause): Promise<void> {
    if (this.#sink.storesCheckpoint) await this.#sink.store(this.toCheckpoint(positions), cause)
    this.advance(positions)
  }

  advance(positions: readonly Position[]): void {
    this.positions = positions
    // A partition that has only been fetched from since has nothing to commit.
    const readTo = new Map(this.#readTo)
    this.#committer?.advance(() => this.#toCommits(positions, readTo))
  }

  /** Commits what is durable. A failure only means a replay, for a sink with no checkpoint of its own. */
  async close(signal: AbortSignal): Promise<void> {
    await this.#committer?.flush(signal).catch(() => false)
  }

  async #fillIn(
    stored: readonly StoredPosition[],
    signal: AbortSignal,
  ): Promise<{ positions: Position[]; fresh: Position[]; areReset: boolean }> {
    const entries = this.#partitions.map((origin, index) => ({ ...origin, ...(stored[index] as StoredPosition) }))
    for (const entry of entries) refuseRecreatedTopic(entry, entry, this.topicIds.get(entry.topic) ?? null)
    const unplaced = entries.filter(({ offset }) => offset === null)
    const placed = entries.flatMap(({ topic, partition, offset }) =>
      offset === null ? [] : [{ topic, partition, offset }],
    )
    const reads = entries.flatMap(({ topic, partition, readTo }) => (readTo ? [{ topic, partition, readTo }] : []))
    const starts = byPartition(await startOffsets(this.#scope, unplaced, signal))
    const resets = byPartition(await resetOffsets(this.#scope, placed, reads, signal))
    const positions = this.#partitions.map((origin, index): Position => {
      const key = partitionKey(origin)
      const { offset, topicId, readTo, memory } = stored[index] as StoredPosition
      if (!resets.has(key)) this.#readTo.set(key, readTo)
      const resumeOffset = (resets.get(key) ?? starts.get(key))?.offset ?? offset ?? 0n
      const isRemade = offset === null && topicId !== null && topicId !== this.topicIds.get(origin.topic)
      return { origin, resumeOffset, memory, isNew: offset === null, followsLoss: resets.has(key) || isRemade }
    })
    const fresh = positions.filter(({ origin }) => starts.has(partitionKey(origin)))
    return { positions, fresh, areReset: resets.size > 0 }
  }

  /** Such a partition is stored with no offset, or a restart would take its start for one that someone had chosen. */
  #isAtLateStart({ origin, resumeOffset }: Position): boolean {
    return this.lateStarts.size > 0 && this.lateStarts.get(partitionKey(origin))?.offset === resumeOffset
  }

  #toStored({ origin, resumeOffset, memory }: Position, readTo = this.#readTo): StoredPosition & { offset: bigint } {
    const topicId = this.topicIds.get(origin.topic) ?? null
    return { offset: resumeOffset, topicId, readTo: readTo.get(partitionKey(origin)), memory }
  }

  #toCommits(positions: readonly Position[], readTo = this.#readTo): CommittedOffset[] {
    const kind = this.#sink.storesCheckpoint ? 'copy' : 'own'
    const placed = positions.filter((position) => !this.#isAtLateStart(position))
    return placed.map((position) => toCommit(position.origin, this.#toStored(position, readTo), kind))
  }
}
