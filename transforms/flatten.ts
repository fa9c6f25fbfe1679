import {
  BadRecordError,
  defineConfig,
  getField,
  isStruct,
  setField,
  string,
  type Field,
  type Struct,
  type StructSchema,
  type Transform,
  type Value,
} from '../sdk/index.ts'
import { editing } from './fields/edit.ts'
import {
  fallbackOf,
  fieldLabel,
  requireStruct,
  requireStructSchema,
  structSchema,
  withDefault,
} from './fields/structs.ts'
import { nullToDefault } from './settings.ts'
import { defineForKeyAndValue, type Side } from './side.ts'

/** A field of the nested struct: a leaf with its flat name, or a struct with steps of its own. */
interface Step {
  readonly source: string
  readonly flatName: string
  readonly fallback: Value
  readonly inner: readonly Step[] | null
}

/** What a struct hands down to its fields. */
interface Inherited {
  readonly prefix: string
  readonly optional: boolean
  readonly defaults: Value
}

function copyLeaves(steps: readonly Step[], struct: Struct | null, flat: Struct): Struct {
  for (const { source, flatName, fallback, inner } of steps) {
    const value = struct === null ? null : (struct[source] ?? fallback)
    if (inner === null) setField(flat, flatName, value)
    else copyLeaves(inner, value as Struct | null, flat)
  }
  return flat
}

export function flattening(side: Side, delimiter: string, usesDefaults: boolean): Transform {
  const join = (prefix: string, name: string): string => (prefix === '' ? name : prefix + delimiter + name)

  function plan({ fields }: StructSchema, inherited: Inherited, flatFields: Field[]): Step[] {
    return fields.map(({ name, schema }) => {
      const prefix = join(inherited.prefix, name)
      if (schema.type === 'map') throw new BadRecordError(`${fieldLabel(prefix)} is a map, which cannot be flattened`)
      const optional = inherited.optional || schema.optional
      const defaults =
        schema.defaultValue ?? (isStruct(inherited.defaults) ? getField(inherited.defaults, name) : null) ?? null
      const inner = schema.type === 'struct' ? plan(schema, { prefix, optional, defaults }, flatFields) : null
      if (inner === null) flatFields.push({ name: prefix, schema: withDefault({ ...schema, optional }, defaults) })
      return {
        source: name,
        flatName: prefix,
        fallback: fallbackOf(schema, usesDefaults),
        inner,
      }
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
      const steps = plan(requireStructSchema(schema, side.label), inherited, fields)
      return {
        schema: structSchema(fields, schema),
        apply: (value) => copyLeaves(steps, requireStruct(value, side.label), {}),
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
