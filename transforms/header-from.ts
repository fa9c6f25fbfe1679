import { defineConfig, oneOf, perSchema, type Header, type Schema } from '../sdk/index.ts'
import { editing } from './fields/edit.ts'
import { fieldPath } from './fields/path.ts'
import { projecting } from './fields/projection.ts'
import { fieldReader, readSchemaless } from './fields/reader.ts'
import { structEditFor } from './fields/struct-edit.ts'
import { requireStructIn } from './fields/structs.ts'
import { fieldSyntax, itemList, nullToDefault, refuse } from './settings.ts'
import { defineForKeyAndValue } from './side.ts'

export const headerFrom = defineForKeyAndValue({
  name: 'HeaderFrom',
  doc: 'Moves or copies fields into headers.',
  config: defineConfig({
    fields: itemList({ doc: 'The fields to take.', mayRepeat: true }),
    headers: itemList({ doc: 'The name of the header for each field, in the same order.', mayRepeat: true }),
    operation: oneOf(['move', 'copy'], { doc: 'Whether the fields are removed or stay.' }),
    ...nullToDefault,
    ...fieldSyntax,
  }),
  create(config, side) {
    if (config.fields.length !== config.headers.length) refuse('headers', 'It must name one header for each field')
    const pairs = config.fields.map((field, index) => ({
      path: fieldPath(field, config, 'fields'),
      key: config.headers[index] ?? '',
    }))
    const sourcesOf = perSchema((schema: Schema) => {
      const readers = pairs.map(({ path, key }) => ({
        key,
        ...fieldReader(schema, path, config['replace.null.with.default'], side.label),
      }))
      return projecting((struct, projection) =>
        readers.map((reader) => ({ ...reader, slot: reader.find(struct, projection) })),
      )
    })
    const removal = structEditFor(side, config, 'required')
    for (const { path } of pairs) removal.drop(path)
    const remove = config.operation === 'move' ? editing(side, removal) : null

    return (record) => {
      const struct = requireStructIn(side.slotOf(record), side.label)
      const schema = side.schemaOf(record)
      const added: Header[] = schema
        ? sourcesOf(schema)(struct, record).map((source) => ({
            key: source.key,
            schema: source.schema,
            value: source.slot.value(),
          }))
        : pairs.map(({ path, key }) => ({ key, schema: null, value: readSchemaless(struct, path) }))
      record.headers = [...record.headers, ...added]
      return remove?.(record) ?? true
    }
  },
})
