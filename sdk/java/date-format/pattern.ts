/** A run of one pattern letter, such as `yyyy`. */
export interface DateField {
  readonly letter: string
  readonly count: number
}

/** Literal text, or a field. */
export type DatePart = string | DateField

const LETTERS = 'GyYMLwWDdFEuaHkKhmsSzZX'
const MONTHS = 'January February March April May June July August September October November December'.split(' ')
const WEEKDAYS = 'Sunday Monday Tuesday Wednesday Thursday Friday Saturday'.split(' ')

/** The full English names of a field's values, if it is written in words. */
export function namesOf({ letter, count }: DateField): readonly string[] | undefined {
  if (letter === 'M' || letter === 'L') return count >= 3 ? MONTHS : undefined
  if (letter === 'E') return WEEKDAYS
  if (letter === 'G') return ['BC', 'AD']
  return letter === 'a' ? ['AM', 'PM'] : undefined
}

export function isZone({ letter }: DateField): boolean {
  return 'zZX'.includes(letter)
}

/** No letter of Java's: the digits of a fraction of a second. */
export const FRACTION = 'f'

/** An `S` counts milliseconds. After a point or a comma, or with more than three letters, it is meant as a fraction. */
export function withFractions(parts: readonly DatePart[]): DatePart[] {
  return parts.map((part, index) => {
    if (typeof part === 'string' || part.letter !== 'S') return part
    const isMeant = part.count > 3 || parts[index - 1] === '.' || parts[index - 1] === ','
    return isMeant ? { letter: FRACTION, count: part.count } : part
  })
}

export function splitDatePattern(pattern: string): DatePart[] {
  const parts: DatePart[] = []
  let isQuoted = false
  for (const [token, letter] of pattern.matchAll(/''|([a-zA-Z])\1*|./gs)) {
    if (token === "'") isQuoted = !isQuoted
    else if (letter === undefined || isQuoted) parts.push(token === "''" ? "'" : token)
    else if (!LETTERS.includes(letter)) throw new SyntaxError(`Illegal pattern character '${letter}'`)
    else if (letter === 'X' && token.length > 3) throw new SyntaxError('A zone takes at most three letters X')
    else parts.push({ letter, count: token.length })
  }
  if (isQuoted) throw new SyntaxError('Unterminated quote')
  return parts
}
