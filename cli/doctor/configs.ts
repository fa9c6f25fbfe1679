// What the two connectors' configs, Debezium's version and the topics' settings say. It holds for every kind of source.
import type { RawConfig } from '../../sdk/index.ts'
import { LOOKUP_PATH } from '../setup/debezium-lookups.ts'
import { error, someOf, warning, type Finding } from './finding.ts'

const DAY_MS = 86_400_000

export interface Topic {
  readonly name: string
  readonly partitions: number
  readonly settings: Readonly<Record<string, string>>
}

export const settingOf = (config: RawConfig, key: string, usual: string = ''): string => config[key]?.trim() || usual

const reader =
  (config: RawConfig) =>
  (key: string, usual: string = ''): string =>
    settingOf(config, key, usual).toLowerCase()

export const listOf = (config: RawConfig, key: string): string[] =>
  settingOf(config, key)
    .split(',')
    .map((item) => item.trim())
    .filter(Boolean)

/** Such as `postgresql`, `mysql`, `mariadb`, `oracle` or `sqlserver`. */
export function kindOf(source: RawConfig): string | undefined {
  const name = /(?:^|\.)(postgres|mysql|mariadb|oracle|sqlserver)(?:connector)?$/i.exec(
    settingOf(source, 'connector.class'),
  )
  return name?.[1]?.toLowerCase()
}

function converterFindings(source: RawConfig): Finding[] {
  const get = reader(source)
  const converter = get('value.converter')
  const problem = 'A NULL in a column that has a default is sent as that default.'
  if (converter === '') {
    const cure = 'Set value.converter on the source, and value.converter.replace.null.with.default=false.'
    return warning(true, `Unless Debezium's worker says otherwise: ${problem}`, cure)
  }
  const [key, right] = converter.includes('json.jsonconverter')
    ? ['value.converter.replace.null.with.default', 'false']
    : ['value.converter.ignore.default.for.nullables', 'true']
  return [
    ...error(
      /json\.jsonconverter|confluent/.test(converter) && get(key) !== right,
      problem,
      `Set ${key}=${right} on the source.`,
    ),
    ...warning(
      get('value.converter.schemas.enable') === 'false',
      'The records carry no schemas, so the sink cannot see a change of type.',
      'Set value.converter.schemas.enable=true on both connectors.',
    ),
  ]
}

function ownFindings(source: RawConfig): Finding[] {
  const get = reader(source)
  const set = (setting: string): string => `Set ${setting} on the source.`
  const intervals = warning(
    get('interval.handling.mode') !== 'string',
    'Intervals lose their months and days.',
    set('interval.handling.mode=string'),
  )
  const heartbeats = warning(
    !(Number(get('heartbeat.interval.ms')) > 0),
    "While the captured tables are quiet, Debezium's position in the log stands still.",
    set('heartbeat.interval.ms=10000'),
  )
  switch (kindOf(source)) {
    case 'postgres':
      return [
        ...intervals,
        ...heartbeats,
        ...warning(
          get('decimal.handling.mode', 'precise') === 'precise',
          'A numeric NaN or infinity is sent as NULL.',
          set('decimal.handling.mode=string'),
        ),
        ...warning(
          get('include.unknown.datatypes') !== 'true',
          'Columns of types that Debezium does not know are left out.',
          set('include.unknown.datatypes=true'),
        ),
      ]
    case 'mysql':
    case 'mariadb':
      return [
        ...heartbeats,
        ...warning(
          get('bigint.unsigned.handling.mode') !== 'precise',
          'A BIGINT UNSIGNED of 2^63 or more is sent as a negative number.',
          set('bigint.unsigned.handling.mode=precise'),
        ),
      ]
    case 'oracle':
      return [
        ...intervals,
        ...heartbeats,
        ...warning(get('lob.enabled') !== 'true', 'CLOB, BLOB and XML values are not sent.', set('lob.enabled=true')),
        ...['log.mining.transaction.retention.ms', 'log.mining.buffer.transaction.events.threshold'].flatMap((key) =>
          error(Number(get(key)) > 0, `Transactions that pass ${key} are discarded.`, set(`${key}=0`)),
        ),
      ]
    case 'sqlserver':
      return warning(
        !['snapshot', 'exclusive', 'repeatable_read'].includes(get('snapshot.isolation.mode', 'repeatable_read')),
        'The snapshot is not of one moment, and may hold rows that were never committed.',
        set('snapshot.isolation.mode=snapshot'),
      )
    default:
      return []
  }
}

export function sourceFindings(source: RawConfig): Finding[] {
  const get = reader(source)
  const set = (setting: string): string => `Set ${setting} on the source.`
  const skipped = get('skipped.operations', 't').split(/\s*,\s*/)
  // SQL Server allows no truncate of a table that is captured.
  const operations = {
    c: 'inserts',
    u: 'updates',
    d: 'deletes',
    ...(kindOf(source) !== 'sqlserver' && { t: 'truncates' }),
  }
  const lost = Object.entries(operations).flatMap(([letter, name]) => (skipped.includes(letter) ? name : []))
  const skipping = ['event.processing.failure.handling.mode', 'inconsistent.schema.handling.mode']
  const transforms = listOf(source, 'transforms').map((alias) => settingOf(source, `transforms.${alias}.type`))
  return [
    ...error(
      get('provide.transaction.metadata') !== 'true',
      'The source does not say where its transactions begin and end.',
      set('provide.transaction.metadata=true'),
    ),
    ...error(lost.length > 0, `The source does not send ${lost.join(' or ')}.`, set('skipped.operations=none')),
    ...converterFindings(source),
    ...error(
      get('decimal.handling.mode') === 'double',
      'Decimals are rounded to floats.',
      set('decimal.handling.mode=string'),
    ),
    ...error(
      get('time.precision.mode') === 'connect',
      'Times are cut to milliseconds.',
      'Remove time.precision.mode from the source.',
    ),
    ...warning(
      get('event.converting.failure.handling.mode') !== 'fail',
      'A value that Debezium cannot convert is sent as NULL.',
      set('event.converting.failure.handling.mode=fail'),
    ),
    ...skipping.flatMap((key) =>
      error(get(key, 'fail') !== 'fail', `With ${key}=${get(key)}, the source leaves out events.`, set(`${key}=fail`)),
    ),
    ...error(
      get('errors.tolerance') === 'all',
      'The source drops the records that it fails on.',
      set('errors.tolerance=none'),
    ),
    ...warning(
      /^(no_data|never|schema_only)$/.test(get('snapshot.mode')),
      'The source takes no snapshot, so rows that never change are not sent.',
      'Load the copy in another way, or set snapshot.mode=initial on a new source.',
    ),
    ...Object.keys(source)
      .filter((key) => /^column\.(exclude\.list|include\.list|mask\.|truncate\.)/.test(key))
      .flatMap((key) =>
        warning(true, `${key} leaves out or changes values.`, 'Remove it from the source, unless that is meant.'),
      ),
    ...error(
      transforms.some((type) => /debezium\.transforms\.(Filter|ExtractNewRecordState)$/.test(type)),
      "A transform of the source drops events or their transaction's id, so transactions never complete.",
      'Move the transform to the sink.',
    ),
    ...ownFindings(source),
  ]
}

export function versionFindings(source: RawConfig, version: string): Finding[] {
  const [major = 0, minor = 0] = version.split('.').map(Number)
  const isBefore = (wanted: number): boolean => major * 100 + minor < wanted
  const cure = 'Upgrade Debezium to 3.7 or later.'
  if (kindOf(source) === 'postgres' && isBefore(307)) {
    return warning(true, `Debezium ${version} can lose rows when it restarts, as in the middle of a COPY.`, cure)
  }
  if (kindOf(source) === 'sqlserver' && isBefore(305)) {
    return warning(
      true,
      `Debezium ${version} ends a transaction only when the next begins, so the last one waits.`,
      cure,
    )
  }
  return warning(isBefore(304), `Debezium ${version} does not mark what it sends again after a restart.`, cure)
}

export function sinkFindings(sink: RawConfig): Finding[] {
  const get = reader(sink)
  const isJava = /jdbcsinkconnector$/.test(get('connector.class'))
  const set = (setting: string): string => `Set ${setting} on the sink.`
  const isOff = (key: string): boolean => get(key, String(!isJava)) !== 'true'
  return [
    ...warning(
      get('transaction.topic') === '',
      'The sink does not keep transactions whole or in order.',
      "Set transaction.topic on the sink to the source's transaction topic.",
    ),
    ...error(isOff('delete.enabled'), 'The sink ignores deletes.', set('delete.enabled=true')),
    ...error(isOff('truncate.enabled'), 'The sink ignores truncates.', set('truncate.enabled=true')),
    ...error(
      get('insert.mode', isJava ? 'insert' : 'upsert') !== 'upsert',
      'The sink cannot both insert and update rows.',
      set('insert.mode=upsert'),
    ),
    ...error(
      get('replace.null.with.default') === 'true',
      'The sink turns NULLs into defaults.',
      set('replace.null.with.default=false'),
    ),
    ...warning(
      get('errors.tolerance') === 'all',
      'The sink leaves out what it cannot write.',
      set('errors.tolerance=none'),
    ),
    ...warning(
      get('nul.handling') === 'strip',
      'The sink removes zero characters from text.',
      'Remove nul.handling from the sink.',
    ),
    ...warning(
      get('inexact.value.handling') === 'coerce',
      'The sink stores values that its columns round or cut.',
      'Remove inexact.value.handling from the sink.',
    ),
    ...warning(
      get('transaction.skip') !== '',
      'The sink has been told to skip transactions.',
      'Run penstock verify --repair, and remove transaction.skip from the sink.',
    ),
  ]
}

/** Whether the two fit together. */
export function pairFindings(source: RawConfig, sink: RawConfig): Finding[] {
  const prefix = settingOf(source, 'topic.prefix')
  const written = `${prefix}.${settingOf(source, 'topic.transaction', 'transaction')}`
  const [read, mirrored] = [settingOf(sink, 'transaction.topic'), settingOf(sink, 'mirror.prefix', prefix)]
  const placeholder = (config: RawConfig): string =>
    settingOf(config, 'unavailable.value.placeholder', '__debezium_unavailable_value')
  return [
    ...error(
      read !== '' && read !== written && listOf(source, 'transforms').length === 0,
      `The sink reads transactions from ${read}, but the source writes them to ${written}.`,
      `Set transaction.topic=${written} on the sink.`,
    ),
    ...error(
      mirrored !== prefix,
      `The sink mirrors ${mirrored}, but the source's prefix is ${prefix}.`,
      `Set mirror.prefix=${prefix} on the sink.`,
    ),
    ...error(
      settingOf(sink, 'mirror.prefix') !== '' && /^(always|when_needed)$/i.test(settingOf(source, 'snapshot.mode')),
      'A mirror ignores later snapshots, so they cannot make up for a slot that was lost.',
      'Remove snapshot.mode from the source.',
    ),
    ...Object.entries(LOOKUP_PATH).flatMap(([key, path]) =>
      error(
        settingOf(sink, 'mirror.prefix') !== '' && settingOf(source, key) !== path,
        'Debezium reads old rows by later columns, and changes arrays.',
        `Set ${key}=${path} on the source.`,
      ),
    ),
    ...error(
      placeholder(source) !== placeholder(sink),
      "The sink would store the source's placeholder for an unchanged value.",
      'Give both connectors the same unavailable.value.placeholder.',
    ),
  ]
}

export function topicFindings(topics: readonly Topic[], sink: RawConfig): Finding[] {
  const transactionTopic = topics.find(({ name }) => name === settingOf(sink, 'transaction.topic'))
  const isSeparate = topics.length > 1
  const where = (test: (settings: Topic['settings']) => boolean): string[] =>
    topics.filter(({ settings }) => test(settings)).map(({ name }) => name)
  const compacted = where((settings) => settings['cleanup.policy']?.includes('compact') ?? false)
  const brief = where(({ 'retention.ms': ms }) => Number(ms) >= 0 && Number(ms) < DAY_MS)
  const bounded = where(({ 'retention.bytes': bytes }) => Number(bytes) >= 0)
  const restamped = where((settings) => settings['message.timestamp.type'] === 'LogAppendTime')
  return [
    ...(settingOf(sink, 'transaction.topic') === '' ? warning : error)(
      compacted.length > 0,
      `Compaction removes changes from ${someOf(compacted)}, and their transactions can then never complete.`,
      'Set cleanup.policy=delete on those topics.',
    ),
    ...warning(
      brief.length > 0,
      `Kafka keeps the records of ${someOf(brief)} for less than a day.`,
      'Raise retention.ms beyond the longest outage that the sink may have.',
    ),
    ...warning(
      bounded.length > 0,
      `One large load can push unread records out of ${someOf(bounded)}.`,
      'Set retention.bytes=-1 on those topics.',
    ),
    ...warning(
      isSeparate && restamped.length > 0,
      `The broker replaces the source's timestamps in ${someOf(restamped)}.`,
      'Set message.timestamp.type=CreateTime on those topics.',
    ),
    ...error(
      isSeparate && (transactionTopic?.partitions ?? 1) > 1,
      `${transactionTopic?.name ?? ''} has several partitions, so it gives no commit order.`,
      "Create a topic with one partition, and name it in the source's topic.transaction and the sink's transaction.topic.",
    ),
  ]
}
