import { perSchema, type Schema, type StructSchema } from '../../sdk/index.ts'

export const DEBEZIUM_PACKAGE = 'io.debezium.transforms'

/**
 * Remembers what `derive` gives for each schema of a change event, and gives `null` for any other schema. Debezium's
 * transforms know a change event by its schema's name alone, so they ignore one that has no schema.
 */
export function perEnvelope<Result>(
  derive: (envelope: StructSchema) => Result,
): (schema: Schema | null) => Result | null {
  const resultOf = perSchema((schema: Schema) =>
    schema.type === 'struct' && schema.name?.endsWith('.Envelope') ? derive(schema) : null,
  )
  return (schema) => schema && resultOf(schema)
}
