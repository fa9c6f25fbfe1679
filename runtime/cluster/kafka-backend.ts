import { FatalError, keysUnder, type Logger } from '../../sdk/index.ts'
import { KafkaRefusal, type KafkaClient, type NewTopic, type StoredRecord } from '../kafka/index.ts'
import type { WorkerSetup } from '../worker/setup.ts'
import type { Backend, Entry } from './backend.ts'

const PREFERRED_REPLICAS = 3
const NOT_TOPIC_CONFIGS = ['topic', 'partitions', 'replication.factor']

interface InternalTopic extends Omit<NewTopic, 'replicationFactor'> {
  /** The property that names it. */
  readonly key: string
  readonly replicationFactor: number | null
}

function describeTopic(kind: 'config' | 'status', { settings, properties }: WorkerSetup): InternalTopic {
  const key = `${kind}.storage.topic` as const
  const extras = Object.entries(keysUnder(properties, `${kind}.storage.`))
  return {
    key,
    name: settings[key] ?? `${settings['group.id'].replace(/[^\w.-]/g, '_')}-${kind === 'config' ? 'configs' : kind}`,
    partitions: kind === 'config' ? 1 : settings['status.storage.partitions'],
    replicationFactor: settings[`${kind}.storage.replication.factor`],
    configs: {
      ...Object.fromEntries(extras.filter(([name]) => !NOT_TOPIC_CONFIGS.includes(name))),
      'cleanup.policy': 'compact',
    },
  }
}

async function create(client: KafkaClient, topic: InternalTopic, signal: AbortSignal): Promise<void> {
  const replicationFactor = topic.replicationFactor ?? Math.min(PREFERRED_REPLICAS, await client.brokerCount(signal))
  if (!(await client.createTopic({ ...topic, replicationFactor }, signal))) await checkCompacted(client, topic, signal)
}

/** A topic that deletes by age would lose connectors without a word. As in Connect, one we may not describe passes. */
async function checkCompacted(client: KafkaClient, topic: InternalTopic, signal: AbortSignal): Promise<void> {
  const config = await client.topicConfig(topic.name, signal).catch((error: unknown) => {
    if (error instanceof KafkaRefusal && error.code.endsWith('AUTHORIZATION_FAILED')) return undefined
    throw error
  })
  const policy = config?.get('cleanup.policy') ?? 'compact'
  if (policy !== 'compact') {
    throw new FatalError(`The topic ${topic.name}, named by ${topic.key}, has cleanup.policy=${policy}.`, {
      hint: 'Set its cleanup.policy to compact, or Kafka will delete what the cluster keeps there.',
    })
  }
}

function toEntry({ key, value }: StoredRecord): Entry | undefined {
  if (key === null) return undefined
  if (value === null) return { key: key.toString(), value }
  try {
    const parsed: unknown = JSON.parse(value.toString())
    return typeof parsed === 'object' ? { key: key.toString(), value: parsed as Entry['value'] } : undefined
  } catch {
    return undefined
  }
}

/** Connect's config and status topics, and its worker group. Closing the client closes all of it. */
export function kafkaBackend(client: KafkaClient, setup: WorkerSetup, log: Logger): Backend {
  const topics = { configs: describeTopic('config', setup), statuses: describeTopic('status', setup) }
  return {
    async prepare(signal) {
      if (topics.configs.name === topics.statuses.name) {
        throw new FatalError('config.storage.topic and status.storage.topic must name different topics.')
      }
      const found = await client.topics([topics.configs.name, topics.statuses.name], signal)
      const partitions = found.find(({ name }) => name === topics.configs.name)?.partitionCount ?? 1
      if (partitions !== 1) {
        throw new FatalError(`The config topic ${topics.configs.name} has ${partitions} partitions.`, {
          hint: 'Point config.storage.topic at a topic with one partition, or at one that does not exist yet.',
        })
      }
      await Promise.all(
        Object.values(topics).map((topic) =>
          (found.some(({ name }) => name === topic.name) ? checkCompacted : create)(client, topic, signal),
        ),
      )
    },

    follow(kind, { onEntry, onRefused, onLost, onFailed }) {
      const topic = topics[kind].name
      let lastOffset = -1
      let shift = 0
      const follower = client.follow({
        topic,
        // A Java leader with exactly-once sources writes configs in transactions.
        isolation: 'read_committed',
        onFailed,
        onRefused(reason) {
          if (reason !== null) log.error({ topic, cause: reason }, 'Kafka refuses this worker an internal topic')
          onRefused?.(reason)
        },
        onRewound(reason) {
          log.error({ topic }, `${reason}. This worker keeps what it had read.`)
          onLost?.()
        },
        onRecord(record) {
          const entry = toEntry(record)
          // An offset tells which of two configs is newer, so it must rise even after the topic was cut back.
          shift = Math.max(shift, lastOffset + 1 - Number(record.offset))
          lastOffset = Number(record.offset) + shift
          if (entry) onEntry(entry, lastOffset)
          else
            log.warn({ topic, offset: String(record.offset) }, 'Ignoring a record that is not in the format of Connect')
        },
      })
      return {
        catchUp: (signal) => follower.readToEnd(signal),
        async append(entries, signal) {
          const encode = ({ key, value }: Entry) => ({
            topic,
            key: Buffer.from(key),
            value: value && Buffer.from(JSON.stringify(value)),
          })
          await client.produce(entries.map(encode), signal)
        },
      }
    },

    joinGroup: (options) => client.joinGroup(options),
  }
}
