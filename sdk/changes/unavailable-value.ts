import { createHash } from 'node:crypto'
import { Wire, type Slot } from '../block/index.ts'
import { LogicalName } from '../schema.ts'
import { isList, isMap, isStruct, type Value } from '../value.ts'

/** The default of Debezium's `unavailable.value.placeholder`. */
export const UNAVAILABLE_VALUE = '__debezium_unavailable_value'

/** What Java's `UUID.nameUUIDFromBytes` gives. */
function nameUuid(bytes: Buffer): string {
  const hash = createHash('md5').update(bytes).digest()
  hash.writeUInt8((hash.readUInt8(6) & 0x0f) | 0x30, 6)
  hash.writeUInt8((hash.readUInt8(8) & 0x3f) | 0x80, 8)
  return hash.toString('hex').replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-')
}

function formsOf(placeholder: string): { bytes: Buffer; text: string; texts: string[] } {
  const bytes = placeholder.startsWith('hex:') ? Buffer.from(placeholder.slice(4), 'hex') : Buffer.from(placeholder)
  const text = bytes.toString()
  // Binary columns come as text under `binary.handling.mode`, or with no schema; hstore comes as JSON by default.
  const encoded = [bytes.toString('base64'), bytes.toString('base64url'), bytes.toString('hex')]
  return { bytes, text, texts: [text, ...encoded, JSON.stringify({ [text]: text })] }
}

/**
 * Makes a test for the stand-in that Debezium sends for a value that it was not given: an unchanged TOAST value in
 * Postgres, or a LOB in Oracle. The target's own value must then be kept. Each type of column has its own form.
 *
 * @param placeholder As set on the source, where `hex:` introduces bytes.
 */
export function unavailableValueTest(placeholder: string = UNAVAILABLE_VALUE): (value: Value | undefined) => boolean {
  const { bytes, text, texts } = formsOf(placeholder)
  const lengths = new Set(texts.map((form) => form.length))
  const uuid = nameUuid(bytes)

  const isScalar = (value: Value | undefined): boolean =>
    typeof value === 'string'
      ? lengths.has(value.length) && texts.includes(value)
      : value instanceof Uint8Array && value.length === bytes.length && bytes.equals(value)

  const isByteAt = (item: Value, index: number): boolean =>
    (typeof item === 'number' || typeof item === 'bigint') && Number(item) === bytes.readInt8(index)

  return (value) => {
    if (typeof value !== 'object' || value === null || value instanceof Uint8Array) return isScalar(value)
    if (isList(value)) {
      if (value.length === 1 && (isScalar(value[0]) || value[0] === uuid)) return true
      return value.length === bytes.length && value.every(isByteAt)
    }
    if (isMap(value)) return value.size === 1 && value.get(text) === text
    return isStruct(value) && value[text] === text && Object.keys(value).length === 1
  }
}

/** As {@link unavailableValueTest}. It builds no text but one that has the size of a placeholder. */
export function unavailableSlotTest(placeholder: string = UNAVAILABLE_VALUE): (slot: Slot) => boolean {
  const isUnavailable = unavailableValueTest(placeholder)
  const sizes = formsOf(placeholder).texts.map((form) => Buffer.byteLength(form))
  return (slot) => {
    if (slot.wire >= Wire.plainText) return sizes.includes(slot.size) && isUnavailable(slot.text())
    const isNumber = (slot.wire >= Wire.true && slot.wire <= Wire.fraction) || slot.schema?.name === LogicalName.decimal
    if (slot.wire === Wire.struct && slot.names.length !== 1) return false
    return !slot.isNull && !isNumber && isUnavailable(slot.value())
  }
}
