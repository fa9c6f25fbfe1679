import type { ConverterDefinition } from '../sdk/index.ts'
import { apicurioAvroConverter, avroConverter } from './avro/converter.ts'
import { binaryConverters } from './binary.ts'
import { cloudEventsConverter } from './json/cloud-events.ts'
import { jsonConverter } from './json/converter.ts'
import { jsonSchemaConverter } from './json-schema/converter.ts'
import { protobufConverter } from './protobuf/converter.ts'
import { simpleHeaderConverter } from './simple-header.ts'
import { stringConverter } from './string.ts'

const converters: readonly ConverterDefinition[] = [
  jsonConverter,
  stringConverter,
  simpleHeaderConverter,
  ...binaryConverters,
  avroConverter,
  apicurioAvroConverter,
  protobufConverter,
  jsonSchemaConverter,
  cloudEventsConverter,
]

export default converters
