import { hbaseConfig } from '../../connectors/hbase/config.ts'
import { readTextFile } from '../../runtime/worker/text-file.ts'
import { FatalError, type RawConfig } from '../../sdk/index.ts'

const PREFIX = 'K2HB_'

/** A variable less its prefix, our key, and kafka-to-hbase's default where ours differs. */
const KEYS: readonly (readonly [variable: string, key: string, otherwise?: string])[] = [
  ['KAFKA_CONSUMER_GROUP', 'consumer.override.group.id', 'test'],
  ['KAFKA_DLQ_TOPIC', 'errors.deadletterqueue.topic.name', 'test-dlq-topic'],
  ['KAFKA_MAX_POLL_INTERVAL_MS', 'consumer.override.max.poll.interval.ms'],
  ['HBASE_ZOOKEEPER_QUORUM', 'hbase.zookeeper.quorum', 'zookeeper'],
  ['HBASE_ZOOKEEPER_PORT', 'hbase.zookeeper.property.clientPort'],
  ['HBASE_ZOOKEEPER_PARENT', 'zookeeper.znode.parent'],
  ['HBASE_RPC_TIMEOUT_MILLISECONDS', 'hbase.rpc.timeout'],
  ['HBASE_OPERATION_TIMEOUT_MILLISECONDS', 'hbase.client.operation.timeout'],
  ['HBASE_KEYVALUE_MAX_SIZE', 'hbase.client.keyvalue.maxsize', '0'],
  ['HBASE_COLUMN_FAMILY', 'column.family'],
  ['HBASE_COLUMN_QUALIFIER', 'column.qualifier'],
  ['HBASE_REGION_REPLICATION', 'table.region.replication'],
  ['HBASE_REGION_SPLITS', 'table.regions'],
  ['QUALIFIED_TABLE_PATTERN', 'topic.pattern'],
  ['HBASE_TOPIC_TABLE', 'counter.table'],
  ['HBASE_TOPIC_FAMILY', 'counter.family'],
  ['HBASE_TOPIC_QUALIFIER', 'counter.qualifier'],
]

/** What to say of the variables that have no key. Their values are never shown, as some are passwords. */
const REMARKS: readonly (readonly [RegExp, string])[] = [
  [/^KAFKA_BOOTSTRAP_SERVERS$/, "set bootstrap.servers in the worker's properties"],
  [
    /^(KAFKA_INSECURE|TRUSTSTORE_|KEYSTORE_|PRIVATE_KEY_)/,
    "set security.protocol and ssl.* in the worker's properties, also under consumer. and producer.",
  ],
  [/^(AWS_|RDS_|METADATA_|USE_AWS_|WRITE_TO_METADATA_)/, 'it belongs to an output that Penstock does not write'],
  [
    /^(RETRY_|HBASE_RETRIES|HBASE_PAUSE_|KAFKA_(POLL|META|MAX|FETCH|CONSUMER_REQUEST)_)/,
    'Penstock needs no such tuning',
  ],
]

export interface Translation {
  readonly config: RawConfig
  readonly remarks: readonly string[]
}

/** The connector that does what kafka-to-hbase does under these variables. Its consumer group carries the offsets over. */
export function translateK2hb(variables: Readonly<Record<string, string | undefined>>): Translation {
  const unused = new Map<string, string>()
  for (const [name, value = ''] of Object.entries(variables)) {
    const upper = name.toUpperCase()
    if (upper.startsWith(PREFIX) && value.trim() !== '') unused.set(upper.slice(PREFIX.length), value.trim())
  }
  if (unused.size === 0) throw new FatalError(`No ${PREFIX}* variable is set.`)
  if (unused.has('HBASE_BYPASS_TOPICS')) {
    const hint = `Leave those topics out with ${PREFIX}KAFKA_TOPIC_EXCLUSION_REGEX instead.`
    throw new FatalError(`${PREFIX}HBASE_BYPASS_TOPICS has no counterpart.`, { hint })
  }
  const take = (variable: string): string | undefined => {
    const value = unused.get(variable)
    unused.delete(variable)
    return value
  }

  const included = take('KAFKA_TOPIC_REGEX') ?? String.raw`db\.[-\w]+\.[-\w]+`
  const excluded = take('KAFKA_TOPIC_EXCLUSION_REGEX') ?? 'NOT_SET'
  const schema = take('VALIDATOR_SCHEMA') ?? 'business'
  const config: Record<string, string> = {
    'connector.class': 'HBaseSink',
    layout: 'k2hb',
    'topics.regex': excluded === 'NOT_SET' ? included : `(?!(?:${excluded})$)(?:${included})`,
    'validation.schema': schema.replace(/^(business|equality|audit)_message\.schema\.json$/, '$1'),
    'errors.tolerance': 'all',
    'errors.deadletterqueue.context.headers.enable': 'true',
  }
  for (const [variable, key, otherwise] of KEYS) {
    const value = take(variable) ?? otherwise
    if (value === undefined) continue
    config[key] = value
    if (key.startsWith('counter.')) config['counter.enabled'] = 'true'
  }
  hbaseConfig.parse(config)

  const remarks = [...unused.keys()].sort().map((variable) => {
    return `${PREFIX}${variable}: ${REMARKS.find(([names]) => names.test(variable))?.[1] ?? 'unknown, so left out'}`
  })
  return { config, remarks: [...remarks, 'The S3 archive, the S3 manifests and the metadata store are not written.'] }
}

/** Reads `NAME=value` lines as Docker Compose or a shell would take them, comments too. Backslashes stay, since patterns need them. */
export function parseVariables(text: string): Record<string, string> {
  const variables = new Map<string, string>()
  for (const [index, line] of text.split(/\r\n?|\n/).entries()) {
    if (/^\s*(#|$)/.test(line)) continue
    const [, name, value] = /^(?:export\s+)?(\w+)\s*=(.*)$/.exec(line.trim()) ?? []
    if (name === undefined || value === undefined) throw new FatalError(`Line ${index + 1} is not NAME=value.`)
    const [, , quoted] = /^\s*(["'])(.*?)\1(?:\s+#.*)?$/.exec(value) ?? []
    variables.set(name, quoted ?? value.replace(/\s#.*/, '').trim())
  }
  return Object.fromEntries(variables)
}

/** Prints the connector as `POST /connectors` takes it, and the remarks apart from it. */
export async function printK2hbConnector(file: string | true): Promise<void> {
  const { config, remarks } = translateK2hb(file === true ? process.env : parseVariables(await readTextFile(file)))
  console.log(JSON.stringify({ name: 'k2hb', config }, null, 2))
  console.error(remarks.join('\n'))
}
