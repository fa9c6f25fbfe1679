import {
  boolean,
  defineConfig,
  harmlessKeys,
  list,
  oneOf,
  refusedKeys,
  string,
  type ConfigOf,
} from '../../../sdk/index.ts'
import { tableFormatProblem } from '../encode/table-name.ts'
import * as shared from './shared.ts'

const JAVA_BACKOFF_MS = 1000

const config = defineConfig(
  {
    ...shared.sharedSettings,
    'connection.username': shared.userSetting('connection.user'),
    'insert.mode': oneOf(['insert', 'upsert', 'update'], { default: 'insert', doc: 'How a row is written.' }),
    'primary.key.mode': oneOf(['none', 'kafka', 'record_key', 'record_value', 'record_header'], {
      default: 'none',
      doc: "Where a row's key comes from. `kafka` is the topic, the partition and the offset.",
    }),
    'primary.key.fields': list({
      default: [],
      doc: 'The fields of the key. Unless it is set, all that the mode offers.',
    }),
    'delete.enabled': boolean({ default: false, doc: 'Whether delete events and tombstones delete their rows.' }),
    'truncate.enabled': boolean({ default: false, doc: 'Whether a truncate event empties its table.' }),
    'collection.name.format': string({
      default: '${topic}',
      aliases: ['table.name.format'],
      doc:
        "A table's name, or `schema.table`, made of text, `${topic}` with underscores for its dots, and `${source.name}`, " +
        '`${source.connector}`, `${source.db}`, `${source.schema}` or `${source.table}`.',
      check: tableFormatProblem,
    }),
    'collection.table.format': oneOf(['${table}'], {
      default: '${table}',
      importance: 'LOW',
      doc: 'Only the default is accepted. Use `collection.name.format`.',
    }),
    'collection.naming.strategy': shared.javaClassSetting(
      'names tables',
      /^io\.debezium\..*\.Default(Collection|Table)NamingStrategy$/,
      'table.naming.strategy',
    ),
    'column.naming.strategy': shared.javaClassSetting(
      'names columns',
      /^io\.debezium\..*\.DefaultColumnNamingStrategy$/,
    ),
    'quote.identifiers': boolean({
      default: false,
      doc: 'Whether names keep their capitals. If not, they are in lower case.',
    }),
    'schema.evolution': oneOf(['none', 'validate-only', 'basic'], {
      default: 'none',
      doc: '`basic` creates missing tables and adds missing columns.',
    }),
    'field.include.list': list({ default: [], doc: 'The fields to write, each as `field` or `topic:field`.' }),
    'field.exclude.list': list({ default: [], doc: 'Fields to leave out, each as `field` or `topic:field`.' }),
    'use.time.zone': shared.zoneSetting(
      'The zone of a timestamp that has none, when it is written to a `timestamptz` column.',
      'database.time_zone',
      'hibernate.jdbc.time_zone',
    ),
    'flush.max.retries': shared.maxRetriesSetting(),
    'flush.retry.delay.ms': shared.backoffSetting(),
    ...harmlessKeys(
      [
        'batch.size',
        'use.reduction.buffer',
        'keyed.message.batch.mode',
        'dialect.postgres.unnest.insert.enabled',
        'enable.sces',
      ],
      'They choose between ways of writing the same rows.',
    ),
    ...harmlessKeys(
      ['connection.provider', 'connection.pool.', 'connection.restart.on.errors', 'hibernate.'],
      'A task has one connection, which it opens again after an outage. Driver properties under `hibernate.connection.` are read.',
    ),
    ...harmlessKeys(
      [
        'collection.naming.style',
        'collection.naming.prefix',
        'collection.naming.suffix',
        'column.naming.style',
        'column.naming.prefix',
        'column.naming.suffix',
      ],
      'Only naming strategies that are refused read them.',
    ),
    ...harmlessKeys(['cloud.events.schema.name.pattern'], 'A CloudEvent is known by its attributes.'),
    ...harmlessKeys(['dialect.sqlserver.', 'dialect.starrocks.'], 'They are for other databases.'),
    ...refusedKeys(
      ['dialect.postgres.postgis.schema', 'database.postgres.postgis.schema'],
      "Add that schema to the URL's currentSchema.",
      'public',
    ),
  },
  (parsed, raw) => {
    const hasNoKey = parsed['primary.key.mode'] === 'none'
    const listed = parsed['primary.key.fields'].length
    return [
      ...shared.connectionProblems(parsed, raw),
      ...shared.broken([
        [
          hasNoKey && parsed['insert.mode'] !== 'insert',
          'primary.key.mode',
          `insert.mode=${parsed['insert.mode']} needs a primary.key.mode other than none.`,
        ],
        [
          hasNoKey && parsed['delete.enabled'],
          'delete.enabled',
          'delete.enabled needs a primary.key.mode other than none.',
        ],
        [
          parsed['primary.key.mode'] === 'kafka' && listed !== 0 && listed !== 3,
          'primary.key.fields',
          'With primary.key.mode=kafka, primary.key.fields names the topic, partition and offset columns, or none.',
        ],
        [
          parsed['field.include.list'].length > 0 && parsed['field.exclude.list'].length > 0,
          'field.exclude.list',
          'Set field.include.list or field.exclude.list, not both.',
        ],
      ]),
    ]
  },
)

export const debezium: shared.Dialect<ConfigOf<typeof config>> = {
  name: 'io.debezium.connector.jdbc.JdbcSinkConnector',
  doc: "The Postgres sink, with the keys and defaults of Debezium's JDBC sink.",
  standsInForJava: true,
  config,
  options: (parsed, raw) => ({
    ...shared.sharedOptions(parsed, parsed['connection.username'], raw),
    tableNameFormat: parsed['collection.name.format'],
    topicDots: 'underscores',
    letterCase: parsed['quote.identifiers'] ? 'exact' : 'lower',
    insertMode: parsed['insert.mode'],
    keyMode: parsed['primary.key.mode'],
    keyFields: parsed['primary.key.fields'],
    deletes: parsed['delete.enabled'],
    truncates: parsed['truncate.enabled'],
    createsTables: parsed['schema.evolution'] === 'basic',
    addsColumns: parsed['schema.evolution'] === 'basic',
    includedFields: parsed['field.include.list'],
    excludedFields: parsed['field.exclude.list'],
    sessionZone: parsed['use.time.zone'],
  }),
  retryPolicy: (parsed) =>
    shared.retryPolicy(parsed['flush.max.retries'], parsed['flush.retry.delay.ms'], JAVA_BACKOFF_MS),
}
