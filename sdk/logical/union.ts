import { perSchema, type Field, type Schema } from '../schema.ts'
import { getField, isStruct, type Value } from '../value.ts'
import { logicalType } from './logical-type.ts'

const AVRO_UNION = /^(io\.confluent\.connect\.avro\.Union|connect_union_\d+)$/
const JSON_UNION = 'io.confluent.connect.json.OneOf'

/**
 * The branches of a union, which Connect carries as a struct with a field for each. `undefined` for any other schema,
 * and for an Avro union of several records or maps, in which the name of the branch is part of what a value means.
 */
export const unionBranches: (schema: Schema) => readonly Field[] | undefined = perSchema((schema: Schema) => {
  if (schema.type !== 'struct') return undefined
  if (schema.name === JSON_UNION) return schema.fields
  if (!AVRO_UNION.test(schema.name ?? '')) return undefined
  const objects = schema.fields.filter(({ schema }) => /^(struct|map)$/.test(schema.type) && !logicalType(schema))
  return objects.length > 1 ? undefined : schema.fields
})

/** The branch that is set in a union's value, and what it holds. */
export function chosenBranch<Branch extends { readonly name: string }>(
  branches: readonly Branch[],
  union: Value,
): readonly [Value, Branch | undefined] {
  if (!isStruct(union)) return [union, undefined]
  const branch = branches.find(({ name }) => (getField(union, name) ?? null) !== null)
  return [branch ? (getField(union, branch.name) ?? null) : null, branch]
}
