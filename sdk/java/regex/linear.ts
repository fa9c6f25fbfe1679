import { createRequire } from 'node:module'
import type * as Re2 from 're2js'
import type { CharTest, ParsedRegex, RegexNode, Spans } from './tree.ts'

/** RE2 spells a counted repeat out, so a short pattern can make a huge program. It refuses counts above this. */
const MAX_PROGRAM_SIZE = 1000

const PRINTABLE_ASCII = Array.from({ length: 95 }, (_, index) => index + 32)

/** Finds the first match, or the one that covers the `whole` text. `undefined` if Java might answer otherwise. */
export type LinearSearch = (text: string, whole: boolean) => Spans | null | undefined

function classOf(accepts: CharTest): string {
  const members = PRINTABLE_ASCII.filter((codePoint) => accepts(codePoint))
  return `[\\x00${members.map((codePoint) => `\\x${codePoint.toString(16)}`).join('')}]`
}

/** Roughly how many steps RE2 needs for each character of a text. `Infinity` if it cannot express the pattern. */
function programSize(node: RegexNode): number {
  switch (node.is) {
    case 'char':
    case 'anchor':
      return 1
    case 'sequence':
      return node.parts.reduce((sum, part) => sum + programSize(part), 1)
    case 'choice':
      return node.options.reduce((sum, option) => sum + programSize(option), 1)
    case 'group':
      return 2 + programSize(node.body)
    case 'repeat':
      return 1 + programSize(node.body) * Math.max(1, node.max === Infinity ? node.min : node.max)
    default:
      return Infinity
  }
}

function toRe2(node: RegexNode): string {
  switch (node.is) {
    case 'char':
      return classOf(node.accepts)
    case 'anchor':
      return node.re2
    case 'sequence':
      return node.parts.map(toRe2).join('')
    case 'choice':
      return `(?:${node.options.map(toRe2).join('|')})`
    case 'group':
      return `(${toRe2(node.body)})`
    case 'repeat':
      return `(?:${toRe2(node.body)}){${node.min},${node.max === Infinity ? '' : node.max}}${node.lazy ? '?' : ''}`
    default:
      throw new SyntaxError(`RE2 has no ${node.is}`)
  }
}

function canBeEmpty(node: RegexNode): boolean {
  switch (node.is) {
    case 'char':
      return false
    case 'sequence':
      return node.parts.every(canBeEmpty)
    case 'choice':
      return node.options.some(canBeEmpty)
    case 'repeat':
      return node.min === 0 || canBeEmpty(node.body)
    case 'group':
      return canBeEmpty(node.body)
    default:
      return true
  }
}

/** Where a loop's turn can consume nothing, RE2 agrees with Java on whether there is a match, but not on its spans. */
function hasEmptyLoop(node: RegexNode): boolean {
  if (node.is === 'repeat' && node.max > 1 && canBeEmpty(node.body)) return true
  if (node.is === 'sequence') return node.parts.some(hasEmptyLoop)
  if (node.is === 'choice') return node.options.some(hasEmptyLoop)
  return 'body' in node && hasEmptyLoop(node.body)
}

/**
 * Searches in time linear in the text, for a pattern that RE2 can express. It takes text of printable ASCII, as every
 * Kafka topic name is, because the two engines differ on line ends and on letter case beyond that.
 * The spans of a `whole` match only tell that there is one.
 */
export function compileLinear(regex: ParsedRegex): LinearSearch {
  if (programSize(regex.root) > MAX_PROGRAM_SIZE) return () => undefined
  // Few patterns ever get here, so the library stays out of the worker's start-up.
  const { RE2JS } = createRequire(import.meta.url)('re2js') as typeof Re2
  const program = RE2JS.compile(toRe2(regex.root))
  const spansDiffer = hasEmptyLoop(regex.root)
  return (text, whole) => {
    if (!/^[ -~]+$/.test(text)) return undefined
    const matcher = program.matcher(text)
    if (whole) return matcher.matches() ? [0, text.length] : null
    if (!matcher.find()) return null
    if (spansDiffer) return undefined
    return Array.from({ length: regex.groupCount + 1 }, (_, group) => [matcher.start(group), matcher.end(group)]).flat()
  }
}
