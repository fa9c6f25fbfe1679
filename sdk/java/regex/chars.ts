import type { Cursor } from './cursor.ts'
import type { CharTest } from './tree.ts'

const MAX_CLASS_NESTING = 50
const MAX_ANSWERS = 1024

/** The inside of a JavaScript character class, for each of Java's `\d`-like escapes. */
const SHORTHANDS = new Map([
  ['d', '0-9'],
  ['s', ' \\t-\\r'],
  ['w', '\\w'],
  ['h', ' \\t\\xa0\\u1680\\u180e\\u2000-\\u200a\\u202f\\u205f\\u3000'],
  ['v', '\\n-\\r\\x85\\u2028\\u2029'],
])

const NAMED_CLASSES = new Map([
  ['Lower', 'a-z'],
  ['Upper', 'A-Z'],
  ['ASCII', '\\0-\\x7f'],
  ['Alpha', 'a-zA-Z'],
  ['Digit', '0-9'],
  ['Alnum', 'a-zA-Z0-9'],
  ['Punct', '!-\\/:-@\\[-`{-~'],
  ['Graph', '!-~'],
  ['Print', ' -~'],
  ['Blank', ' \\t'],
  ['Cntrl', '\\0-\\x1f\\x7f'],
  ['XDigit', '0-9a-fA-F'],
  ['Space', ' \\t-\\r'],
  ['IsAlphabetic', '\\p{Alphabetic}'],
  ['IsLetter', '\\p{L}'],
  ['IsDigit', '\\p{Nd}'],
  ['IsLowercase', '\\p{Lowercase}'],
  ['IsUppercase', '\\p{Uppercase}'],
  ['IsPunctuation', '\\p{P}'],
  ['IsWhite_Space', '\\p{White_Space}'],
  ['javaLowerCase', '\\p{Lowercase}'],
  ['javaUpperCase', '\\p{Uppercase}'],
  ['javaLetter', '\\p{L}'],
  ['javaDigit', '\\p{Nd}'],
  ['javaLetterOrDigit', '\\p{L}\\p{Nd}'],
])

const CONTROL_ESCAPES = new Map(Object.entries({ t: 9, n: 10, f: 12, r: 13, a: 7, e: 27 }))

export const codeOf = (char: string): number => char.codePointAt(0) ?? 0

function anyOf(classBody: string): CharTest {
  const expression = new RegExp(`[${classBody}]`, 'u')
  return (codePoint) => expression.test(String.fromCodePoint(codePoint))
}

function not(test: CharTest): CharTest {
  return (codePoint) => !test(codePoint)
}

function recased(codePoint: number, recase: 'toLowerCase' | 'toUpperCase'): number {
  const changed = String.fromCodePoint(codePoint)[recase]()
  return String.fromCodePoint(codeOf(changed)) === changed ? codeOf(changed) : codePoint
}

/** Maps the characters that the flags make equal to one of them. Java's `(?i)` alone folds only ASCII. */
export function caseFolder(flags: ReadonlySet<string>): (codePoint: number) => number {
  if (!flags.has('i')) return (codePoint) => codePoint
  const unicode = flags.has('u')
  return (codePoint) =>
    unicode || codePoint < 128 ? recased(recased(codePoint, 'toUpperCase'), 'toLowerCase') : codePoint
}

function inEitherCase(test: CharTest, flags: ReadonlySet<string>): CharTest {
  if (!flags.has('i')) return test
  const unicode = flags.has('u')
  return (codePoint) =>
    test(codePoint) ||
    ((unicode || codePoint < 128) &&
      (test(recased(codePoint, 'toLowerCase')) || test(recased(codePoint, 'toUpperCase'))))
}

export function charRange(first: number, last: number, flags: ReadonlySet<string>): CharTest {
  return inEitherCase((codePoint) => codePoint >= first && codePoint <= last, flags)
}

function readProperty(cursor: Cursor): CharTest {
  const match = cursor.take(/\{([\w=]+)\}|([A-Z])/y) ?? cursor.fail('Malformed \\p{...}')
  const name = match[1] ?? match[2] ?? ''
  const category = /^(?:Is|gc=|general_category=)?([A-Z][a-z]?)$/.exec(name)?.[1]
  const script = /^(?:Is|sc=|script=)(\w+)$/.exec(name)?.[1]
  const body = NAMED_CLASSES.get(name) ?? `\\p{${category ?? `Script=${script ?? ''}`}}`
  try {
    return inEitherCase(anyOf(body), cursor.flags)
  } catch {
    return cursor.fail(`Unknown or unsupported character property {${name}}`)
  }
}

function readCodePoint(cursor: Cursor, letter: string): number {
  if (letter === '0')
    return parseInt((cursor.take(/[0-3][0-7]{2}|[0-7]{1,2}/y) ?? cursor.fail('Illegal octal escape'))[0], 8)
  if (letter === 'c') return codeOf(cursor.next() || cursor.fail('Illegal control escape')) ^ 64
  const digits =
    letter === 'x' ? /([\da-f]{2})|\{([\da-f]+)\}/iy : /(d[89ab][\da-f]{2})\\u(d[c-f][\da-f]{2})|([\da-f]{4})/iy
  const [, first, second, single] = cursor.take(digits) ?? cursor.fail(`Illegal \\${letter} escape`)
  if (first !== undefined && second !== undefined) {
    return codeOf(String.fromCharCode(parseInt(first, 16), parseInt(second, 16)))
  }
  const codePoint = parseInt(first ?? second ?? single ?? '', 16)
  return codePoint <= 0x10ffff ? codePoint : cursor.fail('Hexadecimal code point is too big')
}

/** Reads what follows a backslash, where it stands for one character or for a set of them. */
export function readCharEscape(cursor: Cursor): number | CharTest {
  const letter = cursor.next()
  if (letter === '') return cursor.fail('Unescaped trailing backslash')
  if (!/[a-z\d]/i.test(letter)) return codeOf(letter)
  if ('0cxu'.includes(letter)) return readCodePoint(cursor, letter)
  const lower = letter.toLowerCase()
  const shorthand = SHORTHANDS.get(lower)
  const test = lower === 'p' ? readProperty(cursor) : shorthand === undefined ? undefined : anyOf(shorthand)
  if (test) return letter === lower ? test : not(test)
  return CONTROL_ESCAPES.get(letter) ?? cursor.fail(`Illegal or unsupported escape \\${letter}`)
}

function readClassChar(cursor: Cursor): number | CharTest {
  if (cursor.peek() === '') return cursor.fail('Unclosed character class')
  return cursor.eat('\\') ? readCharEscape(cursor) : codeOf(cursor.next())
}

function readClassMember(cursor: Cursor): CharTest {
  const first = readClassChar(cursor)
  if (typeof first !== 'number') return first
  cursor.peek()
  const last = cursor.take(/-(?![[\]])/y) ? readClassChar(cursor) : first
  if (typeof last !== 'number' || last < first) return cursor.fail('Illegal character range')
  return charRange(first, last, cursor.flags)
}

/** Reads what follows a `[`, with Java's nested classes and `&&`. */
export function readCharClass(cursor: Cursor, depth = 0): CharTest {
  if (depth > MAX_CLASS_NESTING) return cursor.fail('Too many nested character classes')
  const negated = cursor.take(/\^/y) !== null
  let members: CharTest[] = []
  const operands = [members]
  // A `]` that comes first is a member.
  for (let isFirst = true; isFirst || !cursor.eat(']'); isFirst = false) {
    if (cursor.eat('&&')) operands.push((members = []))
    else members.push(cursor.eat('[') ? readCharClass(cursor, depth + 1) : readClassMember(cursor))
  }
  const unions = operands.filter((operand) => operand.length > 0)
  if (unions.length === 0) return cursor.fail('Empty character class')
  // Remembering the answers keeps a step of the search cheap, however many members the class has.
  const answers = new Map<number, boolean>()
  return (codePoint) => {
    const answer = answers.get(codePoint) ?? unions.every((union) => union.some((accepts) => accepts(codePoint)))
    if (answers.size < MAX_ANSWERS) answers.set(codePoint, answer)
    return answer !== negated
  }
}
