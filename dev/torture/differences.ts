import type { Row } from './targets/target.ts'

/** Each target spells numbers and instants in its own way. */
function plain(value: unknown): string {
  if (value instanceof Date) return String(value.getTime())
  const text = String(value)
  if (/^\d{4}-\d\d-\d\dT/.test(text)) return String(Date.parse(text))
  return /^-?\d+(\.\d+)?$/.test(text) ? String(Number(text)) : text
}

/** A null reads like a column that is not there, as in a document. */
function line(row: Row): string {
  const columns = Object.entries(row)
    .filter(([, value]) => value !== null)
    .map(([column, value]) => `${column}=${plain(value)}`)
  return columns.sort().join(' ')
}

/** A line for each row that the copy lacks, and for each that it has too often or should not have. */
export function differences(source: readonly Row[], copy: readonly Row[]): string[] {
  const lacking = new Set(source.map(line))
  const surplus = copy.map(line).filter((row) => !lacking.delete(row))
  return [...[...lacking].map((row) => `lacks ${row}`), ...surplus.map((row) => `should not have ${row}`)]
}
