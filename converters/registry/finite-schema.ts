import {
  BadRecordError,
  getField,
  isList,
  isMap,
  isStruct,
  MAX_NESTING,
  MIXED_SCHEMA,
  readableJson,
  type Field,
  type Schema,
  type Value,
} from '../../sdk/index.ts'
import type { Readable } from './format.ts'

/** Named types that use each other twice over can spell a tree far larger than their text. */
const MAX_FIELDS = 200_000

const JSON_TEXT: Schema = { type: 'string', optional: true, name: 'io.debezium.data.Json', version: 1 }

/** A schema with no cycle, and how to make a value fit it, if anything had to change. */
interface Cut {
  readonly schema: Schema
  readonly adapt?: (value: Value) => Value
}

/** A schema of any value, whose values are schemaless. */
export function isUntyped(schema: Schema): boolean {
  return schema.name === MIXED_SCHEMA.name
}

function adapted({ adapt }: Cut, value: Value): Value {
  return adapt && value !== null ? adapt(value) : value
}

class Cutter {
  /** The structs that are being walked. A struct's optional twin is another object, but has the same list of fields. */
  readonly #open = new Set<readonly Field[]>()
  #fields = 0

  cut(schema: Schema, depth: number): Cut {
    if (++this.#fields > MAX_FIELDS) throw new BadRecordError(`It has more than ${MAX_FIELDS} fields in all`)
    if (depth > MAX_NESTING) throw new BadRecordError(`Its nesting is deeper than ${MAX_NESTING} levels`)
    if (isUntyped(schema) || (schema.type === 'struct' && this.#open.has(schema.fields))) {
      return { schema: JSON_TEXT, adapt: (value) => readableJson(value, schema) }
    }
    const changed = this.#cutInside(schema, depth + 1)
    return changed ? { ...changed, schema: { ...changed.schema, defaultValue: null } } : { schema }
  }

  #cutInside(schema: Schema, depth: number): Cut | undefined {
    if (schema.type === 'array') {
      const items = this.cut(schema.items, depth)
      const adapt = (value: Value): Value => (isList(value) ? value.map((item) => adapted(items, item)) : value)
      return items.adapt && { schema: { ...schema, items: items.schema }, adapt }
    }
    if (schema.type === 'map') {
      const [keys, values] = [this.cut(schema.keys, depth), this.cut(schema.values, depth)]
      const adapt = (map: Value): Value =>
        isMap(map) ? new Map([...map].map(([key, value]) => [adapted(keys, key), adapted(values, value)])) : map
      return (keys.adapt ?? values.adapt) && { schema: { ...schema, keys: keys.schema, values: values.schema }, adapt }
    }
    if (schema.type !== 'struct') return undefined
    this.#open.add(schema.fields)
    const cuts = schema.fields.map((field) => ({ name: field.name, ...this.cut(field.schema, depth) }))
    this.#open.delete(schema.fields)
    if (!cuts.some((cut) => cut.adapt)) return undefined
    return {
      schema: { ...schema, fields: cuts.map(({ name, schema }) => ({ name, schema })) },
      adapt: (value) =>
        isStruct(value)
          ? Object.fromEntries(cuts.map((cut) => [cut.name, adapted(cut, getField(value, cut.name) ?? null)]))
          : value,
    }
  }
}

/**
 * Transforms and sinks walk a schema as a finite tree. So where a type contains itself, or is any type at all, the
 * field becomes a JSON document, which sinks store as such.
 */
export function withFiniteSchema<Input>(readable: Readable<Input>): Readable<Input> {
  const cut = new Cutter().cut(readable.schema, 0)
  return cut.adapt ? { schema: cut.schema, read: (input) => adapted(cut, readable.read(input)) } : readable
}
