import { FatalError, type Logger } from '../../sdk/index.ts'
import { commitOffsets, deleteGroup, deleteOffsets, describeGroup } from './admin/groups.ts'
import { createTopic, lookUpOffsets, lookUpTopics, topicConfig } from './admin/topics.ts'
import type { ClientProperties, KafkaClient } from './contract.ts'
import { PartitionFetcher } from './fetch/fetcher.ts'
import { Follower } from './fetch/follower.ts'
import { readRange } from './fetch/read-range.ts'
import { findTruncations } from './fetch/truncation.ts'
import { ConsumerMembership } from './group/consumer-group.ts'
import { Coordinator } from './group/coordinator.ts'
import { GroupMembership } from './group/membership.ts'
import { readCommitted } from './group/offsets.ts'
import { Cluster } from './network/cluster.ts'
import { SharingCluster } from './network/sharing.ts'
import { Producer } from './produce/producer.ts'
import { createSecurity } from './security/index.ts'
import { clientPropertyProblems } from './security/problems.ts'
import { clientSettings } from './settings.ts'

/**
 * Connects to nothing yet. Throws a `FatalError` that lists every problem in the properties.
 *
 * @param taskClientId Makes it one of many clients, which share what they can if their properties are the same.
 */
export function createKafkaClient(properties: ClientProperties, log: Logger, taskClientId?: string): KafkaClient {
  const problems = clientPropertyProblems(properties).map(({ key, message }) => `${key}: ${message}`)
  if (problems.length > 0) {
    throw new FatalError(`The Kafka client's settings are wrong. ${problems.join(' ')}`, {
      hint: 'Correct those keys.',
    })
  }
  const cluster =
    taskClientId === undefined
      ? new Cluster(clientSettings(properties), createSecurity(properties), log)
      : new SharingCluster(properties, taskClientId, log)
  const producer = new Producer(cluster)
  const group = (groupId: string): Coordinator => new Coordinator(cluster, groupId, 'outsider')
  return {
    clusterId: (signal) => cluster.retry(async () => (await cluster.view([], signal)).clusterId, signal),
    brokerCount: (signal) => cluster.retry(async () => (await cluster.view([], signal)).brokerCount, signal),
    topics: (names, signal) => cluster.retry(() => lookUpTopics(cluster, names, signal), signal),
    listOffsets: (partitions, query, signal) =>
      cluster.retry(() => lookUpOffsets(cluster, partitions, query, signal), signal),
    truncations: (reads, signal) =>
      cluster.retry(async () => {
        const topics = reads.map(({ topic }) => topic)
        return findTruncations(cluster, await cluster.view(topics, signal), reads, signal)
      }, signal),
    createTopic: (topic, signal) => createTopic(cluster, topic, signal),
    topicConfig: (topic, signal) => topicConfig(cluster, topic, signal),

    committedOffsets: (groupId, signal) => readCommitted(group(groupId), 'all', signal),
    commitOffsets: (groupId, offsets, signal) => commitOffsets(group(groupId), offsets, signal),
    deleteOffsets: (groupId, partitions, signal) => deleteOffsets(group(groupId), partitions, signal),
    deleteGroup: (groupId, signal) => deleteGroup(group(groupId), signal),
    describeGroup: (groupId, signal) => describeGroup(group(groupId), signal),

    produce: (records, signal) => producer.send(records, signal),
    read: (range, signal) => readRange(cluster, range, signal),
    follow: (options) => new Follower(cluster, options),
    fetcher: (options) => new PartitionFetcher(cluster, options),
    joinGroup: (options) => new GroupMembership(cluster, options),
    joinConsumerGroup: (options) => new ConsumerMembership(cluster, options),
    close: () => cluster.close(),
  }
}
