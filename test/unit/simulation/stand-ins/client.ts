// Takes the place of runtime/kafka/client.ts. Membership and its retries are the product's; the rest is the model's.
import { lookUpTopics } from '../../../../runtime/kafka/admin/topics.ts'
import { ConsumerMembership } from '../../../../runtime/kafka/group/consumer-group.ts'
import { GroupMembership } from '../../../../runtime/kafka/group/membership.ts'
import type { ClientProperties, KafkaClient } from '../../../../runtime/kafka/index.ts'
import { Cluster } from '../../../../runtime/kafka/network/cluster.ts'
import { clientSettings } from '../../../../runtime/kafka/settings.ts'
import { abortable } from '../../../../runtime/kafka/waiting.ts'
import type { Logger } from '../../../../sdk/index.ts'
import { Connection } from '../network.ts'
import type { SimulatedWorker } from '../worker.ts'
import { currentOwner } from '../world.ts'
import { modelFetcher } from './fetcher.ts'

export function createKafkaClient(properties: ClientProperties, log: Logger): Partial<KafkaClient> {
  const worker = currentOwner<SimulatedWorker>()
  const { world, kafka } = worker.site
  const cluster = new Cluster(clientSettings(properties), undefined as never, log)
  const newLink = () => {
    const connection = new Connection(world, worker, kafka)
    const send = async (call, signal: AbortSignal, timeoutMs?: number) => {
      cluster.closed.throwIfAborted()
      const reply = connection.send(() => call(kafka), signal, timeoutMs)
      return abortable(reply, cluster.closed)
    }
    return { send, disconnect() {} }
  }
  const askAny = (call, signal: AbortSignal) => newLink().send(call, signal)
  const view = (names, signal: AbortSignal) => askAny(() => kafka.metadata(names), signal)
  Object.assign(cluster, { newLink, sharedLink: newLink, askAny, view })
  const ask = (call, signal: AbortSignal) => cluster.retry(() => askAny(call, signal), signal)

  return {
    topics: (names, signal) => cluster.retry(() => lookUpTopics(cluster, names, signal), signal),
    listOffsets(partitions, { at }, signal) {
      const offsetOf = (partition) => (at === 'earliest' ? 0n : BigInt(kafka.logOf(partition).length))
      return ask(() => partitions.map((partition) => ({ ...partition, offset: offsetOf(partition) })), signal)
    },
    produce: (records, signal) => ask(() => records.map((record) => kafka.append(record)), signal),
    async *read({ from, to, ...partition }, signal) {
      yield* await ask(() => kafka.logOf(partition).slice(Number(from), Number(to)), signal)
    },
    fetcher: (options) => modelFetcher(worker, options),
    joinGroup: (options) => new GroupMembership(cluster, options),
    joinConsumerGroup: (options) => new ConsumerMembership(cluster, options),
    close: () => cluster.close(),
  }
}
