import convict from 'convict'
import { ConfigError, messageOf, type ConfigProblem, type RawConfig } from '../../sdk/index.ts'
import { checkTopicName } from '../config/common-keys.ts'
import { boolean, int, list, oneOf, text, type WorkerSetting } from './formats.ts'
import { parseListeners } from './listeners.ts'
import { LEVELS } from './logging.ts'

const replicationFactor = (topic: string): WorkerSetting<number | null> =>
  int({
    doc: `Replicas of the ${topic} topic, if it has to be created: by default 3, or as many as there are brokers. -1 takes the broker's default.`,
    default: null,
    min: -1,
    check: (factor) => (factor === 0 ? 'Value must be positive or -1' : undefined),
  })

/** The keys that the cluster and the REST server read. Tasks and Kafka clients declare their own. */
export const workerSchema = {
  'bootstrap.servers': text({ doc: 'Kafka brokers, as host:port, separated by commas.', default: 'localhost:9092' }),
  'group.id': text({
    doc: 'Workers with the same value form one cluster.',
    default: 'penstock',
    check: (id) => (id === '' ? 'Value must not be empty' : undefined),
  }),
  'config.storage.topic': text({
    doc: 'The topic that holds connector configs. By default `<group.id>-configs`.',
    default: null,
    check: checkTopicName,
  }),
  'config.storage.replication.factor': replicationFactor('config'),
  'status.storage.topic': text({
    doc: 'The topic that holds statuses. By default `<group.id>-status`.',
    default: null,
    check: checkTopicName,
  }),
  'status.storage.replication.factor': replicationFactor('status'),
  'status.storage.partitions': int({
    doc: "Partitions of the status topic, if it has to be created. -1 takes the broker's default.",
    default: 5,
    min: -1,
    check: (count) => (count === 0 ? 'Value must be positive or -1' : undefined),
  }),
  'session.timeout.ms': int({ doc: 'How long a silent worker keeps its tasks.', default: 6000, min: 100 }),
  'heartbeat.interval.ms': int({
    doc: 'How often a worker tells the group that it is alive, and learns of a rebalance.',
    default: 500,
    min: 10,
  }),
  'rebalance.timeout.ms': int({ doc: 'How long a rebalance waits for a worker.', default: 60_000, min: 100 }),
  'task.shutdown.graceful.timeout.ms': int({
    doc: 'How long a stopping task may take to finish its write.',
    default: 5000,
    min: 0,
  }),
  listeners: text({
    doc: 'Where the REST API listens, such as `http://:8083,https://:8443`. With credentials or `rest.advertised.host.name`, the default is `http://:8083`, which is every interface.',
    default: 'http://127.0.0.1:8083',
    check: (text) => (parseListeners(text).length === 0 ? 'At least one listener is needed' : undefined),
  }),
  'admin.listeners': text({
    doc: 'Where `/admin` is served: by default with the rest of the API, and nowhere if this is empty.',
    default: 'listeners',
    check: (text) => (text === 'listeners' ? undefined : void parseListeners(text)),
  }),
  'rest.advertised.host.name': text({ doc: 'The host at which other workers reach this one.', default: null }),
  'rest.advertised.port': int({
    doc: 'The port at which other workers reach this one.',
    default: null,
    min: 1,
    max: 65535,
  }),
  'rest.advertised.listener': oneOf(['http', 'https'], {
    doc: 'The protocol by which other workers reach this one.',
    default: null,
  }),
  'access.control.allow.origin': list({ doc: 'Web origins whose pages may call the API, or `*`.', default: [] }),
  'access.control.allow.methods': list({ doc: 'The methods that they may use.', default: ['GET', 'POST', 'HEAD'] }),
  'topic.tracking.enable': boolean({ doc: 'Whether to record which topics each connector reads.', default: true }),
  'topic.tracking.allow.reset': boolean({ doc: 'Whether that record may be reset.', default: true }),
  'plugin.path': list({ doc: 'Folders that hold plugins.', default: [] }),
  'log.level': oneOf(LEVELS, {
    doc: 'The level at which loggers start.',
    default: 'INFO',
    aliases: ['log4j.root.loglevel'],
  }),
}

export type WorkerSettings = { readonly [Key in keyof typeof workerSchema]: (typeof workerSchema)[Key]['default'] }

const SETTINGS = Object.entries(workerSchema)

/** convict reads a dot as nesting, and Connect's keys are flat. */
const flat = (key: string): string => key.replaceAll('.', '/')

/** Reads the worker's keys from layers of properties, of which later ones win. Throws a `ConfigError`. */
export function readSettings(...layers: readonly RawConfig[]): WorkerSettings {
  const schema = Object.fromEntries(SETTINGS.map(([key, setting]) => [flat(key), setting]))
  const config = convict<Record<string, unknown>>(schema, { args: [], env: {} })
  for (const layer of layers) {
    for (const [key, { aliases = [], nullable }] of SETTINGS) {
      const given = [key, ...aliases].map((name) => layer[name]?.trim()).find((value) => value !== undefined)
      if (given !== undefined) config.set(flat(key), given === '' && nullable ? null : given)
    }
  }
  try {
    config.validate({ allowed: 'strict' })
  } catch (error) {
    throw new ConfigError(messageOf(error).split('\n').map(problemOf))
  }
  return Object.fromEntries(SETTINGS.map(([key]) => [key, config.get(flat(key))])) as WorkerSettings

  /** Puts one of convict's lines into Connect's words. */
  function problemOf(line: string): ConfigProblem {
    const [, name = '', reason = line] = /^(\S+): (.*?)(?:: value was .*)?$/.exec(line) ?? []
    const key = name.replaceAll('/', '.')
    return { key, message: `Invalid value ${String(config.get(name))} for configuration ${key}: ${reason}` }
  }
}
