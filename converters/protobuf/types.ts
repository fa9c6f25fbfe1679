import protobuf from 'protobufjs'
import type { Field, Schema, Struct, Value } from '../../sdk/index.ts'
import { GENERAL_ENUM, GENERAL_UNION, withParameters } from '../registry/annotations.ts'
import type { BinaryInput } from '../registry/binary-input.ts'
import type { Readable } from '../registry/format.ts'
import { messageReader, type Member, type WireField } from './message-reader.ts'
import { declaredName, fieldParameter } from './parse.ts'
import { scalarDefault, scalarType } from './scalars.ts'
import { logicalMeaning, wrappedMeaning, type Meaning } from './well-known.ts'
import { readFrom, WireType } from './wire.ts'

const NAMESPACE = 'io.confluent.connect.protobuf'
const NO_BYTES = Buffer.alloc(0)

export interface ProtobufRules {
  readonly fullNames: boolean
  readonly intForEnums: boolean
  readonly optionalForNullables: boolean
  readonly optionalForProto2: boolean
  readonly wrapperForNullables: boolean
  readonly wrapperForRawPrimitives: boolean
  readonly indexForUnions: boolean
  readonly flattenUnions: boolean
  readonly generalizedSumTypes: boolean
  readonly exactTimes: boolean
  readonly lenient: boolean
}

interface Message {
  readonly schema: Schema
  readonly read: (input: BinaryInput) => Struct
}

/** One value of a field's type. */
interface Element extends Readable<BinaryInput> {
  readonly wireType: number
  readonly isMessage: boolean
  readonly zero: (input: BinaryInput) => Value
}

interface Mapped<Wire> {
  readonly wire: Wire
  readonly schema: Schema
}

function meaning(message: Message, { schema, from }: Meaning): Readable<BinaryInput> {
  return { schema, read: (input) => from(message.read(input)) }
}

function messageElement({ schema, read }: Readable<BinaryInput>, wireType: number): Element {
  return { schema, read, wireType, isMessage: true, zero: (input) => readFrom(input, NO_BYTES, read) }
}

function single(name: string, number: number, { read, wireType, isMessage, zero }: Element): WireField {
  return { name, number, wireType, read, isMessage, count: 'one', absent: zero, oneOf: undefined }
}

function tagged(schema: Schema, number: number): Schema {
  return withParameters(schema, { [`${NAMESPACE}.Tag`]: String(number) })
}

/** Maps the messages of one file to Connect's schemas and readers, as Confluent's converter lays them out. */
export class ProtobufTypes {
  readonly #rules: ProtobufRules
  readonly #messages = new Map<protobuf.Type, Message>()

  constructor(rules: ProtobufRules) {
    this.#rules = rules
  }

  /** A message that is a whole record. */
  record(type: protobuf.Type): Readable<BinaryInput> {
    const message = this.#message(type)
    const wrapped = this.#rules.wrapperForRawPrimitives && wrappedMeaning(type.fullName, message.schema)
    return wrapped ? meaning(message, wrapped) : message
  }

  #nameOf(declared: protobuf.ReflectionObject): string {
    return this.#rules.fullNames ? declared.fullName.slice(1) : declared.name
  }

  /** The message is known before its fields are mapped, since they may refer to it. */
  #message(type: protobuf.Type): Message {
    const known = this.#messages.get(type)
    if (known) return known
    const fields: Field[] = []
    const members: Member[] = []
    let read: Message['read'] | undefined
    const message: Message = {
      schema: { type: 'struct', optional: false, name: this.#nameOf(type), fields },
      read: (input) => (read ??= messageReader(members))(input),
    }
    this.#messages.set(type, message)
    const oneOfs = type.oneofsArray.filter((oneOf) => !oneOf.isProto3Optional)
    const plain = type.fieldsArray.filter(
      (field) => !field.declaringField && !oneOfs.some((one) => one === field.partOf),
    )
    const mapped = [...oneOfs.flatMap((one, index) => this.#oneOf(one, index)), ...plain.map((one) => this.#field(one))]
    for (const { wire, schema } of mapped) {
      members.push(wire)
      fields.push({ name: wire.name, schema })
    }
    return message
  }

  #oneOf(oneOf: protobuf.OneOf, index: number): Mapped<Member>[] {
    const { flattenUnions, indexForUnions, generalizedSumTypes } = this.#rules
    const branches = oneOf.fieldsArray.map((field) => {
      const { wire, schema } = this.#field(field)
      return { wire: { ...wire, absent: () => null, oneOf }, schema: { ...schema, optional: true } }
    })
    if (flattenUnions) return branches
    const naming = generalizedSumTypes
      ? { name: oneOf.name, parameters: { [GENERAL_UNION]: oneOf.name } }
      : { name: `${NAMESPACE}.Union.${this.#nameOf(oneOf)}` }
    const fields = branches.map(({ wire, schema }) => ({ name: wire.name, schema }))
    const name = indexForUnions ? `${oneOf.name}_${index}` : oneOf.name
    const wire = { name, members: branches.map((branch) => branch.wire) }
    return [{ wire, schema: { type: 'struct', optional: true, fields, ...naming } }]
  }

  #field(field: protobuf.Field): Mapped<WireField> {
    const element = this.#element(field)
    const wire = single(declaredName(field), field.id, element)
    if (field instanceof protobuf.MapField) return this.#map(field, wire, this.#scalar(field.keyType), element)
    if (field.repeated) {
      const entry = field.resolvedType
      // Registries print a map as the repeated entry that it is on the wire.
      if (entry instanceof protobuf.Type && entry.name.endsWith('Entry')) {
        const [key, value, other] = entry.fieldsArray
        const isPair = key?.name === 'key' && value?.name === 'value' && !other && !key.repeated && !value.repeated
        if (isPair) return this.#map(field, wire, this.#element(key), this.#element(value), [key.id, value.id])
      }
      const schema: Schema = { type: 'array', optional: true, items: { ...element.schema, optional: true } }
      return { wire: { ...wire, count: 'list' }, schema: tagged(schema, field.id) }
    }
    const hasPresence = field.partOf !== null || (field.hasPresence && this.#rules.optionalForProto2)
    const isNullable = !field.required && (element.isMessage || hasPresence)
    const absent = field.required ? undefined : isNullable ? () => null : element.zero
    return { wire: { ...wire, absent }, schema: this.#schemaOf(element, field.id, isNullable) }
  }

  /** Every field is optional, unless the config says how the writer marks those that can be null. */
  #schemaOf({ schema }: Element, number: number, isNullable = false): Schema {
    const { optionalForNullables, wrapperForNullables } = this.#rules
    const optional = schema.optional || isNullable || !(optionalForNullables || wrapperForNullables)
    return tagged({ ...schema, optional }, number)
  }

  #map(
    field: protobuf.Field,
    wire: WireField,
    key: Element,
    value: Element,
    [keyNumber, valueNumber]: readonly [number, number] = [1, 2],
  ): Mapped<WireField> {
    const readEntry = messageReader([single('key', keyNumber, key), single('value', valueNumber, value)])
    const read = (input: BinaryInput): Value => Object.values(readEntry(input))
    const [keys, values] = [this.#schemaOf(key, keyNumber), this.#schemaOf(value, valueNumber)]
    return {
      wire: { ...wire, wireType: WireType.sized, isMessage: true, count: 'map', read },
      schema: tagged({ type: 'map', optional: true, name: field.name, keys, values }, field.id),
    }
  }

  #element(field: protobuf.Field): Element {
    const type = field.resolvedType
    if (type instanceof protobuf.Enum) return this.#enum(type, field.typeDefault as number | null)
    if (!type) return this.#scalar(field.type, field)
    const { exactTimes, wrapperForNullables } = this.#rules
    const message = this.#message(type)
    const standsFor =
      logicalMeaning(type.fullName, exactTimes, (key) => fieldParameter(field, key)) ??
      (wrapperForNullables && wrappedMeaning(type.fullName, message.schema))
    const readable = standsFor
      ? meaning(message, standsFor)
      : { ...message, schema: { ...message.schema, optional: true } }
    return messageElement(readable, field.delimited ? WireType.startGroup : WireType.sized)
  }

  #scalar(name: string, field?: protobuf.Field): Element {
    const { type, wireType, read } = scalarType(name, this.#rules.lenient)
    const zero = scalarDefault(type, field?.typeDefault ?? null)
    const narrow = field && type === 'int32' ? fieldParameter(field, 'connect.type') : undefined
    const schema: Schema =
      narrow === 'int8' || narrow === 'int16'
        ? { type: narrow, optional: false }
        : { type, optional: false, ...(/^[usf].*\d$/.test(name) && { parameters: { [`${NAMESPACE}.Type`]: name } }) }
    return { schema, wireType, read, isMessage: false, zero: () => zero }
  }

  #enum(type: protobuf.Enum, declaredDefault: number | null): Element {
    const { intForEnums, generalizedSumTypes } = this.#rules
    const key = generalizedSumTypes ? GENERAL_ENUM : `${NAMESPACE}.Enum`
    const symbols = Object.entries(type.values)
    const listed = Object.fromEntries(symbols.map(([symbol, number]) => [`${key}.${symbol}`, String(number)]))
    // Of two names for one number, the first counts.
    const names = new Map(symbols.toReversed().map(([symbol, number]) => [number, symbol]))
    const valueOf = (number: number): Value =>
      intForEnums ? number : (names.get(number) ?? `UNKNOWN_ENUM_VALUE_${type.name}_${number}`)
    return {
      schema: {
        type: intForEnums ? 'int32' : 'string',
        optional: true,
        name: this.#nameOf(type),
        parameters: { [key]: type.name, ...listed },
      },
      wireType: WireType.varint,
      read: (input) => valueOf(input.varint()),
      isMessage: false,
      zero: () => valueOf(declaredDefault ?? symbols[0]?.[1] ?? 0),
    }
  }
}
