import {
  BadRecordError,
  Decimal,
  getField,
  isList,
  isStruct,
  MIXED_SCHEMA,
  setField,
  type ArraySchema,
  type MapSchema,
  type Schema,
  type Struct,
  type StructSchema,
  type Value,
} from '../../sdk/index.ts'
import { countAbsentFields } from './absent-fields.ts'
import { mismatch, scalarFromJson, toFloat, type FromJson } from './scalars.ts'

export interface ReadingRules {
  readonly nullToDefault: boolean
  /** Reads a value that does not fit its type as Java does, instead of refusing it. */
  readonly lenient: boolean
}

/** What a null or absent value reads as, or `undefined` if it is not allowed. */
export function valueOfNull(schema: Schema, rules: ReadingRules): Value | undefined {
  const substitute = rules.nullToDefault ? (schema.defaultValue ?? null) : null
  return substitute === null && !schema.optional ? undefined : substitute
}

/** Java has only int64 and float64 for numbers without a schema, so it wraps and rounds. */
function narrowed(json: Value): Value {
  if (typeof json === 'bigint') return BigInt.asIntN(64, json)
  if (json instanceof Decimal) return toFloat(json)
  if (isList(json)) return json.map(narrowed)
  if (!isStruct(json)) return json === 0 ? 0 : json
  return Object.fromEntries(Object.entries(json).map(([name, value]) => [name, narrowed(value)]))
}

function arrayFromJson(schema: ArraySchema, rules: ReadingRules, path: string): FromJson {
  const readItem = fromJson(schema.items, rules, `${path}[]`)
  return (json) => {
    if (isList(json)) return json.map(readItem)
    if (!rules.lenient) throw mismatch(path, 'an array', json)
    return isStruct(json) ? Object.values(json).map(readItem) : []
  }
}

function mapFromJson(schema: MapSchema, rules: ReadingRules, path: string): FromJson {
  const readKey = fromJson(schema.keys, rules, `${path}'s key`)
  const readValue = fromJson(schema.values, rules, `${path}[]`)
  return (json) => {
    if (schema.keys.type === 'string' && isStruct(json)) {
      return new Map(Object.entries(json).map(([key, value]) => [key, readValue(value)]))
    }
    if (schema.keys.type === 'string' && schema.keys !== MIXED_SCHEMA) throw mismatch(path, 'an object', json)
    if (!isList(json)) throw mismatch(path, 'an array of [key, value] pairs', json)
    const pairs = json.map((pair): [Value, Value] => {
      if (!isList(pair) || pair.length !== 2) throw new BadRecordError(`${path} must hold only [key, value] pairs`)
      return [readKey(pair[0] ?? null), readValue(pair[1] ?? null)]
    })
    return new Map(pairs)
  }
}

/** Reads an object as a struct of these fields. An absent one reads as null does. Any other member must be null. */
export function fieldsFromJson(
  fields: readonly { name: string; read: FromJson }[],
  { lenient }: ReadingRules,
  path: string,
): FromJson {
  return (json) => {
    if (!isStruct(json)) throw mismatch(path, 'an object', json)
    const struct: Struct = {}
    for (const { name, read } of fields) {
      const member = getField(json, name)
      if (member === undefined) countAbsentFields(1)
      setField(struct, name, read(member ?? null))
    }
    if (lenient) return struct
    for (const name in json) {
      if (Object.hasOwn(struct, name) || json[name] === null) continue
      throw new BadRecordError(
        `${path} has the property "${name}", which its schema does not list. To drop it, set lenient=true`,
      )
    }
    return struct
  }
}

/** Extends a reader of present values to null. */
export function nullableFromJson(schema: Schema, readPresent: FromJson, rules: ReadingRules, path: string): FromJson {
  const whenNull = valueOfNull(schema, rules)
  return (json) => {
    if (json !== null) return readPresent(json)
    if (whenNull === undefined) throw new BadRecordError(`${path} is required, but it is null or absent`)
    return whenNull
  }
}

function structFromJson(schema: StructSchema, rules: ReadingRules, path: string): FromJson {
  const fields = schema.fields.map(({ name, schema }) => ({ name, read: fromJson(schema, rules, `${path}.${name}`) }))
  return fieldsFromJson(fields, rules, path)
}

function presentFromJson(schema: Schema, rules: ReadingRules, path: string): FromJson {
  switch (schema.type) {
    case 'array':
      return arrayFromJson(schema, rules, path)
    case 'map':
      return mapFromJson(schema, rules, path)
    case 'struct':
      return structFromJson(schema, rules, path)
    default:
      return scalarFromJson(schema, path, rules.lenient)
  }
}

/**
 * The general way from parsed JSON to a value of a schema. It defines what is accepted, and words the errors.
 *
 * @param path What errors call the value.
 */
export function fromJson(schema: Schema | null, rules: ReadingRules, path: string): FromJson {
  if (schema === null || schema === MIXED_SCHEMA) return rules.lenient ? narrowed : (json) => json
  return nullableFromJson(schema, presentFromJson(schema, rules, path), rules, path)
}
