// The digest that tells changes at one place apart. It runs for every row, so it builds nothing.
import { Decimal, int64FromHalves, isList, isMap, Wire, type Slot, type Value } from '../../../sdk/index.ts'

const scratch = new DataView(new ArrayBuffer(8))
let high = 0
let low = 0

function mix(word: number): void {
  high = Math.imul(high ^ word, 0x9e3779b1)
  high ^= high >>> 15
  low = Math.imul(((low << 13) | (low >>> 19)) + word, 0x85ebca6b) + high
  low |= 0
}

function mixScratch(tag: number): void {
  mix(tag)
  mix(scratch.getInt32(0))
  mix(scratch.getInt32(4))
}

function mixText(text: string): void {
  const { length } = text
  mix(-8 - length)
  for (let at = 1; at < length; at += 2) mix(text.charCodeAt(at - 1) | (text.charCodeAt(at) << 16))
  if (length % 2 === 1) mix(text.charCodeAt(length - 1))
}

function mixWhole(value: bigint): void {
  scratch.setBigInt64(0, value)
  mixScratch(-1)
  if (BigInt.asIntN(64, value) !== value) mixText(value.toString(32))
}

function mixValue(value: Value | undefined): void {
  if (typeof value === 'string') mixText(value)
  else if (typeof value === 'bigint') mixWhole(value)
  else if (typeof value === 'number') mixFloat(value)
  else if (typeof value === 'object' && value !== null) mixParts(value)
  else mix(value === true ? -3 : value === false ? -4 : -5)
}

function mixFloat(value: number): void {
  scratch.setFloat64(0, value)
  mixScratch(-2)
}

function mixParts(value: Extract<Value, object>): void {
  mix(-6)
  if (value instanceof Uint8Array) for (let at = 0; at < value.length; at++) mix(value[at] as number)
  else if (value instanceof Decimal) mixParts([value.unscaled, value.scale])
  else if (value instanceof Date) mixFloat(value.getTime())
  else if (isList(value) || isMap(value)) for (const item of value) mixValue(item)
  else {
    for (const field in value) {
      mix(field.length)
      mixValue(value[field])
    }
  }
  mix(-7)
}

/** A field that has bytes goes by those. A source writes every copy of a change alike. */
function mixSlot(slot: Slot): void {
  const { start, end } = slot
  if (start === end) {
    if (slot.wire === Wire.struct) for (const member of slot.members) mixSlot(member)
    else mixValue(slot.value())
    return
  }
  const { bytes, view } = slot.block
  let at = start
  mix(-8 - (end - start))
  for (; at + 4 <= end; at += 4) mix(view.getInt32(at, true))
  for (; at < end; at++) mix(bytes[at] as number)
}

function finish(): bigint {
  mix(low >>> 16)
  return int64FromHalves(high, low)
}

/** 64 bits. Checkpoints hold parts of digests, so what this and {@link digestOfChange} give is a stored format. */
export function digestOf(values: readonly (Value | undefined)[]): bigint {
  high = low = 1
  for (const value of values) mixValue(value)
  return finish()
}

export function digestOfChange(
  table: string,
  op: string,
  detail: Value | undefined,
  before: Slot,
  after: Slot,
): bigint {
  high = low = 1
  mixText(table)
  mixText(op)
  mixValue(detail)
  mixSlot(before)
  mixSlot(after)
  return finish()
}

/** Some bits of a digest, as short text, for lists that must fit in a checkpoint. */
export function fingerprintOf(values: readonly Value[], bits = 31): string {
  return (BigInt.asUintN(64, digestOf(values)) >> BigInt(64 - bits)).toString(36)
}
