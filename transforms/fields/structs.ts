import {
  BadRecordError,
  Decimal,
  isList,
  isMap,
  isStruct,
  type Field,
  type Schema,
  type Slot,
  type Struct,
  type StructSchema,
  type Value,
} from '../../sdk/index.ts'

/** For messages, which name the kind of a value and never its content. */
export function kindOf(value: Value): string {
  if (value === null) return 'null'
  if (typeof value === 'bigint') return 'a whole number'
  if (typeof value !== 'object') return `a ${typeof value}`
  if (isList(value)) return 'a list'
  if (isMap(value)) return 'a map'
  if (value instanceof Uint8Array) return 'bytes'
  if (value instanceof Decimal) return 'a decimal'
  return value instanceof Date ? 'a date' : 'a struct'
}

export function fieldLabel(name: string): string {
  return `The field "${name}"`
}

export function requireStruct(value: Value, label: string): Struct {
  if (isStruct(value)) return value
  const hint = value === null ? '. To let tombstones pass, use a negated RecordIsTombstone predicate' : ''
  throw new BadRecordError(`${label} must be a struct or a JSON object, but it is ${kindOf(value)}${hint}`)
}

export function requireStructIn(slot: Slot, label: string): Slot {
  if (!slot.isStruct) requireStruct(slot.value(), label)
  return slot
}

/** A copy that fields will be added to. Adding one to the result of a spread takes V8 several microseconds. */
export function growableCopy(struct: Struct): Struct {
  if (!Object.hasOwn(struct, '__proto__')) return Object.assign({}, struct)
  return Object.fromEntries(Object.entries(struct))
}

export function requireStructSchema(schema: Schema, label: string): StructSchema {
  if (schema.type === 'struct') return schema
  throw new BadRecordError(`${label} must be a struct, but its schema is of type ${schema.type}`)
}

/** What names a schema: all but its type, whether it is optional, and its default. */
export function identityOf({
  name,
  version,
  doc,
  parameters,
}: Schema): Pick<Schema, 'name' | 'version' | 'doc' | 'parameters'> {
  return {
    ...(name !== undefined && { name }),
    ...(version !== undefined && { version }),
    ...(doc !== undefined && { doc }),
    ...(parameters !== undefined && { parameters }),
  }
}

/** A required struct with no default, named like `original` if there is one. */
export function structSchema(fields: readonly Field[], original?: Schema): StructSchema {
  const names = new Set<string>()
  for (const { name } of fields) {
    if (names.has(name)) throw new BadRecordError(`The result would have two fields named "${name}"`)
    names.add(name)
  }
  return { type: 'struct', optional: false, ...(original && identityOf(original)), fields }
}

export function withDefault<S extends Schema>(schema: S, defaultValue: Value): S {
  return defaultValue === null ? schema : { ...schema, defaultValue }
}

/** What a null stands for in a field of this schema. */
export function fallbackOf(schema: Schema, usesDefaults: boolean): Value {
  return usesDefaults ? (schema.defaultValue ?? null) : null
}
