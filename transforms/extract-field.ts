import { BuiltSlots, defineConfig, NULL_SLOT, perSchema, string, type Schema } from '../sdk/index.ts'
import { fieldPath } from './fields/path.ts'
import { projecting } from './fields/projection.ts'
import { fieldReader, readSchemaless } from './fields/reader.ts'
import { requireStructIn } from './fields/structs.ts'
import { fieldSyntax, nullToDefault } from './settings.ts'
import { defineForKeyAndValue } from './side.ts'

export const extractField = defineForKeyAndValue({
  name: 'ExtractField',
  doc: 'Replaces the key or value with one of its fields.',
  config: defineConfig({ field: string({ doc: 'The field to extract.' }), ...nullToDefault, ...fieldSyntax }),
  create(config, side) {
    const path = fieldPath(config.field, config, 'field')
    const readerOf = perSchema((schema: Schema) => {
      const reader = fieldReader(schema, path, config['replace.null.with.default'], side.label)
      return { ...reader, fieldIn: projecting(reader.find) }
    })
    const built = new BuiltSlots()
    return (record) => {
      const schema = side.schemaOf(record)
      const slot = side.slotOf(record)
      const struct = slot.isNull ? null : requireStructIn(slot, side.label)
      if (schema === null) {
        side.replace(record, null, built.of(null, struct && readSchemaless(struct, path)))
      } else {
        const reader = readerOf(schema)
        const field = struct ? reader.fieldIn(struct, record) : NULL_SLOT
        if (field.isNull) side.replace(record, reader.schema, NULL_SLOT)
        else side.replace(record, reader.declared, field)
      }
      return true
    }
  },
})
