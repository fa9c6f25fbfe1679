import { defineConfig, defineConverter, harmlessKeys } from '../../sdk/index.ts'
import { checkConfluentSettings, confluentSettings, openConfluent } from '../registry/confluent-settings.ts'
import { framedConverter } from '../registry/framed-converter.ts'
import { flag, singletonUnionsSetting, sumTypesSetting, unsupported } from '../registry/settings.ts'

const settings = {
  ...confluentSettings,
  'json.fail.invalid.schema': flag(
    false,
    'Whether a record is checked against every rule of its schema, not only the types.',
  ),
  'use.optional.for.nonrequired': flag(false, 'Whether the fields of a schema that Connect wrote are optional too.'),
  'replace.null.with.default': flag(true, "Whether a null reads as its schema's default."),
  'ignore.default.for.nullables': flag(false, 'The same as `replace.null.with.default=false`.'),
  'preserve.additional.properties': unsupported('A record with a property that its schema does not list is refused.'),
  ...sumTypesSetting,
  ...singletonUnionsSetting,
  lenient: flag(
    false,
    'Whether records are altered as Java alters them, instead of being refused: a value is made to fit its type, a long number is rounded, and a property that the schema does not list is dropped.',
  ),
  ...harmlessKeys(
    ['decimal.format', 'object.additional.properties', 'ignore.modern.dialects'],
    'They say how records are written.',
  ),
  ...harmlessKeys(['json.', 'type.property'], "All but `json.fail.invalid.schema` concern Java's classes."),
}

export const jsonSchemaConverter = defineConverter({
  name: 'io.confluent.connect.json.JsonSchemaConverter',
  doc: "Reads JSON in Confluent's framing, with JSON Schemas from a registry.",
  config: defineConfig(settings, checkConfluentSettings),
  async create(config, role) {
    const { jsonSchemaCompiler } = await import('./compile.ts')
    const rules = {
      nullToDefault: config['replace.null.with.default'] && !config['ignore.default.for.nullables'],
      optionalForNonRequired: config['use.optional.for.nonrequired'],
      generalizedSumTypes: config['generalized.sum.type.support'],
      flattenSingletonUnions: config['flatten.singleton.unions'],
      lenient: config.lenient,
    }
    const compile = await jsonSchemaCompiler(rules, config['json.fail.invalid.schema'])
    return framedConverter(await openConfluent(config, 'JSON', role), compile)
  },
})
