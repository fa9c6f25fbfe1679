import {
  boolean,
  changeSettings,
  compileJavaPattern,
  defineConfig,
  int,
  list,
  oneOf,
  string,
  type ConfigDefinition,
  type ConfigOf,
  type ConfigProblem,
  type RawConfig,
} from '../../sdk/index.ts'
import { connectionProblems, connectionSettings } from './connection-config.ts'
import { checkedFamily, checkedTable, pairsOf, templateCheck } from './names.ts'

const MAX_INT = 2 ** 31 - 1

/** Each layout is a set of defaults for the other keys. */
const LAYOUTS: Readonly<Record<string, RawConfig>> = {
  archive: {},
  k2hb: {
    'table.renames': 'agent-core:agentToDoArchive=agent_core:agentToDo',
    'row.key': 'checksummed-id',
    'column.family': 'cf',
    'column.qualifier': 'record',
    'value.format': 'stamped',
    'version.source': 'body',
    'counter.enabled': 'false',
    'table.regions': '2',
    'table.region.replication': '3',
    'column.family.compression': 'GZ',
  },
  columns: {
    'row.key': 'converted',
    'column.family': 'cf',
    'value.format': 'columns',
    'counter.enabled': 'false',
    'column.family.max.versions': '1',
    'column.family.min.versions': '0',
  },
}

/** Makes a setting's check from a function that throws. */
function passes<T>(read: (value: T) => unknown): (value: T) => undefined {
  return (value) => void read(value)
}

function groupsProblem(pattern: string): string | undefined {
  compileJavaPattern(pattern)
  try {
    // The empty alternative always matches, so a missing group shows now.
    compileJavaPattern(`|${pattern}`).replaceFirst('', '$2')
    return undefined
  } catch {
    return 'The pattern needs two groups'
  }
}

export const settings = {
  ...connectionSettings,
  layout: oneOf(['archive', 'k2hb', 'columns'], {
    doc: "Defaults for the other keys. archive: every message as a version. k2hb: the layout of kafka-to-hbase's current code. columns: a column for each field, with deletes.",
    default: 'archive',
    importance: 'HIGH',
  }),
  'topic.pattern': string({
    doc: "A Java regular expression that is searched in the topic's name. Its two groups are `${database}` and `${collection}`.",
    default: String.raw`^\w+\.([-\w]+)\.([-.\w]+)$`,
    check: groupsProblem,
  }),
  'table.name.format': string({
    doc: 'The table, made with `${topic}`, `${prefix}` (the topic up to its first dot), `${database}` and `${collection}`. In the last three, `-` and `.` become `_`.',
    default: '${database}:${collection}',
    check: templateCheck(['topic', 'prefix', 'database', 'collection'], checkedTable),
  }),
  'table.renames': list({
    doc: '`from=to` pairs. `from` is a table name before `-` and `.` are replaced.',
    default: [],
    importance: 'LOW',
    check: passes((items) => pairsOf(items).map(([, table]) => checkedTable(table))),
  }),
  'row.key': oneOf(['raw', 'converted', 'checksummed-id'], {
    doc: "raw: the key's bytes in Kafka. converted: the key after converter and transforms. checksummed-id: the CRC-32 and JSON of the body's `message._id`.",
    default: 'raw',
  }),
  'row.key.definition': list({ doc: 'The fields of a converted key that make the row. By default all.', default: [] }),
  'row.key.delimiter': string({ doc: 'What stands between those fields.', default: '#' }),
  'column.family': string({
    doc: 'The family. It may use `${topic}`.',
    default: 'topic',
    check: templateCheck(['topic'], checkedFamily),
  }),
  'column.qualifier': string({
    doc: "A message's column, made with `${topic}`, `${table}`, `${partition}` and `${offset}`.",
    default: '${topic}',
    check: templateCheck(['topic', 'table', 'partition', 'offset']),
  }),
  'value.format': oneOf(['raw', 'json', 'stamped', 'columns'], {
    doc: "raw: the message's bytes in Kafka. json: the value after converter and transforms. stamped: the body with kafka-to-hbase's two added fields. columns: a column for each field.",
    default: 'raw',
  }),
  'version.source': oneOf(['record', 'body'], {
    doc: "A message's version. record: Kafka's timestamp. body: the date that kafka-to-hbase takes from the message.",
    default: 'record',
  }),
  'behavior.on.null.values': oneOf(['write', 'ignore', 'fail'], {
    doc: 'write: a tombstone is an empty version, or with a column for each field deletes the row. fail: it is a bad record.',
    default: 'write',
  }),
  'column.version': oneOf(['position', 'clock'], {
    doc: "The version of a change event's fields. position: its place in the source's log. clock: the time of writing, which a TTL needs. Where it has no value, only a table with a TTL gets `clock`. A table that has had positions keeps them.",
    default: null,
    importance: 'LOW',
  }),
  'column.encoding': oneOf(['text', 'binary'], {
    doc: "How a field's number or boolean is stored: as text, or as HBase's `Bytes.toBytes` writes it.",
    default: 'text',
  }),
  'column.nesting': oneOf(['json', 'family'], {
    doc: 'What a field that is a struct becomes: one column of JSON, or a family with a column for each of its fields.',
    default: 'json',
  }),
  ...changeSettings,
  'notes.table': string({
    doc: 'The table in which a column for each field keeps its notes on change events.',
    default: 'penstock:notes',
    importance: 'LOW',
    check: passes(checkedTable),
  }),
  'validation.schema': string({
    doc: 'Checks each message against a JSON Schema: `business`, `equality`, `audit`, or the path of a file.',
    default: null,
  }),
  'counter.enabled': boolean({ doc: "Keeps each topic's count of messages, and when the last came.", default: true }),
  'counter.table': string({
    doc: 'The table of the counts.',
    default: 'k2hb:ingest-topic',
    check: passes(checkedTable),
  }),
  'counter.family': string({ doc: 'Their family.', default: 'c', check: passes(checkedFamily) }),
  'counter.qualifier': string({ doc: 'Their column.', default: 'msg' }),
  'auto.create.tables': boolean({ doc: 'Creates missing tables and namespaces.', default: true }),
  'auto.create.column.families': boolean({ doc: 'Adds missing families to tables that exist.', default: true }),
  'table.regions': int({ doc: "A new table's regions, split evenly by two bytes.", default: 1, min: 1, max: 65_536 }),
  'table.region.replication': int({ doc: "A new table's replicas of each region.", default: 1, min: 1, max: 65_535 }),
  'column.family.max.versions': int({ doc: 'The most versions that a new family keeps.', default: MAX_INT, min: 1 }),
  'column.family.min.versions': int({ doc: 'The versions that it keeps past their TTL.', default: 1, min: 0 }),
  'column.family.ttl.seconds': int({ doc: 'How long it keeps a version. By default for ever.', default: null, min: 1 }),
  'column.family.compression': oneOf(['NONE', 'GZ', 'SNAPPY', 'LZ4', 'ZSTD'], {
    doc: "A new family's compression.",
    default: 'NONE',
  }),
}

export type HBaseConfig = ConfigOf<typeof settings>

const LEAVES_BYTES = /(?<!Event)Router$|(^|\.)Filter$|Headers?$|HeaderFrom|ExtractTopic|TombstoneHandler$/
const CHANGES_KEY = /\$Key$|ValueToKey$/

/** An archive stores Kafka's bytes, so a transform that masks a field would have no effect unless the user chooses. */
function ignoredTransforms(raw: RawConfig): ConfigProblem[] {
  return (raw.transforms?.split(',') ?? []).flatMap((alias) => {
    const type = raw[`transforms.${alias.trim()}.type`]?.trim()
    if (type === undefined || LEAVES_BYTES.test(type)) return []
    const [key, converted] = CHANGES_KEY.test(type) ? ['row.key', 'converted'] : ['value.format', 'json']
    const message = `The archive stores the bytes that Kafka holds, so the transform ${alias.trim()} would have no effect on them. Set ${key}=${converted} to store its result, or ${key}=raw to store the bytes.`
    return raw[key] === undefined ? [{ key, message }] : []
  })
}

export function problemsOf(config: HBaseConfig, raw: RawConfig): ConfigProblem[] {
  const problems = connectionProblems(config, raw)
  const refuse = (key: string, message: string): void => void problems.push({ key, message })
  if (config['column.family.min.versions'] > config['column.family.max.versions']) {
    refuse('column.family.min.versions', 'column.family.min.versions may not exceed column.family.max.versions.')
  }
  if (config['row.key.definition'].length > 0 && config['row.key'] !== 'converted') {
    refuse('row.key.definition', 'row.key.definition needs row.key=converted.')
  }
  if (config.layout === 'archive') problems.push(...ignoredTransforms(raw))
  if (config['value.format'] !== 'columns') return problems
  if (raw['version.source'] !== undefined) {
    refuse(
      'version.source',
      "With a column for each field, versions are the change's position or the time of writing. Remove version.source.",
    )
  }
  if (config['column.version'] === 'position' && config['column.family.ttl.seconds'] !== null) {
    refuse('column.version', 'A TTL needs column.version=clock.')
  }
  if (!raw.transforms && raw['value.converter']?.trim().endsWith('ByteArrayConverter') === true) {
    refuse('value.converter', 'A column for each field needs a value.converter that gives fields, and a key.converter.')
  }
  return problems
}

const checked = defineConfig(settings, problemsOf)

export const hbaseConfig: ConfigDefinition<HBaseConfig> = {
  settings,
  parse(raw) {
    const layout = Object.entries(LAYOUTS).find(([name]) => name === raw.layout?.trim().toLowerCase())
    return checked.parse({ ...layout?.[1], ...raw })
  },
}
