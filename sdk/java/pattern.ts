import { BadRecordError } from '../faults.ts'
import { backtrack } from './regex/backtracker.ts'
import { compileLinear, type LinearSearch } from './regex/linear.ts'
import { parseRegex } from './regex/parser.ts'
import { expandReplacement } from './regex/replacement.ts'
import type { Spans } from './regex/tree.ts'

const MAX_PATTERN_LENGTH = 100_000

/** Enough for ordinary patterns. Past it, the linear engine is asked. */
const QUICK_STEPS = 20_000

/** For what only backtracking can answer. A count, not a time, so that the outcome never depends on the load. */
const MAX_STEPS = 1_000_000

/** A regular expression with Java's meaning. Rather than backtrack without end, its methods throw a `BadRecordError`. */
export interface JavaPattern {
  /** Whether the whole text matches. */
  matches(text: string): boolean
  /** Replaces the first match anywhere in the text. As in Java, a malformed replacement throws only on a match. */
  replaceFirst(text: string, replacement: string): string
}

/** Compiles the syntax of `java.util.regex.Pattern`. Throws a `SyntaxError` for what is malformed or not supported. */
export function compileJavaPattern(source: string): JavaPattern {
  if (source.length > MAX_PATTERN_LENGTH) {
    throw new SyntaxError(`A regular expression may have at most ${MAX_PATTERN_LENGTH} characters`)
  }
  const regex = parseRegex(source)
  let linear: LinearSearch | undefined

  function search(text: string, whole: boolean): Spans | null {
    const quick = backtrack(regex, text, whole, QUICK_STEPS)
    if (quick !== 'gave-up') return quick
    const certain = (linear ??= compileLinear(regex))(text, whole)
    if (certain !== undefined) return certain
    const thorough = backtrack(regex, text, whole, MAX_STEPS)
    if (thorough !== 'gave-up') return thorough
    throw new BadRecordError(
      `The regular expression ${source} backtracks too much on a text of ${text.length} characters. ` +
        'Rewrite it without nested repeats such as (a+)+.',
    )
  }

  return {
    matches: (text) => search(text, true) !== null,
    replaceFirst(text, replacement) {
      const spans = search(text, false)
      if (spans === null) return text
      return text.slice(0, spans[0]) + expandReplacement(replacement, regex, text, spans) + text.slice(spans[1])
    },
  }
}
