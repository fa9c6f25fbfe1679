import {
  BadRecordError,
  defineConfig,
  getField,
  isStruct,
  setField,
  string,
  type Field,
  type IndexedTransform,
  type Slot,
  type Struct,
  type StructSchema,
  type Value,
} from '../sdk/index.ts'
import { editing } from './fields/edit.ts'
import type { NamedSlot, Projection } from './fields/projection.ts'
import { fieldLabel, requireStruct, requireStructSchema, structSchema, withDefault } from './fields/structs.ts'
import { nullToDefault } from './settings.ts'
import { defineForKeyAndValue, type Side } from './side.ts'

/** A field of the nested struct: a leaf with its flat name, or a struct with steps of its own. */
interface Step {
  readonly field: Field
  readonly flatName: string
  /** Whether a struct around it may be null. */
  readonly isInOptional: boolean
  readonly inner: readonly Step[] | null
}

/** What a struct hands down to its fields. */
interface Inherited {
  readonly prefix: string
  readonly optional: boolean
  readonly defaults: Value
}

export function flattening(side: Side, delimiter: string, usesDefaults: boolean): IndexedTransform {
  const join = (prefix: string, name: string): string => (prefix === '' ? name : prefix + delimiter + name)

  function plan({ fields }: StructSchema, inherited: Inherited, flatFields: Field[], isInOptional: boolean): Step[] {
    return fields.map((field) => {
      const { name, schema } = field
      const prefix = join(inherited.prefix, name)
      if (schema.type === 'map') throw new BadRecordError(`${fieldLabel(prefix)} is a map, which cannot be flattened`)
      const optional = inherited.optional || schema.optional
      const defaults =
        schema.defaultValue ?? (isStruct(inherited.defaults) ? getField(inherited.defaults, name) : null) ?? null
      const inner =
        schema.type === 'struct'
          ? plan(schema, { prefix, optional, defaults }, flatFields, isInOptional || schema.optional)
          : null
      if (inner === null) flatFields.push({ name: prefix, schema: withDefault({ ...schema, optional }, defaults) })
      return { field, flatName: prefix, isInOptional, inner }
    })
  }

  function leaves(steps: readonly Step[], struct: Slot, projection: Projection): NamedSlot[] {
    return steps.flatMap(({ field, flatName, isInOptional, inner }): NamedSlot[] => {
      const slot = projection.field(struct, field, usesDefaults)
      if (inner) return leaves(inner, slot, projection)
      return [[flatName, isInOptional ? projection.lifted(slot, field.schema) : slot]]
    })
  }

  function copySchemaless(struct: Struct, prefix: string, flat: Struct): Struct {
    for (const name of Object.keys(struct)) {
      const value = struct[name] ?? null
      if (isStruct(value)) copySchemaless(value, join(prefix, name), flat)
      else setField(flat, join(prefix, name), value)
    }
    return flat
  }

  return editing(side, {
    forSchema(schema) {
      const fields: Field[] = []
      const inherited = { prefix: '', optional: schema.optional, defaults: schema.defaultValue ?? null }
      const steps = plan(requireStructSchema(schema, side.label), inherited, fields, false)
      const flat = structSchema(fields, schema)
      return {
        schema: flat,
        project: (input, projection) => projection.struct(input, flat, leaves(steps, input, projection), side.label),
      }
    },
    schemaless: (value) => copySchemaless(requireStruct(value, side.label), '', {}),
  })
}

export const flatten = defineForKeyAndValue({
  name: 'Flatten',
  doc: 'Turns nested structs into one, joining their names. Lists stay whole.',
  config: defineConfig({
    delimiter: string({ doc: 'What stands between the names.', default: '.' }),
    ...nullToDefault,
  }),
  create: (config, side) => flattening(side, config.delimiter, config['replace.null.with.default']),
})
