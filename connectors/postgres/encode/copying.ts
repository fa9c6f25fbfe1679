// Values that go from their bytes straight into a line of COPY text, by their wire form and their column's type. Each
// function here takes only values that `valueText` would write alike and find exact, and leaves any other to it.
import { copyBytes, copyNothing, LogicalName, logicalType, readableCopier, Wire } from '../../../sdk/index.ts'
import type { Copier, Output, Schema, Slot } from '../../../sdk/index.ts'
import { isInteger, type SqlType } from '../sql-type.ts'
import { isUnsigned64 } from './column-type.ts'

const [TAB, NEWLINE, RETURN, QUOTE, MINUS, DOT, SLASH] = [0x09, 0x0a, 0x0d, 0x22, 0x2d, 0x2e, 0x2f]
const [ZERO, BACKSLASH, LETTER_Z, SMALL_N, SMALL_R, SMALL_T] = [0x30, 0x5c, 0x5a, 0x6e, 0x72, 0x74]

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
  const { bytes } = slot.block
  if (!isUnescaped(slot) || slot.end - slot.start !== 36) return false
  for (let at = slot.start + 8; at < slot.start + 24; at += 5) if (bytes[at] !== MINUS) return false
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

const copyFloat: Copier = (slot, output) => slot.wire === Wire.fraction && copyBytes(slot, output)

export interface CopyRules {
  /** Rows are told apart by the text of their keys, so equal values must have one spelling. */
  readonly isKey: boolean
  readonly stripsNul: boolean
  readonly wallClockZone: string
}

const INT64: Schema = { type: 'int64', optional: true }
const BOOLEAN: Schema = { type: 'boolean', optional: true }

function numberCopier(schema: Schema | null, type: SqlType): Copier {
  const most = type.name === 'numeric' ? (type.modifiers[1] ?? Infinity) : 0
  if (schema === null || schema.type.startsWith('int'))
    return most >= 0 && !isUnsigned64(schema) ? readableCopier(INT64) : copyNothing
  return schema.name === LogicalName.decimal && Number(schema.parameters?.scale) <= most
    ? readableCopier(schema)
    : copyNothing
}

function timestampCopier(schema: Schema | null, type: SqlType, { wallClockZone }: CopyRules): Copier {
  const precision = type.modifiers[0] ?? 6
  const logical = schema && logicalType(schema)
  if (schema?.type === 'int64' && logical?.digits !== undefined) {
    const keepsClock = type.name === 'timestamptz' || logical.kind === 'timestamp' || wallClockZone === 'UTC'
    return keepsClock && logical.digits <= precision ? readableCopier(schema) : copyNothing
  }
  const isText = schema === null || (schema.type === 'string' && (logical?.kind ?? 'instant') === 'instant')
  return isText && type.name === 'timestamptz' ? instantCopier(precision) : copyNothing
}

export function copierFor(schema: Schema | null, type: SqlType, rules: CopyRules): Copier {
  const kind = schema && logicalType(schema)?.kind
  const isText = schema === null || (schema.type === 'string' && (kind ?? 'json') === 'json')
  if (type.isArray) return copyNothing
  // Such a key is checked for its spelling.
  if (rules.isKey && isText && schema && !kind && /^(jsonb|timestamptz)$/.test(type.name)) return copyNothing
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
      return schema === null || (schema.type === 'boolean' && !kind) ? readableCopier(BOOLEAN) : copyNothing
    case 'date':
      return kind === 'date' && schema?.type === 'int32' ? readableCopier(schema) : copyNothing
    case 'timestamp':
    case 'timestamptz':
      return timestampCopier(schema, type, rules)
    default:
      return copyNothing
  }
}
