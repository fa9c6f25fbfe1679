import { anchorFor } from './anchors.ts'
import { caseFolder, charRange, codeOf, readCharClass, readCharEscape } from './chars.ts'
import { Cursor } from './cursor.ts'
import type { CharTest, ParsedRegex, RegexNode } from './tree.ts'

const MAX_GROUP_NESTING = 200
const MAX_REPEAT = 2 ** 31 - 1
const LINE_ENDS = [0x0a, 0x0d, 0x85, 0x2028, 0x2029]
const EMPTY: RegexNode = { is: 'sequence', parts: [] }

class Parser {
  readonly #cursor: Cursor
  readonly #groupsByName = new Map<string, number>()
  #groupCount = 0
  #depth = 0

  constructor(source: string) {
    this.#cursor = new Cursor(source)
  }

  parse(): ParsedRegex {
    const root = this.#choice()
    if (this.#cursor.peek() !== '') this.#cursor.fail("Unmatched closing ')'")
    return { root, groupCount: this.#groupCount, groupsByName: this.#groupsByName }
  }

  #choice(): RegexNode {
    const first = this.#sequence()
    const options = [first]
    while (this.#cursor.eat('|')) options.push(this.#sequence())
    return options.length === 1 ? first : { is: 'choice', options }
  }

  #sequence(): RegexNode {
    const parts: RegexNode[] = []
    while (!['', '|', ')'].includes(this.#cursor.peek())) {
      const atom = this.#atom()
      if (atom) parts.push(this.#repeated(atom))
    }
    return parts.length === 1 && parts[0] ? parts[0] : { is: 'sequence', parts }
  }

  /** `undefined` for a group that only sets flags. */
  #atom(): RegexNode | undefined {
    const cursor = this.#cursor
    // Java lets a count stand with nothing before it.
    if (cursor.peek() === '{') return EMPTY
    const char = cursor.next()
    switch (char) {
      case '(':
        return this.#group()
      case '[':
        return this.#char(readCharClass(cursor))
      case '\\':
        return this.#escape()
      case '.': {
        const refused = cursor.flags.has('s') ? [] : cursor.flags.has('d') ? [0x0a] : LINE_ENDS
        return this.#char((codePoint) => !refused.includes(codePoint))
      }
      case '^':
      case '$':
        return anchorFor(char, cursor.flags)
      case '*':
      case '+':
      case '?':
        return cursor.fail(`Dangling meta character '${char}'`)
      default:
        return this.#char(codeOf(char))
    }
  }

  #char(wanted: number | CharTest): RegexNode {
    return { is: 'char', accepts: typeof wanted === 'number' ? charRange(wanted, wanted, this.#cursor.flags) : wanted }
  }

  #repeated(body: RegexNode): RegexNode {
    const bounds = this.#bounds()
    if (!bounds) return body
    const lazy = this.#cursor.eat('?')
    const repeat: RegexNode = { is: 'repeat', body, min: bounds[0], max: bounds[1], lazy }
    return !lazy && this.#cursor.eat('+') ? { is: 'atomic', body: repeat } : repeat
  }

  #bounds(): [min: number, max: number] | undefined {
    const cursor = this.#cursor
    if (cursor.eat('?')) return [0, 1]
    if (cursor.eat('*')) return [0, Infinity]
    if (cursor.eat('+')) return [1, Infinity]
    if (!cursor.eat('{')) return undefined
    const [, least, most = least] = cursor.take(/(\d+)(?:,(\d*))?\}/y) ?? cursor.fail('Illegal repetition')
    const [min, max] = [Number(least), most === '' ? Infinity : Number(most)]
    if (max < min || Math.max(min, Number(most)) > MAX_REPEAT) cursor.fail('Illegal repetition range')
    return [min, max]
  }

  #escape(): RegexNode {
    const cursor = this.#cursor
    if (cursor.take(/b\{g\}/y)) cursor.fail('Unsupported escape \\b{g}')
    const anchor = anchorFor(cursor.take(/[AGZzbB]/y)?.[0] ?? '', cursor.flags)
    if (anchor) return anchor
    if (cursor.take(/R/y)) return parseRegex('\\r\\n|\\v').root
    const index = this.#referredGroup()
    if (index === undefined) return this.#char(readCharEscape(cursor))
    return { is: 'backreference', index, fold: caseFolder(cursor.flags) }
  }

  #referredGroup(): number | undefined {
    const cursor = this.#cursor
    const name = cursor.take(/k<(\w+)>/y)?.[1]
    if (name !== undefined) return this.#groupsByName.get(name) ?? cursor.fail(`No group is named <${name}>`)
    const first = cursor.take(/[1-9]/y)
    if (!first) return undefined
    // Further digits belong to the number only while such a group has been opened.
    let index = Number(first[0])
    while (/\d/.test(cursor.peek()) && index * 10 + Number(cursor.peek()) <= this.#groupCount) {
      index = index * 10 + Number(cursor.next())
    }
    return index
  }

  #group(): RegexNode | undefined {
    const cursor = this.#cursor
    const outerFlags = cursor.flags
    if (!cursor.eat('?')) return this.#capture()
    if (cursor.eat('>')) return { is: 'atomic', body: this.#body(outerFlags) }
    const look = cursor.take(/(<?)([=!])/y)
    if (look) return { is: 'look', behind: look[1] === '<', negated: look[2] === '!', body: this.#body(outerFlags) }
    if (cursor.eat('<')) {
      const name = cursor.take(/([a-z][a-z\d]*)>/iy)?.[1] ?? cursor.fail('A group name must be letters and digits')
      if (this.#groupsByName.has(name)) cursor.fail(`Two groups are named <${name}>`)
      this.#groupsByName.set(name, this.#groupCount + 1)
      return this.#capture()
    }
    const [, on = '', off = '', end] =
      cursor.take(/([idmsux]*)(?:-([idmsuxU]*))?([:)])/y) ?? cursor.fail('Unknown or unsupported inline modifier')
    cursor.flags = new Set([...outerFlags, ...on.split('')].filter((flag) => !off.includes(flag)))
    return end === ':' ? this.#body(outerFlags) : undefined
  }

  #capture(): RegexNode {
    return { is: 'group', index: ++this.#groupCount, body: this.#body(this.#cursor.flags) }
  }

  #body(outerFlags: ReadonlySet<string>): RegexNode {
    if (++this.#depth > MAX_GROUP_NESTING) this.#cursor.fail('Too many nested groups')
    const body = this.#choice()
    if (!this.#cursor.eat(')')) this.#cursor.fail('Unclosed group')
    this.#depth--
    this.#cursor.flags = outerFlags
    return body
  }
}

/** Reads the syntax of `java.util.regex.Pattern`. Throws a `SyntaxError` for what is malformed or not supported. */
export function parseRegex(source: string): ParsedRegex {
  return new Parser(source).parse()
}
