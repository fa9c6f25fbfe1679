import {
  BuiltSlots,
  defineConfig,
  defineTransform,
  indexedTransform,
  setField,
  Slot,
  type Struct,
} from '../sdk/index.ts'
import { fieldPath } from './fields/path.ts'
import { rewriters } from './fields/projection.ts'
import { fieldReader, readSchemaless } from './fields/reader.ts'
import { requireStructIn, structSchema } from './fields/structs.ts'
import { fieldSyntax, itemList, KAFKA_PACKAGE, nullToDefault, refuse } from './settings.ts'
import { KEY, VALUE } from './side.ts'

export const valueToKey = defineTransform({
  name: `${KAFKA_PACKAGE}.ValueToKey`,
  doc: 'Replaces the key with a struct of fields from the value.',
  config: defineConfig({ fields: itemList({ doc: 'The fields of the new key.' }), ...nullToDefault, ...fieldSyntax }),
  create(config) {
    const paths = config.fields.map((field) => fieldPath(field, config, 'fields'))
    if (new Set(paths.map(({ name }) => name)).size < paths.length) refuse('fields', 'Two fields have the same name')
    const rewriterOf = rewriters((valueSchema) => {
      const readers = paths.map((path) => ({
        name: path.name,
        ...fieldReader(valueSchema, path, config['replace.null.with.default'], VALUE.label),
      }))
      const schema = structSchema(readers.map((reader) => ({ name: reader.name, schema: reader.schema })))
      return {
        schema,
        project: (value, projection) =>
          Slot.of(
            schema,
            readers.map(({ name, project }) => [name, project(value, projection)]),
          ),
      }
    })
    const built = new BuiltSlots()
    return indexedTransform((record) => {
      const value = requireStructIn(record.value, VALUE.label)
      if (record.valueSchema === null) {
        const key: Struct = {}
        for (const path of paths) setField(key, path.name, readSchemaless(value, path))
        KEY.replace(record, null, built.of(null, key))
      } else {
        const { schema, apply } = rewriterOf(record.valueSchema)
        KEY.replace(record, schema, apply(value, record))
      }
      return true
    })
  },
})
