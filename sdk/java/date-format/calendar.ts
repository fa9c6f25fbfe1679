// Java's GregorianCalendar for the United States: Julian before 15 October 1582, with weeks that start on Sunday.

export const MS_PER_DAY = 86_400_000

const FIRST_GREGORIAN_DAY = -141_427
const DAYS_BEFORE_MONTH = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334]

export interface CalendarDate {
  readonly epochDay: number
  /** Year 0 is 1 BC. */
  readonly year: number
  /** January is 0. */
  readonly month: number
  readonly day: number
}

export const floorMod = (value: number, divisor: number): number => ((value % divisor) + divisor) % divisor

function firstOfMonth(year: number, month: number, isGregorian: boolean): number {
  const fullYear = year + Math.floor(month / 12)
  const monthOfYear = floorMod(month, 12)
  const lastFebruary = monthOfYear < 2 ? fullYear - 1 : fullYear
  const droppedLeapDays = isGregorian ? Math.floor(lastFebruary / 100) - Math.floor(lastFebruary / 400) : 2
  const leapDays = Math.floor(lastFebruary / 4) - droppedLeapDays
  return 365 * fullYear + leapDays + (DAYS_BEFORE_MONTH[monthOfYear] ?? 0) - 719_527
}

/** A month or day beyond its range rolls over. */
export function epochDayOf(year: number, month: number, day: number): number {
  const gregorian = firstOfMonth(year, month, true) + day - 1
  return gregorian >= FIRST_GREGORIAN_DAY ? gregorian : firstOfMonth(year, month, false) + day - 1
}

export function dateOf(epochDay: number): CalendarDate {
  const isGregorian = epochDay >= FIRST_GREGORIAN_DAY
  // Months since January of 1970, from an estimate that is never too low.
  let months = Math.floor((epochDay * 12) / (isGregorian ? 365.2425 : 365.25)) + 1
  while (firstOfMonth(1970, months, isGregorian) > epochDay) months--
  const day = epochDay - firstOfMonth(1970, months, isGregorian) + 1
  return { epochDay, year: 1970 + Math.floor(months / 12), month: floorMod(months, 12), day }
}

/** Sunday is 0. */
export const weekdayOf = (epochDay: number): number => floorMod(epochDay + 4, 7)

export const sundayOf = (epochDay: number): number => epochDay - weekdayOf(epochDay)

/** A week belongs to the year of its Saturday. */
export const weekYearOf = (epochDay: number): number => dateOf(sundayOf(epochDay) + 6).year

/** The week that holds `firstDay` is 1. */
export const weekSince = (firstDay: number, epochDay: number): number =>
  (sundayOf(epochDay) - sundayOf(firstDay)) / 7 + 1
