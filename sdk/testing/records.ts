import { fail } from 'node:assert'
import { stringifyJson } from '../index.ts'
import type { RawRecord, SinkRecord, SourceTransaction, StructSchema, TopicPartition, Value } from '../index.ts'
import type { Row, SinkDriver } from './driver.ts'

/** A record with the given fields. The rest are those of a schemaless, empty record at the start of the topic `test`. */
export function testRecord(fields: Partial<SinkRecord> = {}): SinkRecord {
  const { topic = 'test', partition = 0 } = fields
  return {
    topic,
    partition,
    offset: 0n,
    origin: { topic, partition },
    timestamp: null,
    key: null,
    keySchema: null,
    value: null,
    valueSchema: null,
    headers: [],
    ...fields,
  }
}

/** A record on its way to the sink. */
export interface Sent {
  readonly record: SinkRecord
  readonly raw: RawRecord
}

export interface Change extends Sent {
  readonly row: Row
}

/** What is written or rejected as a whole: a source transaction, or one loose record. */
export interface Sendable {
  readonly transaction: SourceTransaction | null
  readonly changes: readonly Sent[]
}

export interface Unit extends Sendable {
  readonly changes: readonly Change[]
  readonly isBad: boolean
}

export const PARTITIONS = [0, 1]
export const FIRST_TIMESTAMP = Date.UTC(2024, 0, 1)

export function partitionOf(row: Row): number {
  return row.id % PARTITIONS.length
}

const idField = { name: 'id', schema: { type: 'int32', optional: false } } as const
const textField = { name: 'text', schema: { type: 'string', optional: true } } as const
const keySchema: StructSchema = { type: 'struct', optional: false, fields: [idField] }
const valueSchema: StructSchema = { type: 'struct', optional: true, fields: [idField, textField] }

function bytesOf(value: Value): Buffer | null {
  if (value === null) return null
  if (typeof value === 'string' || value instanceof Uint8Array) return Buffer.from(value)
  return Buffer.from(stringifyJson(value))
}

export function withBytes(record: SinkRecord): Sent {
  return { record, raw: { key: bytesOf(record.key), value: bytesOf(record.value) } }
}

/** Makes the record for a row, in the shape that the driver asks for. */
export function changeFor(
  driver: SinkDriver,
  origins: readonly TopicPartition[],
  offset: number,
  row: Row,
  isBad: boolean,
): Change {
  const origin = origins[partitionOf(row)] as TopicPartition
  const standard = testRecord({
    ...origin,
    origin,
    offset: BigInt(offset),
    timestamp: FIRST_TIMESTAMP + offset,
    key: { id: row.id },
    keySchema,
    ...(row.text !== null && { value: { id: row.id, text: row.text }, valueSchema }),
  })
  const { raw: goodRaw, ...good } = { ...standard, ...driver.record?.(standard, row) }
  const { raw, ...record } = isBad ? { ...good, ...spoil(driver, good) } : { ...good, raw: goodRaw }
  return { row, ...(raw ? { record, raw } : withBytes(record)) }
}

function spoil(driver: SinkDriver, record: SinkRecord): ReturnType<NonNullable<SinkDriver['badRecord']>> {
  return (
    driver.badRecord?.(record) ??
    fail("The driver has no badRecord(). If the sink takes anything, give except: ['bad-record', 'no-tolerance'].")
  )
}
