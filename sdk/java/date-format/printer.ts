import {
  dateOf,
  epochDayOf,
  floorMod,
  MS_PER_DAY,
  weekdayOf,
  weekSince,
  weekYearOf,
  type CalendarDate,
} from './calendar.ts'
import { isZone, namesOf, type DatePart } from './pattern.ts'

type FromInstant<Result> = (date: CalendarDate, msOfDay: number) => Result

const hourOf = (msOfDay: number): number => Math.floor(msOfDay / 3_600_000)
const yearOfEra = (year: number): number => (year > 0 ? year : 1 - year)

const NUMBERS: Readonly<Record<string, FromInstant<number>>> = {
  G: ({ year }) => (year > 0 ? 1 : 0),
  y: ({ year }) => yearOfEra(year),
  Y: ({ epochDay }) => weekYearOf(epochDay),
  M: ({ month }) => month + 1,
  L: ({ month }) => month + 1,
  w: ({ epochDay }) => weekSince(epochDayOf(weekYearOf(epochDay), 0, 1), epochDay),
  W: ({ epochDay, year, month }) => weekSince(epochDayOf(year, month, 1), epochDay),
  D: ({ epochDay, year }) => epochDay - epochDayOf(year, 0, 0),
  d: ({ day }) => day,
  F: ({ day }) => Math.ceil(day / 7),
  E: ({ epochDay }) => weekdayOf(epochDay),
  u: ({ epochDay }) => weekdayOf(epochDay) || 7,
  a: (_, ms) => Math.floor(hourOf(ms) / 12),
  H: (_, ms) => hourOf(ms),
  k: (_, ms) => hourOf(ms) || 24,
  K: (_, ms) => hourOf(ms) % 12,
  h: (_, ms) => hourOf(ms) % 12 || 12,
  m: (_, ms) => Math.floor(ms / 60_000) % 60,
  s: (_, ms) => Math.floor(ms / 1000) % 60,
  S: (_, ms) => ms % 1000,
}

function utcText(letter: string, count: number): string {
  if (letter === 'z') return count < 4 ? 'UTC' : 'Coordinated Universal Time'
  return letter === 'Z' ? '+0000' : 'Z'
}

function partPrinter(part: DatePart): FromInstant<string> {
  if (typeof part === 'string') return () => part
  const { letter, count } = part
  const number = NUMBERS[letter]
  if (isZone(part) || !number) return () => utcText(letter, count)
  const names = namesOf(part)?.map((name) => (count < 4 ? name.slice(0, 3) : name))
  if (names) {
    const first = names.length === 12 ? 1 : 0
    return (date, ms) => names[number(date, ms) - first] ?? ''
  }
  const isShortYear = count === 2 && (letter === 'y' || letter === 'Y')
  return (date, ms) => {
    const value = isShortYear ? number(date, ms) % 100 : number(date, ms)
    return value < 0 ? `-${String(-value).padStart(count, '0')}` : String(value).padStart(count, '0')
  }
}

export function datePrinter(parts: readonly DatePart[]): (epochMs: number | bigint) => string {
  const printers = parts.map(partPrinter)
  let date = dateOf(0)
  return (epochMs) => {
    const approximate = Number(epochMs)
    const rest = Number.isSafeInteger(approximate) ? approximate : Number(BigInt(epochMs) % BigInt(MS_PER_DAY))
    const msOfDay = floorMod(rest, MS_PER_DAY)
    const epochDay = Math.round((approximate - msOfDay) / MS_PER_DAY)
    if (epochDay !== date.epochDay) date = dateOf(epochDay)
    let text = ''
    for (const print of printers) text += print(date, msOfDay)
    return text
  }
}
