import { floorMod } from './calendar.ts'
import { FRACTION, isZone, namesOf, type DateField, type DatePart } from './pattern.ts'
import { instantIn, ReadFields } from './resolver.ts'

/** Gives the position after what it read, or -1. */
type PartReader = (text: string, at: number, fields: ReadFields) => number

/** Hours east of UTC. A name that is not here is refused, since a guess would shift the instant silently. */
const ZONE_NAMES = new Map(
  Object.entries({
    ...{ UTC: 0, GMT: 0, 'COORDINATED UNIVERSAL TIME': 0, 'GREENWICH MEAN TIME': 0 },
    ...{ WET: 0, WEST: 1, CET: 1, CEST: 2, EET: 2, EEST: 3, JST: 9 },
    ...{ EST: -5, EDT: -4, CST: -6, CDT: -5, MST: -7, MDT: -6, PST: -8, PDT: -7 },
  }),
)

const NAMED_OR_RFC_822_ZONE = new RegExp(
  `GMT([+-])(\\d\\d?):(\\d\\d)|([+-])(\\d\\d)(\\d\\d)|GMT(?![+-])|${[...ZONE_NAMES.keys()].filter((name) => name !== 'GMT').join('|')}`,
  'iy',
)
const ISO_ZONES = [/Z|([+-])(\d\d)/y, /Z|([+-])(\d\d)(\d\d)/y, /Z|([+-])(\d\d):(\d\d)/y]

/** Java wraps a larger number around, into a date that nobody meant. */
const MAX_NUMBER = 2 ** 31 - 1

/** Letters that are other spellings of one field. */
const SAME_FIELD: Readonly<Record<string, string>> = { L: 'M', u: 'E', k: 'H', h: 'K' }

function pastBlanks(text: string, start: number): number {
  let at = start
  while (text[at] === ' ' || text[at] === '\t') at++
  return at
}

function zoneReader({ letter, count }: DateField): PartReader {
  const expression = (letter === 'X' ? ISO_ZONES[count - 1] : undefined) ?? NAMED_OR_RFC_822_ZONE
  return (text, at, fields) => {
    expression.lastIndex = pastBlanks(text, at)
    const match = expression.exec(text)
    if (!match) return -1
    const [sign, hours = '0', minutes = '0'] = match.slice(1).filter(Boolean)
    if (Number(hours) > 23 || Number(minutes) > 59) return -1
    const offset = (ZONE_NAMES.get(match[0].toUpperCase()) ?? Number(hours)) * 60 + Number(minutes)
    fields.set('Z', sign === '-' ? -offset : offset)
    return expression.lastIndex
  }
}

function nameReader(letter: string, names: readonly string[]): PartReader {
  const spellings = [...names, ...names.map((name) => name.slice(0, 3))].map((name) => name.toLowerCase())
  return (text, at, fields) => {
    const index = spellings.findIndex((name) => text.slice(at, at + name.length).toLowerCase() === name)
    if (index < 0) return -1
    fields.set(SAME_FIELD[letter] ?? letter, index % names.length)
    return at + (spellings[index]?.length ?? 0)
  }
}

function fromZero(letter: string, value: number): number {
  if (letter === 'M' || letter === 'L') return value - 1
  if (letter === 'u') return value % 7
  return (letter === 'k' && value === 24) || (letter === 'h' && value === 12) ? 0 : value
}

/** A year of two digits lies at most 20 years ahead. Java draws that line at the very day, and this at the year's end. */
function likelyYear(twoDigits: number): number {
  const first = new Date().getUTCFullYear() - 79
  return first + floorMod(twoDigits - first, 100)
}

/** @param isAbutted Whether another number follows at once, so that only the count of letters can end this one. */
function numberReader({ letter, count }: DateField, isAbutted: boolean): PartReader {
  const mayBeShortYear = count <= 2 && (letter === 'y' || letter === 'Y')
  return (text, start, fields) => {
    const limit = isAbutted ? start + count : text.length
    const signAt = pastBlanks(text, start)
    const first = text[signAt] === '-' ? signAt + 1 : signAt
    let at = first
    let value = 0
    for (; at < limit; at++) {
      const digit = text.charCodeAt(at) - 48
      if (!(digit >= 0 && digit <= 9)) break
      value = value * 10 + digit
    }
    if (at === first || limit > text.length || value > MAX_NUMBER) return -1
    if (mayBeShortYear && first === signAt && at - first === 2) value = likelyYear(value)
    fields.set(SAME_FIELD[letter] ?? letter, fromZero(letter, first > signAt ? -value : value))
    return at
  }
}

/** Gives `S` the milliseconds, and keeps the nanoseconds beyond them under its own letter. */
function fractionReader({ count }: DateField, isAbutted: boolean): PartReader {
  const expression = new RegExp(isAbutted ? `\\d{${count}}` : '\\d+', 'y')
  return (text, at, fields) => {
    expression.lastIndex = at
    const digits = expression.exec(text)?.[0].padEnd(9, '0')
    if (digits === undefined || Number(digits.slice(9)) !== 0) return -1
    fields.set('S', Number(digits.slice(0, 3)))
    fields.set(FRACTION, Number(digits.slice(3, 9)))
    return expression.lastIndex
  }
}

function partReader(part: DatePart, next: DatePart | undefined): PartReader {
  if (typeof part === 'string') return (text, at) => (text.startsWith(part, at) ? at + part.length : -1)
  if (isZone(part)) return zoneReader(part)
  const names = namesOf(part)
  if (names) return nameReader(part.letter, names)
  const isAbutted = typeof next === 'object' && !isZone(next) && !namesOf(next)
  return (part.letter === FRACTION ? fractionReader : numberReader)(part, isAbutted)
}

/** Gives milliseconds since the epoch, and the nanoseconds beyond them. */
export function dateReader(parts: readonly DatePart[]): (text: string) => [ms: number, ns: number] | undefined {
  const readers = parts.map((part, index) => partReader(part, parts[index + 1]))
  return (text) => {
    const fields = new ReadFields()
    let at = 0
    for (const read of readers) {
      at = read(text, at, fields)
      if (at < 0) return undefined
    }
    const instant = instantIn(fields)
    return at > 0 && Number.isSafeInteger(instant) ? [instant, fields.get(FRACTION, 0)] : undefined
  }
}
