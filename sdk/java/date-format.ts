import { splitDatePattern } from './date-format/pattern.ts'
import { datePrinter } from './date-format/printer.ts'
import { dateReader } from './date-format/reader.ts'

/** Java's `SimpleDateFormat`, in UTC and American English. */
export interface JavaDateFormat {
  format(epochMs: number | bigint): string
  /**
   * Milliseconds since the epoch, or `undefined` if the text does not fit. It is lenient: month 13 rolls into the next
   * year, and text after the last field is ignored.
   */
  parse(text: string): number | undefined
}

/** Throws a `SyntaxError` for a malformed pattern. */
export function compileJavaDateFormat(pattern: string): JavaDateFormat {
  const parts = splitDatePattern(pattern)
  return { format: datePrinter(parts), parse: dateReader(parts) }
}
