import {
  boolean,
  defineConfig,
  list,
  long,
  messageOf,
  oneOf,
  prefixed,
  string,
  type ConfigOf,
  type ConfigProblem,
  type RawConfig,
} from '../../../sdk/index.ts'
import { tableFormatProblem } from '../encode/table-name.ts'
import { historyOptions, historyProblems, historySettings } from '../history/settings.ts'
import type { OutboxOptions } from '../options.ts'
import { parseScript } from '../outbox/script.ts'
import { addressRules, cloudDefaults, cloudOptions, cloudSettings } from './cloud.ts'
import { confluentRules } from './confluent-keys.ts'
import { mirrorOptions, mirrorProblems, mirrorSettings } from './mirror.ts'
import * as shared from './shared.ts'

const WEEK_MS = 7 * 24 * 3_600_000

function scriptProblems(scripts: RawConfig): ConfigProblem[] {
  return Object.entries(scripts).flatMap(([type, script]) => {
    try {
      parseScript(script)
      return []
    } catch (error) {
      return [{ key: `outbox.sql.${type}`, message: `Invalid SQL in outbox.sql.${type}: ${messageOf(error)}` }]
    }
  })
}

const config = defineConfig(
  {
    ...shared.sharedSettings,
    'connection.user': shared.userSetting('connection.username'),
    'table.name.format': string({
      default: null,
      doc:
        "A table's name, or `schema.table`, made of text and `${topic}`, `${source.name}`, `${source.connector}`, " +
        '`${source.db}`, `${source.schema}` and `${source.table}`. Unless it is set, a change event goes to the table ' +
        "with its source table's name and any other record to the table with its topic's name, and two sources that " +
        "come to one name fail the task. A Postgres source's schemas other than `public` are kept.",
      check: tableFormatProblem,
    }),
    'insert.mode': oneOf(['upsert', 'insert', 'update'], {
      default: 'upsert',
      doc:
        '`upsert` updates the row with the same key or else inserts one, `insert` always inserts, and `update` ' +
        'ignores rows that the table lacks.',
    }),
    'primary.key.fields': list({
      aliases: ['pk.fields'],
      default: [],
      doc:
        'The key of tables that have no primary key or do not exist yet. `field` holds for every table, and ' +
        "`table:field` for one. Unless it is set, the fields of the record's key are used.",
    }),
    'delete.enabled': boolean({ default: true, doc: 'Whether delete events and tombstones delete their rows.' }),
    'truncate.enabled': boolean({ default: true, doc: 'Whether a truncate event empties its table.' }),
    'auto.create': boolean({ default: true, doc: 'Whether a missing table is created. If not, the task fails.' }),
    'auto.evolve': boolean({
      default: true,
      doc:
        "Whether missing columns are added, and columns are widened to what the record's schema declares. If not, a " +
        'record with a field that has no column is a bad record.',
    }),
    'auto.drop': boolean({
      default: false,
      doc:
        "Whether a column is dropped once the schema of its table's change events lacks it. That includes columns that " +
        'only the target ever had. It needs `transaction.topic`, since only that puts the events in order.',
    }),
    'triggers.fire': boolean({
      default: false,
      doc:
        "Whether change events fire the target's triggers, rules and foreign keys. What those did at the source is in " +
        'the events already, so set it only for triggers that the source does not have.',
    }),
    'snapshot.scope': oneOf(['whole', 'partial'], {
      default: null,
      doc:
        'What a snapshot covers when its table has rows already. After a `whole` one, the rows that it left out are ' +
        'deleted; after a `partial` one they stay. Unless it is set, the task fails and asks.',
    }),
    'inexact.value.handling': oneOf(['fail', 'coerce'], {
      default: 'fail',
      importance: 'LOW',
      doc:
        'For a value that its column would change, as by rounding it. `fail` makes the record a bad one, unless the ' +
        'column can be widened. `coerce` stores what Postgres makes of it.',
    }),
    'field.include.list': list({
      aliases: ['fields.whitelist'],
      default: [],
      doc: 'The fields to write, each as `field` or `topic:field`. Unless it is set, all are. Key fields always are.',
    }),
    'field.exclude.list': list({ default: [], doc: 'Fields to leave out, each as `field` or `topic:field`.' }),
    'replace.null.with.default': shared.nullDefaultSetting(false),
    'max.retries': shared.maxRetriesSetting(),
    'retry.backoff.ms': shared.backoffSetting(),
    'outbox.sql.': prefixed({
      doc:
        'Followed by an event type: the SQL statements that apply such an event, between semicolons. `:name` and ' +
        '`:name.inner` stand for values of the payload, and `:name?` for one that may be absent. Empty SQL ignores the ' +
        'type. With any of these keys every record is an outbox event, and the settings for tables do not apply.',
    }),
    'outbox.type.header': string({ default: 'eventType', doc: "The header that holds an outbox event's type." }),
    'outbox.type.field': string({
      default: null,
      doc: "The field of the value that holds an outbox event's type. If it is set, the header is not used.",
    }),
    'outbox.id.header': string({
      default: 'id',
      importance: 'LOW',
      doc: "The header that holds an outbox event's id. An event whose id was seen before is dropped.",
    }),
    'outbox.id.retention.ms': long({
      default: WEEK_MS,
      min: -1,
      importance: 'LOW',
      doc: 'How long the id of an applied outbox event is remembered. -1 is for ever.',
    }),
    ...historySettings,
    ...mirrorSettings,
    ...cloudSettings,
  },
  (parsed, raw) => [
    ...shared.connectionProblems(parsed, raw),
    ...scriptProblems(parsed['outbox.sql.']),
    ...historyProblems(parsed, raw),
    ...mirrorProblems(parsed, raw),
    ...shared.broken([
      ...addressRules(raw),
      ...confluentRules(parsed, parsed['pk.mode'], parsed['primary.key.fields']),
      [parsed['auto.drop'] && !raw['transaction.topic']?.trim(), 'auto.drop', 'auto.drop needs transaction.topic.'],
    ]),
  ],
)

type Config = ConfigOf<typeof config>

function outboxOptions(parsed: Config): OutboxOptions | null {
  if (Object.keys(parsed['outbox.sql.']).length === 0) return null
  return {
    statements: parsed['outbox.sql.'],
    typeHeader: parsed['outbox.type.header'],
    typeField: parsed['outbox.type.field'],
    idHeader: parsed['outbox.id.header'],
    idRetentionMs: parsed['outbox.id.retention.ms'],
  }
}

export const native: shared.Dialect<Config> = {
  name: 'PostgresSink',
  doc: 'Applies change events, plain records or outbox events to Postgres, exactly once.',
  standsInForJava: false,
  config,
  impliedKeys: cloudDefaults,
  options: (parsed, raw) => ({
    ...shared.sharedOptions(parsed, parsed['connection.user'], raw),
    tableNameFormat: parsed['table.name.format'],
    topicDots: 'kept',
    letterCase: 'flexible',
    insertMode: parsed['insert.mode'],
    keyMode: 'table',
    keyFields: parsed['primary.key.fields'],
    deletes: parsed['delete.enabled'],
    truncates: parsed['truncate.enabled'],
    createsTables: parsed['auto.create'],
    createsNotNull: false,
    addsColumns: parsed['auto.evolve'],
    widensColumns: parsed['auto.evolve'],
    dropsColumns: parsed['auto.drop'],
    isReplica: outboxOptions(parsed) === null,
    followsDrift: true,
    firesTriggers: parsed['triggers.fire'],
    snapshotScope: parsed['snapshot.scope'],
    coercesValues: parsed['inexact.value.handling'] === 'coerce',
    includedFields: parsed['field.include.list'],
    excludedFields: parsed['field.exclude.list'],
    replacesNullWithDefault: parsed['replace.null.with.default'],
    outbox: outboxOptions(parsed),
    ...cloudOptions(parsed, raw),
    ...historyOptions(parsed),
    ...mirrorOptions(parsed),
  }),
  retryPolicy: (parsed) => shared.retryPolicy(parsed['max.retries'], parsed['retry.backoff.ms']),
}
