import { isDeepStrictEqual } from 'node:util'
import {
  Decimal,
  getField,
  isList,
  isStruct,
  parseJson,
  perText,
  setField,
  type Field,
  type PrimitiveType,
  type Schema,
  type Struct,
  type Value,
} from '../../sdk/index.ts'
import { structSchema } from '../fields/structs.ts'
import { decimalToFloat } from '../java-numbers.ts'

export interface ExpansionOptions {
  /** The name of the outermost struct. Those inside it are named by their path. */
  readonly name: string
  readonly keepsNulls: boolean
  readonly keepsEmptyLists: boolean
  readonly adjustName: (name: string) => string
}

export type JsonExpander = (text: string) => { readonly schema: Schema; readonly value: Value } | undefined

const optional = (type: PrimitiveType): Schema => ({ type, optional: true })

function unfit(): never {
  throw new TypeError('No schema fits this JSON')
}

/** One schema for two items of a list. Bytes stand for a field that was only ever null. */
function merged(one: Schema, other: Schema, isField: boolean): Schema {
  if (one.type === 'bytes' || other.type === 'bytes') return one.type === 'bytes' ? other : one
  if (one.type === 'array' && other.type === 'array') return { ...one, items: merged(one.items, other.items, false) }
  if (one.type === 'struct' && other.type === 'struct') {
    const schemas = new Map(one.fields.map(({ name, schema }) => [name, schema]))
    for (const { name, schema } of other.fields) schemas.set(name, merged(schemas.get(name) ?? schema, schema, true))
    return { ...one, fields: [...schemas].map(([name, schema]) => ({ name, schema })) }
  }
  if (one.type === other.type) return one
  return isField && one.type.startsWith('int') && other.type.startsWith('int') ? optional('int64') : unfit()
}

/** `null` for what is left out. */
function infer(json: Value, name: string, options: ExpansionOptions): Schema | null {
  if (json === null) return options.keepsNulls ? optional('bytes') : null
  if (typeof json === 'string') return optional('string')
  if (typeof json === 'boolean') return optional('boolean')
  if (typeof json === 'bigint') {
    if (BigInt.asIntN(32, json) === json) return optional('int32')
    return BigInt.asIntN(64, json) === json ? optional('int64') : unfit()
  }
  if (isList(json)) {
    if (json.length === 0)
      return options.keepsEmptyLists ? { type: 'array', optional: true, items: optional('string') } : null
    const schemas = json.flatMap((item) => infer(item, isStruct(item) ? name : '', options) ?? [])
    const items = schemas.length === 0 ? unfit() : schemas.reduce((one, other) => merged(one, other, false))
    // Debezium makes the schema of objects that differ a required one.
    const isRequired =
      items.type === 'struct' && !json.includes(null) && !schemas.every((schema) => isDeepStrictEqual(schema, items))
    return { type: 'array', optional: true, items: { ...items, optional: !isRequired } }
  }
  if (!isStruct(json)) return optional('float64')
  const fields = Object.entries(json).flatMap(([key, value]): Field[] => {
    const fieldName = options.adjustName(key)
    const schema = infer(value, name === '' ? fieldName : `${name}.${fieldName}`, options)
    return schema ? [{ name: fieldName, schema }] : []
  })
  return { ...structSchema(fields), optional: true, ...(name !== '' && { name }) }
}

function conformed(json: Value, schema: Schema, options: ExpansionOptions): Value {
  if (json === null) return null
  if (schema.type === 'int32') return Number(json)
  if (json instanceof Decimal) return decimalToFloat(json)
  if (schema.type === 'array' && isList(json)) return json.map((item) => conformed(item, schema.items, options))
  if (schema.type !== 'struct' || !isStruct(json)) return json
  const adjusted = Object.fromEntries(Object.entries(json).map(([key, value]) => [options.adjustName(key), value]))
  const struct: Struct = {}
  for (const field of schema.fields) {
    setField(struct, field.name, conformed(getField(adjusted, field.name) ?? null, field.schema, options))
  }
  return struct
}

/** Reads a JSON object or list into a value with a schema. It gives `undefined` for other text, and if no schema fits. */
export function jsonExpander(options: ExpansionOptions): JsonExpander {
  // Payloads of one shape share one schema object, so that later stages do their schema work once.
  const schemaSpelled = perText((spelling) => JSON.parse(spelling) as Schema, 256)
  return (text) => {
    if (!text.startsWith('{') && !text.startsWith('[')) return undefined
    try {
      const json = parseJson(text)
      const schema = schemaSpelled(JSON.stringify(infer(json, options.name, options) ?? unfit()))
      return { schema, value: conformed(json, schema, options) }
    } catch {
      return undefined
    }
  }
}
