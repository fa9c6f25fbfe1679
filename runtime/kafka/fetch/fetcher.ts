import { messageOf, type TopicPartition } from '../../../sdk/index.ts'
import type { EpochOffset, Truncation, WaitListener } from '../contract.ts'
import { buffers } from '../network/buffer-pool.ts'
import type { Cluster } from '../network/cluster.ts'
import type { ClusterView, Leader } from '../network/cluster-view.ts'
import { groupBy, partitionName } from '../partitions.ts'
import { Code, fetchError } from '../protocol/error-codes.ts'
import type { FetchedPartition } from '../protocol/fetch-call.ts'
import { type Address, addressText } from '../settings.ts'
import { asError, backoffMs, childOf, isOutage, onChange, sleep } from '../waiting.ts'
import { BrokerPoller, type Cursor, type PollListener } from './broker-poller.ts'
import type { Fetcher, FetcherOptions, Loss } from './contract.ts'
import { cutChunks } from './cut-chunks.ts'
import { OpenTransactions } from './open-transactions.ts'
import { findTruncations, furthest } from './truncation.ts'

/** A leader that moves is found again sooner than this. */
const TROUBLE_WORTH_REPORTING_MS = 1000
/** After a follower has failed, the leaders serve for this long, so that they do not name the same one at once. */
const LEADERS_ONLY_MS = 30_000

interface Routed {
  readonly cursor: Cursor
  readonly leader: Leader
}

/** Keeps each partition with the poller of the broker that leads it, or of the replica that the leader names. */
export class PartitionFetcher implements Fetcher {
  readonly #cluster: Cluster
  readonly #options: FetcherOptions
  readonly #stop: AbortController
  readonly #report: WaitListener
  readonly #openTransactions: OpenTransactions
  readonly #cursors = new Map<string, Cursor>()
  readonly #pollers = new Map<string, BrokerPoller>()
  /** Those that wait for metadata, each with when it is next due. */
  readonly #leaderless = new Map<Cursor, number>()
  readonly #troubled = new Set<Cursor>()
  #routing = false
  #leadersOnlyUntil = 0
  #rest: AbortController | undefined

  readonly #listener: PollListener = {
    onFetched: (cursor, fetched) => this.#deliver(cursor, fetched),
    onOutage: (cursor, fault) => this.#setBack(cursor, fault),
    rack: () => (performance.now() < this.#leadersOnlyUntil ? '' : this.#cluster.settings.rack),
    onSettled: () => this.#reportTrouble(),
    onFailed: (error) => {
      if (this.#stop.signal.aborted) return
      this.close()
      this.#options.onFailed(asError(error))
    },
  }

  constructor(cluster: Cluster, options: FetcherOptions) {
    this.#cluster = cluster
    this.#options = options
    this.#stop = childOf(cluster.closed)
    this.#report = onChange(options.onWaiting)
    this.#openTransactions = new OpenTransactions(options.onOpenTransaction)
    this.#watchLeaders().catch(this.#listener.onFailed)
  }

  add({ topic, partition }: TopicPartition, offset: bigint, topicId?: string | null, readTo?: EpochOffset): void {
    const name = partitionName({ topic, partition })
    this.remove({ topic, partition })
    const cursor: Cursor = {
      topic,
      partition,
      topicId: topicId ?? undefined,
      offset,
      leaderEpoch: -1,
      readTo,
      replica: null,
      maxBytes: Infinity,
      paused: false,
      behind: true,
      isFlowing: false,
      servedBytes: 0,
      poller: null,
      inFlight: false,
      tryingSince: performance.now(),
      failures: 0,
      problem: null,
    }
    this.#cursors.set(name, cursor)
    this.#findLeader(cursor, 0)
  }

  remove(partition: TopicPartition): void {
    const cursor = this.#cursors.get(partitionName(partition))
    if (!cursor) return
    this.#cursors.delete(partitionName(partition))
    this.#leaderless.delete(cursor)
    this.#openTransactions.forget(cursor)
    cursor.poller?.release(cursor)
    if (this.#troubled.delete(cursor)) this.#reportSoon()
  }

  pause(partition: TopicPartition): void {
    const cursor = this.#cursors.get(partitionName(partition))
    if (!cursor || cursor.paused) return
    cursor.paused = true
    if (cursor.problem !== null) this.#reportSoon()
  }

  resume(partition: TopicPartition, maxBytes = Infinity): void {
    const cursor = this.#cursors.get(partitionName(partition))
    if (cursor) cursor.maxBytes = maxBytes
    if (!cursor?.paused) return
    cursor.paused = false
    cursor.poller?.wake()
  }

  recycle(buffer: ArrayBuffer): void {
    buffers.give(buffer)
  }

  close(): void {
    this.#stop.abort()
    for (const cursor of this.#cursors.values()) this.remove(cursor)
    for (const poller of this.#pollers.values()) poller.disconnect()
  }

  #deliver(cursor: Cursor, fetched: FetchedPartition): void {
    // Only the leader's word counts, since a follower may lag.
    if (fetched.errorCode === Code.OFFSET_OUT_OF_RANGE && cursor.replica === null) {
      this.#lose(cursor, { cause: 'out-of-range' })
      return
    }
    if (fetched.errorCode !== Code.NONE) {
      this.#setBack(cursor, fetchError(fetched.errorCode, partitionName(cursor)))
      return
    }
    if (fetched.preferredReplica >= 0) {
      cursor.poller?.release(cursor)
      cursor.replica = fetched.preferredReplica
      this.#findLeader(cursor, 0)
      return
    }
    cursor.failures = 0
    cursor.problem = null
    this.#troubled.delete(cursor)
    const from = cursor.offset
    for (const chunk of cutChunks(fetched, from)) {
      cursor.offset = chunk.nextOffset
      cursor.readTo = furthest(cursor.readTo, chunk)
      this.#options.onChunk(chunk)
      if (!cursor.poller) return
    }
    this.#openTransactions.note(fetched, cursor.offset)
    cursor.behind = cursor.offset < fetched.endOffset
    if (cursor.offset === from && !cursor.behind) {
      this.#options.onIdle?.({ topic: cursor.topic, partition: cursor.partition }, fetched.endOffset)
    }
  }

  #lose({ topic, partition, offset }: Cursor, loss: Loss): void {
    this.remove({ topic, partition })
    this.#options.onPositionLost({ topic, partition, offset, ...loss })
  }

  #setBack(cursor: Cursor, fault: unknown): void {
    if (!isOutage(fault) && cursor.replica === null) throw fault
    this.#leaveReplica(cursor)
    cursor.poller?.release(cursor)
    cursor.problem = messageOf(fault)
    if (performance.now() - cursor.tryingSince > TROUBLE_WORTH_REPORTING_MS) this.#troubled.add(cursor)
    this.#findLeader(cursor, backoffMs(++cursor.failures))
  }

  #leaveReplica(cursor: Cursor): void {
    if (cursor.replica !== null) this.#leadersOnlyUntil = performance.now() + LEADERS_ONLY_MS
    cursor.replica = null
  }

  /** A leader that is cut off from the controller does not learn of its successor, and gives no error. Nor does a lagging follower. */
  async #watchLeaders(): Promise<void> {
    const { signal } = this.#stop
    while (!signal.aborted) {
      const topics = Array.from(this.#cursors.values(), ({ topic }) => topic)
      // The fetches meet any fault too, and report it.
      const view = await this.#cluster.nextView(topics, signal).catch(() => undefined)
      for (const cursor of [...this.#cursors.values()]) {
        const leader = view?.topics.get(cursor.topic)?.leaders[cursor.partition]
        if (!leader || !cursor.poller) continue
        if (leader.epoch <= cursor.leaderEpoch && (cursor.replica === null || leader.inSync.includes(cursor.replica)))
          continue
        // As a seek, so that the reply that is on its way is dropped.
        this.add(cursor, cursor.offset, cursor.topicId, cursor.readTo)
        this.resume(cursor, cursor.maxBytes)
        if (cursor.paused) this.pause(cursor)
      }
    }
  }

  #findLeader(cursor: Cursor, afterMs: number): void {
    this.#leaderless.set(cursor, performance.now() + afterMs)
    this.#rest?.abort()
    if (this.#routing) return
    this.#routing = true
    queueMicrotask(() => void this.#routeAll().catch(this.#listener.onFailed))
  }

  async #routeAll(): Promise<void> {
    const { signal } = this.#stop
    while (this.#leaderless.size > 0 && !signal.aborted) {
      const due = [...this.#leaderless.values()].reduce((a, b) => Math.min(a, b))
      if (due <= performance.now()) await this.#routeOnce([...this.#leaderless.keys()])
      else {
        this.#rest = new AbortController()
        await sleep(due - performance.now(), signal, this.#rest.signal).catch(() => undefined)
        this.#rest = undefined
      }
    }
    this.#routing = false
  }

  async #routeOnce(cursors: readonly Cursor[]): Promise<void> {
    const { signal } = this.#stop
    const topics = cursors.map(({ topic }) => topic)
    const view = await this.#cluster.view(topics, signal).catch(asError)
    signal.throwIfAborted()
    const due = cursors.filter((cursor) => this.#leaderless.delete(cursor))
    if (view instanceof Error) for (const cursor of due) this.#setBack(cursor, view)
    else {
      const led = due.flatMap((cursor) => this.#withLeader(cursor, view))
      // A leader that does not answer must not hold up the partitions of the others.
      for (const share of groupBy(led, ({ leader }) => addressText(leader.address)).values()) {
        this.#handOver(share, view).catch(this.#listener.onFailed)
      }
    }
    this.#reportTrouble()
  }

  #withLeader(cursor: Cursor, view: ClusterView): Routed[] {
    const currentId = view.topics.get(cursor.topic)?.id
    if (cursor.topicId && currentId && cursor.topicId !== currentId) {
      this.#lose(cursor, { cause: 'topic-recreated' })
      return []
    }
    try {
      return [{ cursor, leader: view.leaderOf(cursor) }]
    } catch (error) {
      this.#setBack(cursor, error)
      return []
    }
  }

  /** Gives partitions to their leader's poller, once that leader has shown that its log holds all that was read. */
  async #handOver(share: readonly Routed[], view: ClusterView): Promise<void> {
    const reads = share.flatMap(({ cursor: { topic, partition, readTo } }) =>
      readTo ? [{ topic, partition, readTo }] : [],
    )
    const found: Truncation[] | Error = await findTruncations(this.#cluster, view, reads, this.#stop.signal).catch(
      asError,
    )
    for (const { cursor, leader } of share) {
      if (this.#cursors.get(partitionName(cursor)) !== cursor) continue
      if (found instanceof Error) {
        this.#setBack(cursor, found)
        continue
      }
      const truncation = found.find((one) => partitionName(one) === partitionName(cursor))
      if (truncation) this.#lose(cursor, { cause: 'truncated', ...truncation })
      else {
        cursor.topicId = leader.topicId
        cursor.leaderEpoch = leader.epoch
        const replica = view.replicaOf(cursor, cursor.replica)
        if (!replica) this.#leaveReplica(cursor)
        this.#pollerFor(replica ?? leader.address).adopt(cursor)
      }
    }
    this.#reportTrouble()
  }

  #pollerFor(broker: Address): BrokerPoller {
    const poller =
      this.#pollers.get(addressText(broker)) ??
      new BrokerPoller(this.#cluster, broker, this.#options, this.#listener, this.#stop.signal)
    this.#pollers.set(addressText(broker), poller)
    return poller
  }

  #reportSoon(): void {
    Promise.resolve()
      .then(() => this.#reportTrouble())
      .catch(this.#listener.onFailed)
  }

  #reportTrouble(): void {
    if (this.#stop.signal.aborted) return
    this.#report([...this.#troubled].find((cursor) => !cursor.paused)?.problem ?? null)
  }
}
