import { readChange } from '../../sdk/changes/index.ts'
import { fieldSchema, isStruct, type Schema, type SinkRecord, type Value } from '../../sdk/index.ts'
import { readableText } from '../../sdk/logical/readable.ts'
import type { Cells, ReadableRecord } from './readable-record.ts'

function cellsOf(value: Value, schema: Schema | null): Cells {
  if (!isStruct(value)) return value === null ? null : readableText(value, schema)
  return Object.entries(value).map(([name, cell]) => {
    const own = schema?.type === 'struct' ? (fieldSchema(schema, name) ?? null) : null
    return [name, cell === null ? null : readableText(cell, own)]
  })
}

export function readable(record: SinkRecord): ReadableRecord {
  const change = readChange(record)
  if (!change) {
    const [key, row] = [cellsOf(record.key, record.keySchema), cellsOf(record.value, record.valueSchema)]
    return { table: null, operation: null, key, row, before: null }
  }
  const { namespace, database, table, operation, key, after, before, rowSchema } = change
  return {
    table: table && [namespace ?? database ?? [], table].flat().join('.'),
    operation,
    key: cellsOf(key.value, key.schema),
    row: cellsOf(after, rowSchema),
    before: cellsOf(before, rowSchema),
  }
}
