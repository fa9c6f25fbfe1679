import type { TopicPartition } from '../../../sdk/index.ts'
import type { OffsetAt, OutgoingRecord } from '../contract.ts'
import { KafkaRefusal } from '../errors.ts'
import type { Cluster } from '../network/cluster.ts'
import type { ClusterView } from '../network/cluster-view.ts'
import { groupBy, partitionName } from '../partitions.ts'
import { check, Code } from '../protocol/error-codes.ts'
import { murmur2 } from '../protocol/kafkajs.ts'
import { produce } from '../protocol/topic-calls.ts'
import { abortable } from '../waiting.ts'
import { compressBatch, encodeBatch, recordSize } from './encode-batch.ts'

/** Below a broker's default limit on a batch. */
const BATCH_BYTES = 900 * 1024
/** Past its default limit on a request, a broker hangs up without a word, which would look like an outage. */
const MAX_RECORD_BYTES = 99 * 1024 * 1024
const METADATA_MAX_AGE_MS = 30_000
const TOO_LARGE = ['MESSAGE_TOO_LARGE', 'RECORD_LIST_TOO_LARGE']

interface Entry {
  readonly record: OutgoingRecord
  /** Its place in the call. */
  readonly index: number
}

/** The partition that Java's producer picks for a key. */
export function partitionForKey(key: Uint8Array, partitionCount: number): number {
  return (murmur2(Buffer.from(key.buffer, key.byteOffset, key.length)) & 0x7fffffff) % partitionCount
}

/** Keeps order by having one call per topic, and one batch per partition, under way at a time. */
export class Producer {
  readonly #cluster: Cluster
  readonly #lastCall = new Map<string, Promise<unknown>>()
  readonly #views = new Map<string, { view: ClusterView; at: number }>()
  #turn = Math.floor(Math.random() * 1000)

  constructor(cluster: Cluster) {
    this.#cluster = cluster
  }

  async send(records: readonly OutgoingRecord[], signal: AbortSignal): Promise<OffsetAt[]> {
    const oversized = records.find((record) => recordSize(record) > MAX_RECORD_BYTES)
    if (oversized) {
      check(Code.MESSAGE_TOO_LARGE, `write to ${oversized.topic}`, `A record is over ${MAX_RECORD_BYTES >> 20} MiB`)
    }
    const places = new Array<OffsetAt>(records.length)
    const entries = records.map((record, index) => ({ record, index }))
    const writes = Array.from(
      groupBy(entries, ({ record }) => record.topic),
      ([topic, share]) => {
        const write = (): Promise<void> => this.#writeTopic(topic, share, places, signal)
        const call = (this.#lastCall.get(topic) ?? Promise.resolve()).then(write, write)
        this.#lastCall.set(topic, call)
        return call
      },
    )
    await abortable(Promise.all(writes), signal)
    return places
  }

  async #writeTopic(topic: string, entries: Entry[], places: OffsetAt[], signal: AbortSignal): Promise<void> {
    const partitionCount = await this.#cluster.retry(
      async (failures) => (await this.#view(topic, failures, signal)).topic(topic).leaders.length,
      signal,
    )
    const keyless = this.#turn++ % partitionCount
    const shares = groupBy(
      entries,
      ({ record }) => record.partition ?? (record.key ? partitionForKey(record.key, partitionCount) : keyless),
    )
    // Every partition's writes end before the next call's begin, even if one fails.
    const outcomes = await Promise.allSettled(
      Array.from(shares, async ([partition, share]) => {
        for (const batch of inBatches(share)) await this.#writeBatch({ topic, partition }, batch, places, signal)
      }),
    )
    const failed = outcomes.find((outcome) => outcome.status === 'rejected')
    if (failed) throw failed.reason
  }

  async #writeBatch(to: TopicPartition, entries: Entry[], places: OffsetAt[], signal: AbortSignal): Promise<void> {
    const batch = encodeBatch(
      entries.map(({ record }) => record),
      Date.now(),
    )
    const baseOffset = await this.#append(to, batch, signal).catch(async (error: unknown) => {
      if (!(error instanceof KafkaRefusal && TOO_LARGE.includes(error.code))) throw error
      // Limits are on the size as it is stored, so a record that came compressed may fit no other way.
      return entries.length > 1 ? null : this.#append(to, await compressBatch(batch), signal)
    })
    if (baseOffset === null) {
      const half = entries.length >> 1
      await this.#writeBatch(to, entries.slice(0, half), places, signal)
      await this.#writeBatch(to, entries.slice(half), places, signal)
    } else {
      entries.forEach(({ index }, delta) => (places[index] = { ...to, offset: baseOffset + BigInt(delta) }))
    }
  }

  /** Gives the offset of the batch's first record. */
  #append(to: TopicPartition, batch: Buffer, signal: AbortSignal): Promise<bigint> {
    const cluster = this.#cluster
    const call = produce(to, batch, Math.ceil(cluster.settings.requestTimeoutMs * 0.8))
    return cluster.retry(async (failures) => {
      const { address } = (await this.#view(to.topic, failures, signal)).leaderOf(to)
      const reply = await cluster.recordLink(address).send(call, signal)
      check(reply.errorCode, `write to ${partitionName(to)}`)
      return reply.baseOffset
    }, signal)
  }

  async #view(topic: string, failures: number, signal: AbortSignal): Promise<ClusterView> {
    const kept = this.#views.get(topic)
    if (kept && failures === 0 && performance.now() - kept.at < METADATA_MAX_AGE_MS) return kept.view
    this.#views.delete(topic)
    const view = await this.#cluster.view([topic], signal)
    if (view.topics.has(topic)) this.#views.set(topic, { view, at: performance.now() })
    return view
  }
}

function* inBatches(entries: readonly Entry[]): Generator<Entry[]> {
  let batch: Entry[] = []
  let bytes = 0
  for (const entry of entries) {
    const size = recordSize(entry.record)
    if (batch.length > 0 && bytes + size > BATCH_BYTES) {
      yield batch
      batch = []
      bytes = 0
    }
    batch.push(entry)
    bytes += size
  }
  yield batch
}
