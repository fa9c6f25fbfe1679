import { boolean, defineConfig, list, oneOf, string, type ConfigOf } from '../../../sdk/index.ts'
import { tableFormatProblem } from '../encode/table-name.ts'
import * as shared from './shared.ts'

const JAVA_BACKOFF_MS = 3000

const config = defineConfig(
  {
    ...shared.sharedSettings,
    'connection.user': shared.userSetting(),
    'dialect.name': oneOf(['PostgreSqlDatabaseDialect'], {
      default: null,
      importance: 'LOW',
      doc: 'Only Postgres is supported.',
    }),
    'jdbc.credentials.provider.class': shared.javaClassSetting(
      'supplies the password',
      /\.DefaultJdbcCredentialsProvider$/,
    ),
    'insert.mode': oneOf(['insert', 'upsert', 'update'], { default: 'insert', doc: 'How a row is written.' }),
    'pk.mode': oneOf(['none', 'kafka', 'record_key', 'record_value'], {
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
    'string.output.value.column.name': string({
      default: 'record_value',
      importance: 'LOW',
      doc: 'The column for a value that is one bare string.',
    }),
    'db.timezone': shared.zoneSetting(
      'The zone in which an instant is written to a `timestamp` or `time` column. It never moves a date.',
    ),
    'timestamp.fields.list': list({
      default: [],
      importance: 'LOW',
      doc: 'Fields that hold a timestamp, as text or as a number, although their schema does not say so.',
    }),
    'timestamp.precision.mode': oneOf(['microseconds', 'nanoseconds'], {
      default: 'microseconds',
      importance: 'LOW',
      doc: 'The unit of the numbers in `timestamp.fields.list`.',
    }),
    'max.retries': shared.maxRetriesSetting(),
    'retry.backoff.ms': shared.backoffSetting(),
  },
  (parsed, raw) => {
    const mode = parsed['pk.mode']
    const listed = parsed['pk.fields'].length
    return [
      ...shared.connectionProblems(parsed, raw),
      ...shared.broken([
        [
          mode === 'none' && parsed['insert.mode'] !== 'insert',
          'pk.mode',
          `insert.mode=${parsed['insert.mode']} needs a pk.mode other than none.`,
        ],
        [
          mode !== 'record_key' && parsed['delete.enabled'],
          'delete.enabled',
          'delete.enabled needs pk.mode=record_key.',
        ],
        [
          mode === 'kafka' && listed !== 0 && listed !== 3,
          'pk.fields',
          'With pk.mode=kafka, pk.fields names the topic, partition and offset columns, or none.',
        ],
      ]),
    ]
  },
)

export const confluent: shared.Dialect<ConfigOf<typeof config>> = {
  name: 'io.confluent.connect.jdbc.JdbcSinkConnector',
  doc: "The Postgres sink, with the keys and defaults of Confluent's JDBC sink.",
  standsInForJava: true,
  config,
  options: (parsed, raw) => {
    const unit = parsed['timestamp.precision.mode'] === 'microseconds' ? 'Micro' : 'Nano'
    return {
      ...shared.sharedOptions(parsed, parsed['connection.user'], raw),
      tableNameFormat: parsed['table.name.format'],
      topicDots: 'separators',
      letterCase: parsed['quote.sql.identifiers'] === 'always' ? 'exact' : 'lower',
      insertMode: parsed['insert.mode'],
      keyMode: parsed['pk.mode'],
      keyFields: parsed['pk.fields'],
      deletes: parsed['delete.enabled'],
      truncates: false,
      createsTables: parsed['auto.create'],
      createsDebeziumTypes: false,
      addsColumns: parsed['auto.evolve'],
      includedFields: parsed['fields.whitelist'],
      timestampFields: new Map(
        parsed['timestamp.fields.list'].map((name) => [name, `io.debezium.time.${unit}Timestamp`]),
      ),
      stringValueColumn: parsed['string.output.value.column.name'],
      replacesNullWithDefault: parsed['replace.null.with.default'],
      wallClockZone: parsed['db.timezone'],
    }
  },
  retryPolicy: (parsed) => shared.retryPolicy(parsed['max.retries'], parsed['retry.backoff.ms'], JAVA_BACKOFF_MS),
}
