import { compileJavaPattern, perText } from '../sdk/index.ts'

/** Remembers failures too: a pattern that backtracks too much is slow to give up, and would do so for every record. */
function perTopic<Result>(derive: (topic: string) => Result): (topic: string) => Result {
  const outcomeOf = perText((topic): { result: Result } | { error: unknown } => {
    try {
      return { result: derive(topic) }
    } catch (error) {
      return { error }
    }
  })
  return (topic) => {
    const outcome = outcomeOf(topic)
    if ('error' in outcome) throw outcome.error
    return outcome.result
  }
}

/** Tells whether the regular expression matches the whole name of a topic. */
export function topicTest(regex: string): (topic: string) => boolean {
  const pattern = compileJavaPattern(regex)
  return perTopic((topic) => pattern.matches(topic))
}

/** Gives the new name of a topic, or `null` if the regular expression does not match the whole of it. */
export function topicRule(regex: string, replacement: string): (topic: string) => string | null {
  const pattern = compileJavaPattern(regex)
  return perTopic((topic) => (pattern.matches(topic) ? pattern.replaceFirst(topic, replacement) : null))
}
