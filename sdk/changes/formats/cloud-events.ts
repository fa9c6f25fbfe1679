// Debezium's change events as CloudEvents: the images are the `data`, and all else is in extension attributes.
import { BadRecordError, FatalError } from '../../faults.ts'
import type { SinkRecord } from '../../record.ts'
import { fieldSchema } from '../../schema.ts'
import { isList, isStruct, setField, type Struct, type Value } from '../../value.ts'

const PREFIX = 'iodebezium'
const CHANGE_TYPE = /^io\.debezium\.(?:connector\.)?(\w+)\.datachangeevent$/i

/** An attribute's name has lost its underscores. */
const SOURCE_NAMES = new Map(
  'ts_ms ts_us ts_ns server_id commit_scn commit_lsn change_lsn event_serial_no origin_lsn rs_id redo_thread lcr_position'
    .split(' ')
    .map((name) => [name.replaceAll('_', ''), name]),
)
const TRANSACTION_NAMES = new Map([
  ['txid', 'id'],
  ['txtotalorder', 'total_order'],
  ['txdatacollectionorder', 'data_collection_order'],
])

/** Attributes have no 64-bit integers, so these come as text. Oracle's txId is text in any case. */
const INT64 = /^(ts_.s|lsn|xmin|server_id|pos|thread|event_serial_no|\w+_order)$/

function restored(name: string, value: Value, connector: Value): Value {
  const isNumber = INT64.test(name) || (name === 'txId' && connector === 'postgresql')
  return isNumber && typeof value === 'string' && /^-?\d{1,19}$/.test(value) ? BigInt(value) : value
}

/** Whether only this node of a JSON schema tells what the values under it mean. */
function givesMeaning(node: Value | undefined): boolean {
  if (!isStruct(node)) return false
  if (isList(node.fields)) return node.fields.some(givesMeaning)
  return node.type === 'bytes' || node.type === 'map' || typeof node.name === 'string' || givesMeaning(node.items)
}

/** The data may bear a schema of its own, which only the CloudEvents converter reads. */
function imagesIn(data: Value | undefined): Struct | null {
  const isWrapped = isStruct(data) && 'schema' in data
  const images = isWrapped ? data.payload : data
  if (!isStruct(images) || !('after' in images || 'before' in images)) return null
  if (!isWrapped || !givesMeaning(data.schema)) return images
  throw new FatalError("The CloudEvent's data has a schema, which this converter has not read", {
    hint: 'Set value.converter=io.debezium.converters.CloudEventsConverter.',
  })
}

/** For a source that sends no extension attributes. A create is then not told from an update with no old row. */
function impliedOperation({ before = null, after = null }: Struct): string {
  if (after !== null) return before === null ? 'c' : 'u'
  if (before !== null) return 'd'
  throw new BadRecordError('The CloudEvent has no row and no operation. On the source, set extension.attributes.enable')
}

/** A record that holds one of Debezium's changes as a CloudEvent, with the ordinary envelope. Any other, as it is. */
export function unwrapCloudEvent(record: SinkRecord): SinkRecord {
  const { value: event, valueSchema } = record
  if (!isStruct(event) || event.specversion === undefined) return record
  const type = typeof event.type === 'string' ? CHANGE_TYPE.exec(event.type) : null
  const op = event[`${PREFIX}op`]
  if (!type && op === undefined) return record
  if (event.datacontenttype === 'application/avro') {
    throw new BadRecordError("The CloudEvent's data is Avro. On the source, set data.serializer.type=json")
  }
  const images = imagesIn(event.data)
  if (!images) return record

  const connector = event[`${PREFIX}connector`] ?? type?.[1] ?? null
  const [source, transaction]: [Struct, Struct] = [{ connector }, {}]
  for (const [attribute, value] of Object.entries(event)) {
    const short = attribute.slice(PREFIX.length)
    if (!attribute.startsWith(PREFIX) || short === 'op') continue
    const name = TRANSACTION_NAMES.get(short) ?? SOURCE_NAMES.get(short) ?? short
    setField(TRANSACTION_NAMES.has(short) ? transaction : source, name, restored(name, value, connector))
  }
  return {
    ...record,
    valueSchema: valueSchema?.type === 'struct' ? (fieldSchema(valueSchema, 'data') ?? null) : null,
    value: { ...images, source, op: op ?? impliedOperation(images), transaction: transaction.id ? transaction : null },
  }
}
