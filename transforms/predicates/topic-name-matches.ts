import { defineConfig, definePredicate, indexedPredicate, string } from '../../sdk/index.ts'
import { isNonEmptyJavaPattern, KAFKA_PACKAGE } from '../settings.ts'
import { topicTest } from '../topic-rule.ts'

export const topicNameMatches = definePredicate({
  name: `${KAFKA_PACKAGE}.predicates.TopicNameMatches`,
  doc: 'True for a record whose topic, as earlier transforms left it, matches a regular expression.',
  config: defineConfig({
    pattern: string({ doc: 'A Java regular expression that must match the whole name.', check: isNonEmptyJavaPattern }),
  }),
  create(config) {
    const matches = topicTest(config.pattern)
    return indexedPredicate((record) => matches(record.topic))
  },
})
