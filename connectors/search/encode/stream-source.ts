import { BadRecordError, getField, isStruct, readableJson, fieldSchema } from '../../../sdk/index.ts'
import type { Schema, SinkRecord, Value } from '../../../sdk/index.ts'

export const TIMESTAMP = '@timestamp'

/** The JSON of what a data stream's document is to have as its `@timestamp`. */
export function timestampOf(
  row: Value,
  schema: Schema | null,
  fields: readonly string[],
  record: Pick<SinkRecord, 'timestamp'>,
): string {
  for (const name of fields) {
    const value = isStruct(row) ? (getField(row, name) ?? null) : null
    if (value !== null)
      return readableJson(value, (schema?.type === 'struct' ? fieldSchema(schema, name) : null) ?? null)
  }
  if (record.timestamp !== null) return String(record.timestamp)
  throw new BadRecordError('A data stream needs a timestamp, and the record has none')
}

/** Adds `@timestamp` to the JSON of an object that has none. */
export function withTimestamp(source: string, timestamp: string): string {
  return `{"${TIMESTAMP}":${timestamp}${source === '{}' ? '' : ','}${source.slice(1)}`
}
