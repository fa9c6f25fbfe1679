import {
  compileJavaPattern,
  ConfigError,
  messageOf,
  type ConfigOf,
  type ConfigProblem,
  type RawConfig,
} from '../../sdk/index.ts'
import type { StagesSpec } from '../pipeline/stages.ts'
import { withSinkDefaults, type Plugin } from '../plugins/registry.ts'
import { impliedTransactionKeys, transactionConfig, type TransactionConfig } from '../transactions/config.ts'
import { inspectClients, type ClientConfigs } from './clients.ts'
import { commonConfig, errorsConfig, subscriptionConfig } from './common-keys.ts'
import { consumerConfig } from './consumer-keys.ts'
import type { Environment } from './environment.ts'
import { Inspection, type InspectedKey, type UnknownKey } from './inspection.ts'
import { secretsIn } from './secret-keys.ts'
import { inspectStages } from './stages.ts'

/** A connector's config, checked and read. */
export interface Connector {
  readonly name: string
  readonly raw: RawConfig
  readonly sink: Plugin<'sink'>
  readonly sinkConfig: unknown
  readonly stages: StagesSpec
  readonly transactions: TransactionConfig
  readonly errors: ConfigOf<typeof errorsConfig>
  readonly consumer: ConfigOf<typeof consumerConfig>
  readonly clients: ClientConfigs
  readonly groupId: string
  /** Whether `topics` or `topics.regex` covers the name. */
  readonly isDataTopic: (topic: string) => boolean
  /** Everything that its tasks read: the data topics and the transaction topic. */
  readonly subscription: readonly string[] | ((topic: string) => boolean)
  /** Keys that nothing declares. They are ignored. */
  readonly unknownKeys: readonly UnknownKey[]
}

export interface ConnectorInspection {
  readonly keys: readonly InspectedKey[]
  readonly problems: readonly ConfigProblem[]
  readonly unknownKeys: readonly UnknownKey[]
  /** Absent if `connector.class` is missing or names no sink. */
  readonly sink: Plugin<'sink'> | undefined
  /** Absent if there is any problem. */
  readonly connector: Connector | undefined
}

function findSink(raw: RawConfig, { plugins }: Environment, inspection: Inspection): Plugin<'sink'> | undefined {
  const name = raw['connector.class']?.trim()
  if (name === undefined) return undefined
  const sinks = plugins.sinksFor(raw)
  const [sink] = sinks
  if (sinks.length > 1) {
    const names = sinks.map(({ definition }) => definition.name).join(' or ')
    inspection.refuse('connector.class', `The other keys do not tell which ${name} is meant. Use ${names}.`)
  }
  if (!sink) {
    const known = plugins.ofKind('sink').map(({ definition }) => definition.name)
    inspection.refuse(
      'connector.class',
      `Failed to find any class that implements Connector and which name matches ${name}, ` +
        `available connectors are: ${known.join(', ')}`,
    )
  }
  return sink
}

function readDataTopics(raw: RawConfig, inspection: Inspection): Connector['subscription'] | undefined {
  const config = inspection.read(subscriptionConfig, raw, { group: 'Common' })
  if (!config) return undefined
  if (config['topics.regex'] === '') return config.topics
  const pattern = compileJavaPattern(config['topics.regex'])
  return (topic) => pattern.matches(topic)
}

const coverage = (topics: Connector['subscription']): ((topic: string) => boolean) =>
  typeof topics === 'function' ? topics : (topic) => topics.includes(topic)

function withTopic(topics: Connector['subscription'], extra: string | null): Connector['subscription'] {
  if (extra === null) return topics
  return typeof topics === 'function' ? (topic) => topic === extra || topics(topic) : [...new Set([...topics, extra])]
}

function refuseReadingDeadLetters(raw: RawConfig, topics: Connector['subscription'], inspection: Inspection): void {
  const deadLetterTopic = raw['errors.deadletterqueue.topic.name']?.trim() ?? ''
  const key = typeof topics === 'function' ? 'topics.regex' : 'topics'
  try {
    if (deadLetterTopic === '' || !coverage(topics)(deadLetterTopic)) return
    inspection.refuse(key, `The dead-letter topic '${deadLetterTopic}' may not be among the topics of '${key}'.`)
  } catch (error) {
    inspection.refuse(key, `Invalid configuration for ${key}: ${messageOf(error)}`)
  }
}

/** Checks a whole config without touching the network. */
export async function inspectConnector(given: RawConfig, environment: Environment): Promise<ConnectorInspection> {
  for (const secret of secretsIn(given, environment.plugins)) environment.secrets?.add(secret)
  const inspection = new Inspection(given)
  const common = inspection.read(commonConfig, given, { group: 'Common' })
  const sink = findSink(given, environment, inspection)
  const raw = { ...impliedTransactionKeys(given), ...withSinkDefaults(sink, given) }

  const dataTopics = readDataTopics(raw, inspection)
  const stages = await inspectStages(raw, environment, inspection, sink?.definition.standsInForJava ?? false)
  const transactions = inspection.read(transactionConfig, raw, { group: 'Transactions' })
  const errors = inspection.read(errorsConfig, raw, { group: 'Error Handling' })
  const sinkConfig = sink && inspection.read(sink.definition.config, raw, { group: 'Sink' })
  const clients = inspectClients(raw, environment.properties, inspection)
  const consumer = inspection.read(consumerConfig, clients.consumer, { group: 'Common', prefix: 'consumer.override.' })

  const subscription = dataTopics && withTopic(dataTopics, transactions?.['transaction.topic'] ?? null)
  if (subscription) refuseReadingDeadLetters(raw, subscription, inspection)
  const groupId = consumer?.['group.id'] ?? `connect-${common?.name ?? ''}`
  if (common && groupId === environment.properties['group.id']) {
    const key = consumer?.['group.id'] ? 'consumer.override.group.id' : 'name'
    inspection.refuse(key, `The consumer group ${groupId} of this connector is the group of the workers.`)
  }

  const { keys, problems, unknownKeys } = inspection
  const report = { keys, problems, unknownKeys, sink, connector: undefined }
  if (problems.length > 0 || !common || !sink || !stages || !transactions || !errors || !consumer) return report
  if (!dataTopics || !subscription) return report
  const parts = { raw, sink, sinkConfig, stages, transactions, errors, consumer, clients, groupId, subscription }
  const isDataTopic = coverage(dataTopics)
  return {
    ...report,
    connector: { ...parts, name: common.name, isDataTopic, unknownKeys },
  }
}

/** Throws a `ConfigError` that lists every wrong key. */
export async function parseConnector(raw: RawConfig, environment: Environment): Promise<Connector> {
  const { connector, problems } = await inspectConnector(raw, environment)
  if (!connector) throw new ConfigError(problems)
  return connector
}
