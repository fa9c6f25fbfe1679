import type { Value } from '../../sdk/index.ts'
import type { BinaryInput } from '../registry/binary-input.ts'

export const WireType = { varint: 0, fixed64: 1, sized: 2, startGroup: 3, endGroup: 4, fixed32: 5 } as const

/** What a `Buffer` that points into the record takes of the heap. */
const WORDS_A_SLICE = 16

export function readLength(input: BinaryInput): number {
  const length = input.varint()
  if (input.high !== 0) throw input.error('a length has more than 32 bits')
  return length >>> 0
}

export function readSized(input: BinaryInput): Buffer {
  input.spend(WORDS_A_SLICE)
  return input.slice(readLength(input))
}

/** A tag is a field's number, shifted left past its three bits of wire type. */
export function readTag(input: BinaryInput): number {
  const tag = input.varint()
  if (input.high !== 0 || tag >>> 3 === 0) throw input.error("a field's number is out of range")
  return tag
}

/** Moves past a group whose opening tag has been read, and gives its content. */
export function readGroup(input: BinaryInput, openingTag: number): Buffer {
  const start = input.at
  input.enter(WORDS_A_SLICE)
  for (;;) {
    const end = input.at
    const tag = readTag(input)
    if (tag === openingTag + 1) {
      input.leave()
      return input.bytes.subarray(start, end)
    }
    // The content is read again at each level of a group within a group.
    input.spend(1)
    skipField(input, tag)
  }
}

export function skipField(input: BinaryInput, tag: number): void {
  const wireType = tag & 7
  if (wireType === WireType.varint) input.varint()
  else if (wireType === WireType.fixed64) input.skip(8)
  else if (wireType === WireType.fixed32) input.skip(4)
  else if (wireType === WireType.sized) input.skip(readLength(input))
  else if (wireType === WireType.startGroup) readGroup(input, tag)
  else throw input.error(`a field has the wire type ${wireType}`)
}

/** Reads other bytes on the same budget, then goes on from where it was. */
export function readFrom(input: BinaryInput, content: Buffer, read: (input: BinaryInput) => Value): Value {
  const { bytes, at, end } = input
  input.bytes = content
  input.at = 0
  input.end = content.length
  const value = read(input)
  input.bytes = bytes
  input.at = at
  input.end = end
  return value
}
