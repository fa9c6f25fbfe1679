// `readableJson` for slots. Each copier takes only values whose bytes are their text already, or nearly so.
import { perSlot, Wire, type Output, type Slot } from '../block/index.ts'
import { quoted } from '../json/stringify.ts'
import { perText } from '../per-text.ts'
import { perSchema, type Schema, type StructSchema } from '../schema.ts'
import { copyBytes, copyNothing, readableCopier, type Copier } from './copiers.ts'
import { logicalType } from './logical-type.ts'
import { readableJson } from './readable.ts'
import { unionBranches } from './union.ts'

const [QUOTE, COMMA, MINUS, DOT, SLASH, ZERO, NINE] = [0x22, 0x2c, 0x2d, 0x2e, 0x2f, 0x30, 0x39]
const [BACKSLASH, LETTER_U, OPEN_OBJECT, CLOSE_OBJECT] = [0x5c, 0x75, 0x7b, 0x7d]

/** A float keeps every number of this many digits. */
const FLOAT_DIGITS = 15

const labelOf = perText((name) => Buffer.from(`${quoted(name)}:`))

function inQuotes(copy: Copier): Copier {
  return (slot, output) => {
    output.byte(QUOTE)
    const isCopied = copy(slot, output)
    if (isCopied) output.byte(QUOTE)
    else output.at--
    return isCopied
  }
}

const copyString = inQuotes((slot, output) => {
  if (slot.wire !== Wire.escapedText) return slot.wire === Wire.plainText && copyBytes(slot, output)
  const { bytes } = slot.block
  for (let at = slot.start; at < slot.end; at++) {
    // Every other escape is the one way to spell its character.
    if (bytes[at] === BACKSLASH && (bytes[++at] === SLASH || bytes[at] === LETTER_U)) return false
  }
  return copyBytes(slot, output)
})

/** A short fraction is printed as it was written, less the zeros at its end. A small one gets an exponent. */
const copyFraction: Copier = ({ wire, schema, block: { bytes }, start, end }, output) => {
  if (wire !== Wire.fraction || schema?.type === 'float32' || end - start > FLOAT_DIGITS) return false
  const first = bytes[start] === MINUS ? start + 1 : start
  if (bytes[first] === ZERO && end - first > '0.000001'.length && bytes[first + 2] === ZERO) return false
  let point = first
  while (point < end && bytes[point] !== DOT) point++
  let last = end
  while (last > point && (bytes[last - 1] === ZERO || last - 1 === point)) last--
  output.copy(bytes, start, last)
  return true
}

function write(copy: Copier, slot: Slot, schema: Schema | null, output: Output): void {
  if (slot.isNull) output.text('null')
  else if (!copy(slot, output)) output.text(readableJson(slot.value(), schema))
}

function putLabel(label: Buffer, isFirst: boolean, output: Output): void {
  output.reserve(label.length + 1)
  const { bytes } = output
  let { at } = output
  if (!isFirst) bytes[at++] = COMMA
  for (let index = 0; index < label.length; index++) bytes[at++] = label[index] as number
  output.at = at
}

function structCopier({ fields }: StructSchema): Copier {
  const membersOf = perSlot((struct) =>
    fields.map(({ name, schema }) => ({
      label: labelOf(name),
      slot: struct.field(name),
      schema,
      copy: copierOf(schema),
    })),
  )
  return (struct, output) => {
    if (struct.wire !== Wire.struct) return false
    const members = membersOf(struct)
    output.byte(OPEN_OBJECT)
    for (let index = 0; index < members.length; index++) {
      const { label, slot, schema, copy } = members[index] as (typeof members)[number]
      putLabel(label, index === 0, output)
      write(copy, slot, schema, output)
    }
    output.byte(CLOSE_OBJECT)
    return true
  }
}

/** An object lists such names first, whatever their order in the record. */
const mayBeIndex = (name: string): boolean => name.charCodeAt(0) >= ZERO && name.charCodeAt(0) <= NINE

const copyObject: Copier = ({ names, members }, output) => {
  if (names.some(mayBeIndex)) return false
  output.byte(OPEN_OBJECT)
  for (let index = 0; index < names.length; index++) {
    putLabel(labelOf(names[index] as string), index === 0, output)
    write(copyAny, members[index] as Slot, null, output)
  }
  output.byte(CLOSE_OBJECT)
  return true
}

const copyWhole = readableCopier({ type: 'int64', optional: true })
const copyTruth = readableCopier({ type: 'boolean', optional: true })

const copyAny: Copier = (slot, output) => {
  if (slot.wire >= Wire.plainText) return copyString(slot, output)
  if (slot.wire === Wire.struct) return copyObject(slot, output)
  return copyWhole(slot, output) || copyFraction(slot, output) || copyTruth(slot, output)
}

const copierOf: (schema: Schema) => Copier = perSchema((schema: Schema): Copier => {
  const logical = logicalType(schema)
  if (logical?.kind === 'decimal') return readableCopier(schema)
  if (schema.name === 'io.debezium.time.ZonedTimestamp') return copyString
  if (logical) return inQuotes(readableCopier(schema))
  if (schema.type === 'struct') return unionBranches(schema) ? copyNothing : structCopier(schema)
  if (schema.type === 'string') return copyString
  return schema.type === 'float64' ? copyFraction : readableCopier(schema)
})

/** Writes what {@link readableJson} gives for the slot's value. It builds only those parts that it cannot copy. */
export function writeReadableJson(slot: Slot, schema: Schema | null, output: Output): void {
  write(schema ? copierOf(schema) : copyAny, slot, schema, output)
}
