import { RetriableError, type TopicPartition } from '../../../sdk/index.ts'
import type { Isolation, NewTopic, OffsetAt, OffsetQuery, TopicInfo } from '../contract.ts'
import type { Cluster } from '../network/cluster.ts'
import type { ClusterView } from '../network/cluster-view.ts'
import { groupBy, partitionName } from '../partitions.ts'
import { check, Code, only } from '../protocol/error-codes.ts'
import * as calls from '../protocol/topic-calls.ts'
import { addressText } from '../settings.ts'

/** One attempt. Sorted by name. */
export async function lookUpTopics(
  cluster: Cluster,
  names: readonly string[] | 'all',
  signal: AbortSignal,
): Promise<TopicInfo[]> {
  return topicsIn(await cluster.view(names === 'all' ? null : names, signal), names)
}

/** Sorted by name. */
export function topicsIn({ topics }: ClusterView, names: readonly string[] | 'all'): TopicInfo[] {
  return (names === 'all' ? [...topics.values()] : [...new Set(names)].flatMap((name) => topics.get(name) ?? []))
    .map(({ name, id, internal, leaders }) => ({ name, id, internal, partitionCount: leaders.length }))
    .sort((a, b) => (a.name < b.name ? -1 : 1))
}

export async function createTopic(cluster: Cluster, topic: NewTopic, signal: AbortSignal): Promise<boolean> {
  const created = await cluster.retry(async () => {
    // Looking first means that an existing topic needs no permission to create it.
    const { topics, controller } = await cluster.view([topic.name], signal)
    if (topics.has(topic.name)) return false
    if (!controller) throw new RetriableError(`Cannot create topic ${topic.name}: Kafka has no controller`)
    const call = calls.createTopic(topic, cluster.settings.requestTimeoutMs)
    const { errorCode, errorMessage } = only((await cluster.recordLink(controller).send(call, signal)).topicErrors)
    if (errorCode === Code.TOPIC_ALREADY_EXISTS) return false
    check(errorCode, `create topic ${topic.name}`, errorMessage)
    return true
  }, signal)
  await cluster.retry(async () => (await cluster.view([topic.name], signal)).topic(topic.name), signal)
  return created
}

export function topicConfig(cluster: Cluster, topic: string, signal: AbortSignal): Promise<Map<string, string>> {
  return cluster.retry(async () => {
    const resource = only((await cluster.askAny(calls.describeTopicConfig(topic), signal)).resources)
    check(resource.errorCode, `read the config of topic ${topic}`, resource.errorMessage)
    return new Map(resource.configEntries.map((entry) => [entry.configName, entry.configValue ?? '']))
  }, signal)
}

/** One attempt. */
export async function lookUpOffsets(
  cluster: Cluster,
  partitions: readonly TopicPartition[],
  query: OffsetQuery,
  signal: AbortSignal,
): Promise<OffsetAt[]> {
  if (partitions.length === 0) return []
  if (query.at === 'earliest') return askLeaders(cluster, partitions, calls.EARLIEST, 'read_uncommitted', signal)
  // The end is read first, so a record that arrives between the two requests is not skipped.
  const ends = await askLeaders(cluster, partitions, calls.LATEST, query.isolation, signal)
  if (query.at === 'latest') return ends
  const found = await askLeaders(cluster, partitions, Math.max(0, Math.ceil(query.at)), query.isolation, signal)
  return found.map((entry, index) => (entry.offset < 0n ? (ends[index] ?? entry) : entry))
}

async function askLeaders(
  cluster: Cluster,
  partitions: readonly TopicPartition[],
  timestamp: number,
  isolation: Isolation,
  signal: AbortSignal,
): Promise<OffsetAt[]> {
  const names = partitions.map(({ topic }) => topic)
  const view = await cluster.view(names, signal)
  const distinct = new Map(partitions.map((partition) => [partitionName(partition), partition]))
  const offsets = new Map<string, bigint>()
  const shares = groupBy(distinct.values(), (partition) => addressText(view.leaderOf(partition).address))
  await Promise.all(
    Array.from(shares.values(), async (share) => {
      const link = cluster.sharedLink(view.leaderOf(only(share)).address)
      const reply = await link.send(calls.listOffsets(share, timestamp, isolation), signal)
      for (const { topic, partitions: answers } of reply.responses) {
        for (const { partition, errorCode, offset } of answers) {
          const name = partitionName({ topic, partition })
          check(errorCode, `list the offsets of ${name}`)
          offsets.set(name, BigInt(offset))
        }
      }
    }),
  )
  return partitions.map(({ topic, partition }) => {
    const offset = offsets.get(partitionName({ topic, partition }))
    if (offset === undefined) throw new RetriableError(`Kafka gave no offset for ${topic}-${partition}`)
    return { topic, partition, offset }
  })
}
