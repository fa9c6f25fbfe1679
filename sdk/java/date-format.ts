import { FRACTION, splitDatePattern, withFractions } from './date-format/pattern.ts'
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
  const read = dateReader(parts)
  return { format: datePrinter(parts), parse: (text) => read(text)?.[0] }
}

/** As {@link JavaDateFormat}, in nanoseconds since the epoch. `.SSSSSS` is a fraction of a second, and no count. */
export interface ExactDateFormat {
  /** How many letters the fraction has in the pattern. */
  readonly digits: number
  format(epochNs: bigint): string
  parse(text: string): bigint | undefined
}

const [NS_PER_MS, NS_PER_SECOND] = [1_000_000n, 1_000_000_000n]

/** Throws a `SyntaxError` for a malformed pattern. */
export function compileExactDateFormat(pattern: string): ExactDateFormat {
  const parts = withFractions(splitDatePattern(pattern))
  const counts = parts.map((part) => (typeof part === 'object' && part.letter === FRACTION ? part.count : 0))
  const printers = parts.map((part) => datePrinter([part]))
  const read = dateReader(parts)
  return {
    digits: Math.max(0, ...counts),
    format(epochNs) {
      const ns = ((epochNs % NS_PER_SECOND) + NS_PER_SECOND) % NS_PER_SECOND
      const ms = (epochNs - (ns % NS_PER_MS)) / NS_PER_MS
      // Fewer than three letters still print every millisecond, as they do in Java.
      const fraction = (count: number): string =>
        String(ns).padStart(9, '0').padEnd(count, '0').slice(0, Math.max(count, 3))
      return printers.map((print, index) => (counts[index] ? fraction(counts[index]) : print(ms))).join('')
    },
    parse(text) {
      const instant = read(text)
      return instant && BigInt(instant[0]) * NS_PER_MS + BigInt(instant[1])
    },
  }
}
