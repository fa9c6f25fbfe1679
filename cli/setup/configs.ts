// The two connector configs of a mirror. Each setting comes with what it is for.
import { createHash } from 'node:crypto'
import type { Address } from '../../connectors/postgres/database/address.ts'
import { quote, quoteTable, type QualifiedName } from '../../connectors/postgres/names.ts'
import { addressOf } from '../../connectors/postgres/verify/session.ts'
import { FatalError } from '../../sdk/index.ts'
import { LOOKUP_PATH } from './debezium-lookups.ts'
import type { Survey } from './survey.ts'

export interface Pipeline {
  /** Debezium's `topic.prefix`. */
  readonly prefix: string
  /** The name of the slot, and of the publication. */
  readonly slot: string
  readonly followsNewTables: boolean
}

export type Settings = readonly (readonly [purpose: string, settings: Readonly<Record<string, string>>])[]

const LARGEST_RECORD_BYTES = String(16 * 1024 * 1024)

export function pipelineFor(prefix: string, followsNewTables: boolean): Pipeline {
  if (!/^[\w.-]{1,200}$/.test(prefix)) {
    throw new FatalError(
      '--topic-prefix may have only letters, digits, dots, hyphens and underscores, and at most 200.',
    )
  }
  const plain = prefix.toLowerCase().replace(/\W/g, '_').slice(0, 44)
  const digest = plain === prefix ? '' : `_${createHash('sha256').update(prefix).digest('hex').slice(0, 8)}`
  return { prefix, slot: `penstock_${plain}${digest}`, followsNewTables }
}

export const configOf = (settings: Settings): Record<string, string> =>
  Object.fromEntries(settings.flatMap(([, some]) => Object.entries(some)))

/** One item of a list of Java patterns, in which a comma would be a separator. */
const pattern = (text: string): string =>
  text.replace(/[^\p{L}\p{N}_]/gu, (mark) => (mark === '.' ? '\\.' : `\\x{${mark.codePointAt(0)?.toString(16) ?? ''}}`))

const tablePattern = ({ schema, name }: QualifiedName): string => pattern(`${schema}.${name}`)

/** The one that this command has logged in with. */
const passwordOf = ({ password }: Address): string | undefined => password ?? process.env.PGPASSWORD

const present = (settings: Record<string, string | undefined>): Record<string, string> =>
  Object.fromEntries(Object.entries(settings).filter((entry): entry is [string, string] => entry[1] !== undefined))

function parentOverrides({ tables }: Survey): Settings {
  const parents = tables.filter(({ hasHeirs }) => hasHeirs)
  if (parents.length === 0) return []
  const key = 'snapshot.select.statement.overrides'
  const id = (table: QualifiedName): string =>
    [table.schema, table.name].map((part) => (/^\w+$/.test(part) ? part : quote(part))).join('.')
  const queries = parents.map((table) => [`${key}.${id(table)}`, `SELECT * FROM ONLY ${quoteTable(table)}`] as const)
  return [
    [
      "a parent's snapshot leaves out its heirs' rows",
      { [key]: parents.map(id).join(), ...Object.fromEntries(queries) },
    ],
  ]
}

/** Gives what to write in the place of a secret, and is told the name of a variable for it. */
export type Secret = (value: string | undefined, variable: string) => string | undefined

export function sourceSettings(survey: Survey, { prefix, slot }: Pipeline, address: Address, secret: Secret): Settings {
  const [server] = address.servers
  const snapshot = [
    ...survey.tables.filter(({ partitionKey }) => partitionKey === null),
    { schema: 'penstock', name: 'log' },
  ]
  // The structured mode takes more room, and only it keeps an offset.
  const hasTimetz = survey.tables.some(({ columns }) =>
    columns.some(({ base }) => base.name === 'timetz' && !base.isArray),
  )
  const json = 'org.apache.kafka.connect.json.JsonConverter'
  const converter = (part: string): Record<string, string> => ({
    [`${part}.converter`]: json,
    [`${part}.converter.schemas.enable`]: 'true',
    [`${part}.converter.replace.null.with.default`]: 'false',
  })
  return [
    [
      'where the source is',
      present({
        'connector.class': 'io.debezium.connector.postgresql.PostgresConnector',
        'database.hostname': server?.host,
        'database.port': String(server?.port),
        'database.dbname': survey.database,
        'database.user': survey.user.name,
        'database.password': secret(passwordOf(address), 'SOURCE_PASSWORD'),
        'database.sslmode': address.sslMode,
        'database.channelBinding': address.channelBinding === 'require' ? 'require' : undefined,
        'database.sslrootcert': address.ssl.rootCert,
        'database.sslcert': address.ssl.cert,
        'database.sslkey': address.ssl.key,
        'database.sslpassword': secret(address.ssl.password, 'SOURCE_SSL_PASSWORD'),
        'topic.prefix': prefix,
      }),
    ],
    [
      'the publication of source.sql decides which tables are sent',
      {
        'plugin.name': 'pgoutput',
        'slot.name': slot,
        'publication.name': slot,
        'publication.autocreate.mode': 'disabled',
      },
    ],
    [
      'the snapshot has each row once, and partitions travel by themselves',
      { 'snapshot.include.collection.list': snapshot.map(tablePattern).join(), 'publish.via.partition.root': 'false' },
    ],
    ...parentOverrides(survey),
    ['transactions stay whole', { 'provide.transaction.metadata': 'true' }],
    [
      'truncates are sent, and a delete needs no tombstone',
      { 'skipped.operations': 'none', 'tombstones.on.delete': 'false' },
    ],
    ["a NULL stays NULL, whatever its column's default", { ...converter('key'), ...converter('value') }],
    [
      'numbers keep NaN and infinities, and intervals their months and days',
      { 'decimal.handling.mode': 'string', 'interval.handling.mode': 'string' },
    ],
    [
      'times keep every digit, and a timetz its offset',
      { 'time.precision.mode': hasTimetz ? 'structured' : 'adaptive' },
    ],
    [
      'columns of types that Debezium does not know are sent, with the name of their type',
      { 'include.unknown.datatypes': 'true', 'column.propagate.source.type': '.*' },
    ],
    [
      'a value that cannot be converted stops Debezium, and does not turn into NULL',
      { 'event.converting.failure.handling.mode': 'fail' },
    ],
    [
      'the slot moves on while the tables are quiet',
      { 'heartbeat.interval.ms': '10000', 'heartbeat.action.query': `SELECT penstock.heartbeat('${prefix}')` },
    ],
    ['each row is read by the columns that it was written with, and arrays are sent as their text', LOOKUP_PATH],
    ['logical messages, which any role can write, stay out of the stream', { 'message.prefix.exclude.list': '.*' }],
    [
      'snapshots can be asked for by a signal, also beside the table that PostGIS has',
      {
        'signal.data.collection': 'penstock.signal',
        // If it leaves one table out, Debezium looks for each of the others by itself when it starts, and finds none.
        'table.ignore.builtin': 'false',
        'schema.exclude.list': 'pg_.*,information_schema',
      },
    ],
    [
      'one topic with one partition keeps the order, whatever tables come and go',
      {
        transforms: 'route',
        'transforms.route.type': 'org.apache.kafka.connect.transforms.RegexRouter',
        'transforms.route.regex': `${pattern(prefix)}\\..*`,
        'transforms.route.replacement': `${prefix}.all`,
        'topic.creation.default.partitions': '1',
        'topic.creation.default.replication.factor': '-1',
        'topic.creation.default.cleanup.policy': 'delete',
      },
    ],
    [
      'changes leave soon, take little room, and may be 16 MB each',
      {
        'poll.interval.ms': '100',
        'producer.override.compression.type': 'lz4',
        'producer.override.batch.size': '262144',
        'producer.override.max.request.size': LARGEST_RECORD_BYTES,
        'topic.creation.default.max.message.bytes': LARGEST_RECORD_BYTES,
      },
    ],
  ]
}

const SECRET_PARAMETER = /([?&]sslpassword=)([^&]*)|[?&]password=[^&]*/gi

export function sinkSettings(survey: Survey, { prefix }: Pipeline, url: string, secret: Secret): Settings {
  const bare = url
    .trim()
    .replace(/^([^/]*\/\/)[^/?]*@/, '$1')
    .replace(SECRET_PARAMETER, (all, key?: string, value?: string) =>
      key === undefined ? all.charAt(0) : `${key}${secret(value, 'COPY_SSL_PASSWORD') ?? ''}`,
    )
  return [
    [
      'where the copy is',
      present({
        'connector.class': 'PostgresSink',
        'connection.url': bare.replace(/([?&])&+/g, '$1').replace(/[?&]$/, ''),
        'connection.user': survey.user.name,
        'connection.password': secret(passwordOf(addressOf(url)), 'COPY_PASSWORD'),
        'checkpoint.table': 'penstock.checkpoints',
      }),
    ],
    [
      'whole transactions, in commit order',
      {
        topics: `${prefix}.all`,
        'transaction.topic': `${prefix}.all`,
        'key.converter': 'JsonConverter',
        'key.converter.schemas.enable': 'true',
        'value.converter': 'JsonConverter',
        'value.converter.schemas.enable': 'true',
      },
    ],
    ['schema changes are followed, and verify, resync and cutover work', { 'mirror.prefix': prefix }],
  ]
}
