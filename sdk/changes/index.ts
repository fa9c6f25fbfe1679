import type { SinkRecord } from '../record.ts'
import { isDebeziumNotice, readDebeziumChange } from './debezium.ts'
import type { RowChange } from './row-change.ts'

export { readFabricChanges } from './fabric.ts'
export type { Operation, RowChange } from './row-change.ts'
export { rowKey } from './row-key.ts'
export type { ColumnDefinition, TableChange } from './table-change.ts'
export { UNAVAILABLE_VALUE, unavailableValueTest } from './unavailable-value.ts'

/** The change that a record describes, or `null` if it is no change event. Schemas are not needed. */
export function readChange(record: SinkRecord): RowChange | null {
  return readDebeziumChange(record)
}

/**
 * Whether a record is a source's word about its stream, which changes no row: a transaction's BEGIN or END, a
 * heartbeat, a schema change or a logical decoding message.
 */
export function isSourceNotice(record: SinkRecord): boolean {
  return isDebeziumNotice(record)
}
