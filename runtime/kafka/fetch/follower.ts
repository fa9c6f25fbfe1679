import { EventEmitter, once } from 'node:events'
import { FatalError, faultKind, messageOf, RetriableError, type TopicPartition } from '../../../sdk/index.ts'
import { lookUpOffsets, lookUpTopics } from '../admin/topics.ts'
import type { EpochOffset, FollowOptions, OffsetAt, TopicFollower, WaitListener } from '../contract.ts'
import type { Cluster } from '../network/cluster.ts'
import { partitionName } from '../partitions.ts'
import { only } from '../protocol/error-codes.ts'
import { openChunk } from '../records/index.ts'
import { abortable, asError, childOf, onChange, outlast, sleep } from '../waiting.ts'
import type { LostPosition, Chunk } from './contract.ts'
import { PartitionFetcher } from './fetcher.ts'
import { storedRecords } from './read-range.ts'
import { furthest } from './truncation.ts'

const SLOW_CATCH_UP_MS = 3000
const AFTER_REFUSAL_MS = 1000

/** Partitions that are added to the topic later are taken up at the next `readToEnd`. */
export class Follower implements TopicFollower {
  readonly #cluster: Cluster
  readonly #options: FollowOptions
  readonly #stop: AbortController
  /** By partition: `onRecord` has had everything before this offset. */
  readonly #delivered = new Map<number, bigint>()
  readonly #progress = new EventEmitter().setMaxListeners(0)
  readonly #waits = new Map<object, string>()
  readonly #report: WaitListener
  readonly #readTo = new Map<number, EpochOffset | undefined>()
  readonly #fetchWait = this.#newWait()
  readonly #refusalWait = onChange((reason) => this.#options.onRefused?.(reason))
  #fetcher: PartitionFetcher
  #topicId: string | null = null
  #hasCaughtUp = false
  #decoding = Promise.resolve()

  constructor(cluster: Cluster, options: FollowOptions) {
    this.#cluster = cluster
    this.#options = options
    this.#stop = childOf(cluster.closed)
    this.#report = onChange((reason) => options.onWaiting?.(reason))
    this.#fetcher = this.#newFetcher()
    this.#discoverSoon()
  }

  async readToEnd(outer: AbortSignal): Promise<void> {
    const call = childOf(outer)
    const report = this.#newWait()
    try {
      await abortable(this.#catchUp(report, call.signal), outer, this.#stop.signal)
      this.#hasCaughtUp = true
    } finally {
      call.abort()
      report(null)
    }
  }

  close(): void {
    this.#stop.abort(new FatalError(`Topic ${this.#options.topic} is no longer being followed`))
    this.#fetcher.close()
  }

  #newFetcher(): PartitionFetcher {
    const inTurn = (step: () => Promise<void> | void): void => {
      // What a fetcher brought is void once another has taken its place.
      this.#decoding = this.#decoding.then(() => (fetcher === this.#fetcher ? step() : undefined)).catch(this.#setBack)
    }
    const fetcher = new PartitionFetcher(this.#cluster, {
      isolation: this.#options.isolation,
      maxResponseBytes: 1024 * 1024,
      onChunk: (chunk) => {
        fetcher.pause(chunk)
        inTurn(() => this.#deliver(chunk))
      },
      onIdle: () => this.#refusalWait(null),
      onPositionLost: (lost) => inTurn(() => this.#goOnAfter(lost)),
      onWaiting: this.#fetchWait,
      onFailed: (error) => inTurn(() => Promise.reject(error)),
    })
    return fetcher
  }

  /** A refusal may be lifted, and whoever has read the topic once can go on with what it said. */
  readonly #setBack = async (error: unknown): Promise<void> => {
    if (!this.#hasCaughtUp || !faultKind(error)) this.#fail(error)
    else this.#refusalWait(messageOf(error))
    this.#fetcher.close()
    this.#fetchWait(null)
    await sleep(AFTER_REFUSAL_MS, this.#stop.signal).catch(() => undefined)
    if (this.#stop.signal.aborted) return
    this.#fetcher = this.#newFetcher()
    for (const [partition, offset] of this.#delivered) {
      this.#fetcher.add({ topic: this.#options.topic, partition }, offset, this.#topicId, this.#readTo.get(partition))
    }
  }

  #outlast<Result>(attempt: () => Promise<Result>, report: WaitListener, signal: AbortSignal): Promise<Result> {
    const patiently = (): Promise<Result> =>
      attempt().catch((error: unknown) => {
        throw this.#hasCaughtUp ? new RetriableError(messageOf(error)) : error
      })
    return outlast(patiently, report, signal)
  }

  async #catchUp(report: WaitListener, signal: AbortSignal): Promise<void> {
    // The high watermark, even under read_committed: an open transaction can hide records that were acknowledged.
    const latest = { at: 'latest', isolation: 'read_uncommitted' } as const
    const findEnds = async (): Promise<OffsetAt[]> =>
      lookUpOffsets(this.#cluster, await this.#discover(signal), latest, signal)
    let ends = await this.#outlast(findEnds, report, signal)
    const isBehind = ({ partition, offset }: OffsetAt): boolean => (this.#delivered.get(partition) ?? 0n) < offset
    const slow = setInterval(() => this.#progress.emit('moved', slow), SLOW_CATCH_UP_MS)
    try {
      while (ends.some(isBehind)) {
        const [timer] = (await once(this.#progress, 'moved', { signal })) as [unknown]
        if (timer !== slow) continue
        // The log may have been cut back to below the end that is waited for.
        const now = await this.#outlast(findEnds, report, signal)
        ends = now.flatMap((end) =>
          ends
            .filter(({ partition }) => partition === end.partition)
            .map((old) => (old.offset < end.offset ? old : end)),
        )
        report(`Reading topic ${this.#options.topic} to its end, which an open transaction can hold back`)
      }
    } finally {
      clearInterval(slow)
    }
  }

  #discoverSoon(): void {
    const { signal } = this.#stop
    this.#outlast(() => this.#discover(signal), this.#newWait(), signal).catch(this.#fail)
  }

  /** Starts on the partitions that are new, and gives all of them. */
  async #discover(signal: AbortSignal): Promise<TopicPartition[]> {
    const { topic } = this.#options
    const [info] = await lookUpTopics(this.#cluster, [topic], signal)
    if (!info) throw new RetriableError(`Topic ${topic} does not exist`)
    if ((this.#topicId ??= info.id) !== info.id) {
      this.#topicId = info.id
      this.#fetcher.close()
      this.#fetcher = this.#newFetcher()
      this.#delivered.clear()
      this.#options.onRewound?.(`Topic ${topic} was deleted and made again`)
      // This caller may give up before the new partitions are being read.
      this.#discoverSoon()
    }
    const all = Array.from({ length: info.partitionCount }, (_, partition) => ({ topic, partition }))
    const isNew = ({ partition }: TopicPartition): boolean => !this.#delivered.has(partition)
    const starts = await lookUpOffsets(this.#cluster, all.filter(isNew), { at: 'earliest' }, signal)
    for (const start of starts.filter(isNew)) this.#startAt(start)
    return all
  }

  #startAt(start: OffsetAt): void {
    this.#readTo.delete(start.partition)
    this.#fetcher.add(start, start.offset, this.#topicId)
    this.#advance(start.partition, start.offset)
  }

  async #deliver(chunk: Chunk): Promise<void> {
    const fetcher = this.#fetcher
    const records = [...storedRecords(chunk, await openChunk(chunk))]
    for (const record of records)
      if (!this.#stop.signal.aborted && fetcher === this.#fetcher) this.#options.onRecord(record)
    if (fetcher !== this.#fetcher) return
    this.#refusalWait(null)
    this.#readTo.set(chunk.partition, furthest(undefined, chunk))
    this.#fetcher.recycle(chunk.buffer)
    this.#fetcher.resume(chunk)
    this.#advance(chunk.partition, chunk.nextOffset)
  }

  #advance(partition: number, offset: bigint): void {
    this.#delivered.set(partition, offset)
    this.#progress.emit('moved')
  }

  /** Retention may overtake a follower. Anything else that moves the log has lost records that were read. */
  async #goOnAfter(lost: LostPosition): Promise<void> {
    const { signal } = this.#stop
    if (lost.cause === 'topic-recreated') {
      this.#discoverSoon()
      return
    }
    const findStart = (): Promise<OffsetAt[]> => lookUpOffsets(this.#cluster, [lost], { at: 'earliest' }, signal)
    const cutAt = lost.cause === 'truncated' ? lost.truncatedAt : null
    const offset = cutAt ?? only(await this.#outlast(findStart, this.#newWait(), signal)).offset
    if (offset <= lost.offset) this.#options.onRewound?.(`Kafka has lost the end of partition ${partitionName(lost)}`)
    this.#startAt({ ...lost, offset })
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
