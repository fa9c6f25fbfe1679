import { boolean, defineConfig, int, list, long, oneOf, prefixed, secret, string } from '../../../sdk/index.ts'
import { changeSettings, templateProblem, type ConfigOf } from '../../../sdk/index.ts'
import { basic } from '../http/access.ts'
import { VARIABLES } from '../names.ts'
import { awsOptions, awsRules, awsSettings, bothOrNeither, connectionSettings } from './shared.ts'
import { isFabric, problemsOf, sslKeys, type Dialect, type Rule } from './shared.ts'

/** Fabric's documents have ids and versions of their own kind, which these would change. */
const NOT_FOR_FABRIC = { 'write.method': 'index', 'version.source': 'offset', 'routing.field': null } as const

const config = defineConfig(
  {
    ...connectionSettings,
    'connection.api.key': secret({
      default: null,
      doc: 'An Elasticsearch API key, encoded or as `id:key`.',
      check: (key) => (/^[!-~]+$/.test(key) ? undefined : 'Expected printable ASCII with no spaces'),
    }),
    'connection.ssl.': prefixed({
      secret: true,
      doc: "Kafka's `ssl.*` keys, such as `connection.ssl.truststore.location`. Stores may be JKS, PKCS12 or PEM.",
    }),
    ...awsSettings,
    'connection.timeout.ms': int({ default: 10_000, min: 1, importance: 'LOW', doc: 'How long connecting may take.' }),
    'read.timeout.ms': int({ default: 60_000, min: 1, importance: 'LOW', doc: 'How long an answer may take.' }),
    'bulk.size.bytes': long({ default: 5 * 1024 * 1024, min: 1, doc: 'The size at which a bulk request is full.' }),
    'max.retries': int({
      default: null,
      min: 0,
      doc: 'Retries through an outage before the task fails. No limit by default.',
    }),
    'index.name': string({
      default: null,
      importance: 'HIGH',
      doc: "The index, alias or data stream, with `${topic}`, `${table}`, `${schema}`, `${database}`, `${source}` and `${lu}`. By default the topic, followed by the table if the topic is not that table's own; for Fabric, `${lu}_${table}`.",
      check: (template) => templateProblem(template, VARIABLES),
    }),
    'write.method': oneOf(['index', 'upsert', 'data_stream'], {
      default: 'index',
      doc: 'Whether a record replaces its document, is merged into it, or is appended to a data stream.',
    }),
    'ingest.pipeline': string({ default: null, doc: "The ingest pipeline to use in place of the index's default." }),
    'id.fields': list({
      default: [],
      doc: "Fields of the row that make a document's id, in place of the record's key. `table:field` is for one table.",
    }),
    'key.ignore': boolean({ default: false, doc: 'Whether each record is a document of its own, whatever its key.' }),
    'routing.field': string({
      default: null,
      doc: "The field, of the row or else the key, that chooses a document's shard.",
    }),
    'version.source': oneOf(['offset', 'partition', 'none'], {
      default: 'offset',
      doc: "With `offset` the server refuses a record that is older than its document, going by a change's place in its source's log or by a plain record's offset. The task fails where two partitions have plain records with one key in no known order. With `partition` the higher partition's is then the newer. With `none` the last write wins.",
    }),
    'data.stream.timestamp.field': list({
      default: ['@timestamp'],
      doc: "The first of these fields that a row has gives `@timestamp`. With none, the record's timestamp does.",
    }),
    'behavior.on.null.values': oneOf(['delete', 'ignore', 'fail'], {
      default: 'delete',
      doc: 'What a tombstone does.',
    }),
    'truncate.enabled': boolean({ default: true, doc: "Whether a truncate event empties its table's index." }),
    ...changeSettings,
  },
  (values, raw) => {
    const logins = [values['connection.username'], values['connection.api.key'], values['aws.region']]
    const fabricRules: Rule[] = [
      ...Object.entries(NOT_FOR_FABRIC).map(([key, fixed]): Rule => {
        const isChanged = values[key as keyof typeof NOT_FOR_FABRIC] !== fixed
        return [isChanged, key, `${key} cannot be changed with transaction.format=fabric.`]
      }),
      [values['id.fields'].length > 0, 'id.fields', "Fabric's messages name their own keys."],
      [values['index.name']?.includes('${table}') === false, 'index.name', 'For Fabric, index.name needs ${table}.'],
    ]
    return problemsOf([
      bothOrNeither(values, 'connection.username', 'connection.password'),
      ...awsRules(values),
      [
        logins.filter((login) => login !== null).length > 1,
        'connection.url',
        'Set only one of connection.username, connection.api.key and aws.region.',
      ],
      ...(isFabric(raw) ? fabricRules : []),
    ])
  },
)

function apiKey(key: string): string {
  return `ApiKey ${key.includes(':') ? Buffer.from(key).toString('base64') : key}`
}

export const native: Dialect<ConfigOf<typeof config>> = {
  name: 'SearchSink',
  doc: "Keeps Elasticsearch or OpenSearch indexes in step with plain records, Debezium's changes or Fabric's messages.",
  standsInForJava: false,
  config,
  retryPolicy: ({ 'max.retries': maxRetries }) => (maxRetries === null ? {} : { maxRetries }),
  options: (values) => ({
    connection: {
      urls: values['connection.url'],
      authorization:
        values['connection.api.key'] === null
          ? basic(values['connection.username'], values['connection.password'])
          : apiKey(values['connection.api.key']),
      aws: awsOptions(values),
      tls: sslKeys(values['connection.ssl.']),
      checksCertificate: true,
      proxy: null,
      compresses: values['connection.compression'],
      connectTimeoutMs: values['connection.timeout.ms'],
      readTimeoutMs: values['read.timeout.ms'],
    },
    bulk: {
      maxActions: values['batch.size'],
      maxBytes: values['bulk.size.bytes'],
      maxInFlight: values['max.in.flight.requests'],
      pipeline: values['ingest.pipeline'],
    },
    indexName: values['index.name'],
    method: values['write.method'] === 'upsert' ? 'upsert' : 'index',
    isDataStream: values['write.method'] === 'data_stream',
    dataStreams: { timestampFields: values['data.stream.timestamp.field'], createsTemplate: true },
    isLog: values['write.method'] === 'data_stream' || (values['key.ignore'] && values['id.fields'].length === 0),
    idFields: values['id.fields'],
    routing: values['routing.field'] === null ? null : { from: 'value', path: [values['routing.field']] },
    versionSource: values['version.source'],
    onNull: values['behavior.on.null.values'],
    truncates: values['truncate.enabled'],
    changes: values,
    skipsMalformed: false,
    onConflict: 'count',
    java: null,
  }),
}
