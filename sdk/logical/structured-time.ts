// Debezium's `time.precision.mode=structured`, which sends the calendar's fields in a struct.
import { Decimal } from '../decimal.ts'
import { BadRecordError } from '../faults.ts'
import { getField, isStruct, type Struct, type Value } from '../value.ts'
import { calendarDate, clockOfSecond, fractionText } from './calendar.ts'

function count(fields: Struct, name: string): number {
  return Number(getField(fields, name) ?? 0)
}

function picoseconds(fields: Struct): number {
  return count(fields, 'picoseconds') + count(fields, 'nanos') * 1000
}

function date(fields: Struct): string {
  return calendarDate(count(fields, 'year'), count(fields, 'month'), count(fields, 'day'))
}

function time(fields: Struct): string {
  const second = count(fields, 'hour') * 3600 + count(fields, 'minute') * 60 + count(fields, 'second')
  return clockOfSecond(second) + fractionText(picoseconds(fields), 12).replace(/(000)+$/, '')
}

function offset(fields: Struct): string {
  const seconds = count(fields, 'offsetSeconds')
  return seconds === 0 ? 'Z' : (seconds < 0 ? '-' : '+') + clockOfSecond(Math.abs(seconds)).replace(/:00$/, '')
}

function duration(fields: Struct): string {
  const part = (name: string, unit: string): string => `${count(fields, name)}${unit}`
  const exact = new Decimal(BigInt(count(fields, 'seconds')) * 10n ** 12n + BigInt(picoseconds(fields)), 12)
  const seconds = exact.toString().replace(/\.?0+$/, '')
  const calendar = part('years', 'Y') + part('months', 'M') + part('days', 'D')
  return `P${calendar}T${part('hours', 'H')}${part('minutes', 'M')}${seconds}S`
}

function structured(finite: (fields: Struct) => string): (value: Value) => string {
  return (value) => {
    if (!isStruct(value)) throw new BadRecordError('A structured date or time must be a struct')
    const special = getField(value, 'specialValue')
    if (special === 'POSITIVE_INFINITY') return 'infinity'
    return special === 'NEGATIVE_INFINITY' ? '-infinity' : finite(value)
  }
}

export const structuredDate = structured(date)
export const structuredTime = structured(time)
export const structuredZonedTime = structured((fields) => time(fields) + offset(fields))
export const structuredTimestamp = structured((fields) => `${date(fields)}T${time(fields)}`)
export const structuredInstant = structured((fields) => `${date(fields)}T${time(fields)}${offset(fields)}`)
export const structuredDuration = structured(duration)
