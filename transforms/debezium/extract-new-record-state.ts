import {
  BadRecordError,
  boolean,
  defineConfig,
  defineTransform,
  fieldSchema,
  list,
  oneOf,
  setField,
  string,
  type ConfigOf,
  type Field,
  type Header,
  type Schema,
  type SinkRecord,
  type Struct,
  type StructSchema,
  type Value,
} from '../../sdk/index.ts'
import { topLevel } from '../fields/path.ts'
import { fieldReader } from '../fields/reader.ts'
import {
  fallbackOf,
  fieldLabel,
  growableCopy,
  requireStruct,
  requireStructSchema,
  structSchema,
} from '../fields/structs.ts'
import { nullToDefault } from '../settings.ts'
import { VALUE } from '../side.ts'
import { dropListedFields } from './drop-listed-fields.ts'
import { DEBEZIUM_PACKAGE, perEnvelope } from './envelope.ts'
import { findEventFields, readEventFields, type FoundEventField } from './event-fields.ts'

const EVENT_FIELDS = 'Each is a name such as op or table, or struct.name, with an optional :alias.'

const config = defineConfig({
  'delete.tombstone.handling.mode': oneOf(
    ['tombstone', 'drop', 'rewrite', 'rewrite-with-tombstone', 'delete-to-tombstone'],
    {
      doc:
        'What a delete becomes: a null value, nothing, or the old row with __deleted set to "true". ' +
        "Only rewrite-with-tombstone keeps the source's own tombstones.",
      default: 'tombstone',
    },
  ),
  'add.fields': list({ doc: `Fields of the change event to add to the row. ${EVENT_FIELDS}`, default: [] }),
  'add.fields.prefix': string({ doc: 'Stands before the names of added fields.', default: '__' }),
  'add.headers': list({ doc: `Fields of the change event to add as headers. ${EVENT_FIELDS}`, default: [] }),
  'add.headers.prefix': string({ doc: 'Stands before the names of added headers.', default: '__' }),
  'route.by.field': string({ doc: 'A text field of the row that holds the new topic.', default: null }),
  'drop.fields.header.name': string({ doc: 'A header that lists fields to drop.', default: null }),
  'drop.fields.from.key': boolean({ doc: 'Whether they are dropped from the key too.', default: false }),
  'drop.fields.keep.schema.compatible': boolean({ doc: 'Whether only optional fields are dropped.', default: true }),
  ...nullToDefault,
})

type Config = ConfigOf<typeof config>

const DELETED: Field = { name: '__deleted', schema: { type: 'string', optional: true } }
const TEXT: Schema = { type: 'string', optional: false }

/** How one image of the row, `before` or `after`, becomes the value. */
interface Image {
  readonly declared: Schema
  readonly schema: StructSchema
  readonly build: (row: Struct, envelope: Struct) => Struct
  readonly topicIn: (row: Struct) => string | null
}

function topicReader(row: StructSchema, { 'route.by.field': name, ...settings }: Config): Image['topicIn'] {
  if (name === null) return () => null
  const { schema, read } = fieldReader(row, topLevel(name), settings['replace.null.with.default'], 'The row')
  return (struct) => {
    const topic = read(struct)
    if (topic === null || typeof topic === 'string') return topic?.trim() ? topic : null
    throw new BadRecordError(`${fieldLabel(name)} must be text to route by, but it is of type ${schema.type}`)
  }
}

function imageOf(envelope: StructSchema, name: 'before' | 'after', added: FoundEventField[], settings: Config): Image {
  const declared = fieldSchema(envelope, name)
  if (!declared) throw new BadRecordError(`The change event has no field "${name}"`)
  const row = requireStructSchema(declared, fieldLabel(name))
  const isRewritten = settings['delete.tombstone.handling.mode'].startsWith('rewrite')
  const extras = isRewritten ? [{ ...DELETED, read: () => String(name === 'before') }, ...added] : added
  // In Debezium only the rewriting modes read defaults.
  const defaults = row.fields
    .map((field) => ({
      ...field,
      fallback: fallbackOf(field.schema, isRewritten && settings['replace.null.with.default']),
    }))
    .filter(({ fallback }) => fallback !== null)

  function build(struct: Struct, event: Struct): Struct {
    if (extras.length === 0) return struct
    const result = growableCopy(struct)
    for (const field of defaults) setField(result, field.name, struct[field.name] ?? field.fallback)
    for (const extra of extras) setField(result, extra.name, extra.read(event))
    return result
  }
  const fields = [...row.fields, ...extras.map((extra) => ({ name: extra.name, schema: extra.schema }))]
  return { declared, schema: structSchema(fields, row), build, topicIn: topicReader(row, settings) }
}

function withHeaders(record: SinkRecord, added: readonly Header[]): SinkRecord {
  return added.length === 0 ? record : { ...record, headers: [...record.headers, ...added] }
}

export const extractNewRecordState = defineTransform({
  name: `${DEBEZIUM_PACKAGE}.ExtractNewRecordState`,
  doc: 'Replaces a change event with the row after the change. It drops truncates, and passes other records on.',
  config,
  create(settings) {
    const mode = settings['delete.tombstone.handling.mode']
    const fields = readEventFields('add.fields', settings['add.fields'], settings['add.fields.prefix'])
    const headers = readEventFields('add.headers', settings['add.headers'], settings['add.headers.prefix'])
    const tombstoneHeaders = headers
      .filter(({ name }) => name === 'op')
      .map(({ newName }) => ({ key: newName, schema: TEXT, value: 'd' }))
    const header = settings['drop.fields.header.name']
    const dropFields =
      header === null
        ? null
        : dropListedFields({
            header,
            fromKey: settings['drop.fields.from.key'],
            onlyOptional: settings['drop.fields.keep.schema.compatible'],
            usesDefaults: settings['replace.null.with.default'],
          })
    const planOf = perEnvelope((envelope) => {
      const added = findEventFields(fields, envelope)
      let before: Image | undefined
      return {
        headers: findEventFields(headers, envelope),
        after: imageOf(envelope, 'after', added, settings),
        // MongoDB's and some other events have no image from before the change.
        before: () => (before ??= imageOf(envelope, 'before', added, settings)),
      }
    })

    return (record) => {
      if (record.value === null) return mode === 'rewrite-with-tombstone' ? withHeaders(record, tombstoneHeaders) : null
      const plan = planOf(record.valueSchema)
      if (!plan) return record
      const event = requireStruct(record.value, VALUE.label)
      const isDelete = event.after === null
      const row = (isDelete ? event.before : event.after) as Struct | null | undefined
      if (!row || (isDelete && mode === 'drop')) return null

      const image = isDelete ? plan.before() : plan.after
      const isNulled = isDelete && (mode === 'tombstone' || mode === 'delete-to-tombstone')
      const value: Value = isNulled ? null : image.build(row, event)
      const valueSchema = isNulled ? (mode === 'tombstone' ? plan.after.declared : null) : image.schema
      const unwrapped = withHeaders(
        { ...record, topic: image.topicIn(row) ?? record.topic, valueSchema, value },
        plan.headers.map(({ name, schema, read }) => ({ key: name, schema, value: read(event) })),
      )
      return dropFields ? dropFields(unwrapped) : unwrapped
    }
  },
})
