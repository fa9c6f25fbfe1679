import type { TopicGrowth, TopicPartition } from '../../sdk/index.ts'
import type { KafkaClient, OffsetQuery, StoredRecord, TopicInfo } from '../kafka/index.ts'

const isolation = 'read_uncommitted'

/** Kafka does not say when a topic grew. That was before its last partition got a record, and before the assignment. */
export function topicGrowth(client: KafkaClient, topics: readonly TopicInfo[], signal: AbortSignal): TopicGrowth {
  async function offsetOf(partition: TopicPartition, query: OffsetQuery): Promise<bigint> {
    return (await client.listOffsets([partition], query, signal))[0]?.offset ?? 0n
  }

  async function firstIn(partition: TopicPartition, from: bigint, to: bigint): Promise<StoredRecord | undefined> {
    for await (const record of client.read({ ...partition, from, to, isolation }, signal)) return record
    return undefined
  }

  return {
    async settledFrom(origin) {
      const count = topics.find(({ name }) => name === origin.topic)?.partitionCount ?? 0
      if (origin.partition >= count - 1) return 0n
      const last = { topic: origin.topic, partition: count - 1 }
      const first = await firstIn(last, 0n, await offsetOf(last, { at: 'latest', isolation }))
      return offsetOf(origin, { at: first?.timestamp ?? 'latest', isolation })
    },

    async isSuperseded(...places) {
      const [record, other] = await Promise.all(
        places.map(({ origin, offset }) => firstIn(origin, offset, offset + 1n)),
      )
      if (!record?.key || !other?.key?.equals(record.key)) return false
      return (other.timestamp ?? 0) >= (record.timestamp ?? 0)
    },
  }
}
