import { BadRecordError, defineConfig, int, string } from '../sdk/index.ts'
import { editing } from './fields/edit.ts'
import { structEditFor } from './fields/struct-edit.ts'
import { nullToDefault, refuse } from './settings.ts'
import { defineForKeyAndValue } from './side.ts'

export const setSchemaMetadata = defineForKeyAndValue({
  name: 'SetSchemaMetadata',
  doc: "Sets the name or the version of a struct's schema.",
  config: defineConfig({
    'schema.name': string({ doc: 'The new name.', default: null }),
    'schema.version': int({ doc: 'The new version.', default: null }),
    ...nullToDefault,
  }),
  create(config, side) {
    const { 'schema.name': name, 'schema.version': version } = config
    if (name === null && version === null) refuse('schema.name', 'Set it, or schema.version, or both')
    const metadata = { ...(name !== null && { name }), ...(version !== null && { version }) }
    const copy = structEditFor(side, config, 'as-before')
    return editing(
      side,
      {
        forSchema: (schema) => ({ schema: { ...schema, ...metadata }, project: copy.forSchema(schema).project }),
        schemaless() {
          throw new BadRecordError(`${side.label} has no schema, so its schema cannot be named`)
        },
      },
      'retype',
    )
  },
})
