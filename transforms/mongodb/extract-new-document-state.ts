import { BadRecordError, boolean, defineConfig, defineTransform, isList, isStruct, oneOf } from '../../sdk/index.ts'
import { indexedTransform, parseExtendedJson, perSchema, string, WHOLE_DOCUMENT } from '../../sdk/index.ts'
import type { ConfigOf, Schema, SinkRecord, Struct, Value } from '../../sdk/index.ts'
import { deleteHandling, deleteSettings } from '../debezium/delete-handling.ts'
import {
  addedSettings,
  findEventFields,
  readAdditions,
  tombstoneHeaders,
  withHeaders,
} from '../debezium/event-fields.ts'
import { adjustmentSetting, adjustName } from '../debezium/name-adjustment.ts'
import { requireStruct, requireStructSchema } from '../fields/structs.ts'
import { flattening } from '../flatten.ts'
import { javaFlag } from '../settings.ts'
import { VALUE } from '../side.ts'
import { sharedSchema, structOf, typedMembers, type Typed, type TypingRules } from './typed-document.ts'

const config = defineConfig({
  ...deleteSettings,
  'delete.tombstone.handling.mode.rewrite-with-id': boolean({
    doc: 'Whether a rewritten delete gets the _id of its key.',
    default: false,
  }),
  ...addedSettings,
  'array.encoding': oneOf(['array', 'document'], {
    doc: 'Whether a list stays a list, whose items must be of one type, or becomes a struct of _0, _1 and so on.',
    default: 'array',
  }),
  'flatten.struct': boolean({ doc: 'Whether nested documents are flattened.', default: false }),
  'flatten.struct.delimiter': string({ doc: 'What then stands between their names.', default: '_' }),
  'field.name.adjustment.mode': adjustmentSetting('the names of fields'),
  'sanitize.field.names': boolean({ doc: 'The older way to say field.name.adjustment.mode=avro.', default: false }),
  'clear.lost.fields': javaFlag(
    false,
    'Whether `PostgresSink` and `HBaseSink` are told to clear the columns of fields that a document has lost, and an update that would leave one stale is a bad record.',
  ),
})

const WHOLE = { parameters: { [WHOLE_DOCUMENT]: 'true' } }

type Config = ConfigOf<typeof config>

function documentIn(text: Value | undefined): Struct | null {
  return typeof text === 'string' ? requireStruct(parseExtendedJson(text), 'The document') : null
}

/** What is known of the document after an update whose event has only the fields that changed. */
function updatedDocument(event: Struct, id: Value, settings: Config): Struct {
  const { updatedFields, removedFields, truncatedArrays } = requireStruct(
    event.updateDescription ?? null,
    'updateDescription',
  )
  const removed = isList(removedFields) ? removedFields.filter((name) => typeof name === 'string') : []
  const changed = [...Object.entries(documentIn(updatedFields) ?? {}), ...removed.map((name) => [name, null] as const)]
  const isNested =
    changed.some(([name]) => name.includes('.')) || (isList(truncatedArrays) && truncatedArrays.length > 0)
  // Once flattened, a field may have had any number of columns.
  if (settings['clear.lost.fields'] && (isNested || settings['flatten.struct'])) {
    throw new BadRecordError('The update lacks the whole document, and does not tell every column that it changes', {
      hint: 'On the source, set capture.mode=change_streams_update_full and capture.mode.full.update.type=post_image.',
    })
  }
  const delimiter = settings['flatten.struct'] ? settings['flatten.struct.delimiter'] : '.'
  return {
    _id: id,
    ...documentIn(event.before),
    ...Object.fromEntries(changed.map(([name, value]) => [name.split('.').join(delimiter), value])),
  }
}

function extractor(settings: Config, isOlderClass: boolean): (record: SinkRecord) => SinkRecord | null {
  const { deletes, keepsTombstones } = deleteHandling(settings, isOlderClass)
  const additions = readAdditions(settings)
  const mode = settings['sanitize.field.names'] ? 'avro' : settings['field.name.adjustment.mode']
  const rules: TypingRules = {
    listsAsStructs: settings['array.encoding'] === 'document',
    adjustName: (name) => adjustName(name, mode),
  }
  const flatten = settings['flatten.struct']
    ? indexedTransform(flattening(VALUE, settings['flatten.struct.delimiter'], false))
    : null
  const addedFor = perSchema((schema: Schema) => {
    const envelope = requireStructSchema(schema, VALUE.label)
    return {
      fields: findEventFields(additions.fields, envelope),
      headers: findEventFields(additions.headers, envelope),
    }
  })
  const needsSchema = additions.fields.length + additions.headers.length > 0

  function documentOf(event: Struct, id: Value): Struct | null {
    const isDelete = event.op === 'd'
    const document = isDelete
      ? documentIn(event.before)
      : (documentIn(event.after) ?? updatedDocument(event, id, settings))
    if (deletes !== 'rewrite') return isDelete ? null : document
    return {
      ...(settings['delete.tombstone.handling.mode.rewrite-with-id'] && { _id: id }),
      ...document,
      __deleted: isDelete,
    }
  }

  return (record) => {
    const { key, value: event, valueSchema } = record
    if (!isStruct(key) || typeof key.id !== 'string') return record
    if (event !== null && !(isStruct(event) && typeof event.op === 'string')) return record
    if (event === null ? !keepsTombstones : event.op === 'd' && deletes === 'drop') return null
    const id = parseExtendedJson(key.id)
    const typedKey = structOf(typedMembers({ id }, '', rules), '')
    const keyed = {
      ...record,
      keySchema: sharedSchema(typedKey.schema),
      key: typedKey.value,
      valueSchema: null,
      value: null,
    }
    if (event === null) return { ...keyed, headers: withHeaders(record.headers, tombstoneHeaders(additions.headers)) }

    if (!valueSchema && needsSchema) throw new BadRecordError('add.fields and add.headers need events with schemas')
    const { fields = [], headers = [] } = valueSchema ? addedFor(valueSchema) : {}
    const ofEvent = headers.map(({ name, schema, read }) => ({ key: name, schema, value: read(event) }))
    const headed = { ...keyed, headers: withHeaders(record.headers, ofEvent) }
    const document = documentOf(event, id)
    if (document === null) return headed
    const name = adjustName(valueSchema?.name?.replace(/\.Envelope$/, '') ?? '', mode)
    const added = fields.map(({ name, schema, read }): [string, Typed] => [name, { schema, value: read(event) }])
    const { schema, value } = structOf([...typedMembers(document, name, rules), ...added], name)
    const isWhole = settings['clear.lost.fields'] && typeof event.after === 'string'
    const extracted = { ...headed, valueSchema: sharedSchema({ ...schema, ...(isWhole && WHOLE) }), value }
    return flatten ? flatten(extracted) : extracted
  }
}

const PACKAGE = 'io.debezium.connector.mongodb.transforms'

export const documentStateExtractors = [
  defineTransform({
    name: `${PACKAGE}.ExtractNewDocumentState`,
    doc: "Replaces an event of Debezium's MongoDB connector with its document, and its key with the document's id.",
    config,
    create: (settings) => extractor(settings, false),
  }),
  defineTransform({
    name: `${PACKAGE}.UnwrapFromMongoDbEnvelope`,
    doc: 'Under its older name it drops deletes unless a key says otherwise.',
    config,
    create: (settings) => extractor(settings, true),
  }),
]
