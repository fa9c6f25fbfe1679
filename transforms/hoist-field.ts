import { defineConfig, perSchema, string, type Schema, type Value } from '../sdk/index.ts'
import { fieldPath } from './fields/path.ts'
import { structSchema } from './fields/structs.ts'
import { fieldSyntax } from './settings.ts'
import { defineForKeyAndValue } from './side.ts'

export const hoistField = defineForKeyAndValue({
  name: 'HoistField',
  doc: 'Wraps the key or value in a struct. A tombstone is wrapped too, and so is a tombstone no more.',
  config: defineConfig({ field: string({ doc: 'The field that will hold it.' }), ...fieldSyntax }),
  create(config, side) {
    const path = fieldPath(config.field, config, 'field')
    const names = [...path.parents, path.name]
    const hoistedSchema = perSchema((inner: Schema) =>
      names.reduceRight((schema: Schema, name) => structSchema([{ name, schema }]), inner),
    )
    return (record) => {
      const schema = side.schemaOf(record)
      const hoisted = names.reduceRight((value: Value, name) => ({ [name]: value }), side.valueOf(record))
      return side.replace(record, schema && hoistedSchema(schema), hoisted)
    }
  },
})
