import {
  perSchema,
  perSlot,
  Slot,
  Wire,
  type Field,
  type IndexedRecord,
  type Schema,
  type Value,
} from '../../sdk/index.ts'
import { fallbackOf, requireStructIn } from './structs.ts'

export type Present = Exclude<Value, null>

export type NamedSlot = readonly [name: string, slot: Slot]

/**
 * The slots that a transform derives from those of one shape. Most are the input's own, and cost nothing for a record.
 * The others are made here, and filled in the order in which they were asked for. As in any shape, the fields of a
 * struct that is null or absent are absent.
 */
export class Projection {
  readonly #fills: ((record: IndexedRecord) => void)[] = []

  /** Call it for each record, before any derived slot is read. */
  fill(record: IndexedRecord): void {
    const fills = this.#fills
    for (let index = 0; index < fills.length; index++) fills[index]?.(record)
  }

  /** @param usesDefaults Whether a null is read as the field's default. */
  field(struct: Slot, { name, schema }: Field, usesDefaults: boolean): Slot {
    const field = struct.field(name)
    const fallback = fallbackOf(schema, usesDefaults)
    if (fallback === null) return field
    return this.#own(new Slot(schema), (slot) => {
      if (field.isNull) slot.set(struct.isNull ? undefined : fallback)
      else slot.mirror(field)
    })
  }

  /** For a field that is lifted out of a struct that may be null. It is then null, and not absent. */
  lifted(field: Slot, schema: Schema): Slot {
    return this.#own(new Slot(schema), (slot) => slot.mirror(field))
  }

  /** A null stays null, and is not given to `compute`. */
  computed(input: Slot, schema: Schema, compute: (value: Present) => Value): Slot {
    return this.#own(new Slot(schema), (slot) => {
      if (input.isNull) slot.set(input.isAbsent ? undefined : null)
      else slot.set(compute(input.value() as Present))
    })
  }

  /** A new field of a struct. */
  added(struct: Slot, schema: Schema, valueOf: (record: IndexedRecord) => Value): Slot {
    return this.#own(new Slot(schema), (slot, record) => slot.set(struct.isNull ? undefined : valueOf(record)))
  }

  /** Another struct in the place of `input`, which is null where that is. `label` names it in messages. */
  struct(input: Slot, schema: Schema, fields: readonly NamedSlot[], label: string): Slot {
    return this.#own(Slot.of(schema, fields), (slot) => {
      if (!input.isNull) requireStructIn(input, label)
      slot.wire = input.isNull ? input.wire : Wire.struct
    })
  }

  #own(slot: Slot, fill: (slot: Slot, record: IndexedRecord) => unknown): Slot {
    this.#fills.push((record) => void fill(slot, record))
    return slot
  }
}

/** What becomes of one schema and of its values. */
export interface Rewrite {
  readonly schema: Schema
  /** Gives the slot of the result. It is asked once for each slot that holds values of the schema. */
  readonly project: (input: Slot, projection: Projection) => Slot
}

/** Remembers what `derive` gives for each slot, and gives a function that readies it for the record in hand. */
export function projecting<Result>(
  derive: (input: Slot, projection: Projection) => Result,
): (input: Slot, record: IndexedRecord) => Result {
  const viewOf = perSlot((input) => {
    const projection = new Projection()
    return { projection, result: derive(input, projection) }
  })
  return (input, record) => {
    const { projection, result } = viewOf(input)
    projection.fill(record)
    return result
  }
}

/** A rewrite that is ready for records. */
export interface Rewriter {
  readonly schema: Schema
  readonly apply: (input: Slot, record: IndexedRecord) => Slot
}

/** One slot may come with several schemas, since a transform can change a schema alone. So the schema is looked up first. */
export function rewriters(forSchema: (schema: Schema) => Rewrite): (schema: Schema) => Rewriter {
  return perSchema((from: Schema) => {
    const { schema, project } = forSchema(from)
    return { schema, apply: projecting(project) }
  })
}
