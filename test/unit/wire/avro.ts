// Random Avro records, written and read by `avsc`.
import { isUtf8 } from 'node:buffer'
import { avroCompiler } from '../../../converters/avro/compile.ts'
import { Decimal } from '../../../sdk/index.ts'
import { avroType } from '../../integration/registry-stub.ts'
import type { Random } from '../../support/model-source.ts'
import { REFUSED, type Stream } from './slots.ts'
import { bytes, float, integer, shuffled, text, times } from './values.ts'

const NAMES = ['a', 'b', 'c', 'd', 'e', 'id', 'constructor', 'int', 'string']
const RULES = { connectMetaData: true, fullBranchNames: false, generalizedSumTypes: false }

export function avroIndexer(schema: unknown) {
  const compile = avroCompiler({ ...RULES, flattenSingletonUnions: true, lenient: false, bareBytes: false })
  const decode = compile({ text: JSON.stringify(schema), references: new Map() })
  return (chunk: Buffer, start: number, end: number) => decode(chunk, start, end, undefined)
}

function refuse(): never {
  throw new RangeError('Refused')
}

/** A type: its schema, a maker of values for `avsc`, and Connect's value for one that `avsc` has read. */
interface Type {
  readonly node: unknown
  /** What `avsc` calls it in a union. */
  readonly branch: string
  readonly make: () => unknown
  readonly connect: (value) => unknown
}

function decimalOf(raw: Buffer) {
  return new Decimal(BigInt.asIntN(8 * raw.length, BigInt(`0x${raw.toString('hex') || refuse()}`)), 3)
}

function randomType(random: Random, depth: number, named: Type[], names = { count: 0 }): Type {
  const of = (node, make, connect = (value) => value): Type => {
    const type = { node, branch: node.name ?? node.type ?? node, make, connect }
    if (node.name) named.push({ ...type, node: node.name })
    return type
  }
  const name = `T${names.count++}`
  const inner = () => randomType(random, depth + 1, named, names)
  const small = (value) => (value >= -(2 ** 15) && value < 2 ** 15 ? value : refuse())
  const record = () => {
    const fields = shuffled(random, NAMES)
      .slice(0, 1 + random.below(6))
      .map((field) => [field, inner()] as const)
    const each = (part) => Object.fromEntries(fields.map(([field, type]) => [field, part(type, field)]))
    return of(
      { type: 'record', name, fields: fields.map(([field, type]) => ({ name: field, type: type.node })) },
      () => each((type) => type.make()),
      (value) => each((type, field) => type.connect(value[field])),
    )
  }
  const scalars = [
    () => of('boolean', () => random.chance(0.5)),
    () => of('int', () => Number(integer(random, 32))),
    () => of({ type: 'int', 'connect.type': 'int16' }, () => Number(integer(random, 16)), small),
    () => of('long', () => integer(random, 64)),
    () => of({ type: 'long', logicalType: 'timestamp-millis' }, () => integer(random, 64)),
    () => of('float', () => float(random)),
    () => of('double', () => float(random)),
    () => of('string', () => text(random)),
    () => of('string', () => text(random)),
    () => of('bytes', () => bytes(random)),
    () => of({ type: 'bytes', logicalType: 'decimal', scale: 3 }, () => bytes(random, 1 + random.below(9)), decimalOf),
    () => of({ type: 'fixed', name, size: 3 }, () => bytes(random, 3)),
    () => of({ type: 'fixed', name, size: 8, logicalType: 'decimal', scale: 3 }, () => bytes(random, 8), decimalOf),
    () => of({ type: 'enum', name, symbols: ['X', 'Y'] }, () => random.pick(['X', 'Y'])),
  ]
  const array = (items = inner()) =>
    of(
      { type: 'array', items: items.node },
      () => times(random.below(3), items.make),
      (list) => list.map(items.connect),
    )
  const map = (values = inner()) =>
    of(
      { type: 'map', values: values.node },
      () => Object.fromEntries(times(random.below(3), () => [`k${text(random)}`, values.make()])),
      (object) => new Map(Object.entries(object).map(([key, value]) => [key, values.connect(value)])),
    )
  const union = () =>
    of(
      ['int', 'null', 'string'],
      () => random.pick([null, { int: random.below(999) }, { string: text(random) }]),
      (value) => value && { int: value.int ?? null, string: value.string ?? null },
    )
  const again = () => (named.length > 0 ? random.pick(named) : record())
  const type =
    depth === 0
      ? record()
      : random.pick(depth > 2 || random.chance(0.6) ? scalars : [record, record, array, map, union, again])()
  if (Array.isArray(type.node) || random.chance(depth === 0 ? 0.9 : 0.5)) return type
  return of(
    shuffled(random, ['null', type.node]),
    () => (random.chance(0.25) ? null : { [type.branch]: type.make() }),
    (value) => value && type.connect(Object.values(value)[0]),
  )
}

/** Makes `avsc` refuse what the specification rules out, and it would read as something else. */
function strictTap(Tap, record: Buffer) {
  const tap = new Tap(record)
  const varint = (bits: number) => {
    let value = 0n
    for (let shift = 0n, byte = 0x80; byte >= 0x80; shift += 7n) {
      byte = (shift < 70n ? record[tap.pos++] : undefined) ?? refuse()
      value |= BigInt(byte & 0x7f) << shift
    }
    return value >> BigInt(bits) === 0n ? (value >> 1n) ^ -(value & 1n) : refuse()
  }
  // With a type of its own for longs, `avsc` reads only ints, lengths, counts and branches by these.
  tap.readLong = tap.readInt = tap.skipLong = () => Number(varint(32))
  tap.unpackLongBytes = () => Buffer.from(BigInt64Array.of(varint(64)).buffer)
  tap.readBoolean = () => [false, true][record[tap.pos++]] ?? refuse()
  tap.readFixed = (length) =>
    length >= 0 && tap.pos + length <= record.length ? record.subarray(tap.pos, (tap.pos += length)) : refuse()
  tap.readBytes = () => tap.readFixed(tap.readLong())
  tap.readFloat = () => tap.readFixed(4).readFloatLE()
  tap.readDouble = () => tap.readFixed(8).readDoubleLE()
  tap.readString = () => {
    const raw = tap.readBytes()
    return isUtf8(raw) ? raw.toString() : refuse()
  }
  return tap
}

const { Tap } = (await import('avsc/lib/utils.js')).default

export function avroStream(random: Random): Stream {
  const { node, make, connect } = randomType(random, 0, [])
  const type = avroType(node, { wrapUnions: true })
  return {
    open: async () => avroIndexer(node),
    write: () => type.toBuffer(make()),
    read(record) {
      try {
        const tap = strictTap(Tap, record)
        const value = connect(type._read(tap))
        return tap.pos === record.length ? value : REFUSED
      } catch (error) {
        if (/^(Refused|invalid .*index)/.test(error.message)) return REFUSED
        throw error
      }
    },
    spared: 0,
    signs: Buffer.from([0, 0, 1, 2, 2, 3, 4, 6, 0x7f, 0x80, 0xc3, 0xff]),
    names: NAMES,
  }
}
