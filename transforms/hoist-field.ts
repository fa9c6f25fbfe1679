import { BuiltSlots, defineConfig, Slot, string, type Schema, type Value } from '../sdk/index.ts'
import { fieldPath } from './fields/path.ts'
import { rewriters, type Rewrite } from './fields/projection.ts'
import { structSchema } from './fields/structs.ts'
import { fieldSyntax } from './settings.ts'
import { defineForKeyAndValue } from './side.ts'

function wrapped(inner: Rewrite, name: string): Rewrite {
  const schema = structSchema([{ name, schema: inner.schema }])
  return { schema, project: (input, projection) => Slot.of(schema, [[name, inner.project(input, projection)]]) }
}

export const hoistField = defineForKeyAndValue({
  name: 'HoistField',
  doc: 'Wraps the key or value in a struct. A tombstone is wrapped too, and so is a tombstone no more.',
  config: defineConfig({ field: string({ doc: 'The field that will hold it.' }), ...fieldSyntax }),
  create(config, side) {
    const path = fieldPath(config.field, config, 'field')
    const names = [...path.parents, path.name]
    const rewriterOf = rewriters((schema: Schema) => names.reduceRight(wrapped, { schema, project: (input) => input }))
    const built = new BuiltSlots()
    return (record) => {
      const schema = side.schemaOf(record)
      const slot = side.slotOf(record)
      if (schema === null) {
        const hoisted = names.reduceRight((value: Value, name) => ({ [name]: value }), slot.value())
        side.replace(record, null, built.of(null, hoisted))
      } else {
        const rewriter = rewriterOf(schema)
        side.replace(record, rewriter.schema, rewriter.apply(slot, record))
      }
      return true
    }
  },
})
