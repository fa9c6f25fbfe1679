// ISO 8601 text from counts of days and ticks, on the proleptic Gregorian calendar and over the whole int64 range.

const SECONDS_PER_DAY = 86_400
const DAYS_PER_ERA = 146_097
const DAYS_FROM_MARCH_0000_TO_EPOCH = 719_468

/** How many digits of a second one tick stands for. */
export type Precision = 3 | 6 | 9

const TWO_DIGITS = Array.from({ length: 100 }, (_, value) => String(value).padStart(2, '0'))

function twoDigits(value: number): string {
  return TWO_DIGITS[value] ?? String(value)
}

/** Years outside 0 to 9999 carry a sign, and year 0 is 1 BC. */
export function calendarDate(year: number, month: number, day: number): string {
  const sign = year < 0 ? '-' : year > 9999 ? '+' : ''
  return `${sign}${String(Math.abs(year)).padStart(4, '0')}-${twoDigits(month)}-${twoDigits(day)}`
}

export interface CivilDate {
  readonly year: number
  readonly month: number
  readonly day: number
}

export function civilDate(epochDay: number): CivilDate {
  // Counting from March puts the leap day last in each year; an era is the 400 years after which leap days repeat.
  const day = epochDay + DAYS_FROM_MARCH_0000_TO_EPOCH
  const era = Math.floor(day / DAYS_PER_ERA)
  const dayOfEra = day - era * DAYS_PER_ERA
  const leapDays = Math.floor(dayOfEra / 1460) - Math.floor(dayOfEra / 36_524) + Math.floor(dayOfEra / 146_096)
  const yearOfEra = Math.floor((dayOfEra - leapDays) / 365)
  const dayOfYear = dayOfEra - (365 * yearOfEra + Math.floor(yearOfEra / 4) - Math.floor(yearOfEra / 100))
  const monthFromMarch = Math.floor((5 * dayOfYear + 2) / 153)
  const month = ((monthFromMarch + 2) % 12) + 1
  const year = era * 400 + yearOfEra + (month <= 2 ? 1 : 0)
  return { year, month, day: dayOfYear - Math.floor((153 * monthFromMarch + 2) / 5) + 1 }
}

// A stream's dates come in runs, so the last answer is usually the next one too.
let lastDay = 0
let lastDate = '1970-01-01'

export function dateOfDay(epochDay: number): string {
  if (epochDay === lastDay) return lastDate
  const { year, month, day } = civilDate((lastDay = epochDay))
  return (lastDate = calendarDate(year, month, day))
}

/** Hours run on past 24. */
export function clockOfSecond(second: number): string {
  return `${twoDigits(Math.floor(second / 3600))}:${twoDigits(Math.floor(second / 60) % 60)}:${twoDigits(second % 60)}`
}

/** Nothing for a whole second, else every digit of the precision. */
export function fractionText(ticks: number, digits: number): string {
  return ticks === 0 ? '' : `.${String(ticks).padStart(digits, '0')}`
}

/** Whole seconds, rounded down, and the ticks left over. */
function splitSeconds(ticks: bigint | number, precision: Precision): [number, number] {
  const perSecond = precision === 3 ? 1e3 : precision === 6 ? 1e6 : 1e9
  const approximate = Number(ticks)
  if (Number.isSafeInteger(approximate)) {
    const rest = approximate % perSecond
    const seconds = (approximate - rest) / perSecond
    return rest < 0 ? [seconds - 1, rest + perSecond] : [seconds, rest]
  }
  const divisor = BigInt(perSecond)
  const rest = ((BigInt(ticks) % divisor) + divisor) % divisor
  return [Number((BigInt(ticks) - rest) / divisor), Number(rest)]
}

/** Ticks since the epoch, with no zone. */
export function timestampOfTicks(ticks: bigint | number, precision: Precision): string {
  const [seconds, rest] = splitSeconds(ticks, precision)
  const day = Math.floor(seconds / SECONDS_PER_DAY)
  return `${dateOfDay(day)}T${clockOfSecond(seconds - day * SECONDS_PER_DAY)}${fractionText(rest, precision)}`
}

/** Ticks since midnight. MySQL's TIME may be negative, or longer than a day. */
export function timeOfTicks(ticks: bigint | number, precision: Precision): string {
  const [seconds, rest] = splitSeconds(ticks < 0 ? -ticks : ticks, precision)
  return `${ticks < 0 ? '-' : ''}${clockOfSecond(seconds)}${fractionText(rest, precision)}`
}

/** Hours, minutes and seconds, each with the sign. */
export function durationOfTicks(ticks: bigint | number, precision: Precision): string {
  const sign = ticks < 0 ? '-' : ''
  const [seconds, rest] = splitSeconds(ticks < 0 ? -ticks : ticks, precision)
  const part = (count: number, unit: string): string => (count === 0 ? '' : `${sign}${count}${unit}`)
  const large = part(Math.floor(seconds / 3600), 'H') + part(Math.floor(seconds / 60) % 60, 'M')
  if (large !== '' && seconds % 60 === 0 && rest === 0) return `PT${large}`
  return `PT${large}${sign}${seconds % 60}${fractionText(rest, precision)}S`
}
