import type { SchemaAndValue, SinkRecord } from '../record.ts'
import { perSchema, type StructSchema } from '../schema.ts'
import { isStruct } from '../value.ts'

function isRouterField(name: string): boolean {
  return name === '__dbz__physicalTableIdentifier' || name === '__dbz__sourceIdentifier'
}

const withoutRouterField = perSchema((schema: StructSchema): StructSchema => {
  return { ...schema, fields: schema.fields.filter((field) => !isRouterField(field.name)) }
})

/** The record's key, less the field that Debezium's topic routers add to it. */
export function rowKey({ key, keySchema }: SinkRecord): SchemaAndValue {
  if (!isStruct(key) || !Object.keys(key).some(isRouterField)) return { schema: keySchema, value: key }
  return {
    schema: keySchema?.type === 'struct' ? withoutRouterField(keySchema) : keySchema,
    value: Object.fromEntries(Object.entries(key).filter(([name]) => !isRouterField(name))),
  }
}
