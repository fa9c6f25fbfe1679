import { BadRecordError, getField, isList, isStruct, type Schema, type Value } from '../../sdk/index.ts'
import { countAbsentFields } from '../json/absent-fields.ts'
import { mismatch, scalarFromJson } from '../json/scalars.ts'

const PATH = 'A default'

function readDefault(schema: Schema, json: Value): Value {
  if (json === null && schema.optional) return null
  switch (schema.type) {
    case 'array':
      if (isList(json)) return json.map((item) => readDefault(schema.items, item))
      break
    case 'map':
      if (!isStruct(json)) break
      return new Map(Object.entries(json).map(([key, value]) => [key, readDefault(schema.values, value)]))
    case 'struct':
      if (!isStruct(json)) break
      return Object.fromEntries(
        schema.fields.map(({ name, schema }) => {
          const member = getField(json, name)
          if (member === undefined) countAbsentFields(1)
          return [name, member === undefined ? (schema.defaultValue ?? null) : readDefault(schema, member)]
        }),
      )
    default: {
      // Avro spells bytes with one character for each.
      const isBytes = schema.type === 'bytes' && typeof json === 'string'
      return scalarFromJson(schema, PATH, false)(isBytes ? Buffer.from(json, 'latin1').toString('base64') : json)
    }
  }
  throw mismatch(PATH, `a ${schema.type}`, json)
}

/** A writer's defaults play no part in reading its records, so one that does not fit its type is left out. */
export function withDefault(schema: Schema, json: Value | undefined): Schema {
  if (json === undefined || json === null) return schema
  // A default of `fixed` is bytes, also where the values are read as text.
  if (schema.type === 'string' && schema.parameters?.['connect.fixed.size'] !== undefined) return schema
  try {
    return { ...schema, defaultValue: readDefault(schema, json) }
  } catch (error) {
    if (error instanceof BadRecordError) return schema
    throw error
  }
}
