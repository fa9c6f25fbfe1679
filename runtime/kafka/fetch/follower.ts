import { EventEmitter, once } from 'node:events'
import { FatalError, RetriableError, type TopicPartition } from '../../../sdk/index.ts'
import { lookUpOffsets, lookUpTopics } from '../admin/topics.ts'
import type { FollowOptions, OffsetAt, TopicFollower, WaitListener } from '../contract.ts'
import type { Cluster } from '../network/cluster.ts'
import { only } from '../protocol/error-codes.ts'
import { openRun } from '../records/index.ts'
import { abortable, asError, childOf, onChange, outlast } from '../waiting.ts'
import type { LostPosition, Run } from './contract.ts'
import { PartitionFetcher } from './fetcher.ts'
import { storedRecords } from './read-range.ts'

const SLOW_CATCH_UP_MS = 3000

/** Partitions that are added to the topic later are taken up at the next `readToEnd`. */
export class Follower implements TopicFollower {
  readonly #cluster: Cluster
  readonly #options: FollowOptions
  readonly #stop: AbortController
  readonly #fetcher: PartitionFetcher
  /** By partition: `onRecord` has had everything before this offset. */
  readonly #delivered = new Map<number, bigint>()
  readonly #progress = new EventEmitter().setMaxListeners(0)
  readonly #waits = new Map<object, string>()
  readonly #report: WaitListener
  #topicId: string | null = null
  #decoding = Promise.resolve()

  constructor(cluster: Cluster, options: FollowOptions) {
    this.#cluster = cluster
    this.#options = options
    this.#stop = childOf(cluster.closed)
    this.#report = onChange((reason) => options.onWaiting?.(reason))
    this.#fetcher = new PartitionFetcher(cluster, {
      isolation: options.isolation,
      maxResponseBytes: 1024 * 1024,
      onRun: (run) => {
        this.#fetcher.pause(run)
        this.#decoding = this.#decoding.then(() => this.#deliver(run)).catch(this.#fail)
      },
      onPositionLost: (lost) => {
        this.#decoding = this.#decoding.then(() => this.#skipExpired(lost)).catch(this.#fail)
      },
      onWaiting: this.#newWait(),
      onFailed: this.#fail,
    })
    const { signal } = this.#stop
    outlast(() => this.#discover(signal), this.#newWait(), signal).catch(this.#fail)
  }

  async readToEnd(outer: AbortSignal): Promise<void> {
    const call = childOf(outer)
    const report = this.#newWait()
    try {
      await abortable(this.#catchUp(report, call.signal), outer, this.#stop.signal)
    } finally {
      call.abort()
      report(null)
    }
  }

  close(): void {
    this.#stop.abort(new FatalError(`Topic ${this.#options.topic} is no longer being followed`))
    this.#fetcher.close()
  }

  async #catchUp(report: WaitListener, signal: AbortSignal): Promise<void> {
    // The high watermark, even under read_committed: an open transaction can hide records that were acknowledged.
    const latest = { at: 'latest', isolation: 'read_uncommitted' } as const
    const findEnds = async (): Promise<OffsetAt[]> =>
      lookUpOffsets(this.#cluster, await this.#discover(signal), latest, signal)
    const ends = await outlast(findEnds, report, signal)
    const waiting = `Reading topic ${this.#options.topic} to its end, which an open transaction can hold back`
    const slow = setTimeout(report, SLOW_CATCH_UP_MS, waiting)
    try {
      while (ends.some(({ partition, offset }) => (this.#delivered.get(partition) ?? 0n) < offset)) {
        await once(this.#progress, 'delivered', { signal })
      }
    } finally {
      clearTimeout(slow)
    }
  }

  /** Starts on the partitions that are new, and gives all of them. */
  async #discover(signal: AbortSignal): Promise<TopicPartition[]> {
    const { topic } = this.#options
    const [info] = await lookUpTopics(this.#cluster, [topic], signal)
    if (!info) throw new RetriableError(`Topic ${topic} does not exist`)
    if ((this.#topicId ??= info.id) !== info.id) throw this.#failAsReplaced()
    const all = Array.from({ length: info.partitionCount }, (_, partition) => ({ topic, partition }))
    const isNew = ({ partition }: TopicPartition): boolean => !this.#delivered.has(partition)
    const starts = await lookUpOffsets(this.#cluster, all.filter(isNew), { at: 'earliest' }, signal)
    for (const start of starts.filter(isNew)) this.#startAt(start)
    return all
  }

  #startAt(start: OffsetAt): void {
    this.#fetcher.add(start, start.offset, this.#topicId)
    this.#advance(start.partition, start.offset)
  }

  async #deliver(run: Run): Promise<void> {
    for (const record of storedRecords(run, await openRun(run))) {
      if (this.#stop.signal.aborted) return
      this.#options.onRecord(record)
    }
    this.#fetcher.recycle(run.buffer)
    this.#fetcher.resume(run)
    this.#advance(run.partition, run.nextOffset)
  }

  #advance(partition: number, offset: bigint): void {
    this.#delivered.set(partition, offset)
    this.#progress.emit('delivered')
  }

  /** Retention may overtake a follower. Anything else that moves the log means that what was read no longer holds. */
  async #skipExpired(lost: LostPosition): Promise<void> {
    const { signal } = this.#stop
    const findStart = (): Promise<OffsetAt[]> => lookUpOffsets(this.#cluster, [lost], { at: 'earliest' }, signal)
    const start = lost.cause === 'out-of-range' ? only(await outlast(findStart, this.#newWait(), signal)) : lost
    if (start.offset > lost.offset) this.#startAt(start)
    else this.#failAsReplaced()
  }

  #failAsReplaced(): Error {
    const error = new FatalError(`Topic ${this.#options.topic} was recreated or cut back while it was being read`, {
      hint: 'Restart the worker, so that it reads the topic afresh.',
    })
    this.#fail(error)
    return error
  }

  /** Several things can wait at once. The owner hears of the oldest. */
  #newWait(): WaitListener {
    const waiter = {}
    return (reason) => {
      if (reason === null) this.#waits.delete(waiter)
      else this.#waits.set(waiter, reason)
      if (!this.#stop.signal.aborted) this.#report([...this.#waits.values()][0] ?? null)
    }
  }

  readonly #fail = (thrown: unknown): void => {
    if (this.#stop.signal.aborted) return
    const error = asError(thrown)
    this.#stop.abort(error)
    this.#fetcher.close()
    this.#options.onFailed(error)
  }
}
