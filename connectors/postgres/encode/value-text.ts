// A value as the input text of its column's type. The column decides the form, and the schema what the value means.
import {
  BadRecordError,
  chosenBranch,
  isList,
  isMap,
  isStruct,
  LogicalName,
  logicalType,
  parseJson,
  readableJson,
  readableText,
  unionBranches,
  type Field,
  type Schema,
  type Value,
} from '../../../sdk/index.ts'
import { arrayItem } from '../copy-text.ts'
import type { Options } from '../options.ts'
import type { SqlType } from '../sql-type.ts'
import type { PlannedColumn } from '../target.ts'
import { isUnsigned64 } from './column-type.ts'
import { lossIn } from './debezium-losses.ts'
import { exactnessCheck } from './exactness.ts'
import { schemaRecovery } from './schemaless.ts'
import { SPATIAL_TEXT } from './spatial-text.ts'
import { postgresTime, toMicroseconds, wallClockIn } from './time-text.ts'

/** Never given `null`. */
export type ValueText = (value: Value) => string

export interface TextRules extends Pick<
  Options,
  'binaryText' | 'wallClockZone' | 'coercesValues' | 'decimalMode' | 'timeMode' | 'mirror'
> {
  /** Debezium's name for the source, or `null` if the record is no change event. */
  readonly connector: string | null
  /** The labels of the column's enum. */
  readonly labels?: readonly string[] | undefined
  readonly leastField?: PlannedColumn['leastField']
  readonly isKey?: boolean
}

/** How `decimal.handling.mode=string` spells them. */
const SPECIAL_NUMBERS = new Map([
  ['NAN', 'NaN'],
  ['POSITIVE_INFINITY', 'Infinity'],
  ['NEGATIVE_INFINITY', '-Infinity'],
])

function plainText(schema: Schema | null): ValueText {
  if (isUnsigned64(schema)) return (value) => BigInt.asUintN(64, value as bigint).toString()
  const logical = schema && logicalType(schema)
  return logical ? logical.text : (value) => (typeof value === 'string' ? value : readableText(value, schema))
}

/** A date or time that goes into a column of numbers keeps its wire form. */
function numberText(schema: Schema | null): ValueText {
  const text = plainText(schema)
  if (isUnsigned64(schema)) return text
  return (value) => {
    if (typeof value === 'bigint') return value.toString()
    if (typeof value === 'number' && schema?.type !== 'float32' && value !== 0) return readableText(value, null)
    if (typeof value === 'boolean') return value ? '1' : '0'
    if (typeof value === 'string') return SPECIAL_NUMBERS.get(value) ?? value
    return value === 0 && !Object.is(value, -0) ? '0' : text(value)
  }
}

function integerText(schema: Schema | null): ValueText {
  const text = numberText(schema)
  if (schema?.type.startsWith('int')) return text
  return (value) => (typeof value === 'bigint' ? text(value) : text(value).replace(/\.0+$/, ''))
}

function bytesOfText(text: string, encoding: Options['binaryText']): Buffer {
  const isValid = encoding === 'hex' ? text.length % 2 === 0 && !/[^0-9a-f]/i.test(text) : /^[\w+/-]*={0,2}$/.test(text)
  if (!isValid) throw new BadRecordError(`Text for a bytea column must be in ${encoding}; see binary.handling.mode`)
  return Buffer.from(text, encoding)
}

function byteaText(schema: Schema | null, { binaryText }: TextRules): ValueText {
  const text = plainText(schema)
  return (value) => {
    if (typeof value === 'string') {
      return value.startsWith('\\x') ? value : `\\x${bytesOfText(value, binaryText).toString('hex')}`
    }
    const content = isStruct(value) ? value.wkb : value
    return `\\x${Buffer.from(content instanceof Uint8Array ? content : Buffer.from(text(value))).toString('hex')}`
  }
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text)
    return true
  } catch {
    return false
  }
}

/** A string is taken for a document. With no schema to say that it is one, other text becomes a JSON string. */
function jsonText(schema: Schema | null): ValueText {
  const isDocument = schema?.type === 'string' && (logicalType(schema)?.kind ?? 'json') === 'json'
  return (value) =>
    typeof value === 'string' && (isDocument || (schema === null && isJson(value)))
      ? value
      : readableJson(value, schema)
}

function hstoreText(value: Value): string {
  const pairs = typeof value === 'string' && value.startsWith('{') ? parseJson(value) : value
  if (!isMap(pairs) && !isStruct(pairs)) return readableText(pairs, null)
  const item = (part: Value): string => arrayItem(part === null ? null : readableText(part, null))
  const entries: (readonly [Value, Value])[] = isMap(pairs) ? [...pairs] : Object.entries(pairs)
  return entries.map(([key, entry]) => `${item(key)}=>${item(entry)}`).join(',')
}

/** `varbit` has only a longest length, and Debezium does not tell the value's own. */
function bitText(schema: Schema | null, type: SqlType): ValueText {
  const length = String(type.name === 'bit' ? (type.modifiers[0] ?? 1) : 1)
  const text = plainText(schema?.name === 'io.debezium.data.Bits' ? { ...schema, parameters: { length } } : schema)
  return (value) => (typeof value === 'boolean' ? (value ? '1' : '0') : text(value))
}

function timeText(schema: Schema | null, type: SqlType, { wallClockZone }: TextRules): ValueText {
  const text = plainText(schema)
  if (type.name === 'timestamp') {
    const wallClock = wallClockIn(wallClockZone)
    const hasZone = schema === null || logicalType(schema)?.kind !== 'timestamp'
    if (hasZone) return (value) => postgresTime(wallClock(text(value)))
  }
  if (type.name === 'time' && schema?.name === LogicalName.time && wallClockZone !== 'UTC') {
    const wallClock = wallClockIn(wallClockZone)
    return (value) => wallClock(`1970-01-01T${text(value)}Z`).slice('1970-01-01T'.length)
  }
  return (value) => postgresTime(text(value))
}

function utf8Text(value: Value): string {
  return Buffer.from(value as Uint8Array).toString()
}

function uncheckedText(schema: Schema | null, type: SqlType, rules: TextRules): ValueText {
  const text = plainText(schema)
  switch (type.name) {
    case 'int2':
    case 'int4':
    case 'int8':
      return integerText(schema)
    case 'numeric':
    case 'float4':
    case 'float8':
      return numberText(schema)
    case 'bytea':
      return byteaText(schema, rules)
    case 'json':
    case 'jsonb':
      return jsonText(schema)
    case 'hstore':
      return hstoreText
    case 'uuid':
      // Rows are told apart by the text of their keys.
      return (value) => text(value).toLowerCase()
    case 'bit':
    case 'varbit':
      return bitText(schema, type)
    case 'date':
    case 'time':
    case 'timetz':
    case 'timestamp':
    case 'timestamptz':
    case 'interval':
      return timeText(schema, type, rules)
    default: {
      // Under `include.unknown.datatypes` the bytes are the text of a type that Debezium does not know.
      const isUnknown = rules.connector === 'postgresql' && schema?.type === 'bytes' && schema.name === undefined
      if (isUnknown && !/^(text|varchar|bpchar)$/.test(type.name)) return utf8Text
      const spatial = SPATIAL_TEXT.get(type.name)
      return spatial ? (value) => (isStruct(value) ? spatial(value) : text(value)) : text
    }
  }
}

function scalarText(schema: Schema | null, type: SqlType, rules: TextRules): ValueText {
  const text = uncheckedText(schema, type, rules)
  if (rules.coercesValues) return /^(time|interval)/.test(type.name) ? (value) => toMicroseconds(text(value)) : text
  const check = exactnessCheck(schema, type, rules)
  return check ? (value) => check(text(value), value) : text
}

function schemalessText(type: SqlType, rules: TextRules): ValueText {
  const text = scalarText(null, type, rules)
  const recover = schemaRecovery(type, rules)
  if (!recover) return text
  let recoveredText: ValueText | undefined
  return (value) => {
    const recovered = recover(value)
    if (!recovered) return text(value)
    recoveredText ??= scalarText(recovered[1], type, rules)
    return recoveredText(recovered[0])
  }
}

function arrayText(schema: Schema | null, type: SqlType, rules: TextRules): ValueText {
  let items = schema?.type === 'array' ? schema.items : null
  const holdsDocuments = type.name === 'json' || type.name === 'jsonb'
  while (items?.type === 'array' && !holdsDocuments) items = items.items
  // The items of an array of a domain come as the bytes of their text.
  const sourceType = schema?.parameters?.['__debezium.source.column.type'] ?? '_BYTEA'
  const isUnknown =
    rules.connector === 'postgresql' && items?.type === 'bytes' && !items.name && sourceType !== '_BYTEA'
  const itemText = isUnknown ? utf8Text : valueText(items, { ...type, isArray: false }, rules)
  const list = (values: readonly Value[]): string => {
    const parts = values.map((item) =>
      isList(item) && !holdsDocuments ? list(item) : arrayItem(item === null ? null : itemText(item)),
    )
    return `{${parts.join(type.name === 'box' ? ';' : ',')}}`
  }
  const isSet = schema?.name === 'io.debezium.data.EnumSet'
  return (value) => {
    if (isSet && typeof value === 'string') return list(value === '' ? [] : value.split(','))
    if (value instanceof Uint8Array && rules.connector === 'postgresql') return utf8Text(value)
    return isList(value) ? list(value) : readableText(value, schema)
  }
}

const PROTOBUF_WRAPPER = /^(google\.protobuf\.)?(Double|Float|U?Int(32|64)|Bool|String|Bytes)Value$/

/** A union has one value to write, and so has one of Protobuf's wrappers. */
function branchesOf(schema: Schema | null): readonly Field[] | undefined {
  if (schema?.type !== 'struct') return undefined
  return schema.fields.length === 1 && PROTOBUF_WRAPPER.test(schema.name ?? '') ? schema.fields : unionBranches(schema)
}

function branchText(fields: readonly Field[], type: SqlType, rules: TextRules): ValueText {
  const branches = fields.map(({ name, schema }) => ({ name, text: valueText(schema, type, rules) }))
  return (union) => {
    const [value, branch] = chosenBranch(branches, union)
    if (!branch) throw new BadRecordError('No branch of the union is set')
    return branch.text(value)
  }
}

/** Debezium sends the text of a type that it does not find: one that has been dropped since, or that a mirror hides. */
function isSourceText(schema: Schema | null): boolean {
  const sourceType = schema?.parameters?.['__debezium.source.column.type']
  return schema?.type === 'bytes' && schema.name === undefined && (sourceType === 'UNKNOWN' || sourceType === 'VARBIT')
}

export function valueText(schema: Schema | null, type: SqlType, rules: TextRules): ValueText {
  if (rules.connector === 'postgresql' && isSourceText(schema)) return utf8Text
  const text = textAsSent(schema, type, rules)
  const isChecked = rules.connector === 'postgresql' && !rules.coercesValues
  const loss = isChecked ? lossIn(schema, type, rules.mirror !== undefined) : undefined
  if (!loss) return text
  return (value) => {
    if (loss.mayAffect(value)) throw loss.error()
    return text(value)
  }
}

function textAsSent(schema: Schema | null, type: SqlType, rules: TextRules): ValueText {
  const branches = type.name.startsWith('json') ? undefined : branchesOf(schema)
  if (branches) return branchText(branches, type, rules)
  if (type.isArray) return arrayText(schema, type, rules)
  return schema === null ? schemalessText(type, rules) : scalarText(schema, type, rules)
}
