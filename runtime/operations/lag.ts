import type { TopicPartition } from '../../sdk/index.ts'
import { KafkaRefusal } from '../kafka/index.ts'
import { byPartition, partitionKey } from '../task/partition-key.ts'
import { subscribedPartitions } from '../task/subscribed-partitions.ts'
import type { ConnectorView } from './inspector.ts'

export interface PartitionLag extends TopicPartition {
  /** The committed offset, or the earliest if there is none. */
  readonly offset: bigint
  readonly startOffset: bigint
  readonly endOffset: bigint
  readonly records: number
  /** The age of the oldest record that is not written. `null` until that has been looked up. */
  readonly seconds: number | null
  /** An estimate, from the size of that record. */
  readonly bytes: number | null
  /** Looked up only for a topic that lags. `null` too if the consumer may not read the topic's settings. */
  readonly retention: Retention | null
}

/** When Kafka deletes a topic's records. `null` is no limit. */
export interface Retention {
  readonly ms: number | null
  readonly bytes: number | null
}

/** Consoles and scrapers that ask soon after each other share one answer. */
const FRESH_MS = 500
/** An age costs a fetch, so among very many lagging partitions the lookups take turns. */
const LOOKUPS_AT_ONCE = 32
const RETENTION_FRESH_MS = 10_000
/** A connector that keeps up always lags a little, and its topics' settings are not worth a request. */
const KEEPS_UP_SECONDS = 2

/** Records behind an open Kafka transaction are lag too. */
const ISOLATION = 'read_uncommitted'

interface Oldest {
  readonly offset: bigint
  readonly timestamp: number | null
  readonly size: number
  readonly lookedUpAt: number
}

/** Measures how far one connector's consumer group is behind. */
export class LagMeter {
  #oldest = new Map<string, Oldest>()
  readonly #retentions = new Map<string, { readonly retention: Retention | null; readonly lookedUpAt: number }>()
  #last: { readonly lags: Promise<readonly PartitionLag[]>; staleAt: number } | undefined

  /** A measurement that is under way is shared too, and ends with the signal of whoever began it. */
  measure(open: () => Promise<ConnectorView>, signal: AbortSignal): Promise<readonly PartitionLag[]> {
    if (this.#last && Date.now() < this.#last.staleAt) return this.#last.lags
    const last = (this.#last = { lags: this.#measure(open, signal), staleAt: Infinity })
    return last.lags.finally(() => (last.staleAt = Date.now() + FRESH_MS))
  }

  async #measure(open: () => Promise<ConnectorView>, signal: AbortSignal): Promise<readonly PartitionLag[]> {
    const view = await open()
    const lags = await offsetLags(view, signal)
    await this.#lookUpAges(view, lags, signal)
    const now = Date.now()
    const withAges = lags.map((lag) => {
      const oldest = this.#oldest.get(partitionKey(lag))
      if (!oldest) return lag
      const seconds = oldest.timestamp === null ? null : Math.max(now - oldest.timestamp, 0) / 1000
      return { ...lag, seconds, bytes: oldest.size * lag.records }
    })
    await this.#lookUpRetentions(view, withAges, signal)
    return withAges.map((lag) => ({ ...lag, retention: this.#retentions.get(lag.topic)?.retention ?? null }))
  }

  async #lookUpRetentions({ client }: ConnectorView, lags: PartitionLag[], signal: AbortSignal): Promise<void> {
    const lagging = new Set(lags.filter(({ seconds }) => (seconds ?? 0) > KEEPS_UP_SECONDS).map(({ topic }) => topic))
    for (const topic of this.#retentions.keys()) if (!lagging.has(topic)) this.#retentions.delete(topic)
    const lookedUpAt = (topic: string): number => this.#retentions.get(topic)?.lookedUpAt ?? 0
    const due = [...lagging]
      .filter((topic) => Date.now() - lookedUpAt(topic) > RETENTION_FRESH_MS)
      .sort((one, other) => lookedUpAt(one) - lookedUpAt(other))
    const lookups = due.slice(0, LOOKUPS_AT_ONCE).map(async (topic) => {
      const retention = await client.topicConfig(topic, signal).then(retentionOf, (error: unknown) => {
        if (error instanceof KafkaRefusal) return null
        throw error
      })
      this.#retentions.set(topic, { retention, lookedUpAt: Date.now() })
    })
    await Promise.all(lookups)
  }

  async #lookUpAges({ client }: ConnectorView, lags: PartitionLag[], signal: AbortSignal): Promise<void> {
    const lagging = byPartition(lags.filter(({ records }) => records > 0))
    const known = new Map([...this.#oldest].filter(([key]) => lagging.has(key)))
    const due = [...lagging]
      .filter(([key, { offset }]) => known.get(key)?.offset !== offset)
      .sort(([one], [other]) => (known.get(one)?.lookedUpAt ?? 0) - (known.get(other)?.lookedUpAt ?? 0))
    for (const [key, { topic, partition, offset, endOffset }] of due.slice(0, LOOKUPS_AT_ONCE)) {
      for await (const { timestamp, key: keyBytes, value } of client.read(
        { topic, partition, from: offset, to: endOffset, isolation: ISOLATION },
        signal,
      )) {
        const size = (keyBytes?.length ?? 0) + (value?.length ?? 0)
        known.set(key, { offset, timestamp, size, lookedUpAt: Date.now() })
        break
      }
    }
    this.#oldest = known
  }
}

function retentionOf(settings: ReadonlyMap<string, string>): Retention {
  const deletes = settings.get('cleanup.policy')?.includes('delete') ?? true
  const limit = (key: string): number | null =>
    deletes && Number(settings.get(key)) >= 0 ? Number(settings.get(key)) : null
  return { ms: limit('retention.ms'), bytes: limit('retention.bytes') }
}

async function offsetLags({ client, connector }: ConnectorView, signal: AbortSignal): Promise<PartitionLag[]> {
  const partitions = await subscribedPartitions(client, connector, signal)
  // In this order, a commit can be neither beyond the end that it is compared with, nor wrongly before the start.
  const starts = byPartition(await client.listOffsets(partitions, { at: 'earliest' }, signal))
  const commits = byPartition(await client.committedOffsets(connector.groupId, signal))
  const ends = await client.listOffsets(partitions, { at: 'latest', isolation: ISOLATION }, signal)
  return ends.map(({ topic, partition, offset: endOffset }) => {
    const key = partitionKey({ topic, partition })
    const startOffset = starts.get(key)?.offset ?? 0n
    const offset = commits.get(key)?.offset ?? startOffset
    const records = Math.max(Number(endOffset - offset), 0)
    const unknown = { seconds: records === 0 ? 0 : null, bytes: null, retention: null }
    return { topic, partition, offset, startOffset, endOffset, records, ...unknown }
  })
}

export function totalLag(lags: readonly PartitionLag[]): { records: number; seconds: number } {
  return {
    records: lags.reduce((sum, { records }) => sum + records, 0),
    seconds: lags.reduce((oldest, { seconds }) => Math.max(oldest, seconds ?? 0), 0),
  }
}
