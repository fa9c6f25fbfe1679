import { BadRecordError, isMap, isStruct, parseJson, readableText } from '../../../sdk/index.ts'
import type { Schema, Struct, StructSchema, Value } from '../../../sdk/index.ts'

export interface Row {
  readonly fields: Struct
  readonly schema: StructSchema | null
}

export const NO_OBJECT =
  "The record's value is no object, so it makes no document. Check value.converter, or wrap it with the HoistField transform"

/** Text and bytes are read as JSON. */
export function rowOf(value: Value, schema: Schema | null): Row {
  const fields = typeof value === 'string' || value instanceof Uint8Array ? parseJson(value) : value
  if (isStruct(fields)) return { fields, schema: schema?.type === 'struct' ? schema : null }
  if (!isMap(fields)) throw new BadRecordError(NO_OBJECT)
  return { fields: Object.fromEntries([...fields].map(([key, item]) => [readableText(key, null), item])), schema: null }
}

export function without({ fields, schema }: Row, names: readonly string[]): Row {
  return {
    fields: Object.fromEntries(Object.entries(fields).filter(([name]) => !names.includes(name))),
    schema: schema && { ...schema, fields: schema.fields.filter(({ name }) => !names.includes(name)) },
  }
}
