import { isList, isStruct, MAX_NESTING, parseJson } from '../../sdk/index.ts'
import type { Field, Schema, Struct, Value } from '../../sdk/index.ts'
import { enumParameters, textAt, withConnectProperties, withParameters } from '../registry/annotations.ts'
import { arrayReader, mapReader, nullable, recordReader, soleBranch, unionStruct, type Branch } from './containers.ts'
import { withDefault } from './defaults.ts'
import { Kind, type AvroType } from './indexer.ts'
import { withLogicalType } from './logical.ts'
import { bytesType, primitiveType, stringType } from './primitives.ts'

export const CONNECT_NAMESPACE = 'io.confluent.connect.avro'

export interface AvroRules {
  readonly connectMetaData: boolean
  readonly fullBranchNames: boolean
  readonly generalizedSumTypes: boolean
  readonly flattenSingletonUnions: boolean
}

interface Resolved extends AvroType {
  /** The full name of a named type, or else the kind of type. */
  readonly avroName: string
  /** Set on a record that stands for an entry of a map whose keys are not plain strings. It fills as the fields are read. */
  readonly entry?: readonly Resolved[]
}

function qualified(name: string, namespace: string): string {
  return name.includes('.') || namespace === '' ? name : `${namespace}.${name}`
}

/** Resolves the types of one Avro schema, and of those that it refers to, into Connect's schemas and readers. */
export class AvroTypes {
  readonly #rules: AvroRules
  readonly #sizeOfBytes: number
  readonly #unread: Map<string, string>
  readonly #named = new Map<string, Resolved>()
  #unions = 0
  #depth = 0

  constructor(rules: AvroRules, references: ReadonlyMap<string, string>, sizeOfBytes: number) {
    this.#rules = rules
    this.#sizeOfBytes = sizeOfBytes
    this.#unread = new Map(references)
  }

  resolve(node: Value | undefined, namespace: string): Resolved {
    if (++this.#depth > MAX_NESTING) throw new Error(`Its nesting is deeper than ${MAX_NESTING} levels`)
    const resolved = isList(node)
      ? { avroName: 'union', ...this.#union(node, namespace) }
      : this.#single(isStruct(node) ? node : { type: node ?? null }, namespace)
    this.#depth--
    return resolved
  }

  #single(node: Struct, namespace: string): Resolved {
    const { type } = node
    if (type === undefined || type === null) throw new Error('A type is missing')
    if (typeof type !== 'string') return this.resolve(type, namespace)
    if (type === 'record' || type === 'error') return this.#record(node, this.#fullName(node, namespace))
    if (type === 'enum') return this.#enum(node, this.#fullName(node, namespace))
    if (type === 'fixed') return this.#fixed(node, this.#fullName(node, namespace))
    const unnamed =
      type === 'array'
        ? this.#array(node, namespace)
        : type === 'map'
          ? this.#map(node, namespace)
          : primitiveType(type, node, this.#sizeOfBytes)
    if (!unnamed) return this.#lookUp(type, namespace)
    const logical = withLogicalType(unnamed, node, type)
    return { ...logical, avroName: type, schema: this.#annotated(logical.schema, node) }
  }

  /** A reference usually bears its type's name, but need not, and may define several. */
  #lookUp(name: string, namespace: string): Resolved {
    const fullName = qualified(name, namespace)
    for (;;) {
      const known = this.#named.get(fullName) ?? (this.#unread.has(fullName) ? undefined : this.#named.get(name))
      if (known) return known
      const [reference] = this.#unread.has(fullName) ? [fullName] : this.#unread.keys()
      if (reference === undefined) throw new Error(`The type ${fullName} is not defined`)
      const text = this.#unread.get(reference) ?? ''
      this.#unread.delete(reference)
      this.resolve(parseJson(text), '')
    }
  }

  #fullName(node: Struct, enclosing: string): string {
    const name = textAt(node, 'name')
    if (name === undefined) throw new Error('A record, enum or fixed has no name')
    return qualified(name, textAt(node, 'namespace') ?? enclosing)
  }

  #define(type: Resolved): Resolved {
    this.#named.set(type.avroName, type)
    return type
  }

  #annotated(plain: Schema, node: Struct, avroName?: string): Schema {
    const { connectMetaData } = this.#rules
    const name = textAt(node, 'connect.name') ?? plain.name ?? avroName
    const doc = connectMetaData ? textAt(node, 'connect.doc') : undefined
    const schema = {
      ...withConnectProperties(plain, connectMetaData ? node : { ...node, 'connect.parameters': null }),
      ...(name !== undefined && !name.startsWith(`${CONNECT_NAMESPACE}.ConnectDefault`) && { name }),
      ...(doc !== undefined && { doc }),
    }
    return schema.type === 'struct' ? schema : withDefault(schema, node['connect.default'])
  }

  /** The record is defined before its fields are read, since they may refer to it. */
  #record(node: Struct, avroName: string): Resolved {
    const nodes = node['fields']
    if (!isList(nodes)) throw new Error(`The record ${avroName} has no list of fields`)
    const fields: Field[] = []
    const types: Resolved[] = []
    const isEntry = avroName === `${CONNECT_NAMESPACE}.MapEntry` || node['connect.internal.type'] === 'MapEntry'
    const record = this.#define({
      avroName,
      schema: this.#annotated({ type: 'struct', optional: false, fields }, node, avroName),
      read: recordReader(fields, types),
      layout: { kind: Kind.record, fields: types },
      ...(isEntry && nodes.map((field) => textAt(field, 'name')).join() === 'key,value' && { entry: types }),
    })
    const names = new Set<string>()
    for (const field of nodes) {
      const name = textAt(field, 'name')
      if (name === undefined || !isStruct(field)) throw new Error(`The record ${avroName} has a field with no name`)
      if (names.has(name)) throw new Error(`The record ${avroName} has two fields named ${name}`)
      names.add(name)
      const type = this.resolve(field['type'], avroName.slice(0, Math.max(0, avroName.lastIndexOf('.'))))
      const schema = this.#rules.connectMetaData ? withConnectProperties(type.schema, field) : type.schema
      types.push(type)
      fields.push({ name, schema: withDefault(schema, field['default']) })
    }
    return this.#define({ ...record, schema: withDefault(record.schema, node['connect.default']) })
  }

  #enum(node: Struct, avroName: string): Resolved {
    const { symbols } = node
    if (!isList(symbols) || !symbols.every((symbol) => typeof symbol === 'string')) {
      throw new Error(`The enum ${avroName} has no list of symbols`)
    }
    const parameters = enumParameters(`${CONNECT_NAMESPACE}.Enum`, avroName, symbols, this.#rules.generalizedSumTypes)
    return this.#define({
      avroName,
      schema: this.#annotated({ type: 'string', optional: false, parameters }, node, avroName),
      read: (input) => {
        const symbol = symbols[input.zigzag32()]
        if (symbol === undefined) throw input.error(`the enum ${avroName} has no such symbol`)
        return symbol
      },
    })
  }

  #fixed(node: Struct, avroName: string): Resolved {
    const { size } = node
    if (typeof size !== 'bigint' || size < 0) throw new Error(`The fixed ${avroName} has no size`)
    const type = withLogicalType(bytesType(node, Number(size)), node, `fixed${size}`)
    const sized = withParameters(type.schema, { 'connect.fixed.size': String(size) })
    const readEmpty: AvroType['read'] = (input) => {
      // Even an empty slice is an object.
      input.spend(16)
      return type.read(input)
    }
    const read = size === 0n ? readEmpty : type.read
    return this.#define({ ...type, avroName, schema: this.#annotated(sized, node, avroName), read })
  }

  #array(node: Struct, namespace: string): AvroType {
    const items = this.resolve(node['items'], namespace)
    const [key, value] = items.entry ?? []
    if (key && value) return mapType(key, value)
    return { schema: { type: 'array', optional: false, items: items.schema }, read: arrayReader(items.read) }
  }

  #map(node: Struct, namespace: string): AvroType {
    return mapType(stringType(), this.resolve(node['values'], namespace))
  }

  #union(nodes: readonly Value[], namespace: string): AvroType {
    const { generalizedSumTypes, fullBranchNames, flattenSingletonUnions } = this.#rules
    const types = nodes.map((node) => this.resolve(node, namespace))
    const nullIndex = types.findIndex((type) => type.avroName === 'null')
    const present = types.find((type) => type.avroName !== 'null')
    if (present && types.length === 2 && nullIndex >= 0) return nullable(present, nullIndex)
    if (present && types.length === 1 && flattenSingletonUnions) return soleBranch(present)
    const branches = types.map((type, index): Branch | null => {
      const name = fullBranchNames ? type.avroName : type.avroName.slice(type.avroName.lastIndexOf('.') + 1)
      const fieldName = generalizedSumTypes ? `connect_union_field_${index}` : name
      return index === nullIndex ? null : { ...type, fieldName }
    })
    const name = generalizedSumTypes ? `connect_union_${this.#unions++}` : `${CONNECT_NAMESPACE}.Union`
    return unionStruct(branches, name, generalizedSumTypes)
  }
}

function mapType(key: AvroType, value: AvroType): AvroType {
  return {
    schema: { type: 'map', optional: false, keys: key.schema, values: value.schema },
    read: mapReader(key.read, value.read),
  }
}
