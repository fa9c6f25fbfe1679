import { Decimal } from '../decimal.ts'
import { int64FromHalves, int64FromRough, MOST_ROUGH_INT64 } from '../json/int64.ts'
import { parseJson } from '../json/parse.ts'
import { fieldSchema, LogicalName, type Schema } from '../schema.ts'
import { getField, isStruct, setField, type Struct, type Value } from '../value.ts'
import { Block } from './block.ts'
import { structBuilder } from './struct-builder.ts'

/** The form in which a slot has its value. Where bytes are named, they lie from `start` to `end` and have been checked. */
export const Wire = {
  /** The record has no such field, or the struct around it is null. */
  absent: 0,
  null: 1,
  /** A value that has been built. */
  built: 2,
  /** A struct whose fields are in their own slots. */
  struct: 3,
  /** A JSON object or array with no schema. */
  json: 4,
  true: 5,
  false: 6,
  /** A whole number of up to 53 bits, in `number`. */
  integer: 7,
  /** A whole number in decimal digits, with no leading zero, and not `-0`. */
  digits: 8,
  /** A JSON number with no exponent. */
  fraction: 9,
  /** Bytes, or the unscaled value of a decimal. */
  bytes: 10,
  /** The same in padded base64. */
  base64: 11,
  /** UTF-8 with no control character, backslash or double quote. */
  plainText: 12,
  /** The inside of a JSON string that has escapes. */
  escapedText: 13,
  /** Any UTF-8. */
  text: 14,
} as const
export type Wire = (typeof Wire)[keyof typeof Wire]

const LONGEST_REMEMBERED = 128
const ANY_JSON = { leadingZeros: true }
const [QUOTE, MINUS, ZERO, BACKSLASH, OPEN_OBJECT] = [0x22, 0x2d, 0x30, 0x5c, 0x7b]

/**
 * Where one key, value or field of the record in hand lies. A converter makes a tree of slots once for each shape, and
 * fills the same slots for record after record. So look slots up once, with {@link perSlot}, and read them for each
 * record; keep none of their contents but what `value` and `text` give.
 */
export class Slot {
  wire: Wire = Wire.absent
  /** Its bytes in the block. They are equal if it has none, as when it was built or computed. */
  start = 0
  end = 0
  /** For text: how many bytes of UTF-8 it has once its escapes are undone. */
  size = 0
  /** For text: whether its bytes are all ASCII. */
  isAscii = false
  number = 0.5
  block: Block
  /** What its bytes are read by. The record's own schemas say what its fields are. */
  readonly schema: Schema | null
  #held: Value = null
  #lastText = ''
  /** In which record, and where, that text was last found. */
  #foundIn = 0
  #foundAt = -1
  #fields: Map<string, Slot> | undefined
  /** The fields that are its own to fill, and their names. */
  readonly #children: Slot[] = []
  readonly #childNames: string[] = []
  #names: readonly string[] = []
  #members: readonly Slot[] = []
  #build: ((members: readonly Slot[]) => Struct) | undefined

  constructor(schema: Schema | null, block = new Block()) {
    this.schema = schema
    this.block = block
    block.slots++
  }

  /** A struct whose fields are other slots, under any names. It fills none of them, so it must not be `set`. */
  static of(schema: Schema, fields: readonly (readonly [name: string, slot: Slot])[]): Slot {
    const struct = new Slot(schema)
    struct.#fields = new Map(fields)
    struct.arrange(fields.map(([name]) => name))
    struct.wire = Wire.struct
    return struct
  }

  /** True for an absent field too. */
  get isNull(): boolean {
    return this.wire <= Wire.null
  }

  get isAbsent(): boolean {
    return this.wire === Wire.absent
  }

  get isStruct(): boolean {
    const { wire } = this
    if (wire === Wire.struct) return true
    return wire === Wire.built ? isStruct(this.#held) : wire === Wire.json && this.#byte(this.start) === OPEN_OBJECT
  }

  get isText(): boolean {
    return this.wire >= Wire.plainText || (this.wire === Wire.built && typeof this.#held === 'string')
  }

  /** Whether anything has asked for a field of it. Until then a converter need not find its fields. */
  get isOpened(): boolean {
    return this.#fields !== undefined
  }

  /** The fields that a struct has in this record. It is often the same array for records that have the same fields. */
  get names(): readonly string[] {
    if (this.wire === Wire.struct) return this.#names
    return this.isStruct ? Object.keys(this.value() as Struct) : []
  }

  /** The slots of {@link names}, while its wire is `struct`. */
  get members(): readonly Slot[] {
    return this.#members
  }

  /** The slot of a field, for this record and all later ones. It is absent in those that have no such field. */
  field(name: string): Slot {
    let slot = this.#fields?.get(name)
    if (slot) return slot
    slot = new Slot((this.schema?.type === 'struct' ? fieldSchema(this.schema, name) : null) ?? null, this.block)
    if (this.wire !== Wire.struct && this.isStruct) slot.set(getField(this.value() as Struct, name))
    this.adopt(name, slot)
    return slot
  }

  /** For a converter, which makes the slots of a schema's fields by itself. */
  adopt(name: string, slot: Slot): void {
    ;(this.#fields ??= new Map()).set(name, slot)
    this.#children.push(slot)
    this.#childNames.push(name)
  }

  /** For a converter: says which fields the struct has, in their order, from now on. */
  arrange(names: readonly string[]): void {
    this.#names = names
    this.#members = names.map((name) => this.field(name))
    this.#build = undefined
  }

  /** Gives it a built value, and its fields theirs. `undefined` makes it absent. */
  set(value: Value | undefined): this {
    this.wire = value === undefined ? Wire.absent : value === null ? Wire.null : Wire.built
    this.start = this.end = 0
    this.#held = value ?? null
    if (this.#fields) this.#spread(value)
    return this
  }

  /** Makes it null or absent, and its fields absent. */
  clear(wire: typeof Wire.null | typeof Wire.absent): void {
    if (this.wire > Wire.null) {
      const children = this.#children
      for (let index = 0; index < children.length; index++) (children[index] as Slot).clear(Wire.absent)
    }
    this.wire = wire
    this.start = this.end = 0
  }

  /** Takes over another slot's value, without building it if it is a scalar. Both must have schemas of one type. */
  mirror(other: Slot): void {
    if (other.wire <= Wire.json || this.#fields) {
      this.set(other.value())
      return
    }
    this.wire = other.wire
    this.start = other.start
    this.end = other.end
    this.size = other.size
    this.isAscii = other.isAscii
    this.number = other.number
    this.block = other.block
  }

  /** Builds the value. An absent one is null. */
  value(): Value {
    switch (this.wire) {
      case Wire.absent:
      case Wire.null:
        return null
      case Wire.built:
        return this.#held
      case Wire.plainText:
      case Wire.escapedText:
      case Wire.text:
        return this.text()
      case Wire.digits:
      case Wire.integer:
        return this.schema === null || this.schema.type === 'int64' ? (this.whole() as bigint) : this.float()
      case Wire.struct:
        return this.#struct()
      case Wire.true:
      case Wire.false:
        return this.wire === Wire.true
      case Wire.fraction:
        if (this.schema === null) return this.#parsed()
        return this.schema.type === 'float32' ? Math.fround(this.float()) : this.float()
      case Wire.json:
        // It is parsed only once, and keeps its span.
        this.#held = this.#parsed()
        this.wire = Wire.built
        return this.#held
      case Wire.bytes:
        return this.#binary(this.block.bytes.subarray(this.start, this.end))
      case Wire.base64:
        return this.#binary(Buffer.from(this.block.ascii(this.start, this.end), 'base64'))
    }
  }

  /** The value if it is text, and `''` otherwise. Text that repeats from record to record costs only a comparison. */
  text(): string {
    const { wire, start } = this
    if (wire < Wire.plainText) return wire === Wire.built && typeof this.#held === 'string' ? this.#held : ''
    if (wire === Wire.escapedText) return this.#unescaped()
    return this.#foundAt === start && this.#foundIn === this.block.serial ? this.#lastText : this.#decoded()
  }

  /** The value if it is a whole number. */
  whole(): bigint | undefined {
    const { wire } = this
    if (wire === Wire.digits) return this.#wholeOfDigits()
    if (wire === Wire.integer) return int64FromHalves(Math.floor(this.number / 2 ** 32), this.number | 0)
    const value = wire === Wire.built || wire === Wire.fraction ? this.value() : null
    if (typeof value === 'bigint') return value
    return typeof value === 'number' && Number.isInteger(value) ? BigInt(value) : undefined
  }

  /** The nearest float if it is a number other than a decimal, and `NaN` otherwise. */
  float(): number {
    const { wire, start, end } = this
    if (wire === Wire.digits) {
      const { bytes } = this.block
      const isNegative = bytes[start] === MINUS
      let value = 0
      for (let at = isNegative ? start + 1 : start; at < end; at++) value = value * 10 + ((bytes[at] as number) - ZERO)
      if (value <= Number.MAX_SAFE_INTEGER) return isNegative ? -value : value
    }
    if (wire === Wire.integer) return this.number
    if (wire === Wire.digits || wire === Wire.fraction) return Number(this.block.ascii(start, end))
    const held = wire === Wire.built ? this.#held : null
    return typeof held === 'number' || typeof held === 'bigint' ? Number(held) : NaN
  }

  #byte(at: number): number {
    return this.block.bytes[at] as number
  }

  #decoded(): string {
    const { block, start, end } = this
    const { bytes } = block
    if (!this.isAscii) return bytes.toString('utf8', start, end)
    if (end - start > LONGEST_REMEMBERED) return block.ascii(start, end)
    const last = this.#lastText
    let at = end - start - 1
    // Ids and times differ at their ends.
    if (end - start === last.length) while (at >= 0 && bytes[start + at] === last.charCodeAt(at)) at--
    this.#foundIn = block.serial
    this.#foundAt = start
    return at < 0 && end - start === last.length ? last : (this.#lastText = block.ascii(start, end))
  }

  #wholeOfDigits(): bigint {
    const { block, start, end } = this
    const { bytes } = block
    const sign = bytes[start] === MINUS ? -1 : 1
    let rough = 0
    let low = 0
    for (let at = sign < 0 ? start + 1 : start; at < end; at++) {
      const digit = (bytes[at] as number) - ZERO
      rough = rough * 10 + digit
      low = (Math.imul(low, 10) + digit) | 0
    }
    return rough > MOST_ROUGH_INT64
      ? BigInt(block.ascii(start, end))
      : int64FromRough(sign * rough, Math.imul(sign, low))
  }

  #spread(value: Value | undefined): void {
    const struct = isStruct(value) ? value : undefined
    const children = this.#children
    const names = this.#childNames
    for (let index = 0; index < children.length; index++) {
      ;(children[index] as Slot).set(struct && getField(struct, names[index] as string))
    }
  }

  #struct(): Struct {
    if (this.schema) return (this.#build ??= structBuilder(this.#names))(this.#members)
    const struct: Struct = {}
    this.#names.forEach((name, index) => setField(struct, name, (this.#members[index] as Slot).value()))
    return struct
  }

  #parsed(): Value {
    return parseJson(this.block.bytes.subarray(this.start, this.end), ANY_JSON)
  }

  #binary(bytes: Buffer): Value {
    const { name, parameters } = this.schema ?? {}
    return name === LogicalName.decimal ? Decimal.fromBytes(bytes, Number(parameters?.scale)) : bytes
  }

  /** A few escaped quotes, as in every Postgres change event, need no parser. */
  #unescaped(): string {
    const { block, start, end } = this
    let text = ''
    let from = start
    let at = start
    for (const isShort = this.isAscii && end - start <= LONGEST_REMEMBERED; isShort && at < end; at++) {
      if (this.#byte(at) !== BACKSLASH) continue
      if (this.#byte(at + 1) !== QUOTE) break
      text += block.ascii(from, at)
      from = ++at
    }
    if (at === end) return text + block.ascii(from, end)
    return JSON.parse(`"${block.bytes.toString('utf8', start, end)}"`) as string
  }
}

/** The slot of a key or value that is null, and has no schema. */
export const NULL_SLOT: Slot = new Slot(null).set(null)

/** Remembers what `derive` gives for each slot, for as long as its shape is in use. */
export function perSlot<Result extends object>(derive: (slot: Slot) => Result): (slot: Slot) => Result {
  const results = new WeakMap<Slot, Result>()
  let lastSlot: Slot | undefined
  let last: Result | undefined
  return (slot) => {
    if (slot === lastSlot) return last as Result
    let result = results.get(slot)
    if (!result) results.set(slot, (result = derive(slot)))
    lastSlot = slot
    return (last = result)
  }
}

/** Gives a function that finds these fields of a struct, once for each shape. */
export function fieldsNamed<const Name extends string>(
  ...names: readonly Name[]
): (struct: Slot) => Readonly<Record<Name, Slot>> {
  const build = structBuilder(names)
  return perSlot((struct) => {
    const found = names.map((name) => ({ value: () => struct.field(name) }))
    return build(found) as Readonly<Record<Name, Slot>>
  })
}
