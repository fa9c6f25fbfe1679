import { defineConfig, perSchema, string, type Schema } from '../sdk/index.ts'
import { fieldPath } from './fields/path.ts'
import { fieldReader, readSchemaless } from './fields/reader.ts'
import { requireStruct } from './fields/structs.ts'
import { fieldSyntax, nullToDefault } from './settings.ts'
import { defineForKeyAndValue } from './side.ts'

export const extractField = defineForKeyAndValue({
  name: 'ExtractField',
  doc: 'Replaces the key or value with one of its fields.',
  config: defineConfig({ field: string({ doc: 'The field to extract.' }), ...nullToDefault, ...fieldSyntax }),
  create(config, side) {
    const path = fieldPath(config.field, config, 'field')
    const readerOf = perSchema((schema: Schema) =>
      fieldReader(schema, path, config['replace.null.with.default'], side.label),
    )
    return (record) => {
      const schema = side.schemaOf(record)
      const value = side.valueOf(record)
      const struct = value === null ? null : requireStruct(value, side.label)
      if (schema === null) return side.replace(record, null, struct && readSchemaless(struct, path))
      const reader = readerOf(schema)
      const field = struct && reader.read(struct)
      return side.replace(record, field === null ? reader.schema : reader.declared, field)
    }
  },
})
