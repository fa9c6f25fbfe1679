import { defineConfig, defineTransform, indexedTransform } from '../sdk/index.ts'
import { KAFKA_PACKAGE } from './settings.ts'

export const filter = defineTransform({
  name: `${KAFKA_PACKAGE}.Filter`,
  doc: 'Drops every record. Use it with a predicate.',
  config: defineConfig({}),
  create: () => indexedTransform(() => false),
})
