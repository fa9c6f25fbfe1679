// The servers refuse a document that has a field with the name of one of their own.
import { getField, perSchema, type StructSchema } from '../../../sdk/index.ts'
import type { Row, RowSlot } from './fields.ts'
import { fieldText } from './ids.ts'

const RESERVED = new Set([
  ...['_id', '_index', '_type', '_source', '_routing', '_version', '_seq_no', '_primary_term', '_field_names'],
  ...['_ignored', '_ignored_source', '_nested_path', '_doc_count', '_data_stream_timestamp', '_feature', '_tier'],
  ...['_size', '_tsid', '_ts_routing_hash', '_index_mode', '_inference_fields'],
])

const isReserved = (name: string): boolean => name.startsWith('_') && RESERVED.has(name)
const declaresReserved = perSchema(({ fields }: StructSchema) => fields.some(({ name }) => isReserved(name)))

function renamed<Part>(entries: readonly (readonly [string, Part])[], dropsId: boolean): [string, Part][] {
  const taken = new Set(entries.map(([name]) => name))
  return entries.flatMap(([name, part]): [string, Part][] => {
    if (!isReserved(name)) return [[name, part]]
    if (name === '_id' && dropsId) return []
    let free = `${name}_`
    while (taken.has(free)) free += '_'
    return [[free, part]]
  })
}

function renamedSchema(schema: StructSchema, dropsId: boolean): StructSchema {
  const entries = schema.fields.map((field) => [field.name, field.schema] as const)
  return { ...schema, fields: renamed(entries, dropsId).map(([name, own]) => ({ name, schema: own })) }
}

const schemasOf = perSchema((schema: StructSchema) => [renamedSchema(schema, false), renamedSchema(schema, true)])

export function hasReserved({ slot, schema }: RowSlot): boolean {
  return schema ? declaresReserved(schema) : slot.names.some(isReserved)
}

/** Such a column gets an underscore after its name. A column `_id` is left out if the document's id is its value. */
export function withoutReserved({ fields, schema }: Row, id: string): Row {
  const dropsId = getField(fields, '_id') !== undefined && fieldText(fields, schema, '_id') === id
  return {
    fields: Object.fromEntries(renamed(Object.entries(fields), dropsId)),
    schema: (schema && schemasOf(schema)[Number(dropsId)]) ?? null,
  }
}
