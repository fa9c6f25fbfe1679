import type { Properties } from './java.ts'
import { loopback } from './ports.ts'

const jsonConverter = 'org.apache.kafka.connect.json.JsonConverter'

/** A `connect-distributed.properties` for one broker, which Penstock and Java Connect both take. */
export function workerProperties(bootstrap: string, groupId: string, port: number): Properties {
  return {
    'bootstrap.servers': bootstrap,
    'group.id': groupId,
    listeners: `http://${loopback}:${port}`,
    'key.converter': jsonConverter,
    'value.converter': jsonConverter,
    'config.storage.topic': `${groupId}-configs`,
    'config.storage.replication.factor': 1,
    'offset.storage.topic': `${groupId}-offsets`,
    'offset.storage.replication.factor': 1,
    'offset.storage.partitions': 1,
    'status.storage.topic': `${groupId}-status`,
    'status.storage.replication.factor': 1,
    'status.storage.partitions': 1,
  }
}
