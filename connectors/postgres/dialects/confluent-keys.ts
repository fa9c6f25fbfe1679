// The keys of Confluent's JDBC sink that Confluent Cloud's PostgresSink has too.
import { harmlessKeys, list, oneOf, refusedKeys, string, type ConfigOf } from '../../../sdk/index.ts'
import type { Options } from '../options.ts'
import { zoneSetting } from './shared.ts'

export const KEY_MODES = ['none', 'kafka', 'record_key', 'record_value'] as const

export const timeSettings = {
  'db.timezone': zoneSetting(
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
  'date.timezone': oneOf(['UTC', 'DB_TIMEZONE'], {
    default: null,
    importance: 'LOW',
    doc: 'A date is written as it is, so `DB_TIMEZONE` is refused unless `db.timezone` is UTC.',
  }),
  ...refusedKeys(['date.calendar.system'], 'Dates before 1582 are Gregorian, as in Postgres.', 'PROLEPTIC_GREGORIAN'),
  ...harmlessKeys(['table.types'], 'Whatever bears the name is written to.'),
}

export function stringColumnSetting<Default extends string | null>(name: Default): ReturnType<typeof string<Default>> {
  return string({ default: name, importance: 'LOW', doc: 'The column for a value that is one bare string.' })
}

type TimeConfig = ConfigOf<typeof timeSettings>

export function timeOptions(config: TimeConfig): Pick<Options, 'timestampFields' | 'wallClockZone'> {
  const type = `io.debezium.time.${config['timestamp.precision.mode'] === 'microseconds' ? 'Micro' : 'Nano'}Timestamp`
  return {
    timestampFields: new Map(config['timestamp.fields.list'].map((name) => [name, type])),
    wallClockZone: config['db.timezone'],
  }
}

/** The rules on keys and times, in the form that `broken` takes. */
export function confluentRules(
  config: TimeConfig & { readonly 'insert.mode': string },
  mode: (typeof KEY_MODES)[number] | null,
  keyFields: readonly string[],
): (readonly [boolean, string, string])[] {
  const { 'insert.mode': insertMode } = config
  return [
    [
      mode === 'none' && (insertMode === 'upsert' || insertMode === 'update'),
      'pk.mode',
      `insert.mode=${insertMode} needs a pk.mode other than none.`,
    ],
    [
      mode === 'kafka' && keyFields.length !== 0 && keyFields.length !== 3,
      'pk.fields',
      'With pk.mode=kafka, pk.fields names the topic, partition and offset columns, or none.',
    ],
    [
      config['date.timezone'] === 'DB_TIMEZONE' && config['db.timezone'] !== 'UTC',
      'date.timezone',
      'date.timezone=DB_TIMEZONE would move dates to another day. Set date.timezone=UTC.',
    ],
  ]
}
