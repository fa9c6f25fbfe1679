// MongoDB's extended JSON, in its strict, relaxed and canonical forms.
import { Decimal } from '../../decimal.ts'
import { BadRecordError } from '../../faults.ts'
import { parseJson } from '../../json/index.ts'
import { getField, isList, isStruct, type Struct, type Value } from '../../value.ts'

/** One of BSON's values that JSON has no form for. */
export interface BsonScalar {
  readonly type: 'string' | 'int32' | 'int64' | 'double' | 'decimal' | 'date' | 'binary'
  /** As a value with no schema. */
  readonly value: Value
}

const NOT_FINITE = /^(NaN|-?Infinity)$/

const STRING_OR_NOT_FINITE = /"[^"\\]*(?:\\.[^"\\]*)*"|(NaN|-?Infinity)/g

/** Parses the text, and leaves BSON's types in their wrappers. The strict form has NaN and the infinities bare. */
export function parseExtendedJson(text: string): Value {
  if (!/NaN|Infinity/.test(text)) return parseJson(text)
  return parseJson(
    text.replace(STRING_OR_NOT_FINITE, (all, word?: string) => (word ? `{"$numberDouble":"${word}"}` : all)),
  )
}

function malformed(tag: string): never {
  throw new BadRecordError(`The document has a malformed ${tag}`)
}

function integer(tag: string, content: Value | undefined): bigint {
  if (typeof content === 'bigint') return content
  return typeof content === 'string' && /^-?\d{1,19}$/.test(content) ? BigInt(content) : malformed(tag)
}

function instant(content: Value): Date {
  const count = isStruct(content) ? content.$numberLong : content
  const date = new Date(typeof content === 'string' ? content : Number(integer('$date', count)))
  return Number.isNaN(date.getTime()) ? malformed('$date') : date
}

function binary(content: Value): Buffer {
  const base64 = isStruct(content) ? content.base64 : content
  return typeof base64 === 'string' ? Buffer.from(base64, 'base64') : malformed('$binary')
}

/** Gives `undefined` for a document, and for the types that are best kept as one, such as a regular expression. */
export function bsonScalar(json: Struct): BsonScalar | undefined {
  const tag = Object.keys(json).find((name) => name !== '$type') ?? ''
  const content = getField(json, tag) ?? null
  const text = (): string => (typeof content === 'string' ? content : malformed(tag))
  switch (tag) {
    case '$oid':
    case '$symbol':
      return { type: 'string', value: text() }
    case '$numberInt':
      return { type: 'int32', value: integer(tag, content) }
    case '$numberLong':
      return { type: 'int64', value: integer(tag, content) }
    case '$numberDouble':
      return { type: 'double', value: Number(NOT_FINITE.test(text()) ? text() : Decimal.parse(text()).toString()) }
    case '$numberDecimal':
      return { type: 'decimal', value: NOT_FINITE.test(text()) ? Number(text()) : Decimal.parse(text()) }
    case '$date':
      return { type: 'date', value: instant(content) }
    case '$binary':
      return { type: 'binary', value: binary(content) }
    case '$uuid':
      return { type: 'binary', value: Buffer.from(text().replaceAll('-', ''), 'hex') }
    default:
      return undefined
  }
}

/** Parsed extended JSON as a value with no schema. */
export function fromExtendedJson(json: Value): Value {
  if (isList(json)) return json.map(fromExtendedJson)
  if (!isStruct(json)) return json
  return (
    bsonScalar(json)?.value ??
    Object.fromEntries(Object.entries(json).map(([name, member]) => [name, fromExtendedJson(member)]))
  )
}
