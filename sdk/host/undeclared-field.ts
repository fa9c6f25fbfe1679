import type { SinkRecord } from '../record.ts'
import { perSchema, type Schema, type StructSchema } from '../schema.ts'
import { isList, isMap, isStruct, type Value } from '../value.ts'

const fieldsOf = perSchema(({ fields }: StructSchema) => new Map(fields.map(({ name, schema }) => [name, schema])))

function pathOfUndeclared(value: Value | undefined, schema: Schema | null): string | undefined {
  if (schema?.type === 'struct' && isStruct(value)) {
    const fields = fieldsOf(schema)
    for (const name in value) {
      const own = fields.get(name)
      const rest = own ? pathOfUndeclared(value[name], own) : ''
      if (rest !== undefined) return `.${name}${rest}`
    }
  } else if ((schema?.type === 'array' && isList(value)) || (schema?.type === 'map' && isMap(value))) {
    for (const item of value.values()) {
      const rest = pathOfUndeclared(item, schema.type === 'array' ? schema.items : schema.values)
      if (rest !== undefined) return `[]${rest}`
    }
  }
  return undefined
}

/** Sinks write the fields that a schema lists. This says which other field a transform has given, if any. */
export function undeclaredField(given: SinkRecord, result: SinkRecord): string | undefined {
  for (const part of ['key', 'value'] as const) {
    const schema = `${part}Schema` as const
    if (result[part] === given[part] && result[schema] === given[schema]) continue
    const path = pathOfUndeclared(result[part], result[schema])
    if (path !== undefined) return `the field ${part}${path}, which ${schema} lacks`
  }
  return undefined
}
