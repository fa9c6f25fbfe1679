// Values that go from their bytes straight into a line of COPY text, by their wire form and their column's type. Each
// function here takes only values that `valueText` would write alike and find exact, and leaves any other to it.
import { civilDate, LogicalName, logicalType, Wire, type Output, type Schema, type Slot } from '../../../sdk/index.ts'
import { isInteger, type SqlType } from '../sql-type.ts'
import { isUnsigned64 } from './column-type.ts'

/** Says whether it has written the value, which is not null. If not, it has left `at` where it was. */
export type Copier = (slot: Slot, output: Output) => boolean

const [TAB, NEWLINE, RETURN, QUOTE, MINUS, DOT, SLASH] = [0x09, 0x0a, 0x0d, 0x22, 0x2d, 0x2e, 0x2f]
const [ZERO, COLON, EQUALS, BACKSLASH] = [0x30, 0x3a, 0x3d, 0x5c]
const [LETTER_T, LETTER_Z, SMALL_N, SMALL_R, SMALL_T] = [0x54, 0x5a, 0x6e, 0x72, 0x74]

const SECONDS_A_DAY = 86_400
/** From the year 1000 to the year 9999. */
const [FIRST_DAY, LAST_DAY] = [-354_285, 2_932_896]
/** So many bytes of a decimal fit in a float. */
const LONGEST_DECIMAL = 6
const MOST_SCALE = 15

const BASE64 = new Uint8Array(128)
Buffer.from('ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/').forEach(
  (byte, at) => (BASE64[byte] = at),
)

const TICKS = new Map<string | undefined, { readonly digits: number; readonly isInstant: boolean }>([
  [LogicalName.timestamp, { digits: 3, isInstant: true }],
  ['org.apache.avro.TimestampMicros', { digits: 6, isInstant: true }],
  ['io.debezium.time.Timestamp', { digits: 3, isInstant: false }],
  ['io.debezium.time.MicroTimestamp', { digits: 6, isInstant: false }],
])

export const copyNothing: Copier = () => false

function copyBytes({ block, start, end }: Slot, output: Output): true {
  output.copy(block.bytes, start, end)
  return true
}

/** Writes a whole number that is not negative, with zeros before it up to `width`. There must be room. */
function putDigits(output: Output, value: number, width: number): void {
  let length = 1
  for (let bound = 10; bound <= value; bound *= 10) length++
  const { bytes, at: start } = output
  let at = (output.at = start + Math.max(length, width))
  let rest = value
  for (; rest > 0x7fffffff; rest = Math.floor(rest / 10)) bytes[--at] = ZERO + (rest % 10)
  for (let small = rest | 0; at > start; small = (small / 10) | 0) bytes[--at] = ZERO + (small % 10)
}

function putField(output: Output, before: number, value: number, width: number): void {
  output.bytes[output.at++] = before
  putDigits(output, value, width)
}

/** JSON and COPY spell a backslash, a tab and the line breaks alike. */
function copyEscaped({ block: { bytes: from }, start, end }: Slot, output: Output): boolean {
  output.reserve(end - start)
  const { bytes } = output
  let { at } = output
  for (let index = start; index < end; index++) {
    let byte = from[index] as number
    if (byte === BACKSLASH) {
      byte = from[++index] as number
      if (byte === BACKSLASH || byte === SMALL_N || byte === SMALL_T || byte === SMALL_R) bytes[at++] = BACKSLASH
      else if (byte !== QUOTE && byte !== SLASH) return false
    }
    bytes[at++] = byte
  }
  output.at = at
  return true
}

function copyEscaping({ block: { bytes: from }, start, end }: Slot, output: Output): boolean {
  output.reserve(2 * (end - start))
  const { bytes } = output
  let { at } = output
  for (let index = start; index < end; index++) {
    let byte = from[index] as number
    if (byte === 0) return false
    if (byte === BACKSLASH || byte === TAB || byte === NEWLINE || byte === RETURN) {
      bytes[at++] = BACKSLASH
      byte = byte === TAB ? SMALL_T : byte === NEWLINE ? SMALL_N : byte === RETURN ? SMALL_R : byte
    }
    bytes[at++] = byte
  }
  output.at = at
  return true
}

const copyText: Copier = (slot, output) => {
  if (slot.wire === Wire.plainText) return copyBytes(slot, output)
  return slot.wire === Wire.escapedText
    ? copyEscaped(slot, output)
    : slot.wire === Wire.text && copyEscaping(slot, output)
}

const isUnescaped = ({ wire }: Slot): boolean => wire === Wire.plainText || wire === Wire.text
const isDigit = (byte: number | undefined): boolean => ((byte as number) - ZERO) >>> 0 <= 9

const copyUuid: Copier = (slot, output) => {
  if (!isUnescaped(slot)) return false
  const { bytes } = slot.block
  for (let at = slot.start; at < slot.end; at++) {
    const byte = bytes[at] as number
    if (!isDigit(byte) && (byte - 0x61) >>> 0 > 5 && byte !== MINUS) return false
  }
  return copyBytes(slot, output)
}

const INSTANT = Buffer.from('0000-00-00T00:00:00')

/** Takes `2024-02-29T12:34:56Z`, with up to so many digits of a second. */
function instantCopier(precision: number): Copier {
  return (slot, output) => {
    const { start, end } = slot
    const { bytes } = slot.block
    const point = start + INSTANT.length
    const fraction = end - point - 2
    if (!isUnescaped(slot) || fraction < -1 || fraction === 0 || fraction > precision) return false
    if (bytes[start] === ZERO || bytes[end - 1] !== LETTER_Z || (fraction > 0 && bytes[point] !== DOT)) return false
    for (let at = 0; at < INSTANT.length; at++) {
      if (INSTANT[at] === ZERO ? !isDigit(bytes[start + at]) : bytes[start + at] !== INSTANT[at]) return false
    }
    for (let at = point + 1; at < end - 1; at++) if (!isDigit(bytes[at])) return false
    return copyBytes(slot, output)
  }
}

const copyInteger: Copier = (slot, output) => {
  if (slot.wire !== Wire.integer) return slot.wire === Wire.digits && copyBytes(slot, output)
  output.reserve(17)
  if (slot.number < 0) output.bytes[output.at++] = MINUS
  putDigits(output, Math.abs(slot.number), 1)
  return true
}

const copyFloat: Copier = (slot, output) => slot.wire === Wire.fraction && copyBytes(slot, output)

const copyBoolean: Copier = ({ wire }, output) => {
  if (wire !== Wire.true && wire !== Wire.false) return false
  output.text(wire === Wire.true ? 'true' : 'false')
  return true
}

/** `NaN` unless it is a whole number that a float holds. */
function countIn(slot: Slot): number {
  const count = slot.wire === Wire.digits || slot.wire === Wire.integer ? slot.float() : NaN
  return Number.isSafeInteger(count) ? count : NaN
}

function putDate(output: Output, day: number): boolean {
  if (!(day >= FIRST_DAY && day <= LAST_DAY)) return false
  const date = civilDate(day)
  output.reserve(32)
  putDigits(output, date.year, 4)
  putField(output, MINUS, date.month, 2)
  putField(output, MINUS, date.day, 2)
  return true
}

const copyDate: Copier = (slot, output) => putDate(output, countIn(slot))

function ticksCopier(digits: number, isInstant: boolean): Copier {
  const perSecond = 10 ** digits
  return (slot, output) => {
    const ticks = countIn(slot)
    const rest = ((ticks % perSecond) + perSecond) % perSecond
    const seconds = Math.round((ticks - rest) / perSecond)
    const day = Math.floor(seconds / SECONDS_A_DAY)
    if (!putDate(output, day)) return false
    const second = (seconds - day * SECONDS_A_DAY) | 0
    putField(output, LETTER_T, (second / 3600) | 0, 2)
    putField(output, COLON, ((second / 60) | 0) % 60, 2)
    putField(output, COLON, second % 60, 2)
    if (rest > 0) putField(output, DOT, rest, digits)
    if (isInstant) output.bytes[output.at++] = LETTER_Z
    return true
  }
}

/** `NaN` unless it is short. */
function unscaledIn({ wire, block: { bytes }, start, end }: Slot): number {
  const isBase64 = wire === Wire.base64
  if ((!isBase64 && wire !== Wire.bytes) || start === end) return NaN
  if (end - start > (isBase64 ? (LONGEST_DECIMAL * 4) / 3 : LONGEST_DECIMAL)) return NaN
  let value = 0
  let range = 1
  for (let at = start; at < end && !(isBase64 && bytes[at] === EQUALS); at++) {
    value = isBase64 ? value * 64 + (BASE64[bytes[at] as number] as number) : value * 256 + (bytes[at] as number)
    range *= isBase64 ? 64 : 256
  }
  // Each sign of padding stands for two bits that belong to no byte.
  const spare = isBase64 && bytes[end - 1] === EQUALS ? (bytes[end - 2] === EQUALS ? 16 : 4) : 1
  return Math.floor((2 * value >= range ? value - range : value) / spare)
}

function decimalCopier(scale: number): Copier {
  const unit = 10 ** scale
  return (slot, output) => {
    const unscaled = unscaledIn(slot)
    if (Number.isNaN(unscaled)) return false
    output.reserve(40)
    if (unscaled < 0) output.bytes[output.at++] = MINUS
    const fraction = Math.abs(unscaled) % unit
    putDigits(output, (Math.abs(unscaled) - fraction) / unit, 1)
    if (scale > 0) putField(output, DOT, fraction, scale)
    return true
  }
}

export interface CopyRules {
  /** Rows are told apart by the text of their keys, so equal values must have one spelling. */
  readonly isKey: boolean
  readonly stripsNul: boolean
  readonly wallClockZone: string
}

function numberCopier(schema: Schema | null, type: SqlType): Copier {
  const most = type.name === 'numeric' ? (type.modifiers[1] ?? Infinity) : 0
  if (schema === null || schema.type.startsWith('int'))
    return most >= 0 && !isUnsigned64(schema) ? copyInteger : copyNothing
  const scale = schema.name === LogicalName.decimal ? Number(schema.parameters?.scale) : NaN
  return scale >= 0 && scale <= Math.min(most, MOST_SCALE) ? decimalCopier(scale) : copyNothing
}

function timestampCopier(schema: Schema | null, type: SqlType, { wallClockZone }: CopyRules): Copier {
  const precision = type.modifiers[0] ?? 6
  const ticks = schema?.type === 'int64' ? TICKS.get(schema.name) : undefined
  if (ticks) {
    const keepsClock = type.name === 'timestamptz' || !ticks.isInstant || wallClockZone === 'UTC'
    return keepsClock && ticks.digits <= precision ? ticksCopier(ticks.digits, ticks.isInstant) : copyNothing
  }
  const isText = schema === null || (schema.type === 'string' && (logicalType(schema)?.kind ?? 'instant') === 'instant')
  return isText && type.name === 'timestamptz' ? instantCopier(precision) : copyNothing
}

export function copierFor(schema: Schema | null, type: SqlType, rules: CopyRules): Copier {
  const kind = schema && logicalType(schema)?.kind
  const isText = schema === null || (schema.type === 'string' && (kind ?? 'json') === 'json')
  if (type.isArray) return copyNothing
  if (isInteger(type) || type.name === 'numeric') return numberCopier(schema, type)
  switch (type.name) {
    case 'text':
      return isText ? copyText : copyNothing
    case 'varchar': {
      const [most = Infinity] = type.modifiers
      return isText ? (slot, output) => slot.size <= most && copyText(slot, output) : copyNothing
    }
    case 'json':
    case 'jsonb':
      return isText && schema !== null && !rules.stripsNul ? copyText : copyNothing
    case 'uuid':
      return isText ? copyUuid : copyNothing
    case 'float8':
      return schema?.type === 'float64' && !kind && !rules.isKey ? copyFloat : copyNothing
    case 'bool':
      return schema === null || (schema.type === 'boolean' && !kind) ? copyBoolean : copyNothing
    case 'date':
      return kind === 'date' && schema?.type === 'int32' ? copyDate : copyNothing
    case 'timestamp':
    case 'timestamptz':
      return timestampCopier(schema, type, rules)
    default:
      return copyNothing
  }
}
