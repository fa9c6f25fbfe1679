// The events of Debezium's MongoDB connector, whose documents and ids are the text of extended JSON.
import { BadRecordError } from '../../faults.ts'
import { headerText, type SchemaAndValue, type SinkRecord } from '../../record.ts'
import { isList, isStruct, type Struct, type Value } from '../../value.ts'
import { readDebeziumChange } from '../debezium.ts'
import type { RowChange } from '../row-change.ts'
import { rowKey } from '../row-key.ts'
import { fromExtendedJson, parseExtendedJson } from './extended-json.ts'
import { namesIn } from './message.ts'

/** A parameter of a struct's schema: the row is a whole document, and has lost whatever field it lacks. */
export const WHOLE_DOCUMENT = 'penstock.whole.document'

export function isMongoEvent({ source, op }: Struct): boolean {
  return isStruct(source) && source.connector === 'mongodb' && typeof op === 'string'
}

/** An event's key is `{ id }`, and the document's is `{ _id }`. */
function documentKey(key: Value): SchemaAndValue | undefined {
  const id = isStruct(key) ? key.id : undefined
  return typeof id === 'string' ? { schema: null, value: { _id: fromExtendedJson(parseExtendedJson(id)) } } : undefined
}

/** Such as an ObjectId. Only MongoDB's keys look so. */
const WRAPPED_ID = /^\{\s*"\$/
/** What a transform has not unwrapped yet. The 24 digits of an ObjectId that it has are too many for a number. */
const JSON_ID = /^(["{]|-?\d{1,19}$)/

/**
 * The key of the row that a tombstone deletes: its `rowKey`, or for MongoDB the document's `_id`.
 *
 * @param format The sink's `change.format`.
 */
export function tombstoneKey(record: SinkRecord, format: string | null): SchemaAndValue {
  const key = rowKey(record)
  const id = isStruct(key.value) ? key.value.id : undefined
  if (typeof id !== 'string' || (format !== null && format !== 'mongodb' && format !== 'debezium')) return key
  // ExtractNewDocumentState gives the key a schema with no name.
  const mayBeRaw = JSON_ID.test(id) && (key.schema === null || key.schema.name !== undefined)
  const isMongo =
    format === 'mongodb' ||
    WRAPPED_ID.test(id) ||
    (mayBeRaw && headerText(record.headers, '__debezium.context.connectorName') === 'mongodb')
  return (isMongo ? documentKey(key.value) : undefined) ?? key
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
  const key = id === undefined ? documentKey(record.key) : { schema: null, value: { _id: id } }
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
      // Under the format `mongodb` a row is a whole document.
      source: { ...change.source, table, format: isPartial ? 'mongodb-fields' : 'mongodb' },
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
