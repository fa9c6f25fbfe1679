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
import { confluentRules, KEY_MODES, stringColumnSetting, timeOptions, timeSettings } from './confluent-keys.ts'
import * as shared from './shared.ts'

const JAVA_BACKOFF_MS = 3000

const config = defineConfig(
  {
    ...shared.sharedSettings,
    'connection.user': shared.userSetting(),
    ...refusedKeys(
      ['dialect.name'],
      'Postgres is the only database that Penstock writes to.',
      'PostgreSqlDatabaseDialect',
      'GenericDatabaseDialect',
    ),
    'jdbc.credentials.provider.class': shared.javaClassSetting(
      'supplies the password',
      /\.DefaultJdbcCredentialsProvider$/,
    ),
    'insert.mode': oneOf(['insert', 'multi', 'upsert', 'update'], {
      default: 'insert',
      doc: "How a row is written. Aiven's `multi` is `insert`.",
    }),
    'pk.mode': oneOf(KEY_MODES, {
      default: 'none',
      doc: "Where a row's key comes from. `kafka` is the topic, the partition and the offset.",
    }),
    'pk.fields': list({ default: [], doc: 'The fields of the key. Unless it is set, all that the mode offers.' }),
    'delete.enabled': boolean({ default: false, doc: 'Whether tombstones and delete events delete their rows.' }),
    'table.name.format': string({
      default: '${topic}',
      doc: "A table's name, in which `${topic}` stands for the topic. With dots it is `schema.table` or `database.schema.table`.",
      check: tableFormatProblem,
    }),
    'quote.sql.identifiers': oneOf(['always', 'never'], {
      default: 'always',
      doc: 'Whether names keep their capitals. With `never` they are in lower case.',
    }),
    'auto.create': boolean({ default: false, doc: 'Whether a missing table is created.' }),
    'auto.evolve': boolean({ default: false, doc: 'Whether missing columns are added.' }),
    'fields.whitelist': list({ default: [], doc: 'The fields of the value to write. Unless it is set, all are.' }),
    'replace.null.with.default': shared.nullDefaultSetting(true),
    'string.output.value.column.name': stringColumnSetting('record_value'),
    ...timeSettings,
    'sql.quote.identifiers': boolean({
      default: true,
      importance: 'LOW',
      doc: "Aiven's key. `false` is `quote.sql.identifiers=never`.",
    }),
    'table.name.normalize': boolean({
      default: false,
      importance: 'LOW',
      doc: "Aiven's key. Whether all but ASCII letters and digits in a table's name become underscores.",
    }),
    'topics.to.tables.mapping': list({
      default: [],
      importance: 'LOW',
      doc: "Aiven's key. Entries of the form `topic:table`. If it is set, every topic needs one.",
      check: (entries) => entries.find((entry) => !/^[^:]+:[^:]+$/.test(entry))?.concat(' is not topic:table'),
    }),
    'max.retries': shared.maxRetriesSetting(),
    'retry.backoff.ms': shared.backoffSetting(),
    ...harmlessKeys(['batch.size'], 'A batch is whatever is ready.'),
    ...harmlessKeys(
      ['connection.attempts', 'connection.backoff.ms'],
      'A failure to connect is an outage like any other.',
    ),
    ...harmlessKeys(['mssql.use.merge.holdlock'], 'It is for another database.'),
  },
  (parsed, raw) => [
    ...shared.connectionProblems(parsed, raw),
    ...shared.broken([
      ...confluentRules(parsed, parsed['pk.mode'], parsed['pk.fields']),
      [
        parsed['pk.mode'] !== 'record_key' && parsed['delete.enabled'],
        'delete.enabled',
        'delete.enabled needs pk.mode=record_key.',
      ],
    ]),
  ],
)

export const confluent: shared.Dialect<ConfigOf<typeof config>> = {
  name: 'io.confluent.connect.jdbc.JdbcSinkConnector',
  aliases: ['io.aiven.connect.jdbc.JdbcSinkConnector'],
  doc: "The Postgres sink, with the keys and defaults of Confluent's JDBC sink, and of Aiven's fork of it.",
  standsInForJava: true,
  config,
  options: (parsed, raw) => {
    const isQuoted = parsed['quote.sql.identifiers'] === 'always' && parsed['sql.quote.identifiers']
    const tables = parsed['topics.to.tables.mapping'].map((entry) => entry.split(':').map((part) => part.trim()))
    return {
      ...shared.sharedOptions(parsed, parsed['connection.user'], raw),
      tableNameFormat: parsed['table.name.format'],
      tablesByTopic: new Map(tables as [string, string][]),
      normalizesTableNames: parsed['table.name.normalize'],
      topicDots: 'separators',
      letterCase: isQuoted ? 'exact' : 'lower',
      insertMode: parsed['insert.mode'] === 'multi' ? 'insert' : parsed['insert.mode'],
      keyMode: parsed['pk.mode'],
      keyFields: parsed['pk.fields'],
      deletes: parsed['delete.enabled'],
      truncates: false,
      createsTables: parsed['auto.create'],
      createsDebeziumTypes: false,
      addsColumns: parsed['auto.evolve'],
      includedFields: parsed['fields.whitelist'],
      stringValueColumn: parsed['string.output.value.column.name'],
      replacesNullWithDefault: parsed['replace.null.with.default'],
      ...timeOptions(parsed),
    }
  },
  retryPolicy: (parsed) => shared.retryPolicy(parsed['max.retries'], parsed['retry.backoff.ms'], JAVA_BACKOFF_MS),
}
