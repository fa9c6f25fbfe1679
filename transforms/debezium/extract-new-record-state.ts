import {
  BadRecordError,
  boolean,
  defineConfig,
  defineTransform,
  fieldSchema,
  setField,
  string,
  type ConfigOf,
  type Field,
  type Schema,
  type Struct,
  type StructSchema,
  type Transform,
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
import { deleteHandling, deleteSettings, type DeleteHandling } from './delete-handling.ts'
import { dropListedFields } from './drop-listed-fields.ts'
import { DEBEZIUM_PACKAGE, perEnvelope } from './envelope.ts'
import { addedSettings, findEventFields, readAdditions, tombstoneHeaders, withHeaders } from './event-fields.ts'
import type { FoundEventField } from './event-fields.ts'

export const recordStateSettings = {
  ...deleteSettings,
  ...addedSettings,
  'route.by.field': string({ doc: 'A text field of the row that holds the new topic.', default: null }),
  'drop.fields.header.name': string({ doc: 'A header that lists fields to drop.', default: null }),
  'drop.fields.from.key': boolean({ doc: 'Whether they are dropped from the key too.', default: false }),
  'drop.fields.keep.schema.compatible': boolean({ doc: 'Whether only optional fields are dropped.', default: true }),
  ...nullToDefault,
}

const config = defineConfig(recordStateSettings)

type Config = ConfigOf<typeof config>

const DELETED: Field = { name: '__deleted', schema: { type: 'string', optional: true } }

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

function imageOf(
  envelope: StructSchema,
  name: 'before' | 'after',
  added: FoundEventField[],
  settings: Config,
  isRewritten: boolean,
): Image {
  const declared = fieldSchema(envelope, name)
  if (!declared) throw new BadRecordError(`The change event has no field "${name}"`)
  const row = requireStructSchema(declared, fieldLabel(name))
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

export function recordStateExtractor(settings: Config, { deletes, keepsTombstones }: DeleteHandling): Transform {
  const { fields, headers } = readAdditions(settings)
  const ofTombstones = tombstoneHeaders(headers)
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
      after: imageOf(envelope, 'after', added, settings, deletes === 'rewrite'),
      // MongoDB's and some other events have no image from before the change.
      before: () => (before ??= imageOf(envelope, 'before', added, settings, deletes === 'rewrite')),
    }
  })

  return (record) => {
    if (record.value === null) return keepsTombstones ? withHeaders(record, ofTombstones) : null
    const plan = planOf(record.valueSchema)
    if (!plan) return record
    const event = requireStruct(record.value, VALUE.label)
    const isDelete = event.after === null
    const row = (isDelete ? event.before : event.after) as Struct | null | undefined
    if (!row || (isDelete && deletes === 'drop')) return null

    const image = isDelete ? plan.before() : plan.after
    const isNulled = isDelete && deletes !== 'rewrite'
    const value: Value = isNulled ? null : image.build(row, event)
    const valueSchema = isNulled ? (deletes === 'null' ? plan.after.declared : null) : image.schema
    const unwrapped = withHeaders(
      { ...record, topic: image.topicIn(row) ?? record.topic, valueSchema, value },
      plan.headers.map(({ name, schema, read }) => ({ key: name, schema, value: read(event) })),
    )
    return dropFields ? dropFields(unwrapped) : unwrapped
  }
}

export const recordStateExtractors = [
  defineTransform({
    name: `${DEBEZIUM_PACKAGE}.ExtractNewRecordState`,
    doc: 'Replaces a change event with the row after the change. It drops truncates, and passes other records on.',
    config,
    create: (settings) => recordStateExtractor(settings, deleteHandling(settings, false)),
  }),
  defineTransform({
    name: `${DEBEZIUM_PACKAGE}.UnwrapFromEnvelope`,
    doc: 'Under its older name it drops deletes unless a key says otherwise.',
    config,
    create: (settings) => recordStateExtractor(settings, deleteHandling(settings, true)),
  }),
]
