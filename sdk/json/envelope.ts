import { Decimal } from '../decimal.ts'
import { BadRecordError } from '../faults.ts'
import { perSchema, type Schema } from '../schema.ts'
import { getField, isList, isMap, isStruct, type Value } from '../value.ts'
import { shortestFloat32 } from './float32.ts'
import { base64Text, mapText, numberText, schemalessWriter } from './stringify.ts'

/** Stands for the items, keys or values of a header's list or map when they share no type. They are schemaless. */
export const MIXED_SCHEMA: Schema = { type: 'string', optional: true, name: 'penstock.Mixed' }

const schemalessText = schemalessWriter(
  (value) => floatText(value, 'float64'),
  (date) => String(date.getTime()),
)

/** Java writes a float with the fewest digits that tell it from its neighbours, and never as a whole number. */
function floatText(value: number, type: 'float32' | 'float64'): string {
  const text = numberText(type === 'float32' ? shortestFloat32(value) : value)
  return /^-?\d+$/.test(text) ? `${text}.0` : text
}

function decimalBytes(decimal: Decimal, schema: Schema): Buffer {
  const scale = Number(schema.parameters?.['scale'] ?? decimal.scale)
  if (scale === decimal.scale) return decimal.toBytes()
  throw new BadRecordError(`A decimal has scale ${decimal.scale}, but its schema says ${scale}`)
}

function payloadText(schema: Schema | null, value: Value): string {
  if (schema === null || schema === MIXED_SCHEMA || value === null) return schemalessText(value)
  switch (schema.type) {
    case 'int8':
    case 'int16':
    case 'int32':
    case 'int64':
      if (typeof value === 'number') return numberText(value)
      break
    case 'float32':
      if (typeof value === 'number') return floatText(value, schema.type)
      break
    case 'bytes':
      if (value instanceof Decimal) return base64Text(decimalBytes(value, schema))
      break
    case 'array':
      if (isList(value)) return `[${value.map((item) => payloadText(schema.items, item)).join(',')}]`
      break
    case 'map':
      if (!isMap(value)) break
      if (schema.keys === MIXED_SCHEMA) return schemalessText(value)
      return mapText(
        value,
        schema.keys.type === 'string',
        (key) => payloadText(schema.keys, key),
        (item) => payloadText(schema.values, item),
      )
    case 'struct': {
      if (!isStruct(value)) break
      const fields = schema.fields.map(
        (field) => `${JSON.stringify(field.name)}:${payloadText(field.schema, getField(value, field.name) ?? null)}`,
      )
      return `{${fields.join(',')}}`
    }
  }
  return schemalessText(value)
}

function typeMembers(schema: Schema): string {
  switch (schema.type) {
    case 'float32':
      return '"type":"float"'
    case 'float64':
      return '"type":"double"'
    case 'array':
      return `"type":"array","items":${schemaText(schema.items)}`
    case 'map':
      return `"type":"map","keys":${schemaText(schema.keys)},"values":${schemaText(schema.values)}`
    case 'struct': {
      const fields = schema.fields.map((field) => `{${members(field.schema)},"field":${JSON.stringify(field.name)}}`)
      return `"type":"struct","fields":[${fields.join(',')}]`
    }
    default:
      return `"type":"${schema.type}"`
  }
}

const members: (schema: Schema) => string = perSchema((schema: Schema) => {
  const { optional, name, version, doc, parameters, defaultValue = null } = schema
  const traits = JSON.stringify({ optional, name, version, doc, parameters }).slice(1, -1)
  const fallback = defaultValue === null ? '' : `,"default":${payloadText(schema, defaultValue)}`
  return `${typeMembers(schema)},${traits}${fallback}`
})

function schemaText(schema: Schema | null): string {
  return schema === null || schema === MIXED_SCHEMA ? 'null' : `{${members(schema)}}`
}

/**
 * Writes `{"schema": …, "payload": …}` as Java's JsonConverter does, with nulls kept null. With neither a schema nor a
 * value it gives `null`. A schemaless instant is written in milliseconds.
 */
export function toEnvelope(schema: Schema | null, value: Value): string | null {
  if (schema === null && value === null) return null
  return `{"schema":${schemaText(schema)},"payload":${payloadText(schema, value)}}`
}
