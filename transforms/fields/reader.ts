import { BadRecordError, fieldSchema, getField } from '../../sdk/index.ts'
import type { Field, Schema, Slot, Struct, Value } from '../../sdk/index.ts'
import type { FieldPath } from './path.ts'
import type { Projection } from './projection.ts'
import { fallbackOf, fieldLabel, requireStructIn, requireStructSchema } from './structs.ts'

export interface FieldReader {
  /** The field's own schema. */
  readonly declared: Schema
  /** The same, but optional if a struct on the way is. */
  readonly schema: Schema
  /** Gives null if a struct on the way is null. */
  readonly read: (struct: Struct) => Value
  /** The field's slot, which is absent if a struct on the way is null. */
  readonly find: (struct: Slot, projection: Projection) => Slot
  /** The same as a field of another struct, where it is null instead. */
  readonly project: (struct: Slot, projection: Projection) => Slot
}

/** Finds a field in a schema, and throws if it is not there. */
export function fieldReader(root: Schema, path: FieldPath, usesDefaults: boolean, rootLabel: string): FieldReader {
  let schema = root
  let label = rootLabel
  let isInOptional = false
  const steps: Field[] = []
  for (const name of [...path.parents, path.name]) {
    if (steps.length > 0 && schema.optional) isInOptional = true
    const found = fieldSchema(requireStructSchema(schema, label), name)
    if (!found) throw new BadRecordError(`${rootLabel} has no field "${path.text}"`)
    steps.push({ name, schema: found })
    schema = found
    label = fieldLabel(name)
  }
  const read = (struct: Struct): Value => {
    let value: Value = struct
    for (const step of steps) {
      if (value === null) return null
      value = getField(value as Struct, step.name) ?? fallbackOf(step.schema, usesDefaults)
    }
    return value
  }
  const find: FieldReader['find'] = (struct, projection) =>
    steps.reduce((parent, step) => projection.field(parent, step, usesDefaults), struct)
  const project: FieldReader['project'] = isInOptional
    ? (struct, projection) => projection.lifted(find(struct, projection), schema)
    : find
  return { declared: schema, schema: isInOptional ? { ...schema, optional: true } : schema, read, find, project }
}

/** Gives null if the field, or a struct on the way, is null or absent. It builds nothing but the field. */
export function readSchemaless(struct: Slot, path: FieldPath): Value {
  let parent = struct
  for (const name of path.parents) {
    parent = parent.field(name)
    if (parent.isNull) return null
    requireStructIn(parent, fieldLabel(name))
  }
  return parent.field(path.name).value()
}
