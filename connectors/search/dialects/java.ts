// What Confluent's and Aiven's sinks have in common.
import { boolean, harmlessKeys, int, list, long, changeSettings, defineConfig } from '../../../sdk/index.ts'
import type { ConfigOf, RawConfig, RetryPolicy } from '../../../sdk/index.ts'
import { basic } from '../http/access.ts'
import { legalName } from '../names.ts'
import type { ConnectionOptions, Destination, JavaOptions, Options } from '../options.ts'
import { bothOrNeither, connectionSettings, isFabric, type Rule } from './shared.ts'

const DEFAULT_BACKOFF_MS = 100

export const javaSettings = {
  ...connectionSettings,
  'connection.timeout.ms': int({ default: 1000, min: 0, importance: 'LOW', doc: 'How long connecting may take.' }),
  'read.timeout.ms': int({ default: 3000, min: 0, importance: 'LOW', doc: 'How long an answer may take.' }),
  'bulk.size.bytes': long({ default: 5 * 1024 * 1024, min: -1, doc: 'The size at which a bulk is full; -1 for none.' }),
  'max.retries': int({ default: 5, min: 0, doc: 'Retries through an outage before the task fails.' }),
  'retry.backoff.ms': long({ default: DEFAULT_BACKOFF_MS, min: 0, doc: 'The wait between them. Up to 100, it grows.' }),
  'key.ignore': boolean({ default: false, doc: "Whether ids are made without the record's key." }),
  'topic.key.ignore': list({ default: [], doc: 'Topics for which `key.ignore` is true.' }),
  'schema.ignore': boolean({ default: false, doc: 'Whether mappings are left to the server.' }),
  'topic.schema.ignore': list({ default: [], doc: 'Topics for which `schema.ignore` is true.' }),
  'compact.map.entries': boolean({ default: true, doc: 'Whether a map with text keys is an object, not a list.' }),
  'drop.invalid.message': boolean({ default: false, doc: 'Whether a record that makes no document is skipped.' }),
  'topic.index.map': list({
    default: [],
    importance: 'LOW',
    doc: 'Entries of the form `topic:index`. A topic with none goes where the other keys say.',
    check: resourceListProblem,
  }),
  ...harmlessKeys(['type.name'], 'Servers have had no mapping types since Elasticsearch 7.'),
  ...harmlessKeys(
    ['linger.ms', 'flush.timeout.ms', 'flush.synchronously', 'max.buffered.records', 'max.connection.idle.time.ms'],
    'They tune how the same documents are sent.',
  ),
}

type JavaConfig = ConfigOf<typeof javaSettings>

export function javaRules(config: JavaConfig, raw: RawConfig): Rule[] {
  return [
    bothOrNeither(config, 'connection.username', 'connection.password'),
    [isFabric(raw), 'connector.class', 'transaction.format=fabric needs connector.class=SearchSink.'],
  ]
}

export function javaRetryPolicy({ 'max.retries': maxRetries, 'retry.backoff.ms': backoffMs }: JavaConfig): RetryPolicy {
  return backoffMs > DEFAULT_BACKOFF_MS ? { maxRetries, backoffMs } : { maxRetries }
}

export function ignoresKey(config: JavaConfig, topic: string): boolean {
  return config['key.ignore'] || config['topic.key.ignore'].includes(topic)
}

export function indexOfTopic(topic: string): Destination {
  return { name: legalName(topic.slice(0, 255)), isDataStream: false, mustExist: false }
}

/** Reads `topic:resource` entries. */
export function resourcesByTopic(entries: readonly string[]): Map<string, string> {
  return new Map(entries.map((entry) => entry.split(':').map((part) => part.trim()) as [string, string]))
}

export function resourceListProblem(entries: readonly string[]): string | undefined {
  if (!entries.every((entry) => /^[^:]+:[^:*]+$/.test(entry))) return 'Expected entries of the form topic:resource'
  return resourcesByTopic(entries).size === entries.length ? undefined : 'A topic is listed twice'
}

interface OwnParts extends Pick<Options, 'method' | 'dataStreams' | 'routing' | 'onNull' | 'onConflict'> {
  readonly skipsMalformed: boolean
  readonly connection: Pick<ConnectionOptions, 'aws' | 'tls' | 'checksCertificate' | 'proxy'>
  readonly java: Pick<JavaOptions, 'destination' | 'idSource' | 'versionHeader'>
}

export function javaOptions(config: JavaConfig, own: OwnParts): Options {
  const indexes = resourcesByTopic(config['topic.index.map'])
  return {
    ...own,
    connection: {
      ...own.connection,
      urls: config['connection.url'],
      authorization: basic(config['connection.username'], config['connection.password']),
      compresses: config['connection.compression'],
      connectTimeoutMs: config['connection.timeout.ms'],
      readTimeoutMs: config['read.timeout.ms'],
    },
    bulk: {
      maxActions: config['batch.size'],
      maxBytes: config['bulk.size.bytes'] < 0 ? Infinity : config['bulk.size.bytes'],
      maxInFlight: config['max.in.flight.requests'],
    },
    indexName: null,
    isDataStream: false,
    isLog: config['key.ignore'],
    idFields: [],
    versionSource: 'offset',
    truncates: false,
    changes: defineConfig(changeSettings).parse({}),
    java: {
      ...own.java,
      destination: (topic) => {
        const index = indexes.get(topic)
        return index === undefined ? own.java.destination(topic) : indexOfTopic(index)
      },
      ignoresSchema: (topic) => config['schema.ignore'] || config['topic.schema.ignore'].includes(topic),
      compactsMaps: config['compact.map.entries'],
      dropsInvalid: config['drop.invalid.message'],
    },
  }
}
