import { defineConfig, definePredicate, indexedPredicate } from '../../sdk/index.ts'
import { KAFKA_PACKAGE } from '../settings.ts'

export const recordIsTombstone = definePredicate({
  name: `${KAFKA_PACKAGE}.predicates.RecordIsTombstone`,
  doc: 'True for a record whose value is null.',
  config: defineConfig({}),
  create: () => indexedPredicate((record) => record.value.isNull),
})
