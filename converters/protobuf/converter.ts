import { defineConfig, defineConverter, harmlessKeys } from '../../sdk/index.ts'
import { checkConfluentSettings, confluentSettings, openConfluent } from '../registry/confluent-settings.ts'
import { framedConverter } from '../registry/framed-converter.ts'
import { flag, sumTypesSetting, unsupported } from '../registry/settings.ts'

const settings = {
  ...confluentSettings,
  'enhanced.protobuf.schema.support': flag(false, "Whether a schema's name includes its package."),
  'int.for.enums': flag(false, 'Whether an enum reads as its number, and not its name.'),
  'optional.for.nullables': flag(false, 'Whether only the scalars marked `optional` are optional.'),
  'optional.for.proto2': flag(true, 'Whether an absent `optional` field of proto2 is null, and not its default.'),
  'wrapper.for.nullables': flag(false, "Whether a field of one of Google's wrapper types reads as an optional scalar."),
  'wrapper.for.raw.primitives': flag(true, 'Whether a record that is a wrapper type reads as its scalar.'),
  'generate.index.for.unions': flag(true, "Whether a `oneof`'s field has its index after its name."),
  'flatten.unions': flag(false, "Whether a `oneof`'s members are fields of the message itself."),
  'generate.struct.for.nulls': unsupported('An absent message is always null.'),
  ...sumTypesSetting,
  'exact.times': flag(
    false,
    "Whether `Timestamp` and `TimeOfDay` keep their nanoseconds. Connect's types cut to milliseconds. It is on unless the sink stands in for a Java one.",
  ),
  lenient: flag(false, 'Whether an unsigned integer of 2^63 or more turns negative, as in Java, and is not kept.'),
  ...harmlessKeys(['derive.type', 'specific.protobuf.'], "They choose Java's classes."),
}

export const protobufConverter = defineConverter({
  name: 'io.confluent.connect.protobuf.ProtobufConverter',
  doc: "Reads Protobuf in Confluent's framing, with schemas from a registry.",
  config: defineConfig(settings, checkConfluentSettings),
  async create(config, role) {
    const { protobufCompiler } = await import('./compile.ts')
    const compile = protobufCompiler({
      fullNames: config['enhanced.protobuf.schema.support'],
      intForEnums: config['int.for.enums'],
      optionalForNullables: config['optional.for.nullables'],
      optionalForProto2: config['optional.for.proto2'],
      wrapperForNullables: config['wrapper.for.nullables'],
      wrapperForRawPrimitives: config['wrapper.for.raw.primitives'],
      indexForUnions: config['generate.index.for.unions'],
      flattenUnions: config['flatten.unions'],
      generalizedSumTypes: config['generalized.sum.type.support'],
      exactTimes: config['exact.times'],
      lenient: config.lenient,
    })
    return framedConverter(await openConfluent(config, 'PROTOBUF', role), compile)
  },
})
