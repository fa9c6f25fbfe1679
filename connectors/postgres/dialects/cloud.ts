// `PostgresSink` is also the name of Confluent Cloud's sink, so it takes that sink's keys.
import { harmlessKeys, int, oneOf, refusedKeys, string, type ConfigOf, type RawConfig } from '../../../sdk/index.ts'
import type { Options } from '../options.ts'
import { KEY_MODES, stringColumnSetting, timeOptions, timeSettings } from './confluent-keys.ts'

const ADDRESS_KEYS = ['connection.host', 'connection.port', 'db.name', 'ssl.mode'] as const

const CLOUD_DEFAULTS: RawConfig = {
  'table.name.format': '${topic}',
  'quote.sql.identifiers': 'always',
  'insert.mode': 'insert',
  'pk.mode': 'none',
  'delete.enabled': 'false',
  'truncate.enabled': 'false',
  'auto.create': 'false',
  'auto.evolve': 'false',
  'string.output.value.column.name': 'record_value',
}

export const cloudSettings = {
  'connection.host': string({
    default: null,
    importance: 'LOW',
    doc: `The server, in the place of \`connection.url\`. A config with it gets Confluent Cloud's defaults: ${Object.entries(
      CLOUD_DEFAULTS,
    )
      .map(([key, value]) => `\`${key}=${value}\``)
      .join(', ')}.`,
    check: (host) => (/^[\w.:-]+$/.test(host) ? undefined : 'Expected the name or the address of a host'),
  }),
  'connection.port': int({ default: null, min: 1, max: 65_535, importance: 'LOW', doc: 'The port of that server.' }),
  'db.name': string({ default: null, importance: 'LOW', doc: 'The database on that server.' }),
  'ssl.mode': string({ default: null, importance: 'LOW', doc: 'The `sslmode` for that server.' }),
  'pk.mode': oneOf(KEY_MODES, {
    default: null,
    importance: 'LOW',
    doc: "Where a row's key comes from, whatever the table's primary key is.",
  }),
  'quote.sql.identifiers': oneOf(['always', 'never'], {
    default: null,
    importance: 'LOW',
    doc: 'With `always` names keep their capitals, and with `never` they are in lower case. Unless it is set, either spelling is found.',
  }),
  'string.output.value.column.name': stringColumnSetting(null),
  ...timeSettings,
  ...harmlessKeys(['batch.sizes'], 'A batch is whatever is ready.'),
  ...refusedKeys(
    ['ssl.rootcertfile', 'ssl.clientcertfile', 'ssl.clientkeyfile'],
    'Put the file on every worker, and give its path in connection.sslrootcert, connection.sslcert or connection.sslkey.',
  ),
  ...refusedKeys(['authentication.method'], 'Use connection.user and connection.password.', 'Password'),
}

function cloudUrl(raw: RawConfig): string | null {
  const [host, port, database = '', sslMode] = ADDRESS_KEYS.map((key) => raw[key]?.trim())
  if (!host) return null
  const server = `${host.includes(':') ? `[${host}]` : host}${port ? `:${port}` : ''}`
  return `postgres://${server}/${encodeURIComponent(database)}${sslMode ? `?sslmode=${encodeURIComponent(sslMode)}` : ''}`
}

/** Only Confluent Cloud's configs name a host and no URL. */
export function cloudDefaults(given: RawConfig): RawConfig {
  const url = cloudUrl(given)
  return url === null || 'connection.url' in given ? {} : { ...CLOUD_DEFAULTS, 'connection.url': url }
}

function isFromCloud(raw: RawConfig): boolean {
  return raw['connection.url'] === cloudUrl(raw)
}

/** Beside a URL, which could name another server, these keys would be ignored. */
export function addressRules(raw: RawConfig): (readonly [boolean, string, string])[] {
  return ADDRESS_KEYS.map((key) => [
    Boolean(raw[key]?.trim()) && !isFromCloud(raw),
    key,
    `${key} does not go with connection.url. Put it in the URL.`,
  ])
}

export function cloudOptions(config: ConfigOf<typeof cloudSettings>, raw: RawConfig): Partial<Options> {
  const { 'pk.mode': keyMode, 'quote.sql.identifiers': quoting } = config
  return {
    ...timeOptions(config),
    stringValueColumn: config['string.output.value.column.name'],
    ...(keyMode !== null && { keyMode }),
    ...(quoting !== null && { letterCase: quoting === 'always' ? 'exact' : 'lower' }),
    ...(isFromCloud(raw) && { topicDots: 'separators' }),
  }
}
