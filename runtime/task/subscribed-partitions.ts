import type { TopicPartition } from '../../sdk/index.ts'
import type { Connector } from '../config/connector.ts'
import type { KafkaClient, TopicInfo } from '../kafka/index.ts'

export function partitionsOf({ name, partitionCount }: TopicInfo): TopicPartition[] {
  return Array.from({ length: partitionCount }, (_, partition) => ({ topic: name, partition }))
}

/** The partitions that exist now, of every topic that the connector reads. */
export async function subscribedPartitions(
  client: KafkaClient,
  { subscription }: Connector,
  signal: AbortSignal,
): Promise<TopicPartition[]> {
  if (typeof subscription !== 'function') return (await client.topics(subscription, signal)).flatMap(partitionsOf)
  const topics = await client.topics('all', signal)
  return topics.filter(({ name, internal }) => !internal && subscription(name)).flatMap(partitionsOf)
}
