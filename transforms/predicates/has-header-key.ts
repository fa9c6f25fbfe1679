import { defineConfig, definePredicate, indexedPredicate, string, type Header } from '../../sdk/index.ts'
import { KAFKA_PACKAGE, notEmpty } from '../settings.ts'

export const hasHeaderKey = definePredicate({
  name: `${KAFKA_PACKAGE}.predicates.HasHeaderKey`,
  doc: 'True for a record that has a header of the name, even a null one.',
  config: defineConfig({ name: string({ doc: 'The name of the header.', check: notEmpty }) }),
  create(config) {
    const isNamed = ({ key }: Header): boolean => key === config.name
    return indexedPredicate((record) => record.headers.some(isNamed))
  },
})
