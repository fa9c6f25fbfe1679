import type { EpochOffset } from '../contract.ts'
import type { Cluster } from '../network/cluster.ts'
import { buffers } from '../network/buffer-pool.ts'
import type { Link } from '../network/link.ts'
import { partitionName } from '../partitions.ts'
import { check } from '../protocol/error-codes.ts'
import { type FetchedPartition, type FetchLimits, fetchRecords } from '../protocol/fetch-call.ts'
import type { Address } from '../settings.ts'
import { isOutage } from '../waiting.ts'
import type { FetcherOptions } from './contract.ts'

const LONG_POLL_MS = 500
const SHORT_POLL_MS = 5
/** A poll ends as soon as there are records, so a longer one delays nothing. */
const IDLE_POLL_MS = 10_000
const RESPONSE_BYTES = 4 * 1024 * 1024
const SMALLEST_SHARE_BYTES = 1024 * 1024

/** Where a partition is being read. A seek makes a new one. */
export interface Cursor {
  readonly topic: string
  readonly partition: number
  /** `undefined` until the first metadata. */
  topicId: string | null | undefined
  offset: bigint
  /** The epoch of the leader that it is fetched from. A later leader refuses it, and is then asked about `readTo`. */
  leaderEpoch: number
  readTo: EpochOffset | undefined
  /** The follower that it is fetched from, if its leader has named one. */
  replica: number | null
  maxBytes: number
  paused: boolean
  /** Whether there was more to read at the last fetch. */
  behind: boolean
  /** Whether the last fetch brought records. One that is behind may bring none for long, if compaction took its end. */
  isFlowing: boolean
  /** What it has brought since it last went to the back of the line. */
  servedBytes: number
  /** `null` while its leader is being looked for, and once it is removed. */
  poller: BrokerPoller | null
  inFlight: boolean
  /** When the first attempt since the last that worked began. */
  tryingSince: number
  /** Attempts that failed since the last that worked, and why the latest did. */
  failures: number
  problem: string | null
}

export interface PollListener {
  readonly onFetched: (cursor: Cursor, fetched: FetchedPartition) => void
  readonly onOutage: (cursor: Cursor, fault: Error) => void
  /** The rack to tell leaders of, or none. */
  readonly rack: () => string
  /** After each reply or fault has been passed on. */
  readonly onSettled: () => void
  readonly onFailed: (error: unknown) => void
}

/**
 * Keeps a fetch outstanding for the partitions that one broker leads.
 *
 * A long poll cannot be changed or called off. So a partition that is resumed during one is served by short polls on a
 * second connection, until the long poll returns and the next can take in all of them.
 */
export class BrokerPoller {
  readonly #options: FetcherOptions
  readonly #listener: PollListener
  readonly #signal: AbortSignal
  readonly #requestTimeoutMs: number
  readonly #long: { link: Link; busy: boolean }
  readonly #short: { link: Link; busy: boolean }
  /** In the order that they are asked for. One that was served goes to the back, so none starves. */
  readonly #cursors = new Set<Cursor>()
  #wakeQueued = false
  #activeAt = performance.now()

  constructor(cluster: Cluster, broker: Address, options: FetcherOptions, listener: PollListener, signal: AbortSignal) {
    this.#options = options
    this.#listener = listener
    this.#signal = signal
    this.#requestTimeoutMs = cluster.settings.requestTimeoutMs
    this.#long = { link: cluster.newLink(broker), busy: false }
    this.#short = { link: cluster.newLink(broker), busy: false }
  }

  adopt(cursor: Cursor): void {
    cursor.poller = this
    cursor.isFlowing = false
    this.#activeAt = performance.now()
    this.#cursors.add(cursor)
    this.wake()
  }

  release(cursor: Cursor): void {
    cursor.poller = null
    this.#cursors.delete(cursor)
  }

  /** Polls soon if there is reason to. Partitions that are resumed together share a request. */
  wake(): void {
    if (this.#wakeQueued) return
    this.#wakeQueued = true
    queueMicrotask(() => {
      this.#wakeQueued = false
      this.#pollWanted().catch(this.#listener.onFailed)
    })
  }

  disconnect(): void {
    this.#long.link.disconnect()
    this.#short.link.disconnect()
  }

  async #pollWanted(): Promise<void> {
    if (this.#short.busy || this.#signal.aborted) return
    const wanted = this.#wanted()
    if (wanted.length === 0) return
    const lane = this.#long.busy ? this.#short : this.#long
    lane.busy = true
    const now = performance.now()
    for (const cursor of wanted) {
      cursor.inFlight = true
      if (cursor.failures === 0) cursor.tryingSince = now
    }
    try {
      await this.#poll(wanted, lane.link, lane === this.#short ? SHORT_POLL_MS : this.#longPollMs(wanted, now))
    } finally {
      lane.busy = false
      for (const cursor of wanted) cursor.inFlight = false
    }
    this.#listener.onSettled()
    this.wake()
  }

  /**
   * Grows while nothing comes, unless a partition is left out that could be resumed meanwhile. The longest ones of all
   * fetchers end at the same moments, and so wake the process once.
   */
  #longPollMs(wanted: readonly Cursor[], now: number): number {
    if (wanted.length < this.#cursors.size) return LONG_POLL_MS
    const quietMs = now - this.#activeAt
    return Math.round(Math.max(quietMs < IDLE_POLL_MS ? quietMs : IDLE_POLL_MS - (now % IDLE_POLL_MS), LONG_POLL_MS))
  }

  /**
   * Each partition in a request costs the broker a search of its log, even when the reply is full. So of those that are
   * known to have more, only enough to fill it are asked for. They answer at once, and the others' turn is next.
   */
  #wanted(): Cursor[] {
    const { maxResponseBytes = RESPONSE_BYTES, maxPartitionBytes = SMALLEST_SHARE_BYTES } = this.#options
    const wanted: Cursor[] = []
    let room = maxResponseBytes
    for (const cursor of this.#cursors) {
      const hasMore = cursor.behind && cursor.isFlowing
      if (cursor.paused || cursor.inFlight || (hasMore && room <= 0)) continue
      if (hasMore) room -= Math.min(cursor.maxBytes, maxPartitionBytes)
      wanted.push(cursor)
    }
    return wanted
  }

  /** One that is allowed more than a reply gives it keeps its place, or it would fall behind the others. */
  #noteServed(cursor: Cursor, bytes: number): void {
    cursor.servedBytes += bytes
    if (bytes >= SMALLEST_SHARE_BYTES && cursor.servedBytes < cursor.maxBytes && cursor.maxBytes < Infinity) return
    cursor.servedBytes = 0
    this.#cursors.delete(cursor)
    this.#cursors.add(cursor)
  }

  async #poll(cursors: readonly Cursor[], link: Link, waitMs: number): Promise<void> {
    const positions = cursors.map((cursor) => ({ ...cursor, topicId: cursor.topicId ?? null }))
    const call = fetchRecords(positions, this.#limits(cursors, waitMs))
    let reply
    try {
      reply = await link.send(call, this.#signal, this.#requestTimeoutMs + waitMs)
      check(reply.errorCode, 'fetch records')
    } catch (error) {
      if (this.#signal.aborted || !isOutage(error)) throw error
      for (const cursor of cursors) if (cursor.poller === this) this.#listener.onOutage(cursor, error)
      return
    }
    const asked = new Map(cursors.map((cursor) => [partitionName(cursor), cursor]))
    for (const fetched of reply.partitions) {
      const cursor = asked.get(partitionName(fetched))
      if (cursor?.poller !== this) continue
      cursor.isFlowing = fetched.records.length > 0
      if (cursor.isFlowing || fetched.endOffset < fetched.highWatermark) this.#activeAt = performance.now()
      if (cursor.isFlowing) this.#noteServed(cursor, fetched.records.length)
      this.#listener.onFetched(cursor, fetched)
    }
    buffers.give(reply.frame)
  }

  #limits(cursors: readonly Cursor[], maxWaitMs: number): FetchLimits {
    const { isolation, maxResponseBytes: maxBytes = RESPONSE_BYTES, maxPartitionBytes } = this.#options
    const behind = cursors.reduce((count, cursor) => count + (cursor.behind ? 1 : 0), 0)
    const share = Math.max(SMALLEST_SHARE_BYTES, Math.floor(maxBytes / Math.max(behind, 1)))
    return {
      isolation,
      maxWaitMs,
      maxBytes,
      maxPartitionBytes: maxPartitionBytes ?? share,
      rack: this.#listener.rack(),
    }
  }
}
