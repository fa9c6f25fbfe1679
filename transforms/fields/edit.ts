import { perSchema, type Schema, type SinkRecord, type Transform, type Value } from '../../sdk/index.ts'
import type { Side } from '../side.ts'

export type Present = Exclude<Value, null>

/** What becomes of one schema and of its values. */
export interface Rewrite {
  readonly schema: Schema
  readonly apply: (value: Present, record: SinkRecord) => Value
}

/** A change to a key, a value or a field. Nulls never reach it: they stay null. */
export interface Edit {
  /** Does the schema's share of the work. Callers keep the result, so it is asked once per schema. */
  forSchema(schema: Schema): Rewrite
  schemaless(value: Present, record: SinkRecord): Value
}

/**
 * Applies an edit to one side of each record.
 *
 * @param onNull Whether a null passes with its schema untouched, or gets the new schema.
 */
export function editing(side: Side, edit: Edit, onNull: 'pass' | 'retype' = 'pass'): Transform {
  const rewriteOf = perSchema((schema: Schema) => edit.forSchema(schema))
  return (record) => {
    const schema = side.schemaOf(record)
    const value = side.valueOf(record)
    if (schema === null) return value === null ? record : side.replace(record, null, edit.schemaless(value, record))
    if (value === null && onNull === 'pass') return record
    const rewrite = rewriteOf(schema)
    return side.replace(record, rewrite.schema, value === null ? null : rewrite.apply(value, record))
  }
}
