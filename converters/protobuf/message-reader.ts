import { isList, setField, type Struct, type Value } from '../../sdk/index.ts'
import type { BinaryInput } from '../registry/binary-input.ts'
import { readFrom, readGroup, readSized, readTag, skipField, WireType } from './wire.ts'

/** How one field comes off the wire. */
export interface WireField {
  readonly name: string
  readonly number: number
  readonly wireType: number
  /** For a message, it reads to the end of the input, which is then the message's own bytes. */
  readonly read: (input: BinaryInput) => Value
  readonly isMessage: boolean
  /** A map's items are its entries, each a list of key and value. */
  readonly count: 'one' | 'list' | 'map'
  /** What a single field reads as when it is absent. Without it, the field is required. */
  readonly absent: ((input: BinaryInput) => Value) | undefined
  /** The same object for all members of a `oneof`. */
  readonly oneOf: object | undefined
}

/** A field of the struct: a field of the message, or a struct of a `oneof`'s members. */
export type Member = WireField | { readonly name: string; readonly members: readonly WireField[] }

/** What has been seen of each field. A single message keeps its pieces, since a message that comes twice is merged. */
type Seen = Map<WireField, Value[]>

function readOccurrence(input: BinaryInput, field: WireField, tag: number, items: Value[]): void {
  const wireType = tag & 7
  if (wireType === field.wireType) {
    if (field.isMessage) items.push(wireType === WireType.sized ? readSized(input) : readGroup(input, tag))
    else items[field.count === 'one' ? 0 : items.length] = field.read(input)
  } else if (wireType === WireType.sized && field.count === 'list' && !field.isMessage) {
    readFrom(input, readSized(input), () => {
      while (!input.isAtEnd) items.push(field.read(input))
      return null
    })
  } else {
    throw input.error(`the field ${field.name} has the wrong wire type`)
  }
}

function merged(input: BinaryInput, pieces: Buffer[]): Buffer {
  if (pieces.length === 1) return pieces[0] as Buffer
  input.spend(pieces.reduce((length, piece) => length + piece.length, 0) / 8)
  return Buffer.concat(pieces)
}

function valueOf(input: BinaryInput, field: WireField, items: Value[] | undefined): Value {
  if (field.count === 'one') {
    if (items)
      return field.isMessage ? readFrom(input, merged(input, items as Buffer[]), field.read) : (items[0] ?? null)
    if (field.absent) return field.absent(input)
    throw input.error(`the required field ${field.name} is absent`)
  }
  input.enter(0)
  const values = field.isMessage ? items?.map((piece) => readFrom(input, piece as Buffer, field.read)) : items
  input.leave()
  if (field.count === 'list') return values ?? []
  return new Map(values?.filter(isList).map(([key = null, value = null]) => [key, value]))
}

function assemble(input: BinaryInput, members: readonly Member[], seen: Seen): Struct {
  const struct: Struct = {}
  input.spend(members.length)
  for (const member of members) {
    let value: Value = null
    if (!('members' in member)) value = valueOf(input, member, seen.get(member))
    else if (member.members.some((field) => seen.has(field))) value = assemble(input, member.members, seen)
    setField(struct, member.name, value)
  }
  return struct
}

/** Reads a message that runs to the end of the input. Fields that the schema does not know are ignored. */
export function messageReader(members: readonly Member[]): (input: BinaryInput) => Struct {
  const fields = members.flatMap((member) => ('members' in member ? member.members : member))
  const byNumber = new Map(fields.map((field) => [field.number, field]))
  return (input) => {
    const seen: Seen = new Map()
    input.enter(0)
    while (!input.isAtEnd) {
      const tag = readTag(input)
      const field = byNumber.get(tag >>> 3)
      if (!field) {
        skipField(input, tag)
        continue
      }
      let items = seen.get(field)
      if (!items) {
        if (field.oneOf) for (const other of seen.keys()) if (other.oneOf === field.oneOf) seen.delete(other)
        seen.set(field, (items = []))
      }
      readOccurrence(input, field, tag, items)
    }
    const struct = assemble(input, members, seen)
    input.leave()
    return struct
  }
}
