// Gives a MongoDB document the schema that Debezium would.
import {
  BadRecordError,
  bsonScalar,
  Decimal,
  getField,
  isList,
  isStruct,
  LogicalName,
  perText,
} from '../../sdk/index.ts'
import type { BsonScalar, PrimitiveType, Schema, Struct, StructSchema, Value } from '../../sdk/index.ts'
import { fieldLabel, structSchema } from '../fields/structs.ts'
import { decimalToFloat } from '../java-numbers.ts'

export interface TypingRules {
  /** Whether a list becomes a struct with the fields `_0`, `_1` and so on. */
  readonly listsAsStructs: boolean
  readonly adjustName: (name: string) => string
}

export interface Typed {
  readonly schema: Schema
  readonly value: Value
}

const optional = (type: PrimitiveType): Schema => ({ type, optional: true })

/** Told from other text by being this very object. */
const UNKNOWN = optional('string')
const TIMESTAMP: Schema = { ...optional('int64'), name: LogicalName.timestamp, version: 1 }
const BSON_TYPES = { string: 'string', int64: 'int64', double: 'float64', binary: 'bytes' } as const

function fromBson({ type, value }: BsonScalar): Typed {
  if (type === 'date') return { schema: TIMESTAMP, value: BigInt((value as Date).getTime()) }
  if (type === 'int32') return { schema: optional('int32'), value: Number(value) }
  if (type === 'decimal') return { schema: optional('string'), value: (value as Decimal | number).toString() }
  return { schema: optional(BSON_TYPES[type]), value }
}

/** One schema for two items of a list. */
function merged(one: Schema, other: Schema, name: string): Schema {
  if (one === UNKNOWN || other === UNKNOWN) return one === UNKNOWN ? other : one
  if (one.type === 'array' && other.type === 'array') return { ...one, items: merged(one.items, other.items, name) }
  if (one.type === 'struct' && other.type === 'struct') {
    const schemas = new Map(one.fields.map((field) => [field.name, field.schema]))
    for (const field of other.fields)
      schemas.set(field.name, merged(schemas.get(field.name) ?? UNKNOWN, field.schema, name))
    return { ...one, fields: [...schemas].map(([field, schema]) => ({ name: field, schema })) }
  }
  if (one.type === other.type && one.name === other.name) return one
  throw new BadRecordError(`${fieldLabel(name)} is a list of values of different types. Set array.encoding=document`)
}

/** Adds the fields that other items of the list have. */
function filled(value: Value, schema: Schema): Value {
  if (schema.type === 'array' && isList(value)) return value.map((item) => filled(item, schema.items))
  if (schema.type !== 'struct' || !isStruct(value)) return value
  return Object.fromEntries(
    schema.fields.map(({ name, schema }) => [name, filled(getField(value, name) ?? null, schema)]),
  )
}

export function structOf(
  members: readonly (readonly [string, Typed])[],
  name: string,
): Typed & { schema: StructSchema } {
  const fields = members.map(([field, { schema }]) => ({ name: field, schema }))
  return {
    schema: { ...structSchema(fields), ...(name !== '' && { name }) },
    value: Object.fromEntries(members.map(([field, { value }]) => [field, value])),
  }
}

/** @param name The name of the document's schema. Those inside it are named by their path. */
export function typedMembers(document: Struct, name: string, rules: TypingRules): [string, Typed][] {
  return Object.entries(document).map(([key, json]) => {
    const field = rules.adjustName(key)
    return [field, typed(json, name === '' ? field : `${name}.${field}`, rules)]
  })
}

function typed(json: Value, name: string, rules: TypingRules): Typed {
  if (json === null) return { schema: UNKNOWN, value: null }
  if (typeof json === 'string') return { schema: optional('string'), value: json }
  if (typeof json === 'boolean') return { schema: optional('boolean'), value: json }
  if (typeof json === 'bigint')
    return fromBson({ type: BigInt.asIntN(32, json) === json ? 'int32' : 'int64', value: json })
  if (isList(json)) {
    if (rules.listsAsStructs) return typed(Object.fromEntries(json.map((item, at) => [`_${at}`, item])), name, rules)
    const items = json.map((item) => typed(item, name, rules))
    const schema = items.reduce((sum, item) => merged(sum, item.schema, name), UNKNOWN)
    return {
      schema: { type: 'array', optional: true, items: schema },
      value: items.map(({ value }) => filled(value, schema)),
    }
  }
  if (!isStruct(json))
    return { schema: optional('float64'), value: json instanceof Decimal ? decimalToFloat(json) : json }
  const scalar = bsonScalar(json)
  if (scalar) return fromBson(scalar)
  const { schema, value } = structOf(typedMembers(json, name, rules), name)
  return { schema: { ...schema, optional: true }, value }
}

const interned = perText((_, schema: Schema) => schema, 1000)

/** Documents of one shape share one schema object, so that later stages do their schema work once. */
export function sharedSchema(schema: Schema): Schema {
  return interned(JSON.stringify(schema), schema)
}
