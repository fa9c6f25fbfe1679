import { compileJavaPattern, defineConfig, definePredicate, string } from '../../sdk/index.ts'
import { perText } from '../per-text.ts'
import { isNonEmptyJavaPattern, KAFKA_PACKAGE } from '../settings.ts'

export const topicNameMatches = definePredicate({
  name: `${KAFKA_PACKAGE}.predicates.TopicNameMatches`,
  doc: 'True for a record whose topic, as earlier transforms left it, matches a regular expression.',
  config: defineConfig({
    pattern: string({ doc: 'A Java regular expression that must match the whole name.', check: isNonEmptyJavaPattern }),
  }),
  create(config) {
    const pattern = compileJavaPattern(config.pattern)
    const matches = perText((topic) => pattern.matches(topic))
    return (record) => matches(record.topic)
  },
})
