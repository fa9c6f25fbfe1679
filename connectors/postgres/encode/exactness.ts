// Finds the values that Postgres would take without a word and give back changed. What it refuses needs no check here.
import { BadRecordError, LogicalName, logicalType, readableText, type Schema, type Value } from '../../../sdk/index.ts'
import { isInteger, sqlType, typeText, type SqlType } from '../sql-type.ts'
import type { TextRules } from './value-text.ts'

/** The value would read back different. Its message never quotes the value. */
export class Inexact extends BadRecordError {
  /** Whether more length or more digits would hold it. */
  readonly isTooFine: boolean
  /** Set for an enum that lacks it. */
  readonly label: string | undefined
  /** Set if the value itself shows what its type has become. */
  readonly fits: SqlType | undefined

  constructor(type: SqlType, harm: string, facts: { isTooFine?: true; label?: string; fits?: SqlType } = {}) {
    super(`The type ${typeText(type).replaceAll('"', '')} ${harm}`)
    this.isTooFine = facts.isTooFine ?? false
    this.label = facts.label
    this.fits = facts.fits
  }
}

/** Is given a value and the text that is to be written for it. It gives the text back, or throws {@link Inexact}. */
type Check = (text: string, value: Value) => string

type Rules = Pick<TextRules, 'connector' | 'labels' | 'leastField' | 'isKey' | 'decimalMode' | 'mirror'>

const TOO_FINE = { isTooFine: true } as const
const FLOAT32: Schema = { type: 'float32', optional: true }
const NUMBER = /^-?(\d*)(?:\.(\d*))?(?:e([+-]?\d+))?$/i
const NUMBER_TYPE = /^_?(NUMERIC|NUMBER|DEC|FLOAT|(SMALL)?MONEY)/i
const PLAIN_NUMBER = /^-?((0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?|NaN|Infinity)$/i

/** A number's digits, less the zeros at both ends, and the power of ten of the last. */
function significand(text: string): [digits: string, exponent: number] {
  const [, whole = '', fraction = '', exponent = '0'] = NUMBER.exec(text) ?? []
  const all = whole + fraction
  let end = all.length
  while (all[end - 1] === '0') end--
  const digits = all.slice(0, end).replace(/^0+/, '')
  return [digits, digits === '' ? Infinity : Number(exponent) + whole.length - end]
}

function roundingTest(schema: Schema | null, type: SqlType): ((text: string) => boolean) | undefined {
  if (type.name === 'float4' || type.name === 'float8') {
    if (schema?.type === 'float32' || (schema?.type === 'float64' && type.name === 'float8')) return undefined
    const stored = (number: number): string =>
      type.name === 'float8' ? String(number) : readableText(Math.fround(number), FLOAT32)
    const isFloat32 = (text: string): boolean => schema?.type === 'float64' && Math.fround(+text) === +text
    return (text) => !isFloat32(text) && significand(text).join() !== significand(stored(Number(text))).join()
  }
  const scale = type.name === 'numeric' ? (type.modifiers[1] ?? Infinity) : type.name === 'money' ? 2 : 0
  const declared = schema?.type.startsWith('int')
    ? 0
    : Number(schema?.name === LogicalName.decimal ? schema.parameters?.scale : NaN)
  if (scale === Infinity || declared <= scale) return undefined
  return (text) => (scale < 0 || /[.e]/i.test(text)) && significand(text)[1] < -scale
}

/** A source's text has its spelling, where a decimal that is sent as a string has only its value. */
function respellingTest(schema: Schema | null, type: SqlType, rules: Rules): ((given: string) => boolean) | undefined {
  const sourceType = schema?.parameters?.['__debezium.source.column.type'] ?? ''
  const isDecimal = rules.decimalMode === 'string' || rules.mirror !== undefined || NUMBER_TYPE.test(sourceType)
  if (rules.connector === null || schema?.type !== 'string' || isDecimal) return undefined
  const scale = isInteger(type) ? 0 : type.modifiers[1]
  return (given) => {
    const [, , fraction = '', exponent] = NUMBER.exec(given) ?? []
    if (/^-[0.]+$|\de/.test(given)) return true
    // Zeros at the end of a fraction do harm only where they are dropped, or make two keys equal.
    if (!rules.isKey && scale !== 0) return false
    return exponent !== undefined || (scale === undefined ? fraction.endsWith('0') : fraction.length !== scale)
  }
}

function numberCheck(schema: Schema | null, type: SqlType, rules: Rules): Check | undefined {
  const [isRounded, isRespelled] = [roundingTest(schema, type), respellingTest(schema, type, rules)]
  if (!isRounded && schema !== null && schema.type !== 'string') return undefined
  return (text, value) => {
    if (typeof value === 'string' && !PLAIN_NUMBER.test(text)) {
      throw new Inexact(type, 'would not give this text back as it is written')
    }
    if (isRounded?.(text)) throw new Inexact(type, 'would round the value', TOO_FINE)
    if (isRespelled?.(value as string)) {
      const harm =
        'would not give this text back as it is written. If it is a decimal, set decimal.handling.mode=string'
      throw new Inexact(type, harm, { fits: sqlType('text') })
    }
    return text
  }
}

/** What Postgres reads by the clock, or by the session's DateStyle. */
const RELATIVE_TIME = /now|today|tomorrow|yesterday|^\s*\d\d?[/.-]\d\d?[/.-]\d/i
const OFFSET = /:\d\d(\.\d+)? ?([+-](?!00(:?00)?$)\d|(?!(?:Z|UTC|GMT|BC|AD|[AP]M)\b)[A-Z])/i

/** What a column of each type ignores in its input. */
const TIME_LOSSES = new Map<string, readonly (readonly [RegExp, string])[]>([
  ['date', [[/[T ](?=\d\d?:)[0:.]*[1-9]/, 'would lose the time of day']]],
  [
    'time',
    [
      [/\d-\d\d-\d/, 'would lose the date'],
      [OFFSET, 'would lose the time zone'],
    ],
  ],
  ['timetz', [[/\d-\d\d-\d/, 'would lose the date']]],
  ['timestamp', [[OFFSET, 'would lose the time zone']]],
])

function timeCheck(schema: Schema | null, type: SqlType): Check | undefined {
  const kind = schema && logicalType(schema)?.kind
  const isOwnKind = kind === type.name || (kind === 'instant' && type.name === 'timestamptz')
  const losses = isOwnKind ? [] : (TIME_LOSSES.get(type.name) ?? [])
  const precision = type.modifiers[0] ?? 6
  const unit = /\.(Micro)?(Date|Time|Timestamp|Duration)$/.exec(schema?.name ?? '')
  if (isOwnKind && unit && (unit[1] ? 6 : 3) <= precision) return undefined
  const tooFine = new RegExp(`\\.\\d{${precision}}0*[1-9]`)
  return (text) => {
    if (!kind && RELATIVE_TIME.test(text)) throw new Inexact(type, 'would read this text by the clock or the locale')
    for (const [pattern, harm] of losses) if (pattern.test(text)) throw new Inexact(type, harm)
    if (tooFine.test(text)) throw new Inexact(type, `keeps only ${precision} digits of a second`, TOO_FINE)
    return text
  }
}

const INTERVAL_FIELDS = ['year', 'month', 'day', 'hour', 'minute']
/** ISO's form and Postgres's own, each with a group for every field and one for the seconds. */
const INTERVALS = [
  /^P(?:(-?\d+)Y)?(?:(-?\d+)M)?(?:(-?\d+)D)?(?:T(?:(-?\d+)H)?(?:(-?\d+)M)?(?:(-?[\d.]+)S)?)?$/,
  /^(?:(-?\d+) years? ?)?(?:([+-]?\d+) mon(?:th)?s? ?)?(?:([+-]?\d+) days? ?)?(?:([+-]?\d+):(\d+):([\d.]+))?$/,
]

/** A column such as `interval day` drops every field below its least, even if that holds whole days. */
function intervalCheck(type: SqlType, leastField: string): Check {
  const kept = INTERVAL_FIELDS.indexOf(leastField) + 1
  return (text) => {
    const fields = INTERVALS.map((form) => form.exec(text)?.slice(1)).find(Boolean)
    const cutsMonths = leastField === 'year' && Number(fields?.[1] ?? 0) % 12 !== 0
    const cut = fields?.slice(Math.max(kept, 2)).some((field: string | undefined) => Number(field ?? 0) !== 0)
    if (cut === false && !cutsMonths) return text
    throw new Inexact(type, `keeps nothing below the ${leastField} here`, { fits: type })
  }
}

/** Postgres cuts spaces off a text that is too long, and counts in characters, not in UTF-16 units. */
function lengthCheck(type: SqlType, isChange: boolean): Check | undefined {
  const [most] = type.modifiers
  if (most === undefined) return undefined
  const pads = type.name === 'bpchar'
  return (text) => {
    if (text.length <= most && !(pads && text.endsWith(' '))) return text
    const length = Array.from(text).length
    // Postgres refuses the rest by itself, but a source's column that has grown is to be followed.
    if (length > most && (isChange || text.endsWith(' ')))
      throw new Inexact(
        type,
        'is too short for the value',
        pads ? { fits: { ...type, modifiers: [length] } } : TOO_FINE,
      )
    if (pads && length < most && text.endsWith(' ')) throw new Inexact(type, 'would lose the spaces at the end')
    return text
  }
}

/** `char` does not tell `'a'` from `'a '`. A source's own `char` sends only one of the two forms, so the other is refused. */
function paddedKeyCheck(type: SqlType, connector: string | null): Check {
  const [length = 1] = type.modifiers
  const isPadded = connector === 'postgresql' || connector === 'oracle' || connector === 'sqlserver'
  const check = lengthCheck(type, connector !== null)
  return (text, value) => {
    if (isPadded ? Array.from(text).length < length : text.endsWith(' '))
      throw new Inexact(type, 'does not tell keys apart that differ in their spaces at the end', {
        fits: sqlType('text'),
      })
    return check?.(text, value) ?? text
  }
}

const DAY = String.raw`\d{4}-\d\d-\d\d`
const CLOCK = String.raw`([01]\d|2[0-3]):\d\d:[0-5]\d(\.\d*[1-9])?`
const NO_TEXT = /(?!)/
/** Types that read several texts as one value, with the text that they give back. */
const SPELLINGS = new Map([
  ['date', new RegExp(`^${DAY}$`)],
  ['time', new RegExp(`^${CLOCK}$`)],
  ['timestamp', new RegExp(`^${DAY} ${CLOCK}$`)],
  ['timestamptz', new RegExp(`^${DAY} ${CLOCK}\\+00$`)],
  ['macaddr', /^([\da-f]{2}:){5}[\da-f]{2}$/],
  ['timetz', NO_TEXT],
  ['interval', NO_TEXT],
  ['jsonb', NO_TEXT],
])

/** Two keys that are different texts at the source must not become one value here. */
function textKeyCheck(schema: Schema | null, type: SqlType, rules: Rules, next: Check | undefined): Check | undefined {
  const spelling = SPELLINGS.get(type.name)
  const sourceType = schema?.parameters?.['__debezium.source.column.type'] ?? 'TEXT'
  const isText = schema?.type === 'string' && schema.name === undefined && /CHAR|TEXT/i.test(sourceType)
  if (!spelling || !isText || !rules.isKey || rules.connector === null || rules.mirror !== undefined) return next
  return (text, value) => {
    if (spelling.test(value as string)) return next?.(text, value) ?? text
    throw new Inexact(type, 'would not give this key back as it is written', { fits: sqlType('text') })
  }
}

/** Postgres also takes braces, and hyphens in other places or none. */
const isOddUuid = (text: string): boolean =>
  !/^.{8}(-.{4}){3}-.{12}$/.test(text) && /^\{?([\da-f]{4}-?){7}[\da-f]{4}\}?$/i.test(text)

/** Only SQL Server sends its UUIDs in capitals. From another database they are text, whose letter case would be lost. */
function uuidTest(connector: TextRules['connector']): (text: string, value: Value) => boolean {
  if (connector === null || connector === 'sqlserver') return isOddUuid
  return (text, value) =>
    isOddUuid(text) || (typeof value === 'string' && value !== text && /^[\da-f-]{36}$/.test(text))
}

function refusing(isChanged: (text: string, value: Value) => boolean, type: SqlType, harm: string): Check {
  return (text, value) => {
    if (isChanged(text, value)) throw new Inexact(type, harm)
    return text
  }
}

/** `undefined` if the schema shows that every value fits, so that the usual cases cost nothing. */
export function exactnessCheck(schema: Schema | null, type: SqlType, rules: Rules): Check | undefined {
  return textKeyCheck(schema, type, rules, valueCheck(schema, type, rules))
}

function valueCheck(schema: Schema | null, type: SqlType, rules: Rules): Check | undefined {
  const { connector, labels, leastField, isKey } = rules
  if (leastField) return intervalCheck(type, leastField)
  if (labels) {
    const known = new Set(labels)
    return (label) => {
      if (!known.has(label)) throw new Inexact(type, 'is an enum that has no such label', { label })
      return label
    }
  }
  if (/^(int[248]|numeric|money|float[48])$/.test(type.name)) return numberCheck(schema, type, rules)
  if (/^(date|time|timetz|timestamp|timestamptz|interval)$/.test(type.name)) return timeCheck(schema, type)
  if (type.name === 'bpchar' && isKey && connector !== null) return paddedKeyCheck(type, connector)
  if (type.name === 'varchar' || type.name === 'bpchar') return lengthCheck(type, connector !== null)
  if (type.name === 'uuid') return refusing(uuidTest(connector), type, 'would not give this text back as it is written')
  if (type.name === 'oid') return refusing((text) => text.startsWith('-'), type, 'has no negative values')
  if (type.name === 'name') return refusing((text) => Buffer.byteLength(text) > 63, type, 'would cut the value short')
  if (type.name === 'char') return refusing((text) => Buffer.byteLength(text) > 1, type, 'would cut the value short')
  if (type.name !== 'bool' || schema?.type === 'boolean') return undefined
  return refusing((text) => !/^(true|false|[tf01])$/i.test(text), type, 'would not give this value back')
}
