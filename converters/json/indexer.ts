// Checks every byte of a JSON value, and notes in the slots of its shape where each field lies. It takes what is plain
// as it stands, and has the parser build any other value, so `fromJson` alone says what a schema accepts.
//
// Each function takes a position and gives the one after what it has read, or FAILED. A position only grows, so one
// that has passed the end of the record shows in the last check.
import { fourDigits, JsonScanner, MAX_NESTING, readJsonValue, Slot, Wire } from '../../sdk/index.ts'
import type { Value } from '../../sdk/index.ts'
import { allowAbsentFields, countAbsentFields } from './absent-fields.ts'
import { Kind, Member } from './member.ts'
import { base64End, stringEnd } from './strings.ts'

const FAILED = -1

const QUOTE = 0x22
const COMMA = 0x2c
const MINUS = 0x2d
const DOT = 0x2e
const ZERO = 0x30
const NINE = 0x39
const COLON = 0x3a
const OPEN_ARRAY = 0x5b
const CLOSE_ARRAY = 0x5d
const LETTER_E = 0x65
const OPEN_OBJECT = 0x7b
const CLOSE_OBJECT = 0x7d
const LOWER_CASE = 0x20

const wordOf = (text: string): number => Buffer.from(text).readInt32LE()
const [NULL, TRUE, FALS] = [wordOf('null'), wordOf('true'), wordOf('fals')]

/** With no exponent, a number of this length is within the range of a float32. */
const LONGEST_FRACTION = 32

/** Takes the values that are only checked. */
const unwanted = new Member('', new Slot(null), { nullToDefault: false, lenient: false })
const name = new Slot(null)

let objectsMet = 0

export function isSpace(byte: number | undefined): boolean {
  return byte === 0x20 || byte === 0x0a || byte === 0x0d || byte === 0x09
}

function skipSpace(bytes: Buffer, from: number, end: number): number {
  let at = from
  while (at < end && isSpace(bytes[at])) at++
  return at
}

function digitsEnd(bytes: Buffer, view: DataView, from: number, end: number): number {
  let at = from
  while (at + 4 <= end && fourDigits(view.getInt32(at, true)) >= 0) at += 4
  while (at < end && ((bytes[at] as number) - ZERO) >>> 0 <= 9) at++
  return at
}

function parsed(member: Member, bytes: Buffer, start: number, end: number, depth: number): number {
  const scanner = new JsonScanner(bytes.subarray(0, end), start, true)
  member.slot.set(member.read(readJsonValue(scanner, depth)))
  return scanner.at
}

function number(member: Member, bytes: Buffer, view: DataView, start: number, end: number): number {
  const { slot, kind } = member
  const first = bytes[start] === MINUS ? start + 1 : start
  let at = digitsEnd(bytes, view, first, end)
  const digits = at - first
  const leading = bytes[first] as number
  if (digits === 0 || (leading === ZERO && digits > 1)) return FAILED
  const hasPoint = at < end && bytes[at] === DOT
  if (hasPoint) at = digitsEnd(bytes, view, at + 1, end)
  if (at < end && ((bytes[at] as number) | LOWER_CASE) === LETTER_E) return FAILED
  slot.start = start
  slot.end = at
  if (hasPoint || kind === Kind.float) {
    slot.wire = Wire.fraction
    if (kind === Kind.integer || bytes[at - 1] === DOT || at - start > LONGEST_FRACTION) return FAILED
    return first > start && leading === ZERO && slot.float() === 0 ? FAILED : at
  }
  slot.wire = Wire.digits
  const { mostDigits } = member
  if (first === start && (digits < mostDigits || (digits === mostDigits && leading < member.mostFirst))) return at
  const value = slot.float()
  return value !== 0 && value >= member.least && value <= member.most ? at : FAILED
}

function nothing(member: Member, wire: typeof Wire.null | typeof Wire.absent): boolean {
  const { whenNull, slot } = member
  if (whenNull === null) slot.clear(wire)
  else if (whenNull !== undefined) slot.set(whenNull)
  return whenNull !== undefined
}

/** After the value of a member or an item: gives where the next starts, or where the closing bracket stands. */
function afterValue(bytes: Buffer, from: number, end: number, close: number): number {
  const at = skipSpace(bytes, from, end)
  if (at >= end) return FAILED
  if (bytes[at] === close) return at
  const next = skipSpace(bytes, at + 1, end)
  return bytes[at] === COMMA && next < end && bytes[next] !== close ? next : FAILED
}

function afterColon(bytes: Buffer, from: number, end: number): number {
  const at = skipSpace(bytes, from, end)
  return at < end && bytes[at] === COLON ? at + 1 : FAILED
}

/** Notes the members of an object that were not those of the one before it. */
function rearrange(owner: Member, met: readonly Member[], stamp: number): void {
  if (owner.kind === Kind.struct) {
    owner.lacking = owner.declared.filter((member) => member.metIn !== stamp)
  } else {
    for (const member of owner.expected) if (member.metIn !== stamp) member.slot.clear(Wire.absent)
    owner.slot.arrange(met.map((member) => member.name))
  }
  owner.expected = met
}

/** Reads the rest of an object whose first `count` members were the expected ones. */
function unexpected(owner: Member, count: number, bytes: Buffer, from: number, end: number, depth: number): number {
  const { block } = owner.slot
  const stamp = ++objectsMet
  const met = owner.expected.slice(0, count)
  for (const member of met) member.metIn = stamp
  name.block = block
  let at = from
  try {
    while (at !== FAILED && bytes[at] !== CLOSE_OBJECT) {
      at = bytes[at] === QUOTE ? stringEnd(name, bytes, block.view, at + 1, end) : FAILED
      if (at === FAILED || (at = afterColon(bytes, at, end)) === FAILED) break
      const member = owner.named(name.text())
      if (member.metIn !== stamp) met.push(member)
      member.metIn = stamp
      at = value(member, bytes, block.view, at, end, depth)
      if (at !== FAILED) at = afterValue(bytes, at, end, CLOSE_OBJECT)
    }
  } finally {
    // Even after a failure, no slot may be filled that the next record does not know to empty.
    rearrange(owner, met, stamp)
  }
  return at
}

function object(owner: Member, bytes: Buffer, view: DataView, start: number, end: number, depth: number): number {
  const { slot, expected } = owner
  slot.wire = Wire.struct
  let at = skipSpace(bytes, start + 1, end)
  let count = 0
  for (; count < expected.length; count++) {
    const member = expected[count] as Member
    const { label } = member
    if (!label.isAt(bytes, view, at, end)) break
    at += label.length
    at = bytes[at] === COLON ? at + 1 : afterColon(bytes, at, end)
    if (at === FAILED || (at = value(member, bytes, view, at, end, depth)) === FAILED) return FAILED
    at = bytes[at] === COMMA && bytes[at + 1] === QUOTE ? at + 1 : afterValue(bytes, at, end, CLOSE_OBJECT)
    if (at === FAILED) return FAILED
  }
  if (count < expected.length || bytes[at] !== CLOSE_OBJECT) at = unexpected(owner, count, bytes, at, end, depth)
  if (at === FAILED) return FAILED
  const { lacking } = owner
  if (lacking.length > 0) {
    countAbsentFields(lacking.length)
    for (const member of lacking) if (!nothing(member, Wire.null)) return FAILED
  }
  slot.start = start
  return (slot.end = at + 1)
}

/** Checks an array, or an object whose fields nobody has asked for. Collects the items if there is a list for them. */
function items(item: Member, list: Value[] | null, bytes: Buffer, start: number, end: number, depth: number): number {
  const { view } = item.slot.block
  const close = bytes[start] === OPEN_OBJECT ? CLOSE_OBJECT : CLOSE_ARRAY
  let at = skipSpace(bytes, start + 1, end)
  while (at !== FAILED && bytes[at] !== close) {
    if (close === CLOSE_OBJECT) {
      at = bytes[at] === QUOTE ? stringEnd(name, bytes, view, at + 1, end) : FAILED
      if (at === FAILED || (at = afterColon(bytes, at, end)) === FAILED) return FAILED
    }
    if ((at = value(item, bytes, view, at, end, depth)) === FAILED) return FAILED
    list?.push(item.slot.value())
    at = afterValue(bytes, at, end, close)
  }
  return at === FAILED ? FAILED : at + 1
}

function container(member: Member, bytes: Buffer, start: number, end: number, depth: number): number {
  const { slot, kind, item } = member
  const isObject = bytes[start] === OPEN_OBJECT
  if (depth >= MAX_NESTING) return FAILED
  // A record's own fields are always found, so that it does not depend on earlier records which of them have bytes.
  if (isObject && (kind === Kind.struct || (kind === Kind.any && (slot.isOpened || member.isRoot)))) {
    return object(member, bytes, slot.block.view, start, end, depth + 1)
  }
  if (item && !isObject) {
    const list: Value[] = []
    const after = items(item, list, bytes, start, end, depth + 1)
    slot.set(list)
    return after
  }
  if (kind !== Kind.any) return parsed(member, bytes, start, end, depth)
  slot.clear(Wire.null)
  unwanted.slot.block = slot.block
  const after = items(unwanted, null, bytes, start, end, depth + 1)
  slot.wire = Wire.json
  slot.start = start
  return (slot.end = after)
}

function value(member: Member, bytes: Buffer, view: DataView, from: number, end: number, depth: number): number {
  const { slot, kind } = member
  let at = from
  if (at >= end) return FAILED
  let byte = bytes[at] as number
  if (byte <= 0x20) byte = (at = skipSpace(bytes, at, end)) < end ? (bytes[at] as number) : 0
  // What was a struct may now be anything else, and then has no fields.
  if (kind === Kind.any && slot.wire <= Wire.json && (slot.wire !== Wire.struct || byte !== OPEN_OBJECT)) {
    slot.clear(Wire.null)
  }
  let after = FAILED
  if (byte === QUOTE) {
    if (kind <= Kind.text) return stringEnd(slot, bytes, view, at + 1, end)
    if (kind === Kind.bytes || kind === Kind.decimal) after = base64End(slot, bytes, at + 1, end)
    if (kind === Kind.decimal && after === at + 2) after = FAILED
  } else if (byte <= NINE) {
    if (kind === Kind.integer || kind === Kind.any || kind === Kind.float) after = number(member, bytes, view, at, end)
  } else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
    return container(member, bytes, at, end, depth)
  } else if (at + 4 <= end) {
    const word = view.getInt32(at, true)
    if (word === NULL) return nothing(member, Wire.null) ? at + 4 : FAILED
    if (
      (kind === Kind.boolean || kind === Kind.any) &&
      (word === TRUE || (word === FALS && bytes[at + 4] === LETTER_E))
    ) {
      slot.wire = word === TRUE ? Wire.true : Wire.false
      slot.start = at
      return (slot.end = word === TRUE ? at + 4 : at + 5)
    }
  }
  return after === FAILED ? parsed(member, bytes, at, end, depth) : after
}

/** Says whether the bytes are one value of the shape. */
export function indexJson(root: Member, bytes: Buffer, start: number, end: number, depth: number): boolean {
  const { block } = root.slot
  block.load(bytes, end)
  allowAbsentFields(end - start)
  try {
    const after = value(root, bytes, block.view, start, end, depth)
    return after !== FAILED && after <= end && skipSpace(bytes, after, end) === end
  } catch {
    return false
  }
}
