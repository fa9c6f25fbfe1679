// Checks an Avro value, and notes in the slots of its schema where each field lies. One loop serves every schema, so it
// is as quick for the hundredth table as for the first. What has no layout is built by its type's `read`.
import { BadRecordError, Block, int64FromHalves, isPlainText, LogicalName, Slot, utf8Length } from '../../sdk/index.ts'
import { Wire, type Schema } from '../../sdk/index.ts'
import { BinaryInput } from '../registry/binary-input.ts'
import type { Readable } from '../registry/format.ts'

export const Kind = {
  built: 0,
  record: 1,
  text: 2,
  long: 3,
  int: 4,
  boolean: 5,
  bytes: 6,
  decimal: 7,
} as const
export type Kind = (typeof Kind)[keyof typeof Kind]

/** The size of bytes that start with their length, and of those that take the rest of the record. */
export const [PREFIXED, BARE] = [-1, -2]

const NO_UNION = -1
const [QUOTE, BACKSLASH] = [0x22, 0x5c]
/** A long fits in a float if its high half is nearer to zero than this. */
const HIGH_LIMIT = 2 ** 21

export interface Layout {
  readonly kind: Kind
  /** How many bytes a value has, or for an int, how many bits it may have. */
  readonly size?: number
  /** For a union with null: which branch that is. */
  readonly nullIndex?: number
  /** For a record. It may fill later, since a field may refer to its record. */
  readonly fields?: readonly AvroType[]
  /** For a decimal. */
  readonly scale?: number
}

export interface AvroType extends Readable<BinaryInput> {
  readonly layout?: Layout | undefined
}

const BUILT: Layout = { kind: Kind.built }

/** Reading a record never waits, so these serve a whole thread. The block is that of values that are built at once. */
const record = new BinaryInput('Avro', Buffer.alloc(0), 0)
const passing = new Block()

function scaleOf(schema: Schema | null): number | undefined {
  return schema?.type === 'bytes' && schema.name === LogicalName.decimal ? Number(schema.parameters?.scale) : undefined
}

/** One place in a schema. A named type has a node for each place where it is used. */
export class Node {
  readonly kind: Kind
  readonly size: number
  readonly nullIndex: number
  readonly slot: Slot
  readonly type: AvroType
  /** Made when the record is first met, since most of a large schema is null for ever. */
  fields: readonly Node[] | undefined = undefined

  constructor(type: AvroType, slot: Slot) {
    // A slot goes by its schema, in which Connect's properties may have overridden Avro's.
    const layout = type.layout && type.layout.scale === scaleOf(slot.schema) ? type.layout : BUILT
    this.kind = layout.kind
    this.size = layout.size ?? 0
    this.nullIndex = layout.nullIndex ?? NO_UNION
    this.slot = slot
    this.type = type
  }

  open(): readonly Node[] {
    const { slot } = this
    const names = slot.schema?.type === 'struct' ? slot.schema.fields.map((field) => field.name) : []
    const types = this.type.layout?.fields ?? []
    slot.arrange(names)
    return (this.fields = types.map((type, index) => new Node(type, slot.field(names[index] as string))))
  }
}

export function noSuchBranch(input: BinaryInput): BadRecordError {
  return input.error('a union has no such branch')
}

/** Reads which branch a union of null and one other type has. */
export function takesNull(input: BinaryInput, nullIndex: number): boolean {
  const index = input.zigzag32()
  if (index !== 0 && index !== 1) throw noSuchBranch(input)
  return index === nullIndex
}

function text(slot: Slot, input: BinaryInput): void {
  const start = input.skip(input.zigzag32())
  const { bytes, view } = slot.block
  const end = input.at
  let [isPlain, isAscii] = [true, true]
  for (let at = start; at < end;) {
    while (at + 4 <= end && isPlainText(view.getInt32(at, true))) at += 4
    if (at === end) break
    const byte = bytes[at] as number
    const length = byte < 0x80 ? 1 : utf8Length(bytes, at, end)
    if (length === 0) throw input.error('a string is not UTF-8')
    if (length > 1) isAscii = false
    else if (byte < 0x20 || byte === QUOTE || byte === BACKSLASH) isPlain = false
    at += length
  }
  slot.wire = isPlain ? Wire.plainText : Wire.text
  slot.start = start
  slot.end = end
  slot.size = end - start
  slot.isAscii = isAscii
}

function long(slot: Slot, input: BinaryInput): void {
  const start = input.at
  const low = input.zigzag()
  const { high } = input
  if (high <= -HIGH_LIMIT || high >= HIGH_LIMIT) {
    slot.set(int64FromHalves(high, low))
    return
  }
  slot.wire = Wire.integer
  slot.number = high * 2 ** 32 + (low >>> 0)
  slot.start = start
  slot.end = input.at
}

function int({ slot, size }: Node, input: BinaryInput): void {
  slot.start = input.at
  const value = input.zigzag32()
  if (value >> (size - 1) !== value >> 31) throw input.error(`an int${size} is out of range`)
  slot.wire = Wire.integer
  slot.number = value
  slot.end = input.at
}

function boolean(slot: Slot, input: BinaryInput): void {
  const byte = input.byte()
  if (byte > 1) throw input.error('a boolean is neither 0 nor 1')
  slot.wire = byte === 1 ? Wire.true : Wire.false
  slot.start = input.at - 1
  slot.end = input.at
}

function binary({ slot, size, kind }: Node, input: BinaryInput): void {
  const length = size >= 0 ? size : size === PREFIXED ? input.zigzag32() : input.end - input.at
  slot.start = input.skip(length)
  if (length === 0 && kind === Kind.decimal) throw new BadRecordError('A decimal needs at least one byte')
  slot.wire = Wire.bytes
  slot.end = input.at
}

function fill(node: Node, input: BinaryInput): void {
  const { slot, kind, nullIndex } = node
  if (nullIndex !== NO_UNION && takesNull(input, nullIndex)) slot.clear(Wire.null)
  else if (kind === Kind.text) text(slot, input)
  else if (kind === Kind.long) long(slot, input)
  else if (kind === Kind.int) int(node, input)
  else if (kind === Kind.boolean) boolean(slot, input)
  else if (kind === Kind.built) slot.set(node.type.read(input))
  else if (kind !== Kind.record) binary(node, input)
  else {
    // It gets no span, so a change's digest goes by its fields. The bytes between those depend on which columns may be
    // null, and a source that sends a change again may have looked that up anew.
    slot.wire = Wire.struct
    const fields = node.fields ?? node.open()
    for (let index = 0; index < fields.length; index++) fill(fields[index] as Node, input)
  }
}

/** A type with no parts. Inside an array, a map or a union, it is indexed as anywhere else, and then built. */
export function scalarType(schema: Schema, kind: Kind, size = 0): AvroType {
  const scale = scaleOf(schema)
  let node: Node | undefined
  const type: AvroType = {
    schema,
    layout: { kind, size, ...(scale !== undefined && { scale }) },
    read: (input) => {
      fill((node ??= new Node(type, new Slot(schema, passing))), input)
      return node.slot.value()
    },
  }
  return type
}

/** Fills the root's slots from the value at `start`, and says how many bytes follow it. */
export function indexAvro(root: Node, bytes: Buffer, start: number, end: number): number {
  root.slot.block.load(bytes)
  passing.load(bytes)
  fill(root, record.load(bytes, start, end))
  return end - record.at
}
