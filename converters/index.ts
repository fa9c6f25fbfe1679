import type { ConverterDefinition } from '../sdk/index.ts'
import { binaryConverters } from './binary.ts'
import { jsonConverter } from './json/converter.ts'
import { simpleHeaderConverter } from './simple-header.ts'
import { stringConverter } from './string.ts'

const converters: readonly ConverterDefinition[] = [
  jsonConverter,
  stringConverter,
  simpleHeaderConverter,
  ...binaryConverters,
]

export default converters
