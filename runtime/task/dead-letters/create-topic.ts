import type { Logger } from '../../../sdk/index.ts'
import type { Connector } from '../../config/connector.ts'
import { createKafkaClient } from '../../kafka/index.ts'

const USUAL_REPLICAS = 3

/** Makes a connector's dead-letter topic, or one that goes with it, unless it is there. */
export async function createErrorTopic(
  { clients, errors }: Connector,
  topic: { readonly name: string; readonly configs?: Readonly<Record<string, string>> },
  log: Logger,
  signal: AbortSignal,
): Promise<void> {
  const admin = createKafkaClient(clients.admin, log)
  try {
    if ((await admin.topics([topic.name], signal)).length > 0) return
    const replicationFactor =
      errors['errors.deadletterqueue.topic.replication.factor'] ??
      Math.min(USUAL_REPLICAS, await admin.brokerCount(signal))
    await admin.createTopic({ ...topic, partitions: 1, replicationFactor }, signal)
  } finally {
    admin.close()
  }
}
