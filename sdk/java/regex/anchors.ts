import type { Anchor } from './tree.ts'

/** An anchor whose test is a JavaScript expression of bounded cost that consumes nothing. */
function anchor(expression: string, re2: string): Anchor {
  const sticky = new RegExp(expression, 'uy')
  const holds = (text: string, at: number): boolean => {
    sticky.lastIndex = at
    return sticky.test(text)
  }
  return { is: 'anchor', holds, re2 }
}

const LINE_END = '[\\n\\r\\x85\\u2028\\u2029]'
const NOT_WITHIN_CRLF = '(?!(?<=\\r)\\n)'

/** Reads `^`, `$`, or the letter of an escape such as `\b`. */
export function anchorFor(symbol: string, flags: ReadonlySet<string>): Anchor | undefined {
  const [lineEnd, lineBreak, whole] = flags.has('d')
    ? ['\\n', '\\n', '']
    : [LINE_END, `\\r\\n|${LINE_END}`, NOT_WITHIN_CRLF]
  const lastLineEnd = `${whole}(?=(?:${lineBreak})?$)`
  switch (symbol) {
    case '^':
      return anchor(flags.has('m') ? `(?:^|(?<=${lineEnd}))${whole}(?!$)` : '^', '^')
    case '$':
      return anchor(flags.has('m') ? `${whole}(?=${lineEnd}|$)` : lastLineEnd, '$')
    case 'A':
    case 'G':
      return anchor('^', '^')
    case 'Z':
      return anchor(lastLineEnd, '$')
    case 'z':
      return anchor('$', '$')
    case 'b':
    case 'B':
      return anchor(`\\${symbol}`, `\\${symbol}`)
    default:
      return undefined
  }
}
