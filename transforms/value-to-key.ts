import { defineConfig, defineTransform, perSchema, setField, type Schema, type Struct } from '../sdk/index.ts'
import { fieldPath } from './fields/path.ts'
import { fieldReader, readSchemaless } from './fields/reader.ts'
import { requireStruct, structSchema } from './fields/structs.ts'
import { fieldSyntax, itemList, KAFKA_PACKAGE, nullToDefault, refuse } from './settings.ts'
import { KEY, VALUE } from './side.ts'

export const valueToKey = defineTransform({
  name: `${KAFKA_PACKAGE}.ValueToKey`,
  doc: 'Replaces the key with a struct of fields from the value.',
  config: defineConfig({ fields: itemList({ doc: 'The fields of the new key.' }), ...nullToDefault, ...fieldSyntax }),
  create(config) {
    const paths = config.fields.map((field) => fieldPath(field, config, 'fields'))
    if (new Set(paths.map(({ name }) => name)).size < paths.length) refuse('fields', 'Two fields have the same name')
    const planOf = perSchema((schema: Schema) => {
      const readers = paths.map((path) => ({
        name: path.name,
        ...fieldReader(schema, path, config['replace.null.with.default'], VALUE.label),
      }))
      return {
        readers,
        keySchema: structSchema(readers.map((reader) => ({ name: reader.name, schema: reader.schema }))),
      }
    })
    return (record) => {
      const value = requireStruct(record.value, VALUE.label)
      const key: Struct = {}
      if (record.valueSchema === null) {
        for (const path of paths) setField(key, path.name, readSchemaless(value, path))
        return KEY.replace(record, null, key)
      }
      const { readers, keySchema } = planOf(record.valueSchema)
      for (const { name, read } of readers) setField(key, name, read(value))
      return KEY.replace(record, keySchema, key)
    }
  },
})
