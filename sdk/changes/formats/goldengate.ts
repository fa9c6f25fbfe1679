// The JSON formatter of Oracle GoldenGate, by operation or by row.
import { BadRecordError } from '../../faults.ts'
import type { SinkRecord } from '../../record.ts'
import { isStruct, type Struct, type Value } from '../../value.ts'
import { imageSchema } from '../debezium.ts'
import { asPosition } from '../position.ts'
import type { RowChange } from '../row-change.ts'
import { namesIn, rowChange, updateChanges, type Message } from './message.ts'

const METADATA = new Set(['table', 'op_type', 'op_ts', 'current_ts', 'pos', 'primary_keys', 'tokens'])

export function isGoldenGate(value: Struct): boolean {
  if (typeof value.op_type !== 'string' || typeof value.table !== 'string') return false
  if (isStruct(value.after) || isStruct(value.before)) return true
  return /^[IUDT]$/.test(value.op_type) && ('pos' in value || 'op_ts' in value)
}

function image(value: Value | undefined): Struct | null {
  return isStruct(value) && Object.keys(value).length > 0 ? value : null
}

/** Formatted by row, a message has the columns beside its metadata. */
function images(value: Struct): [before: Struct | null, after: Struct | null] {
  if (isStruct(value.before) || isStruct(value.after)) return [image(value.before), image(value.after)]
  const row = Object.entries(value).filter(([name]) => !METADATA.has(name) && name !== 'before' && name !== 'after')
  const only = image(Object.fromEntries(row))
  return value.op_type === 'D' ? [only, null] : [null, only]
}

export function readGoldenGate(value: Struct, record: SinkRecord): RowChange[] {
  const { op_type: type, pos } = value
  const [table = null, schema = null, db = null] = (value.table as string).split('.').reverse()
  const message: Message = {
    source: { format: 'goldengate', connector: 'oracle', db, schema, table },
    position: typeof pos === 'string' && /^\d{1,30}$/.test(pos) ? asPosition(BigInt(pos)) : null,
    keyNames: namesIn(value.primary_keys),
    rowSchema: imageSchema(record),
  }
  if (type === 'T') return [rowChange(message, 'truncate', null, null)]
  const [before, after] = images(value)
  if (type === 'I' && after) return [rowChange(message, 'create', null, after)]
  if (type === 'D' && before) return [rowChange(message, 'delete', before, null)]
  // A column that only the old image has is unchanged.
  if (type === 'U' && after) return updateChanges(message, before, { ...before, ...after })
  throw new BadRecordError("GoldenGate's op_type must be I, U or D, with its row, or T")
}
