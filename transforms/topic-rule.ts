import { compileJavaPattern } from '../sdk/index.ts'
import { perText } from './per-text.ts'

/** Gives the new name of a topic, or `null` if the regular expression does not match the whole of it. */
export function topicRule(regex: string, replacement: string): (topic: string) => string | null {
  const pattern = compileJavaPattern(regex)
  return perText((topic) => (pattern.matches(topic) ? pattern.replaceFirst(topic, replacement) : null))
}
