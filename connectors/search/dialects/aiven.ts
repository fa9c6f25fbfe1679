import { boolean, defineConfig, list, oneOf, prefixed, string, type ConfigOf } from '../../../sdk/index.ts'
import { legalName } from '../names.ts'
import type { Destination, Routing } from '../options.ts'
import { ignoresKey, indexOfTopic, javaOptions, javaRetryPolicy, javaRules, javaSettings } from './java.ts'
import { resourceListProblem, resourcesByTopic } from './java.ts'
import { awsOptions, awsRules, awsSettings, problemsOf, sslKeys, type Dialect } from './shared.ts'

const MAPPING_KEY = 'topic.to.existing.resource.mapping'
const ID_SOURCES = { 'topic.partition.offset': 'coordinates', 'record.key': 'key', none: 'server' } as const
const ON_CONFLICT = { ignore: 'count', warn: 'warn', report: 'reject', fail: 'reject' } as const

const config = defineConfig(
  {
    ...javaSettings,
    ...awsSettings,
    'index.write.method': oneOf(['insert', 'upsert'], {
      default: 'insert',
      doc: 'Whether a document is replaced or merged.',
    }),
    'key.ignore.id.strategy': oneOf(['topic.partition.offset', 'record.key', 'none'], {
      default: 'topic.partition.offset',
      doc: 'What ids are made of when the key is ignored. With `none` the server makes them, and replays double.',
    }),
    'behavior.on.null.values': oneOf(['ignore', 'delete', 'fail'], {
      default: 'ignore',
      doc: 'What a tombstone does.',
    }),
    'behavior.on.malformed.documents': oneOf(['ignore', 'warn', 'report', 'fail'], {
      default: 'fail',
      doc: 'With `fail` a rejected document is a bad record. Otherwise it is skipped, whatever `errors.tolerance` says.',
    }),
    'behavior.on.version.conflict': oneOf(['ignore', 'warn', 'report', 'fail'], {
      default: 'warn',
      doc: 'With `report` or `fail`, a record that is no newer than its document is a bad record, as every replayed one is.',
    }),
    'routing.type': oneOf(['none', 'key', 'value'], { default: 'none', doc: "What chooses a document's shard." }),
    'routing.type.record.value.path': string({
      default: null,
      doc: 'A JSON Pointer to the part of the value that does.',
      check: (path) => (path.startsWith('/') ? undefined : 'Expected a JSON Pointer, such as /customer/id'),
    }),
    'data.stream.enabled': boolean({ default: false, doc: 'Whether topics are written to data streams.' }),
    'data.stream.prefix': string({ default: null, doc: 'With it, a stream is named `<prefix>-<topic>`.' }),
    'data.stream.timestamp.field': string({ default: '@timestamp', doc: 'The field that gives `@timestamp`.' }),
    'data.streams.existing.index.template.name': string({ default: null, doc: 'If set, no index template is made.' }),
    'data.streams.create.index.template': boolean({
      default: true,
      importance: 'LOW',
      doc: 'If false, none is made either.',
    }),
    'existing.resource.type': string({
      default: 'none',
      doc: 'The kind of existing resource that topics are written to, such as `index` or `data_stream`.',
    }),
    [MAPPING_KEY]: list({ default: [], doc: 'Entries of the form `topic:resource`.', check: resourceListProblem }),
    'connection.ssl.': prefixed({ secret: true, doc: "Kafka's `ssl.*` keys. Stores may be JKS, PKCS12 or PEM." }),
    'connection.trust.all.certificates': boolean({
      default: false,
      doc: "Whether the server's certificate goes unchecked.",
    }),
  },
  (values, raw) => {
    const isUpsert = values['index.write.method'] === 'upsert'
    const hasNoIds = values['key.ignore'] && values['key.ignore.id.strategy'] === 'none'
    return problemsOf([
      ...javaRules(values, raw),
      ...awsRules(values),
      [isUpsert && values['data.stream.enabled'], 'index.write.method', 'A data stream takes no upserts.'],
      [isUpsert && hasNoIds, 'key.ignore.id.strategy', 'An upsert needs an id.'],
    ])
  },
)

type Config = ConfigOf<typeof config>

function destinations(values: Config): (topic: string) => Destination {
  const { 'data.stream.enabled': usesStreams, 'data.stream.prefix': prefix } = values
  const type = values['existing.resource.type'].toLowerCase()
  const resources = resourcesByTopic(type === 'none' ? [] : values[MAPPING_KEY])
  return (topic) => {
    const name = resources.get(topic)
    if (name !== undefined) return { name, isDataStream: type.includes('stream'), mustExist: true }
    if (!usesStreams) return indexOfTopic(topic)
    return { name: legalName(prefix === null ? topic : `${prefix}-${topic}`), isDataStream: true, mustExist: false }
  }
}

function routing({ 'routing.type': from, 'routing.type.record.value.path': pointer }: Config): Routing | null {
  if (from === 'none') return null
  const steps = from === 'value' && pointer !== null ? pointer.split('/').slice(1) : []
  return { from, path: steps.map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~')) }
}

export const aiven: Dialect<Config> = {
  name: 'io.aiven.kafka.connect.opensearch.OpenSearchSinkConnector',
  aliases: ['io.aiven.kafka.connect.opensearch.OpensearchSinkConnector'],
  doc: "SearchSink with the keys, defaults and documents of Aiven's OpenSearch sink.",
  standsInForJava: true,
  config,
  retryPolicy: javaRetryPolicy,
  options: (values) =>
    javaOptions(values, {
      connection: {
        aws: awsOptions(values),
        tls: sslKeys(values['connection.ssl.']),
        checksCertificate: !values['connection.trust.all.certificates'],
        proxy: null,
      },
      method: values['index.write.method'] === 'upsert' ? 'upsert' : 'index',
      dataStreams: {
        timestampFields: [values['data.stream.timestamp.field']],
        createsTemplate:
          values['data.streams.create.index.template'] && values['data.streams.existing.index.template.name'] === null,
      },
      routing: routing(values),
      onNull: values['behavior.on.null.values'],
      skipsMalformed: values['behavior.on.malformed.documents'] !== 'fail',
      onConflict: ON_CONFLICT[values['behavior.on.version.conflict']],
      java: {
        destination: destinations(values),
        idSource: (topic) => (ignoresKey(values, topic) ? ID_SOURCES[values['key.ignore.id.strategy']] : 'key'),
        versionHeader: null,
      },
    }),
}
