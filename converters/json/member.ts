// The shape of a JSON value: for each member of each object, its slot and what its bytes may be.
import { LogicalName, MIXED_SCHEMA, Pattern, Slot, type Schema, type Value } from '../../sdk/index.ts'
import { fromJson, valueOfNull, type ReadingRules } from './from-json.ts'
import { MILLISECONDS_A_DAY, type FromJson } from './scalars.ts'

export const Kind = {
  /** Whatever JSON it is, with no schema. */
  any: 0,
  text: 1,
  integer: 2,
  float: 3,
  boolean: 4,
  bytes: 5,
  decimal: 6,
  struct: 7,
  array: 8,
  /** Always parsed and built. */
  other: 9,
} as const
export type Kind = (typeof Kind)[keyof typeof Kind]

/** Of the members that a schema lacks, only this many names are remembered. */
const MAX_UNDECLARED = 1000

function refuse(): never {
  throw new Error('The schema does not list this member')
}

function kindOf(schema: Schema | null, { lenient }: ReadingRules): Kind {
  if (schema === null || schema === MIXED_SCHEMA) return lenient || schema !== null ? Kind.other : Kind.any
  if (schema.type.startsWith('int')) return Kind.integer
  if (schema.type.startsWith('float')) return Kind.float
  if (schema.type === 'bytes' && schema.name === LogicalName.decimal)
    return /^-?\d{1,5}$/.test(schema.parameters?.scale ?? '') ? Kind.decimal : Kind.other
  const kinds = { string: Kind.text, boolean: Kind.boolean, bytes: Kind.bytes, struct: Kind.struct, array: Kind.array }
  return (kinds as Partial<Record<string, Kind>>)[schema.type] ?? Kind.other
}

/** The least and the most that an integer may be without a closer look. */
function rangeOf(schema: Schema | null): [least: number, most: number] {
  if (!schema?.type.startsWith('int')) return [-1e40, 1e40]
  const most = Math.min(2 ** (Number(schema.type.slice(3)) - 1) - 1, 9.2e18)
  return schema.name === LogicalName.time ? [0, Math.min(most, MILLISECONDS_A_DAY)] : [-most, most]
}

export class Member {
  readonly name: string
  /** The name in its quotes. */
  readonly label: Pattern
  readonly slot: Slot
  readonly kind: Kind
  /** What a null reads as, or `undefined` if none is allowed. */
  readonly whenNull: Value | undefined
  readonly least: number
  readonly most: number
  /** A positive integer with fewer digits than `most`, or with as many and a lower first one, is in range. */
  readonly mostDigits: number
  readonly mostFirst: number
  /** For an array. */
  readonly item: Member | undefined
  /** For a struct. */
  readonly declared: readonly Member[]
  /** The members of the last object, in their order. The next most likely has the same. */
  expected: readonly Member[]
  /** Those of `declared` that it lacked. */
  lacking: readonly Member[] = []
  /** Tells in which object it was last met. */
  metIn = 0
  isRoot = false
  #byName: Map<string, Member> | undefined
  #read: FromJson | undefined
  readonly #rules: ReadingRules

  constructor(name: string, slot: Slot, rules: ReadingRules, mustBeNull = false) {
    const { schema, block } = slot
    this.name = name
    this.label = new Pattern(Buffer.from(JSON.stringify(name)))
    this.slot = slot
    this.kind = mustBeNull ? Kind.other : kindOf(schema, rules)
    if (mustBeNull) this.#read = refuse
    this.whenNull = schema === null || schema === MIXED_SCHEMA ? null : valueOfNull(schema, rules)
    ;[this.least, this.most] = rangeOf(schema)
    const digits = BigInt(this.most).toString()
    this.mostDigits = digits.length
    this.mostFirst = digits.charCodeAt(0)
    this.#rules = rules
    this.item = schema?.type === 'array' ? new Member('', new Slot(schema.items, block), rules) : undefined
    const fields = schema?.type === 'struct' ? schema.fields : []
    this.expected = this.declared = fields.map((field) => new Member(field.name, new Slot(field.schema, block), rules))
    for (const member of this.declared) slot.adopt(member.name, member.slot)
    if (this.kind === Kind.struct) slot.arrange(fields.map((field) => field.name))
  }

  /** The value for JSON that had to be parsed. Its errors are not shown, since the whole record is then parsed again. */
  read(json: Value): Value {
    return (this.#read ??= fromJson(this.slot.schema, this.#rules, ''))(json)
  }

  named(name: string): Member {
    const byName = (this.#byName ??= new Map(this.declared.map((member) => [member.name, member])))
    let member = byName.get(name)
    if (member) return member
    // A name is a slice of a record's text, which it would keep in memory.
    const own = structuredClone(name)
    const isDeclared = this.kind === Kind.struct
    const slot = isDeclared ? new Slot(null, this.slot.block) : this.slot.field(own)
    member = new Member(own, slot, this.#rules, isDeclared && !this.#rules.lenient)
    if (!isDeclared || byName.size < this.declared.length + MAX_UNDECLARED) byName.set(own, member)
    return member
  }
}

export function rootMember(schema: Schema | null, rules: ReadingRules): Member {
  return Object.assign(new Member('', new Slot(schema), rules), { isRoot: true })
}
