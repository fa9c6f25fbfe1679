// JSON as kafka-to-hbase's library, Klaxon, reads and writes it. Its row keys depend on every byte of that.
import { Decimal, JsonScanner, MAX_NESTING, stringifyJson } from '../../sdk/index.ts'

/** An object is a Map, which keeps its members in order even when their names are numbers. */
export type Json = null | boolean | string | bigint | number | Decimal | Json[] | JsonObject
export type JsonObject = Map<string, Json>

const [QUOTE, MINUS, ZERO, NINE] = [0x22, 0x2d, 0x30, 0x39]
const TOKENS = Object.fromEntries(
  ['{', '}', '[', ']', ',', ':', 'null', 'true', 'false', '\ufeff'].map((token) => [token, Buffer.from(token)]),
)
const ALSO_ESCAPED = /[\u007f-\u009f\u2000-\u20ff]/g

function take(scanner: JsonScanner, token: string): boolean {
  scanner.skipSpace()
  return scanner.take(TOKENS[token] as Buffer)
}

function readItems(scanner: JsonScanner, close: string, readItem: () => void): void {
  if (take(scanner, close)) return
  do readItem()
  while (take(scanner, ','))
  if (!take(scanner, close)) throw scanner.error(`expected ',' or '${close}'`)
}

function readValue(scanner: JsonScanner, depth: number): Json {
  if (depth > MAX_NESTING) throw scanner.error(`the nesting is deeper than ${MAX_NESTING} levels`)
  const byte = scanner.skipSpace()
  if (byte === QUOTE) return scanner.string({ last: '' })
  if (byte === MINUS || (byte >= ZERO && byte <= NINE)) return scanner.number()
  if (take(scanner, '{')) {
    const members: JsonObject = new Map()
    readItems(scanner, '}', () => {
      scanner.skipSpace()
      const name = scanner.string({ last: '' })
      if (!take(scanner, ':')) throw scanner.error("expected ':'")
      members.set(name, readValue(scanner, depth + 1))
    })
    return members
  }
  if (take(scanner, '[')) {
    const items: Json[] = []
    readItems(scanner, ']', () => void items.push(readValue(scanner, depth + 1)))
    return items
  }
  for (const literal of [null, true, false]) if (take(scanner, String(literal))) return literal
  throw scanner.error('expected a value')
}

export function readKlaxon(bytes: Buffer): Json {
  const scanner = new JsonScanner(bytes)
  take(scanner, '\ufeff')
  const value = readValue(scanner, 0)
  if (scanner.skipSpace() !== -1) throw scanner.error('text follows the value')
  return value
}

/** Java's `Double.toString`. */
function doubleText(value: number): string {
  if (Object.is(value, -0)) return '-0.0'
  if (!Number.isFinite(value)) return String(value)
  const isPlain = value === 0 || (Math.abs(value) >= 1e-3 && Math.abs(value) < 1e7)
  const [digits = '', exponent] = (isPlain ? String(value) : value.toExponential()).split('e')
  return `${digits}${digits.includes('.') ? '' : '.0'}${exponent === undefined ? '' : `E${Number(exponent)}`}`
}

function stringText(text: string): string {
  const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`
  return JSON.stringify(text).replace(ALSO_ESCAPED, escape)
}

/** @param longFractions Klaxon rounds a fraction that has more digits than a double. */
export function writeKlaxon(value: Json, longFractions: 'round' | 'keep'): string {
  if (typeof value === 'string') return stringText(value)
  if (typeof value === 'number') return doubleText(value)
  if (typeof value !== 'object' || value === null) return String(value)
  if (value instanceof Decimal) {
    const exact = stringifyJson(value)
    return longFractions === 'keep' ? exact : doubleText(Number(exact))
  }
  if (Array.isArray(value)) return `[${value.map((item) => writeKlaxon(item, longFractions)).join(',')}]`
  return `{${[...value].map(([name, item]) => `${stringText(name)}:${writeKlaxon(item, longFractions)}`).join(',')}}`
}
