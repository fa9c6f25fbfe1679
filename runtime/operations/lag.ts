import type { TopicPartition } from '../../sdk/index.ts'
import { byPartition, partitionKey } from '../task/partition-key.ts'
import { subscribedPartitions } from '../task/subscribed-partitions.ts'
import type { ConnectorView } from './inspector.ts'

export interface PartitionLag extends TopicPartition {
  /** The committed offset, or the earliest if there is none. */
  readonly offset: bigint
  readonly endOffset: bigint
  readonly records: number
  /** The age of the oldest record that is not written. `null` until that has been looked up. */
  readonly seconds: number | null
}

/** Consoles and scrapers that ask soon after each other share one answer. */
const FRESH_MS = 500
/** An age costs a fetch, so among very many lagging partitions the lookups take turns. */
const LOOKUPS_AT_ONCE = 32

/** Records behind an open Kafka transaction are lag too. */
const ISOLATION = 'read_uncommitted'

interface Oldest {
  readonly offset: bigint
  readonly timestamp: number | null
  readonly lookedUpAt: number
}

/** Measures how far one connector's consumer group is behind. */
export class LagMeter {
  #oldest = new Map<string, Oldest>()
  #last: { readonly at: number; readonly lags: readonly PartitionLag[] } | undefined

  async measure(open: () => Promise<ConnectorView>, signal: AbortSignal): Promise<readonly PartitionLag[]> {
    if (this.#last && Date.now() - this.#last.at < FRESH_MS) return this.#last.lags
    const view = await open()
    const lags = await offsetLags(view, signal)
    await this.#lookUpAges(view, lags, signal)
    const now = Date.now()
    const withAges = lags.map((lag) => {
      const timestamp = this.#oldest.get(partitionKey(lag))?.timestamp ?? null
      return lag.records > 0 && timestamp !== null ? { ...lag, seconds: Math.max(now - timestamp, 0) / 1000 } : lag
    })
    this.#last = { at: now, lags: withAges }
    return withAges
  }

  async #lookUpAges({ client }: ConnectorView, lags: PartitionLag[], signal: AbortSignal): Promise<void> {
    const lagging = byPartition(lags.filter(({ records }) => records > 0))
    const known = new Map([...this.#oldest].filter(([key]) => lagging.has(key)))
    const due = [...lagging]
      .filter(([key, { offset }]) => known.get(key)?.offset !== offset)
      .sort(([one], [other]) => (known.get(one)?.lookedUpAt ?? 0) - (known.get(other)?.lookedUpAt ?? 0))
    for (const [key, { topic, partition, offset, endOffset }] of due.slice(0, LOOKUPS_AT_ONCE)) {
      for await (const { timestamp } of client.read(
        { topic, partition, from: offset, to: endOffset, isolation: ISOLATION },
        signal,
      )) {
        known.set(key, { offset, timestamp, lookedUpAt: Date.now() })
        break
      }
    }
    this.#oldest = known
  }
}

async function offsetLags({ client, connector }: ConnectorView, signal: AbortSignal): Promise<PartitionLag[]> {
  const partitions = await subscribedPartitions(client, connector, signal)
  // The commits come first, so that none is beyond the end that it is compared with.
  const commits = byPartition(await client.committedOffsets(connector.groupId, signal))
  const uncommitted = partitions.filter((partition) => !commits.has(partitionKey(partition)))
  const [starts, ends] = await Promise.all([
    client.listOffsets(uncommitted, { at: 'earliest' }, signal).then(byPartition),
    client.listOffsets(partitions, { at: 'latest', isolation: ISOLATION }, signal),
  ])
  return ends.map(({ topic, partition, offset: endOffset }) => {
    const key = partitionKey({ topic, partition })
    const offset = (commits.get(key) ?? starts.get(key))?.offset ?? 0n
    const records = Math.max(Number(endOffset - offset), 0)
    return { topic, partition, offset, endOffset, records, seconds: records === 0 ? 0 : null }
  })
}

export function totalLag(lags: readonly PartitionLag[]): { records: number; seconds: number } {
  return {
    records: lags.reduce((sum, { records }) => sum + records, 0),
    seconds: lags.reduce((oldest, { seconds }) => Math.max(oldest, seconds ?? 0), 0),
  }
}
