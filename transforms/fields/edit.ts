import { BuiltSlots, NULL_SLOT } from '../../sdk/index.ts'
import type { IndexedRecord, IndexedTransform, Schema, Value } from '../../sdk/index.ts'
import type { Side } from '../side.ts'
import { rewriters, type Present, type Rewrite } from './projection.ts'

/** A change to a key, a value or a field. Nulls stay null. */
export interface Edit {
  /** Does the schema's share of the work. Callers keep the result, so it is asked once per schema. */
  forSchema(schema: Schema): Rewrite
  schemaless(value: Present, record: IndexedRecord): Value
}

/** The rewrite that works out each new value from the old one. */
export function computing(schema: Schema, compute: (value: Present) => Value): Rewrite {
  return { schema, project: (input, projection) => projection.computed(input, schema, compute) }
}

/**
 * Applies an edit to one side of each record.
 *
 * @param onNull Whether a null passes with its schema untouched, or gets the new schema.
 */
export function editing(side: Side, edit: Edit, onNull: 'pass' | 'retype' = 'pass'): IndexedTransform {
  const rewriterOf = rewriters((schema) => edit.forSchema(schema))
  const built = new BuiltSlots()
  return (record) => {
    const schema = side.schemaOf(record)
    const slot = side.slotOf(record)
    if (slot.isNull && (schema === null || onNull === 'pass')) return true
    if (schema === null) {
      side.replace(record, null, built.of(null, edit.schemaless(slot.value() as Present, record)))
    } else {
      const rewriter = rewriterOf(schema)
      side.replace(record, rewriter.schema, slot.isNull ? NULL_SLOT : rewriter.apply(slot, record))
    }
    return true
  }
}
