// Changes for indexed encoders. Debezium's envelope is read where it lies, and any other format is built first.
import { BuiltSlots, fieldsNamed, NULL_SLOT, type IndexedRecord, type Slot } from '../block/index.ts'
import type { SinkRecord } from '../record.ts'
import type { StructSchema } from '../schema.ts'
import { imageSchema, isHalfOfKeyChange, operationOf, readDebeziumChange } from './debezium.ts'
import { changeReader, type ChangeFormat, type ChangeReader } from './formats/index.ts'
import type { Operation, RowChange } from './row-change.ts'

const envelopeOf = fieldsNamed(
  ...(['op', 'source', 'before', 'after', 'specversion'] as const),
  ...(['event_count', 'ddl', 'ts_ms', 'op_type', 'type', 'data', 'database'] as const),
)
const originOf = fieldsNamed('connector')

/** `false` if no format's reader could take the value for a change or a notice. */
function mayBeChange({ value, valueSchema, key }: IndexedRecord): boolean {
  const {
    op,
    specversion,
    event_count: count,
    ddl,
    ts_ms: time,
    op_type: opType,
    type,
    data,
    database,
  } = envelopeOf(value)
  if (!op.isAbsent || !specversion.isAbsent || !count.isAbsent || !ddl.isAbsent || !opType.isAbsent) return true
  if (!time.isAbsent && (valueSchema?.name?.endsWith('.Heartbeat') || !key.field('serverName').isAbsent)) return true
  return type.isText && !(data.isAbsent && database.isAbsent)
}

/**
 * The changes of the record in hand, one after another. Its fields mean what those of a {@link RowChange} do:
 *
 *     const count = change.open(record)
 *     for (let index = 0; index < count; index++) write(change.moveTo(index))
 */
export class IndexedChange {
  operation: Operation = 'create'
  source: Slot = NULL_SLOT
  before: Slot | null = null
  after: Slot | null = null
  rowSchema: StructSchema | null = null
  isKeyChange = false
  readonly #format: ChangeFormat | null
  readonly #readBuilt: ChangeReader
  readonly #slots = { source: new BuiltSlots(), before: new BuiltSlots(), after: new BuiltSlots() }
  #record: IndexedRecord | undefined
  #builtRecord: SinkRecord | undefined
  #built: readonly RowChange[] | null = null
  #index = 0

  constructor(format: ChangeFormat | null) {
    this.#format = format
    this.#readBuilt = changeReader(format)
  }

  /** Gives the number of changes: 0 in a source's notice, and -1 in a tombstone or a plain record. */
  open(record: IndexedRecord): number {
    const format = this.#format
    this.#record = record
    this.#builtRecord = undefined
    this.#built = null
    if (format === 'none' || record.value.isNull) return -1
    if ((format === null || format === 'debezium') && this.#openEnvelope(record)) return 1
    if (format === null && !mayBeChange(record)) return -1
    return (this.#built = this.#readBuilt(this.buildRecord()))?.length ?? -1
  }

  moveTo(index: number): this {
    const change = this.#built?.[(this.#index = index)]
    if (!change) return this
    const { before, after, rowSchema } = change
    this.operation = change.operation
    this.source = this.#slots.source.of(null, change.source)
    this.before = before && this.#slots.before.of(rowSchema, before)
    this.after = after && this.#slots.after.of(rowSchema, after)
    this.rowSchema = rowSchema
    this.isKeyChange = change.isKeyChange
    return this
  }

  /** Builds the change as objects, with what else they tell. */
  build(): RowChange {
    return this.#built?.[this.#index] ?? (readDebeziumChange(this.buildRecord()) as RowChange)
  }

  /** Builds the record that was opened, once. */
  buildRecord(): SinkRecord {
    return (this.#builtRecord ??= (this.#record as IndexedRecord).build())
  }

  /** Takes only the change of a row, with its `source`, and leaves every other shape to the readers of objects. */
  #openEnvelope(record: IndexedRecord): boolean {
    const { op, source, before, after, specversion } = envelopeOf(record.value)
    if (!source.isStruct || !specversion.isAbsent || (before.isAbsent && after.isAbsent)) return false
    const operation = operationOf(op.text())
    if (!operation || operation === 'truncate' || originOf(source).connector.text() === 'mongodb') return false
    this.operation = operation
    this.source = source
    this.before = before.isStruct ? before : null
    this.after = after.isStruct ? after : null
    this.rowSchema = imageSchema(record)
    this.isKeyChange = isHalfOfKeyChange(operation, record.headers)
    return true
  }
}
