import { BadRecordError, isMap, isStruct, parseJson, readableText, setField } from '../../../sdk/index.ts'
import type { Schema, Slot, Struct, StructSchema, Value } from '../../../sdk/index.ts'

export interface Row {
  readonly fields: Struct
  readonly schema: StructSchema | null
}

/** A row that need not have been built. */
export interface RowSlot {
  readonly slot: Slot
  readonly schema: StructSchema | null
}

export function built({ slot, schema }: RowSlot): Row {
  return { fields: slot.value() as Struct, schema }
}

/** Builds only those of the named fields that the row has. */
export function picked({ slot, schema }: RowSlot, names: readonly string[]): Row {
  const fields: Struct = {}
  for (const name of names) if (!slot.field(name).isAbsent) setField(fields, name, slot.field(name).value())
  return { fields, schema }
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
