import {
  BadRecordError,
  getField,
  setField,
  type Field,
  type IndexedRecord,
  type Schema,
  type Slot,
  type Struct,
  type StructSchema,
  type Value,
} from '../../sdk/index.ts'
import type { Edit } from './edit.ts'
import type { FieldPath } from './path.ts'
import type { NamedSlot, Present, Projection, Rewrite } from './projection.ts'
import { fieldLabel, growableCopy, requireStruct, requireStructSchema, structSchema } from './structs.ts'

/** A new field. */
export interface Addition {
  readonly schema: Schema
  /** With no schema, a field is left out if this gives null. */
  readonly value: (record: IndexedRecord) => Value
  /** The value in its schemaless form, where that differs. */
  readonly schemaless?: (record: IndexedRecord) => Value
}

export interface StructOptions {
  /** How messages name the struct. */
  readonly label: string
  /** Whether a null field is read as its schema's default. */
  readonly usesDefaults: boolean
  /** Whether the new schema is optional if the old one was. Java's transforms differ in this. */
  readonly staysOptional: boolean
}

/** One field of the result. */
interface Member extends Field {
  /** Gives its slot, from that of the struct as it was. */
  readonly project: (struct: Slot, projection: Projection) => Slot
}

const NO_FIELDS: Struct = {}

function addedMember({ name, schema, value }: Addition & Field): Member {
  const valueOf = (record: IndexedRecord): Value => {
    const field = value(record)
    if (field !== null || schema.optional) return field
    throw new BadRecordError(`${fieldLabel(name)} is required, but the record has nothing to put in it`)
  }
  return { name, schema, project: (struct, projection) => projection.added(struct, schema, valueOf) }
}

/** Changes, renames, drops and adds fields at any depth. Paths always use the names from before the edit. */
export class StructEdit implements Edit {
  readonly #options: StructOptions
  readonly #changes = new Map<string, Edit>()
  readonly #nested = new Map<string, StructEdit>()
  readonly #renames = new Map<string, string>()
  readonly #dropped = new Set<string>()
  readonly #added: (Addition & { readonly name: string })[] = []
  /** Empty unless only some fields are kept. */
  readonly #kept = new Set<string>()
  #addsFields = false

  constructor(options: StructOptions) {
    this.#options = options
  }

  /** With no schema, an absent field is added as null. A change replaces whatever was asked for inside that field. */
  change(path: FieldPath, edit: Edit): this {
    this.#descend(path.parents).#changes.set(path.name, edit)
    return this
  }

  rename(path: FieldPath, name: string): this {
    this.#descend(path.parents).#renames.set(path.name, name)
    return this
  }

  drop(path: FieldPath): this {
    this.#descend(path.parents).#dropped.add(path.name)
    return this
  }

  /** Drops every field that is not on the way to one of these, or inside one. */
  keepOnly(paths: readonly FieldPath[]): this {
    const whole = new Set(paths.filter(({ parents }) => parents.length === 0).map(({ name }) => name))
    const partly = new Map<string, FieldPath[]>()
    for (const path of paths) {
      const [first = path.name, ...parents] = path.parents
      this.#kept.add(first)
      if (!whole.has(first)) partly.set(first, [...(partly.get(first) ?? []), { ...path, parents }])
    }
    for (const [name, inner] of partly) this.#descend([name]).keepOnly(inner)
    return this
  }

  /** Absent structs on the way are made. One that is null stays null. */
  add(path: FieldPath, addition: Addition): this {
    for (let depth = 0; depth <= path.parents.length; depth++) {
      this.#descend(path.parents.slice(0, depth)).#addsFields = true
    }
    this.#descend(path.parents).#added.push({ ...addition, name: path.name })
    return this
  }

  forSchema(schema: Schema): Rewrite {
    const { label } = this.#options
    const original = requireStructSchema(schema, label)
    const members = [
      ...original.fields.filter(({ name }) => this.#keeps(name)).map((field) => this.#memberFor(field)),
      ...this.#added.map(addedMember),
      ...this.#missingParents(original),
    ]
    const result = this.#schemaOf(original, members)
    const project: Rewrite['project'] = (input, projection) => {
      const fields = members.map((member): NamedSlot => [member.name, member.project(input, projection)])
      return projection.struct(input, result, fields, label)
    }
    return { schema: result, project }
  }

  schemaless(value: Present, record: IndexedRecord): Struct {
    const struct = growableCopy(requireStruct(value, this.#options.label))
    for (const [name, nested] of this.#nested) {
      const field = getField(struct, name)
      if (field === null || (field === undefined && !nested.#addsFields)) continue
      if (!this.#changes.has(name) && this.#keeps(name)) setField(struct, name, nested.schemaless(field ?? {}, record))
    }
    for (const [name, edit] of this.#changes) {
      const field = getField(struct, name) ?? null
      setField(struct, name, field === null ? null : edit.schemaless(field, record))
    }
    const result = this.#kept.size + this.#dropped.size + this.#renames.size === 0 ? struct : this.#reshaped(struct)
    for (const addition of this.#added) {
      const field = (addition.schemaless ?? addition.value)(record)
      if (field !== null) setField(result, addition.name, field)
    }
    return result
  }

  #descend([name, ...rest]: readonly string[]): StructEdit {
    if (name === undefined) return this
    const nested =
      this.#nested.get(name) ?? new StructEdit({ ...this.#options, label: fieldLabel(name), staysOptional: true })
    this.#nested.set(name, nested)
    return nested.#descend(rest)
  }

  #keeps(name: string): boolean {
    return !this.#dropped.has(name) && (this.#kept.size === 0 || this.#kept.has(name))
  }

  #reshaped(struct: Struct): Struct {
    const result: Struct = {}
    for (const name of Object.keys(struct)) {
      if (this.#keeps(name)) setField(result, this.#renames.get(name) ?? name, struct[name] ?? null)
    }
    return result
  }

  #memberFor(field: Field): Member {
    const { name, schema } = field
    const rewrite = (this.#changes.get(name) ?? this.#nested.get(name))?.forSchema(schema)
    const project: Member['project'] = (struct, projection) => {
      const slot = projection.field(struct, field, this.#options.usesDefaults)
      return rewrite ? rewrite.project(slot, projection) : slot
    }
    return { name: this.#renames.get(name) ?? name, schema: rewrite?.schema ?? schema, project }
  }

  #missingParents({ fields }: StructSchema): Member[] {
    const empty: Schema = { type: 'struct', optional: true, fields: [] }
    return [...this.#nested]
      .filter(([name, nested]) => nested.#addsFields && !fields.some((field) => field.name === name))
      .map(([name, nested]) => {
        const { schema, project } = nested.forSchema(empty)
        const made = addedMember({ name, schema: empty, value: () => NO_FIELDS })
        return { name, schema, project: (struct, projection) => project(made.project(struct, projection), projection) }
      })
  }

  /** A struct's default would no longer fit once a field differs, so only an unchanged schema keeps it. */
  #schemaOf(original: StructSchema, members: readonly Field[]): StructSchema {
    const fields = members.map(({ name, schema }) => ({ name, schema }))
    const optional = original.optional && this.#options.staysOptional
    const isSame =
      optional === original.optional &&
      fields.length === original.fields.length &&
      original.fields.every(
        ({ name, schema }, index) => fields[index]?.name === name && fields[index].schema === schema,
      )
    return isSame ? original : { ...structSchema(fields, original), optional }
  }
}

/** The edit of one side of a record, for a transform that has Kafka's `replace.null.with.default`. */
export function structEditFor(
  side: { readonly label: string },
  config: { readonly 'replace.null.with.default': boolean },
  optionality: 'as-before' | 'required',
): StructEdit {
  const usesDefaults = config['replace.null.with.default']
  return new StructEdit({ label: side.label, usesDefaults, staysOptional: optionality === 'as-before' })
}
