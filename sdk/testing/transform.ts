import { fail } from 'node:assert'
import { inspect, isDeepStrictEqual } from 'node:util'
import { undeclaredField } from '../host/undeclared-field.ts'
import type { RawConfig, SinkRecord, TransformDefinition } from '../index.ts'
import { testRecord } from './records.ts'

function contentOf(record: SinkRecord): string {
  return inspect(record, { depth: null, maxArrayLength: null, maxStringLength: null })
}

/**
 * Creates a transform from settings as a user writes them, and gives a function that applies it to the record with
 * the given fields. That function throws if the transform breaks its contract, as by changing its input in place.
 */
export async function tryTransform(
  definition: TransformDefinition,
  config: RawConfig = {},
): Promise<(fields: Partial<SinkRecord>) => SinkRecord | null> {
  const transform = await definition.create(definition.config.parse(config))
  return (fields) => {
    const record = testRecord(fields)
    const before = contentOf(record)
    const result: unknown = transform(record)
    if (contentOf(record) !== before) fail(`${definition.name} changed its input in place. Return a changed copy.`)
    if (result === null) return null
    if (typeof result !== 'object' || !Object.keys(record).every((field) => field in result)) {
      fail(`${definition.name} must return a whole record, such as { ...record, value }, or null to drop it`)
    }
    const changed = result as SinkRecord
    if (changed.offset !== record.offset || !isDeepStrictEqual(changed.origin, record.origin)) {
      fail(`${definition.name} changed the record's offset or origin, which say where it was read`)
    }
    const field = undeclaredField(record, changed)
    if (field !== undefined) fail(`${definition.name} has added ${field}`)
    return changed
  }
}
