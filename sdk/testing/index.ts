// The acceptance kit, published as `penstock/sdk/testing`. It needs no worker, no Kafka and no particular test runner.
export { sinkChecks, type SinkCheck } from './sink-checks.ts'
export type { Address, CheckId, Row, SinkDriver, TargetSetup, TestTarget } from './driver.ts'
export { changeChecks } from './changes/checks.ts'
export type { ChangeCheckId, ChangeDriver, ChangeTarget, TableRow, TestTable } from './changes/driver.ts'
export { testRecord } from './records.ts'
export { tryTransform } from './transform.ts'
