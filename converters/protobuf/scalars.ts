import { int64FromHalves, type PrimitiveType, type Value } from '../../sdk/index.ts'
import type { BinaryInput } from '../registry/binary-input.ts'
import { readLength, readSized, WireType } from './wire.ts'

export interface Scalar {
  readonly type: PrimitiveType
  readonly wireType: number
  readonly read: (input: BinaryInput) => Value
}

function int64(input: BinaryInput): bigint {
  const low = input.varint()
  return int64FromHalves(input.high, low)
}

const { varint, fixed32, fixed64, sized } = WireType
const memory = { last: '' }

const TABLE: Record<string, [PrimitiveType, number, Scalar['read']]> = {
  bool: ['boolean', varint, (input) => (input.varint() | input.high) !== 0],
  int32: ['int32', varint, (input) => input.varint()],
  sint32: ['int32', varint, (input) => input.zigzag32()],
  sfixed32: ['int32', fixed32, (input) => input.bytes.readInt32LE(input.skip(4))],
  uint32: ['int64', varint, (input) => int64FromHalves(0, input.varint())],
  fixed32: ['int64', fixed32, (input) => int64FromHalves(0, input.bytes.readInt32LE(input.skip(4)))],
  int64: ['int64', varint, int64],
  sint64: ['int64', varint, (input) => input.zigzag64()],
  sfixed64: ['int64', fixed64, (input) => input.bytes.readBigInt64LE(input.skip(8))],
  uint64: ['int64', varint, (input) => BigInt.asUintN(64, int64(input))],
  fixed64: ['int64', fixed64, (input) => input.bytes.readBigUInt64LE(input.skip(8))],
  float: ['float32', fixed32, (input) => input.float()],
  double: ['float64', fixed64, (input) => input.double()],
  string: ['string', sized, (input) => input.string(readLength(input), memory)],
  bytes: ['bytes', sized, readSized],
}

/** @param lenient Wraps an unsigned 64-bit integer of 2^63 or more to a negative one, as Java does. */
export function scalarType(name: string, lenient: boolean): Scalar {
  const signed = name === 'uint64' ? 'int64' : name === 'fixed64' ? 'sfixed64' : name
  const row = TABLE[lenient ? signed : name]
  if (!row) throw new Error(`The type ${name} is not defined`)
  const [type, wireType, read] = row
  return { type, wireType, read }
}

/** What an absent field of a scalar type reads as, given the library's word for it. */
export function scalarDefault(type: PrimitiveType, declared: unknown): Value {
  switch (type) {
    case 'int64':
      return BigInt((declared as { toString(): string } | null)?.toString() ?? 0)
    case 'bytes':
      return declared instanceof Uint8Array ? declared : Buffer.alloc(0)
    case 'string':
      return typeof declared === 'string' ? declared : ''
    case 'boolean':
      return declared === true
    default:
      return type === 'float32' ? Math.fround(Number(declared)) : Number(declared)
  }
}
