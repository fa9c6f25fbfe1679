// Settings and defaults that the three dialects have in common.
import {
  boolean,
  changeFormatSetting,
  int,
  keysUnder,
  long,
  messageOf,
  oneOf,
  prefixed,
  secret,
  string,
  UNAVAILABLE_VALUE,
  type ConfigDefinition,
  type ConfigProblem,
  type RawConfig,
  type RetryPolicy,
  type Setting,
} from '../../../sdk/index.ts'
import { parseAddress, type ConnectionSettings } from '../database/address.ts'
import { parseTableName } from '../names.ts'
import type { Options } from '../options.ts'

/** One way to configure the writer. */
export interface Dialect<Config> {
  readonly name: string
  readonly doc: string
  readonly standsInForJava: boolean
  readonly config: ConfigDefinition<Config>
  readonly aliases?: readonly string[]
  readonly impliedKeys?: (given: RawConfig) => RawConfig
  options(config: Config, raw: RawConfig): Options
  retryPolicy(config: Config): RetryPolicy
}

const DRIVER_PROPERTY = "Read as the URL's parameter of that name, unless the URL has it."

export function urlProblem(url: string): string | undefined {
  const scheme = /^(?:jdbc:([\w-]+):|([\w+-]+):\/\/)/i.exec(url)?.slice(1).join('')
  if (scheme && !/^postgres(ql)?$/i.test(scheme)) {
    return `Postgres is the only database that Penstock writes to, and this URL is for ${scheme}`
  }
  parseAddress({ url, user: null, password: null, properties: {} })
  return undefined
}

export const sharedSettings = {
  'connection.url': string({
    doc:
      'Where the database is, as `postgres://user:password@host:port/database` or `jdbc:postgresql://host:port/database`. ' +
      'It may list several hosts, and takes `sslmode`, `sslrootcert`, `sslcert`, `sslkey`, `sslpassword`, `require_auth`, `channel_binding`, ' +
      '`currentSchema` and `options` as parameters.',
    check: urlProblem,
  }),
  'connection.ssl': { ...prefixed({ secret: true, doc: DRIVER_PROPERTY }), isForeign: true as const },
  'connection.currentSchema': { ...string({ default: null, doc: DRIVER_PROPERTY }), isForeign: true as const },
  'connection.options': { ...string({ default: null, doc: DRIVER_PROPERTY }), isForeign: true as const },
  'connection.password': secret({
    default: null,
    importance: 'HIGH',
    doc: "The user's password, unless the URL has one.",
  }),
  ...changeFormatSetting,
  'checkpoint.table': string({
    default: 'penstock_checkpoints',
    doc:
      'The table, or `schema.table`, in which progress is committed together with the rows. It is created if it is ' +
      'missing. Connectors may share it.',
    check: (name) => void parseTableName(name),
  }),
  'unavailable.value.placeholder': string({
    default: UNAVAILABLE_VALUE,
    importance: 'LOW',
    doc: 'What the source sends for an unchanged TOAST value or LOB. The column then keeps the value that it has.',
    check: (text) => (/^(hex:([0-9a-f]{2})+$|(?!hex:).)/is.test(text) ? undefined : 'Expected text, or hex: and bytes'),
  }),
  'binary.handling.mode': oneOf(['bytes', 'base64', 'base64-url-safe', 'hex'], {
    default: 'bytes',
    importance: 'LOW',
    doc: 'As set on the source. Text for a `bytea` column is read as hex under `hex`, and otherwise as base64.',
  }),
  'decimal.handling.mode': oneOf(['precise', 'string', 'double'], {
    default: null,
    importance: 'LOW',
    doc: 'As set on the source. Unless it is set, a decimal that has two readings, or that may be text, is refused.',
  }),
  'time.precision.mode': oneOf(['adaptive', 'adaptive_time_microseconds', 'connect', 'microseconds', 'nanoseconds'], {
    default: null,
    importance: 'LOW',
    doc: 'As set on the source, for change events with no schema. Unless it is set, a time that has two readings is refused.',
  }),
  'nul.handling': oneOf(['fail', 'strip'], {
    default: 'fail',
    importance: 'LOW',
    doc: 'Postgres cannot store a zero character in text. `fail` makes such a record a bad one; `strip` removes the character.',
  }),
  'trim.sensitive.log': boolean({
    default: false,
    importance: 'LOW',
    doc: "Whether the values of a row are kept out of Postgres's errors.",
  }),
}

export function userSetting(...aliases: string[]): Setting<string | null> {
  return string({ default: null, importance: 'HIGH', aliases, doc: 'The database user, unless the URL names one.' })
}

export function maxRetriesSetting(): Setting<number | null> {
  return int({
    default: null,
    min: 0,
    doc: 'How many failed attempts in a row are tried again during an outage. Unless it is set, there is no limit.',
  })
}

export function backoffSetting(): Setting<number | null> {
  return long({
    default: null,
    min: 0,
    doc: 'The wait between attempts, in milliseconds. Unless it is set, the wait grows from a moment to a few seconds.',
  })
}

export function nullDefaultSetting(isDefault: boolean): Setting<boolean> {
  return boolean({
    default: isDefault,
    importance: 'LOW',
    doc: "Whether a null is written as the default of its field's schema. The converters have a setting of the same name.",
  })
}

export function zoneSetting(doc: string, ...aliases: string[]): Setting<string> {
  const check = (timeZone: string): undefined => {
    // It throws for a zone that it does not know.
    new Intl.DateTimeFormat('en-US', { timeZone }).format(0)
  }
  return string({ default: 'UTC', aliases, doc, check })
}

/** A key that names a Java class, of which we have the behaviour of the default alone. */
export function javaClassSetting(what: string, known: RegExp, ...aliases: string[]): Setting<string | null> {
  return string({
    default: null,
    aliases,
    importance: 'LOW',
    doc: `The Java class that ${what}. Only the default is accepted.`,
    check: (name) =>
      known.test(name) ? undefined : 'Java classes cannot be run here, so only the default is accepted',
  })
}

/** @param javaBackoffMs What the Java sink waits. A limit that the user set was chosen with that wait in mind. */
export function retryPolicy(maxRetries: number | null, backoff: number | null, javaBackoffMs?: number): RetryPolicy {
  const backoffMs = backoff ?? (maxRetries === null ? undefined : javaBackoffMs)
  return { ...(maxRetries !== null && { maxRetries }), ...(backoffMs !== undefined && { backoffMs }) }
}

type SharedConfig = {
  readonly [Key in keyof typeof sharedSettings]: (typeof sharedSettings)[Key] extends Setting<infer Type> ? Type : never
}

function connectionOf(config: SharedConfig, user: string | null, raw: RawConfig): ConnectionSettings {
  const given = { ...keysUnder(raw, 'hibernate.connection.'), ...keysUnder(raw, 'connection.') }
  const isForDriver = ([name]: [string, string]): boolean =>
    /^(ssl|gss|require_?(auth|ssl)$|channel_?binding$|socketFactory$|currentSchema$|options$)/i.test(name)
  const properties = Object.fromEntries(Object.entries(given).filter(isForDriver))
  return { url: config['connection.url'], user, password: config['connection.password'], properties }
}

/** Driver properties may stand outside the URL, as in `connection.sslmode`. */
export function connectionProblems(config: SharedConfig, raw: RawConfig): ConfigProblem[] {
  try {
    parseAddress(connectionOf(config, null, raw))
    return []
  } catch (error) {
    return [{ key: 'connection.url', message: `Invalid connection properties: ${messageOf(error)}` }]
  }
}

/** A problem for each rule that is broken. */
export function broken(
  rules: readonly (readonly [isBroken: boolean, key: string, message: string])[],
): ConfigProblem[] {
  return rules.filter(([isBroken]) => isBroken).map(([, key, message]) => ({ key, message }))
}

/** What follows from the shared settings, and what holds in a dialect that has no key for it. */
export function sharedOptions(config: SharedConfig, user: string | null, raw: RawConfig): Omit<Options, DialectOption> {
  return {
    connection: connectionOf(config, user, raw),
    checkpointTable: config['checkpoint.table'],
    placeholder: config['unavailable.value.placeholder'],
    binaryText: config['binary.handling.mode'] === 'hex' ? 'hex' : 'base64',
    stripsNul: config['nul.handling'] === 'strip',
    tablesByTopic: new Map(),
    normalizesTableNames: false,
    changeFormat: config['change.format'],
    decimalMode: config['decimal.handling.mode'],
    timeMode: config['time.precision.mode'],
    isReplica: false,
    followsDrift: false,
    firesTriggers: true,
    snapshotScope: null,
    coercesValues: true,
    createsNotNull: true,
    createsDebeziumTypes: true,
    widensColumns: false,
    dropsColumns: false,
    softDeletes: false,
    includedFields: [],
    excludedFields: [],
    timestampFields: new Map(),
    stringValueColumn: null,
    replacesNullWithDefault: false,
    wallClockZone: 'UTC',
    sessionZone: 'UTC',
    showsValues: !config['trim.sensitive.log'],
    outbox: null,
  }
}

type DialectOption =
  | 'tableNameFormat'
  | 'topicDots'
  | 'letterCase'
  | 'insertMode'
  | 'keyMode'
  | 'keyFields'
  | 'deletes'
  | 'truncates'
  | 'createsTables'
  | 'addsColumns'
