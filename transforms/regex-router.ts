import { defineConfig, defineTransform, indexedTransform, string } from '../sdk/index.ts'
import { isJavaPattern, KAFKA_PACKAGE } from './settings.ts'
import { topicRule } from './topic-rule.ts'

export const regexRouter = defineTransform({
  name: `${KAFKA_PACKAGE}.RegexRouter`,
  doc: 'Renames the topics that match a regular expression. Offsets stay under the original name.',
  config: defineConfig({
    regex: string({ doc: "A Java regular expression that must match the topic's whole name.", check: isJavaPattern }),
    replacement: string({ doc: 'The new name, with $1 or ${name} for a group.' }),
  }),
  create(config) {
    const rename = topicRule(config.regex, config.replacement)
    return indexedTransform((record) => {
      record.topic = rename(record.topic) ?? record.topic
      return true
    })
  },
})
