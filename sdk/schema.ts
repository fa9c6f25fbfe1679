import type { Value } from './value.ts'

export type PrimitiveType =
  | 'int8'
  | 'int16'
  | 'int32'
  | 'int64'
  | 'float32'
  | 'float64'
  | 'boolean'
  | 'string'
  | 'bytes'

interface SchemaTraits {
  readonly optional: boolean
  /** Also carries the logical type, such as `io.debezium.time.MicroTimestamp`. Not unique: never cache by it. */
  readonly name?: string
  readonly version?: number
  readonly doc?: string
  readonly parameters?: Readonly<Record<string, string>>
  readonly defaultValue?: Value
}

export interface PrimitiveSchema extends SchemaTraits {
  readonly type: PrimitiveType
}

export interface ArraySchema extends SchemaTraits {
  readonly type: 'array'
  readonly items: Schema
}

export interface MapSchema extends SchemaTraits {
  readonly type: 'map'
  readonly keys: Schema
  readonly values: Schema
}

export interface Field {
  readonly name: string
  readonly schema: Schema
}

export interface StructSchema extends SchemaTraits {
  readonly type: 'struct'
  readonly fields: readonly Field[]
}

/**
 * Kafka Connect's schema, as immutable plain data. Whoever makes schemas hands out the same object for the same
 * schema, so that later stages can do their schema work once, with {@link perSchema}.
 */
export type Schema = PrimitiveSchema | ArraySchema | MapSchema | StructSchema

export type SchemaType = Schema['type']

/** The schema names of Connect's own logical types. */
export const LogicalName = {
  decimal: 'org.apache.kafka.connect.data.Decimal',
  date: 'org.apache.kafka.connect.data.Date',
  time: 'org.apache.kafka.connect.data.Time',
  timestamp: 'org.apache.kafka.connect.data.Timestamp',
} as const

export function fieldSchema(struct: StructSchema, name: string): Schema | undefined {
  return struct.fields.find((field) => field.name === name)?.schema
}

/** Remembers what `derive` gives for each schema object, for as long as that schema is in use. */
export function perSchema<S extends Schema, Result>(derive: (schema: S) => Result): (schema: S) => Result {
  const results = new WeakMap<S, Result>()
  return (schema) => {
    const known = results.get(schema)
    if (known !== undefined || results.has(schema)) return known as Result
    const result = derive(schema)
    results.set(schema, result)
    return result
  }
}
