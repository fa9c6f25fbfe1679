import { MAX_NESTING, setField, type Struct, type Value } from '../value.ts'
import { JsonScanner, type StringMemory } from './scanner.ts'

const QUOTE = 0x22
const COMMA = 0x2c
const MINUS = 0x2d
const COLON = 0x3a
const OPEN_ARRAY = 0x5b
const CLOSE_ARRAY = 0x5d
const OPEN_OBJECT = 0x7b
const CLOSE_OBJECT = 0x7d

const BYTE_ORDER_MARK = Uint8Array.of(0xef, 0xbb, 0xbf)
const NULL = new TextEncoder().encode('null')
const TRUE = new TextEncoder().encode('true')
const FALSE = new TextEncoder().encode('false')

/** What to accept beyond the standard. */
export interface JsonLeniency {
  readonly leadingZeros?: boolean
  /** Ignore whatever follows the first value, unless it runs on from a number or a word. */
  readonly trailingText?: boolean
}

// What was last seen at each place in a document, by a hash of the path to it. A collision costs only time.
const PLACE_BITS = 11
const names = Array.from({ length: 2 ** PLACE_BITS }, (): StringMemory => ({ last: '' }))
const strings = Array.from({ length: 2 ** PLACE_BITS }, (): StringMemory => ({ last: '' }))

function placeAfter(place: number, name: string): number {
  const sample = name === '' ? 0 : (name.length << 16) + (name.charCodeAt(0) << 8) + name.charCodeAt(name.length - 1)
  return Math.imul((place << 21) ^ (sample + place), 0x9e3779b1) >>> (32 - PLACE_BITS)
}

/** Steps into an array or object, and says whether it has any content. */
function enter(scanner: JsonScanner, close: number, depth: number): boolean {
  if (depth > MAX_NESTING) throw scanner.error(`the nesting is deeper than ${MAX_NESTING} levels`)
  scanner.at++
  if (scanner.skipSpace() !== close) return true
  scanner.at++
  return false
}

function hasMore(scanner: JsonScanner, close: number): boolean {
  const byte = scanner.skipSpace()
  if (byte !== COMMA && byte !== close) throw scanner.error(`expected ',' or '${String.fromCharCode(close)}'`)
  scanner.at++
  return byte === COMMA
}

function readObject(scanner: JsonScanner, parent: number, depth: number): Struct {
  const struct: Struct = {}
  let place = placeAfter(parent, '{')
  for (let more = enter(scanner, CLOSE_OBJECT, depth); more; more = hasMore(scanner, CLOSE_OBJECT)) {
    if (scanner.skipSpace() !== QUOTE) throw scanner.error('expected a field name in double quotes')
    const name = scanner.string(names[place] as StringMemory)
    if (scanner.skipSpace() !== COLON) throw scanner.error("expected ':'")
    scanner.at++
    place = placeAfter(place, name)
    setField(struct, name, readValue(scanner, place, depth))
  }
  return struct
}

function readArray(scanner: JsonScanner, place: number, depth: number): Value[] {
  const items: Value[] = []
  for (let more = enter(scanner, CLOSE_ARRAY, depth); more; more = hasMore(scanner, CLOSE_ARRAY)) {
    items.push(readValue(scanner, place, depth))
  }
  return items
}

function readValue(scanner: JsonScanner, place: number, depth: number): Value {
  const byte = scanner.skipSpace()
  if (byte === QUOTE) return scanner.string(strings[place] as StringMemory)
  if ((byte >= 0x30 && byte <= 0x39) || byte === MINUS) return scanner.number()
  if (byte === OPEN_OBJECT) return readObject(scanner, place, depth + 1)
  if (byte === OPEN_ARRAY) return readArray(scanner, place, depth + 1)
  if (scanner.take(NULL)) return null
  if (scanner.take(TRUE)) return true
  if (scanner.take(FALSE)) return false
  throw scanner.error('expected a value')
}

/** Reads the one value that comes next, and leaves the scanner after it. */
export function readJsonValue(scanner: JsonScanner, depth: number): Value {
  return readValue(scanner, 0, depth)
}

function toBuffer(input: string | Uint8Array): Buffer {
  if (typeof input === 'string') return Buffer.from(input)
  return Buffer.isBuffer(input) ? input : Buffer.from(input.buffer, input.byteOffset, input.length)
}

/**
 * Reads JSON with no loss, into a schemaless {@link Value}. Bytes are UTF-8, and may start with a byte order mark.
 * Of a repeated name, the last counts. Throws a `BadRecordError` that names the position.
 */
export function parseJson(input: string | Uint8Array, leniency?: JsonLeniency): Value {
  const scanner = new JsonScanner(toBuffer(input), 0, leniency?.leadingZeros)
  scanner.take(BYTE_ORDER_MARK)
  const value = readValue(scanner, 0, 0)
  const end = scanner.at
  if (scanner.skipSpace() === -1) return value
  const isSetApart = scanner.at > end || '"]}'.includes(String.fromCharCode(scanner.bytes[end - 1] ?? 0))
  if (leniency?.trailingText !== true || !isSetApart) throw scanner.error('text follows the value')
  return value
}
