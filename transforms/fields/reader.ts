import { BadRecordError, fieldSchema, getField, type Schema, type Struct, type Value } from '../../sdk/index.ts'
import type { FieldPath } from './path.ts'
import { fallbackOf, fieldLabel, requireStruct, requireStructSchema } from './structs.ts'

export interface FieldReader {
  /** The field's own schema. */
  readonly declared: Schema
  /** The same, but optional if a struct on the way is. */
  readonly schema: Schema
  /** Gives null if a struct on the way is null. */
  readonly read: (struct: Struct) => Value
}

/** Finds a field in a schema, and throws if it is not there. */
export function fieldReader(root: Schema, path: FieldPath, usesDefaults: boolean, rootLabel: string): FieldReader {
  let schema = root
  let label = rootLabel
  let isInOptional = false
  const steps: { name: string; fallback: Value }[] = []
  for (const name of [...path.parents, path.name]) {
    if (steps.length > 0 && schema.optional) isInOptional = true
    const found = fieldSchema(requireStructSchema(schema, label), name)
    if (!found) throw new BadRecordError(`${rootLabel} has no field "${path.text}"`)
    steps.push({ name, fallback: fallbackOf(found, usesDefaults) })
    schema = found
    label = fieldLabel(name)
  }
  const read = (struct: Struct): Value => {
    let value: Value = struct
    for (const { name, fallback } of steps) {
      if (value === null) return null
      value = getField(value as Struct, name) ?? fallback
    }
    return value
  }
  return { declared: schema, schema: isInOptional ? { ...schema, optional: true } : schema, read }
}

/** Gives null if the field, or a struct on the way, is null or absent. */
export function readSchemaless(struct: Struct, path: FieldPath): Value {
  let parent = struct
  for (const name of path.parents) {
    const child = getField(parent, name) ?? null
    if (child === null) return null
    parent = requireStruct(child, fieldLabel(name))
  }
  return getField(parent, path.name) ?? null
}
