import { BadRecordError, Decimal, fieldSchema, isList, isStruct, MAX_NESTING, MIXED_SCHEMA } from '../../sdk/index.ts'
import type { Field, PrimitiveType, Schema, Struct, Value } from '../../sdk/index.ts'
import { fieldsFromJson, nullableFromJson, type ReadingRules } from '../json/from-json.ts'
import { mismatch, scalarFromJson } from '../json/scalars.ts'
import { enumParameters, textAt, withConnectProperties, withParameters } from '../registry/annotations.ts'
import { isUntyped } from '../registry/finite-schema.ts'
import type { Readable } from '../registry/format.ts'
import { locate, type Documents, type Flat, type Located } from './documents.ts'
import { JSON_NAMESPACE, unionType } from './union.ts'

export interface JsonSchemaRules extends ReadingRules {
  readonly optionalForNonRequired: boolean
  readonly generalizedSumTypes: boolean
  readonly flattenSingletonUnions: boolean
}

/** Its reader takes parsed JSON that is not null. */
export type JsonType = Readable<Value>

const MAX_TYPES = 200_000
const UNTYPED: JsonType = { schema: MIXED_SCHEMA, read: (json) => json }
const CONNECT_TYPES = new Set<Value | undefined>(['int8', 'int16', 'int32', 'int64', 'float32', 'float64', 'bytes'])
const SCALARS = new Map<Value | undefined, PrimitiveType>([
  ['boolean', 'boolean'],
  ['integer', 'int64'],
  ['number', 'float64'],
  ['string', 'string'],
])

function optional({ schema, read }: JsonType): JsonType {
  return { schema: { ...schema, optional: true }, read }
}

/** The parser gives a `Decimal` only for a number that no float spells. */
function unrounded(read: JsonType['read'], path: string): JsonType['read'] {
  return (json) => {
    const value = read(json)
    if (json instanceof Decimal || (typeof json === 'bigint' && json !== BigInt(Number(value)))) {
      throw new BadRecordError(`${path} has more digits than a float64 holds. To round it, set lenient=true`)
    }
    return value
  }
}

function symbolsOf(keywords: Struct): readonly Value[] {
  const { enum: listed, const: only } = keywords
  return isList(listed) ? listed : only === undefined ? [] : [only]
}

/** The types that a schema allows, going by its other keywords if it does not say. */
function kindsOf({ keywords, properties }: Flat): readonly Value[] {
  const { type } = keywords
  if (type !== undefined) return isList(type) ? type : [type]
  if (properties.size > 0) return ['object']
  if ('items' in keywords) return ['array']
  const kinds = new Set(symbolsOf(keywords).map((symbol) => (symbol === null ? 'null' : typeof symbol)))
  return [...kinds].every((kind) => kind === 'null' || kind === 'string') ? [...kinds] : []
}

/** Maps one JSON schema to Connect's schema and a reader, as Confluent's converter lays it out. */
export class JsonSchemaTypes {
  readonly #documents: Documents
  readonly #rules: JsonSchemaRules
  readonly #objects = new Map<Value, JsonType>()
  /** The arrays, maps and unions being mapped since the last object. One that holds itself has no type of Connect's. */
  #open = new Set<Value>()
  #unions = 0
  #depth = 0
  #mapped = 0

  constructor(documents: Documents, rules: JsonSchemaRules) {
    this.#documents = documents
    this.#rules = rules
  }

  /** Like a {@link JsonType}, but its reader takes null too. */
  nullable(located: Located, path: string, isOptional = false): JsonType {
    const mapped = this.#type(located, path)
    const { schema, read } = isOptional ? optional(mapped) : mapped
    return { schema, read: nullableFromJson(schema, read, this.#rules, path) }
  }

  #type(located: Located, path: string): JsonType {
    if (++this.#depth > MAX_NESTING / 2) throw new Error(`Its nesting is deeper than ${MAX_NESTING / 2} levels`)
    if (++this.#mapped > MAX_TYPES) throw new Error(`It has more than ${MAX_TYPES} types in all`)
    const flat = this.#documents.flatten(located)
    let type = UNTYPED
    if (!this.#open.has(flat.source)) {
      this.#open.add(flat.source)
      type = this.#shape(flat, path)
      this.#open.delete(flat.source)
    }
    this.#depth--
    return this.#withDefault(type, flat.keywords['default'] ?? null)
  }

  /** A default that does not fit its type is left out. */
  #withDefault(type: JsonType, json: Value): JsonType {
    if (json === null || isUntyped(type.schema)) return type
    try {
      return { ...type, schema: { ...type.schema, defaultValue: type.read(json) } }
    } catch (error) {
      if (error instanceof BadRecordError) return type
      throw error
    }
  }

  #shape(flat: Flat, path: string): JsonType {
    const { keywords, properties } = flat
    const { node: alternatives, base } = locate(flat, keywords['oneOf'] ? 'oneOf' : 'anyOf')
    const kinds = kindsOf(flat)
    // Beside a type of its own, alternatives mostly restrict its values.
    const hasOwnShape = properties.size > 0 || kinds.some((kind) => kind !== 'object' && kind !== 'null')
    const branches =
      isList(alternatives) && !hasOwnShape
        ? alternatives.map((node) => {
            const located = { node, base }
            const [kind, other] = kindsOf(this.#documents.flatten(located))
            return kind === 'null' && other === undefined ? null : this.#type(located, path)
          })
        : kinds.map((kind) => (kind === 'null' ? null : this.#ofKind(kind, flat, path)))
    const [first, ...others] = branches.filter((branch) => branch !== null)
    if (!first) return UNTYPED
    const keepsSingleton = branches.length === 1 && isList(alternatives) && !this.#rules.flattenSingletonUnions
    if (others.length === 0 && !keepsSingleton) return branches.includes(null) ? optional(first) : first
    const name = this.#rules.generalizedSumTypes ? `connect_union_${this.#unions++}` : undefined
    const union = unionType([first, ...others], name, path)
    return branches.includes(null) ? optional(union) : union
  }

  #ofKind(kind: Value, flat: Flat, path: string): JsonType {
    const { keywords } = flat
    if (kind === 'array' || kind === 'object') {
      const { schema, read } = kind === 'array' ? this.#array(flat, path) : this.#object(flat, path)
      return isUntyped(schema) ? UNTYPED : { schema: described(schema, keywords), read }
    }
    const declared = keywords['connect.type']
    const type = CONNECT_TYPES.has(declared) ? (declared as PrimitiveType) : SCALARS.get(kind)
    if (!type) throw new Error(`The type of ${path} is unknown`)
    const symbols = symbolsOf(keywords).filter((symbol) => typeof symbol === 'string')
    const listed = enumParameters(`${JSON_NAMESPACE}.Enum`, '', symbols, this.#rules.generalizedSumTypes)
    const schema = withParameters(described({ type, optional: false }, keywords), symbols.length > 0 ? listed : {})
    const read = scalarFromJson({ ...schema, type }, path, this.#rules.lenient)
    // A `number` may have any digits, unless Connect wrote it from a float.
    const mayRound = type === 'float64' && declared !== type && !this.#rules.lenient
    return { schema, read: mayRound ? unrounded(read, path) : read }
  }

  #array(flat: Flat, path: string): JsonType {
    const { keywords } = flat
    const items = locate(flat, 'items')
    const { schema, read } = this.nullable('prefixItems' in keywords ? { ...items, node: null } : items, `${path}[]`)
    const readItems = (json: Value): Value[] => {
      if (isList(json)) return json.map(read)
      throw mismatch(path, 'an array', json)
    }
    const isMap = keywords['connect.type'] === 'map' && schema.type === 'struct'
    const [keys, values] = isMap ? ['key', 'value'].map((name) => fieldSchema(schema, name)) : []
    if (!keys || !values) return { schema: { type: 'array', optional: false, items: schema }, read: readItems }
    return {
      schema: { type: 'map', optional: false, keys, values },
      read: (json) =>
        new Map(
          readItems(json)
            .filter(isStruct)
            .map(({ key = null, value = null }) => [key, value]),
        ),
    }
  }

  #object(flat: Flat, path: string): JsonType {
    if (flat.properties.size > 0) return this.#objects.get(flat.source) ?? this.#struct(flat, path)
    const others = locate(flat, 'additionalProperties')
    // Java makes an empty struct of an object that lists no properties, and so loses all that it holds.
    if (!isStruct(others.node)) return UNTYPED
    const { schema, read } = this.nullable(others, `${path}[]`)
    return {
      schema: { type: 'map', optional: false, keys: { type: 'string', optional: false }, values: schema },
      read: (json) => {
        if (!isStruct(json)) throw mismatch(path, 'an object', json)
        return new Map(Object.entries(json).map(([key, value]) => [key, read(value)]))
      },
    }
  }

  /** The struct is known before its fields are mapped, since they may refer to it. */
  #struct({ keywords, source, properties }: Flat, path: string): JsonType {
    const fields: Field[] = []
    const readers: { name: string; read: JsonType['read'] }[] = []
    const struct: JsonType = {
      schema: { type: 'struct', optional: false, fields },
      read: fieldsFromJson(readers, this.#rules, path),
    }
    this.#objects.set(source, struct)
    const outer = this.#open
    this.#open = new Set()
    const required = new Set(isList(keywords['required']) ? keywords['required'] : [])
    const ordered = [...properties].toSorted(([, one], [, other]) => (indexOf(one) ?? 0) - (indexOf(other) ?? 0))
    for (const [name, located] of ordered) {
      // Connect's own schemas list nothing as required, and give an optional field null as an alternative.
      const isOptional = !required.has(name) && (this.#rules.optionalForNonRequired || indexOf(located) === undefined)
      const { schema, read } = this.nullable(located, `${path}.${name}`, isOptional)
      fields.push({ name, schema })
      readers.push({ name, read })
    }
    this.#open = outer
    return struct
  }
}

function indexOf({ node }: Located): number | undefined {
  const index = isStruct(node) ? node['connect.index'] : undefined
  return typeof index === 'bigint' ? Number(index) : undefined
}

function described(schema: Schema, keywords: Struct): Schema {
  const [name, doc] = [textAt(keywords, 'title'), textAt(keywords, 'description')]
  return { ...withConnectProperties(schema, keywords), ...(name && { name }), ...(doc && { doc }) }
}
