// ISO 8601 as the SDK spells it, turned into what Postgres reads.

/** Postgres would round the digits past a microsecond. */
export function toMicroseconds(iso: string): string {
  const point = iso.indexOf('.')
  return point >= 0 && iso.length - point > 7 ? iso.replace(/(\.\d{6})\d+/, '$1') : iso
}

/** Postgres has no signed years and no year 0. */
export function postgresTime(text: string): string {
  const first = text.charAt(0)
  if (first !== '+' && first !== '-' && first !== '0') return text
  const [, year, rest] = /^([+-]?\d{4,})(-\d\d-.*)$/.exec(text) ?? []
  if (year === undefined || rest === undefined) return text
  const number = Number(year)
  return number > 0 ? String(number).padStart(4, '0') + rest : `${String(1 - number).padStart(4, '0')}${rest} BC`
}

const INSTANT = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d(?::\d\d)?)(\.\d+)? ?(?:Z|([+-]\d\d):?(\d\d)?)$/

function offsetReader(timeZone: string): (epochMs: number) => number {
  if (timeZone === 'UTC') return () => 0
  const format = new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' })
  return (epochMs) => {
    const [, sign, hours = 0, minutes = 0, seconds = 0] =
      /GMT([+-])(\d\d):(\d\d)(?::(\d\d))?/.exec(format.format(epochMs)) ?? []
    return (sign === '-' ? -1000 : 1000) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds))
  }
}

/** For a column that keeps no zone, where Postgres would ignore the instant's offset. */
export function wallClockIn(timeZone: string): (instant: string) => string {
  const offsetAt = offsetReader(timeZone)
  return (instant) => {
    if (timeZone === 'UTC' && instant.endsWith('Z')) return instant
    const [, day, time = '', fraction = '', hours = '+00', minutes = '00'] = INSTANT.exec(instant) ?? []
    const epochMs = day === undefined ? NaN : Date.parse(`${day}T${time}${hours}:${minutes}`)
    if (Number.isNaN(epochMs)) return instant
    return new Date(epochMs + offsetAt(epochMs)).toISOString().slice(0, -'.000Z'.length) + fraction
  }
}
