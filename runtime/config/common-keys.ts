import { boolean, compileJavaPattern, defineConfig, harmlessKeys, int, list, long } from '../../sdk/index.ts'
import { oneOf, prefixed, string } from '../../sdk/index.ts'

const ONE_VERSION = 'A worker has one version of each plugin.'

const unique = (aliases: readonly string[]): string | undefined =>
  new Set(aliases).size === aliases.length ? undefined : 'Duplicate alias provided.'

function checkName(name: string): string | undefined {
  if (name === '') return 'String must be non-empty'
  return /\p{Cc}/u.test(name) ? 'String may not contain control sequences' : undefined
}

export function checkTopicName(name: string): string | undefined {
  const isLegal = /^[\w.-]{1,249}$/.test(name) && name !== '.' && name !== '..'
  return isLegal ? undefined : `${JSON.stringify(name)} is not a legal topic name`
}

/** The keys that say how records are read and reshaped. They are all that a preview of given records needs. */
export const stageConfig = defineConfig({
  'key.converter': string({ doc: "The converter for keys. By default the worker's.", default: null }),
  'value.converter': string({ doc: "The converter for values. By default the worker's.", default: null }),
  'header.converter': string({ doc: "The converter for headers. By default the worker's.", default: null }),
  transforms: list({ doc: 'Aliases of the transforms, in the order in which they run.', default: [], check: unique }),
  predicates: list({ doc: 'Aliases of the predicates that transforms use.', default: [], check: unique }),
  ...harmlessKeys(
    ['key.converter.plugin.version', 'value.converter.plugin.version', 'header.converter.plugin.version'],
    ONE_VERSION,
  ),
})

export const transformUseConfig = defineConfig({
  type: string({ doc: 'The name of the transform.' }),
  predicate: string({ doc: 'The alias of a predicate. The transform runs only where it holds.', default: null }),
  negate: boolean({ doc: 'Runs the transform where the predicate does not hold.', default: false }),
  ...harmlessKeys(['plugin.version'], ONE_VERSION),
})

export const predicateUseConfig = defineConfig({
  type: string({ doc: 'The name of the predicate.' }),
  ...harmlessKeys(['plugin.version'], ONE_VERSION),
})

/** The keys that every connector has. */
export const commonConfig = defineConfig({
  name: string({ doc: 'The name of the connector, unique in the cluster.', check: checkName }),
  'connector.class': string({ doc: 'The name of the sink.' }),
  'tasks.max': int({
    doc: 'How many tasks share the partitions. One task applies a Debezium or Maxwell source with transactions; the rest idle.',
    default: 1,
    min: 1,
    max: 10_000,
    importance: 'HIGH',
  }),
  'consumer.override.': prefixed({ doc: "Kafka consumer settings that replace the worker's.", secret: true }),
  'producer.override.': prefixed({ doc: 'The same for the producer of dead letters.', secret: true }),
  'admin.override.': prefixed({ doc: 'The same for creating that topic, and for the offsets routes.', secret: true }),
  ...harmlessKeys(['connector.plugin.version'], ONE_VERSION),
  ...harmlessKeys(['tasks.max.enforce'], 'There are never more tasks than `tasks.max`.'),
  ...harmlessKeys(['config.action.reload'], 'No config provider here gives values that expire.'),
  ...harmlessKeys(['confluent.license', 'confluent.topic', 'confluent.topic.'], 'No licence is checked.'),
})

export const subscriptionConfig = defineConfig(
  {
    topics: list({
      doc: 'The topics to read.',
      default: [],
      importance: 'HIGH',
      check: (names) => names.map(checkTopicName).find((problem) => problem !== undefined),
    }),
    'topics.regex': string({
      doc: 'Reads every topic whose whole name matches this Java pattern, those created later too.',
      default: '',
      importance: 'HIGH',
      check: (source) => void compileJavaPattern(source),
    }),
  },
  (config) => {
    const hasList = config.topics.length > 0
    if (hasList !== (config['topics.regex'] !== '')) return []
    const message = hasList
      ? 'topics and topics.regex are mutually exclusive options, but both are set.'
      : 'Must configure one of topics or topics.regex'
    return [
      { key: 'topics', message },
      { key: 'topics.regex', message },
    ]
  },
)

export const errorsConfig = defineConfig({
  'errors.tolerance': oneOf(['none', 'all'], {
    doc: 'With `none` a bad record fails the task. With `all` it is skipped, together with the rest of its source transaction.',
    default: 'none',
  }),
  'errors.retry.timeout': long({
    doc: 'Has no effect. Outages are retried whatever it says, and never make a record bad.',
    default: 0,
    importance: 'LOW',
  }),
  'errors.retry.delay.max.ms': long({
    doc: "The longest wait between two attempts during an outage, unless the sink's own backoff or the target asks for more.",
    default: 3000,
    min: 0,
  }),
  'errors.log.enable': boolean({ doc: 'Logs each bad record.', default: false }),
  'errors.log.include.messages': boolean({
    doc: "Adds the record's topic, partition, offset and timestamp to that log line, never its content.",
    default: false,
  }),
  'errors.deadletterqueue.topic.name': string({
    doc: 'The topic that gets each bad record with its original bytes, even one that fails the task.',
    default: null,
    check: checkTopicName,
  }),
  'errors.deadletterqueue.topic.replication.factor': int({
    doc: 'Used if that topic has to be created. By default 3, or the number of brokers if there are fewer.',
    default: null,
    min: -1,
    max: 32_767,
  }),
  'errors.deadletterqueue.context.headers.enable': boolean({
    doc: 'Adds headers to each dead letter that say where it came from and why it failed. Without them it cannot be replayed.',
    default: false,
  }),
})
