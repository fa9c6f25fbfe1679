import { RetriableError, type TopicPartition } from '../../../sdk/index.ts'
import { partitionName } from '../partitions.ts'
import { brokerError, Code, reactionTo } from '../protocol/error-codes.ts'
import type { MetadataReply, TopicMetadata } from '../protocol/topic-calls.ts'
import type { Address } from '../settings.ts'

export interface Leader {
  readonly address: Address
  readonly epoch: number
  readonly topicId: string | null
}

/** What one metadata reply said. */
export class ClusterView {
  readonly clusterId: string
  readonly controller: Address | undefined
  /** The topics that exist. */
  readonly topics = new Map<string, TopicMetadata>()
  readonly #brokers: ReadonlyMap<number, Address>

  constructor(reply: MetadataReply) {
    this.clusterId = reply.clusterId
    this.#brokers = new Map(reply.brokers.map((broker) => [broker.nodeId, broker]))
    this.controller = this.#brokers.get(reply.controllerId)
    for (const topic of reply.topics) {
      if (topic.errorCode === Code.UNKNOWN_TOPIC_OR_PARTITION) continue
      // A topic that the broker cannot tell about just now must not pass for one that is gone.
      if (topic.errorCode !== Code.NONE && reactionTo(topic.errorCode) !== 'refresh') {
        throw brokerError(topic.errorCode, `look up topic ${topic.name}`)
      }
      if (topic.leaders.length > 0) this.topics.set(topic.name, topic)
    }
  }

  get brokerCount(): number {
    return this.#brokers.size
  }

  /** Throws a `RetriableError` if there is no such topic. */
  topic(name: string): TopicMetadata {
    const topic = this.topics.get(name)
    if (!topic) throw new RetriableError(`Topic ${name} does not exist`)
    return topic
  }

  /** `undefined` unless that broker is up, and has an in-sync replica of the partition. */
  replicaOf({ topic, partition }: TopicPartition, nodeId: number | null): Address | undefined {
    const isInSync = nodeId !== null && this.topics.get(topic)?.leaders[partition]?.inSync.includes(nodeId)
    return isInSync ? this.#brokers.get(nodeId) : undefined
  }

  /** Throws a `RetriableError` if there is none. */
  leaderOf(partition: TopicPartition): Leader {
    const topic = this.topic(partition.topic)
    const leader = topic.leaders[partition.partition]
    const address = leader && this.#brokers.get(leader.nodeId)
    if (leader && address) return { address, epoch: leader.epoch, topicId: topic.id }
    throw new RetriableError(`Partition ${partitionName(partition)} ${leader ? 'has no leader' : 'does not exist'}`)
  }
}
