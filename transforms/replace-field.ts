import { isDeepStrictEqual } from 'node:util'
import { defineConfig } from '../sdk/index.ts'
import { editing } from './fields/edit.ts'
import { fieldPath } from './fields/path.ts'
import { structEditFor } from './fields/struct-edit.ts'
import { fieldSyntax, itemList, nullToDefault, refuse } from './settings.ts'
import { defineForKeyAndValue } from './side.ts'

export const replaceField = defineForKeyAndValue({
  name: 'ReplaceField',
  doc: 'Drops and renames fields.',
  config: defineConfig({
    exclude: itemList({ doc: 'The fields to drop, even if they are included.', default: [], aliases: ['blacklist'] }),
    include: itemList({ doc: 'If set, only these fields are kept.', default: [], aliases: ['whitelist'] }),
    renames: itemList({ doc: 'Pairs of old:new. The other settings use the old names.', default: [], mayRepeat: true }),
    ...nullToDefault,
    ...fieldSyntax,
  }),
  create(config, side) {
    const edit = structEditFor(side, config, 'required')
    edit.keepOnly(config.include.map((field) => fieldPath(field, config, 'include')))
    for (const field of config.exclude) edit.drop(fieldPath(field, config, 'exclude'))
    for (const pair of config.renames) {
      const [from, to, ...rest] = pair.split(':').map((field) => fieldPath(field.trim(), config, 'renames'))
      if (!from?.text || !to?.text || rest.length > 0) refuse('renames', `${pair} is not of the form old:new`)
      if (to.parents.length > 0 && !isDeepStrictEqual(to.parents, from.parents)) {
        refuse('renames', `${pair} would move a field to another struct`)
      }
      edit.rename(from, to.name)
    }
    return editing(side, edit)
  },
})
