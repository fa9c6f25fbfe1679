// Values that go from their bytes straight into an output, as the text that `readableText` gives for them.
import { Wire, type Output, type Slot } from '../block/index.ts'
import { LogicalName, type Schema } from '../schema.ts'
import { civilDate } from './calendar.ts'
import { logicalType } from './logical-type.ts'

/** Says whether it has written the value, which is not null. If not, it has left `at` where it was. */
export type Copier = (slot: Slot, output: Output) => boolean

const [MINUS, DOT, ZERO, COLON, EQUALS, LETTER_T, LETTER_Z] = [0x2d, 0x2e, 0x30, 0x3a, 0x3d, 0x54, 0x5a]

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

export const copyNothing: Copier = () => false

/** Writes the slot's bytes as they are. */
export function copyBytes({ block, start, end }: Slot, output: Output): true {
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

const copyInteger: Copier = (slot, output) => {
  if (slot.wire !== Wire.integer) return slot.wire === Wire.digits && copyBytes(slot, output)
  output.reserve(17)
  if (slot.number < 0) output.bytes[output.at++] = MINUS
  putDigits(output, Math.abs(slot.number), 1)
  return true
}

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

/**
 * Takes the usual integers, booleans, decimals, dates and timestamps of a schema, and leaves every other value to be
 * built. What it writes has nothing that any format would escape.
 */
export function readableCopier(schema: Schema): Copier {
  const { type, name, parameters } = schema
  const logical = logicalType(schema)
  if (!logical) return type === 'boolean' ? copyBoolean : type.startsWith('int') ? copyInteger : copyNothing
  if (type === 'int32' && logical.kind === 'date') return copyDate
  if (type === 'int64' && logical.digits !== undefined) return ticksCopier(logical.digits, logical.kind === 'instant')
  const scale = name === LogicalName.decimal ? Number(parameters?.scale) : NaN
  return scale >= 0 && scale <= MOST_SCALE ? decimalCopier(scale) : copyNothing
}
