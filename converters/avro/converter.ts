import { defineConfig, defineConverter, harmlessKeys, type Converter, type ConfigOf } from '../../sdk/index.ts'
import { apicurioSettings, checkApicurioSettings, openApicurio } from '../registry/apicurio-settings.ts'
import { checkConfluentSettings, confluentSettings, openConfluent } from '../registry/confluent-settings.ts'
import { framedConverter, type Registry } from '../registry/framed-converter.ts'
import { flag, singletonUnionsSetting, sumTypesSetting } from '../registry/settings.ts'

const avroSettings = {
  'connect.meta.data': flag(true, 'Whether the parameters and docs that Connect left in a schema are read.'),
  'enhanced.avro.schema.support': flag(false, "Whether a union's fields bear their types' full names."),
  ...sumTypesSetting,
  ...singletonUnionsSetting,
  lenient: flag(false, 'Whether bytes that follow the value are dropped, as in Java, instead of making a bad record.'),
  ...harmlessKeys(
    ['avro.', 'specific.avro.'],
    "They concern Java's classes, and bytes after the value, which `lenient` settles.",
  ),
  ...harmlessKeys(['allow.optional.map.keys', 'discard.type.doc.default'], 'They say how records are written.'),
  ...harmlessKeys(['ignore.default.for.nullables'], 'A null stays a null.'),
}

async function create(
  registry: Registry,
  config: ConfigOf<typeof avroSettings>,
  bareBytes: boolean,
): Promise<Converter> {
  const { avroCompiler } = await import('./compile.ts')
  const compile = avroCompiler({
    connectMetaData: config['connect.meta.data'],
    fullBranchNames: config['enhanced.avro.schema.support'],
    generalizedSumTypes: config['generalized.sum.type.support'],
    flattenSingletonUnions: config['flatten.singleton.unions'],
    lenient: config.lenient,
    bareBytes,
  })
  return framedConverter(registry, compile)
}

export const avroConverter = defineConverter({
  name: 'io.confluent.connect.avro.AvroConverter',
  aliases: ['AvroConverter', 'Avro'],
  doc: "Reads Avro in Confluent's framing, with schemas from a registry.",
  config: defineConfig({ ...confluentSettings, ...avroSettings }, checkConfluentSettings),
  create: async (config, role) => create(await openConfluent(config, 'AVRO', role), config, true),
})

export const apicurioAvroConverter = defineConverter({
  name: 'io.apicurio.registry.utils.converter.AvroConverter',
  doc: "Reads Avro in Apicurio's framing, with schemas from Apicurio Registry.",
  config: defineConfig({ ...apicurioSettings, ...avroSettings }, checkApicurioSettings),
  create: async (config, role) => create(await openApicurio(config, role), config, false),
})
