import type { SinkRecord } from '../record.ts'
import { isDebeziumNotice, readDebeziumChange } from './debezium.ts'
import type { RowChange } from './row-change.ts'

export { ChangeApplier, placePage, type ApplierOptions } from './apply/applier.ts'
export { GuardedNotebook } from './apply/guarded-notebook.ts'
export * from './apply/step.ts'
export * from './apply/store.ts'
export { usualVersion } from './apply/versions.ts'
export { readFabricChanges } from './fabric.ts'
export { unwrapCloudEvent } from './formats/cloud-events.ts'
export { bsonScalar, parseExtendedJson, type BsonScalar } from './formats/extended-json.ts'
export {
  changeFormatSetting,
  changeReader,
  readChanges,
  type ChangeFormat,
  type ChangeReader,
} from './formats/index.ts'
export { snapshotStart } from './formats/maxwell.ts'
export { tombstoneKey, WHOLE_DOCUMENT } from './formats/mongodb.ts'
export { refuseHiddenChange } from './formats/statements.ts'
export { IndexedChange } from './indexed.ts'
export { POSITION_LIMIT } from './position.ts'
export type { Operation, RowChange } from './row-change.ts'
export { formerRow, formerRowIfSent, routerField, rowKey } from './row-key.ts'
export { isSameTable, sourceTable, tableLabel, type SourceTable } from './source-table.ts'
export type { ColumnDefinition, TableChange } from './table-change.ts'
export { UNAVAILABLE_VALUE, unavailableSlotTest, unavailableValueTest } from './unavailable-value.ts'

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
