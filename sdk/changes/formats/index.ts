// The formats in which changes come, and how a sink gets the reader for its `change.format`.
import { oneOf } from '../../config/setting.ts'
import { BadRecordError, FatalError } from '../../faults.ts'
import type { SinkRecord } from '../../record.ts'
import { isStruct, type Struct } from '../../value.ts'
import { isBareEnvelope, isDebeziumNotice, readDebeziumChange } from '../debezium.ts'
import type { RowChange } from '../row-change.ts'
import { isCanal, readCanal } from './canal.ts'
import { unwrapCloudEvent } from './cloud-events.ts'
import { isGoldenGate, readGoldenGate } from './goldengate.ts'
import { isMaxwell, readMaxwell } from './maxwell.ts'
import { isMongoEvent, readMongoEvent } from './mongodb.ts'

/**
 * The changes in a record, in their order: none in a source's notice, and `null` in a tombstone or a plain record.
 * It throws for a change that cannot be read.
 */
export type ChangeReader = (record: SinkRecord) => readonly RowChange[] | null

const FORMATS = ['debezium', 'mongodb', 'goldengate', 'maxwell', 'canal', 'none'] as const

export type ChangeFormat = (typeof FORMATS)[number]

export const changeFormatSetting = {
  'change.format': oneOf(FORMATS, {
    default: null,
    doc:
      'The format of the change events. A record in any other is then a bad one. With `none` every record is a plain ' +
      "one. Unless it is set, each record is known by its shape, and Maxwell's fail the task.",
  }),
}

function readDebezium(given: SinkRecord, isNamed: boolean): RowChange[] | null {
  const record = unwrapCloudEvent(given)
  const envelope = record.value as Struct
  if (isMongoEvent(envelope)) return readMongoEvent(envelope, record)
  const change = readDebeziumChange(record, isNamed || isBareEnvelope(envelope))
  if (change) return [change]
  return isDebeziumNotice(record) ? [] : null
}

/** The {@link ChangeReader} that knows each format by its shape. */
export function readChanges(record: SinkRecord): readonly RowChange[] | null {
  const { value } = record
  if (!isStruct(value)) return null
  const changes = readDebezium(record, false)
  if (changes) return changes
  if (isGoldenGate(value)) return readGoldenGate(value, record)
  if (isCanal(value)) return readCanal(value)
  if (!isMaxwell(value)) return null
  throw new FatalError("The record is one of Maxwell's, whose transactions are kept whole only if the config says so", {
    hint: 'Set change.format=maxwell, or change.format=none to store the messages as they are.',
  })
}

const READERS: Record<Exclude<ChangeFormat, 'none'>, (value: Struct, record: SinkRecord) => RowChange[] | null> = {
  debezium: (_, record) => readDebezium(record, true),
  mongodb: (_, record) => readDebezium(record, false),
  goldengate: (value, record) => (isGoldenGate(value) ? readGoldenGate(value, record) : null),
  maxwell: (value, record) => (isMaxwell(value) ? readMaxwell(value, record) : null),
  canal: (value) => (isCanal(value) ? readCanal(value) : null),
}

export function changeReader(format: ChangeFormat | null): ChangeReader {
  if (format === null) return readChanges
  if (format === 'none') return () => null
  const read = READERS[format]
  return (record) => {
    const { value } = record
    if (value === null) return null
    const changes = isStruct(value) ? read(value, record) : null
    if (changes) return changes
    const advice = isStruct(value) ? '' : '. It has no fields: check value.converter'
    throw new BadRecordError(`The record is no change in change.format=${format}${advice}`)
  }
}
