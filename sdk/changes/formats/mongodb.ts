// The events of Debezium's MongoDB connector, whose documents and ids are the text of extended JSON.
import { BadRecordError } from '../../faults.ts'
import type { SchemaAndValue, SinkRecord } from '../../record.ts'
import { isList, isStruct, type Struct, type Value } from '../../value.ts'
import { readDebeziumChange } from '../debezium.ts'
import type { RowChange } from '../row-change.ts'
import { fromExtendedJson, parseExtendedJson } from './extended-json.ts'
import { namesIn } from './message.ts'

export function isMongoEvent({ source, op }: Struct): boolean {
  return isStruct(source) && source.connector === 'mongodb' && typeof op === 'string'
}

/** The record's key as `{ _id }`. */
function mongoKey({ key }: SinkRecord): SchemaAndValue | undefined {
  const id = isStruct(key) ? key.id : undefined
  return typeof id === 'string' ? { schema: null, value: { _id: fromExtendedJson(parseExtendedJson(id)) } } : undefined
}

function documentIn(text: Value | undefined): Struct | null {
  if (text === undefined || text === null) return null
  const document = fromExtendedJson(typeof text === 'string' ? parseExtendedJson(text) : text)
  if (isStruct(document)) return document
  throw new BadRecordError("A MongoDB event's document is not an object")
}

/** The fields that an update has changed, if that is all that its event tells. */
function changedFields(description: Value | undefined): Struct {
  if (isStruct(description)) {
    const { updatedFields, removedFields, truncatedArrays } = description
    const fields = {
      ...documentIn(updatedFields),
      ...Object.fromEntries(namesIn(removedFields).map((name) => [name, null])),
    }
    const isNested = Object.keys(fields).some((name) => name.includes('.'))
    if (!isNested && !(isList(truncatedArrays) && truncatedArrays.length > 0)) return fields
  }
  throw new BadRecordError(
    'The event changes part of a field, and lacks the whole document. On the source, set ' +
      'capture.mode=change_streams_update_full and capture.mode.full.update.type=post_image',
  )
}

export function readMongoEvent(event: Struct, record: SinkRecord): RowChange[] {
  // Older releases leave both images out of a delete.
  const change = readDebeziumChange({ ...record, value: { after: null, ...event } })
  if (!change) throw new BadRecordError("A MongoDB event's op must be c, r, u or d")
  const { operation, server, database, namespace, table, position } = change
  const [before, whole] = [documentIn(event.before), documentIn(event.after)]
  const id = (whole ?? before)?._id
  const key = id === undefined ? mongoKey(record) : { schema: null, value: { _id: id } }
  if (!key) throw new BadRecordError('The MongoDB event has no _id. Its key must be read as a struct with a field id')
  const isPartial = whole === null && operation === 'update'
  return [
    {
      operation,
      server,
      database,
      namespace,
      table,
      position,
      source: { ...change.source, table, format: 'mongodb' },
      key,
      before: operation === 'delete' ? (before ?? (key.value as Struct)) : before,
      after: isPartial ? { ...(key.value as Struct), ...changedFields(event.updateDescription) } : whole,
      rowSchema: null,
      isPartial,
      isKeyChange: false,
      formerKey: null,
    },
  ]
}
