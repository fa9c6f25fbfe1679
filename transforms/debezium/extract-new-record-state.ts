import {
  BadRecordError,
  boolean,
  defineConfig,
  defineTransform,
  fieldSchema,
  fieldsNamed,
  indexedTransform,
  NULL_SLOT,
  Slot,
  string,
  type ConfigOf,
  type Field,
  type IndexedRecord,
  type IndexedTransform,
  type Schema,
  type StructSchema,
} from '../../sdk/index.ts'
import { topLevel } from '../fields/path.ts'
import { projecting, type NamedSlot, type Projection } from '../fields/projection.ts'
import { fieldReader } from '../fields/reader.ts'
import { fieldLabel, requireStructIn, requireStructSchema, structSchema } from '../fields/structs.ts'
import { javaFlag, nullToDefault } from '../settings.ts'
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
  'drop.truncates': javaFlag(
    true,
    'Whether a truncate, which has no row to give, is dropped. If not, it is a bad record.',
  ),
  ...nullToDefault,
}

const config = defineConfig(recordStateSettings)

type Config = ConfigOf<typeof config>

const DELETED: Field = { name: '__deleted', schema: { type: 'string', optional: true } }

const TRUNCATE_HINT =
  "Remove the transform, since Penstock's sinks read change events themselves. Or set drop.truncates=true on it, and " +
  'empty the copy of the table yourself.'

const partsOf = fieldsNamed('before', 'after', 'op')

/** How one image of the row, `before` or `after`, becomes the value. */
interface Image {
  readonly declared: Schema
  readonly schema: StructSchema
  /** Gives the value, and the field that names its topic. */
  readonly open: (event: Slot, record: IndexedRecord) => { readonly value: Slot; readonly route: Slot }
}

function topicIn(route: Slot, name: string): string | null {
  if (route.isNull) return null
  if (route.isText) return route.text().trim() === '' ? null : route.text()
  throw new BadRecordError(
    `${fieldLabel(name)} must be text to route by, but it is of type ${route.schema?.type ?? ''}`,
  )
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
  const deleted = { ...DELETED, project: () => new Slot(DELETED.schema).set(String(name === 'before')) }
  const extras = isRewritten ? [deleted, ...added] : added
  const schema = structSchema(
    [...row.fields, ...extras.map((extra) => ({ name: extra.name, schema: extra.schema }))],
    row,
  )
  const { 'route.by.field': routeName, 'replace.null.with.default': usesDefaults } = settings
  const router = routeName === null ? null : fieldReader(row, topLevel(routeName), usesDefaults, 'The row')

  function extended(event: Slot, projection: Projection): Slot {
    // In Debezium only the rewriting modes read defaults.
    const own = row.fields.map((field): NamedSlot => [
      field.name,
      projection.field(event.field(name), field, isRewritten && usesDefaults),
    ])
    return Slot.of(schema, [
      ...own,
      ...extras.map((extra): NamedSlot => [extra.name, extra.project(event, projection)]),
    ])
  }
  const open = projecting((event, projection) => ({
    value: extras.length === 0 ? event.field(name) : extended(event, projection),
    route: router?.find(event.field(name), projection) ?? NULL_SLOT,
  }))
  return { declared, schema, open }
}

export function recordStateExtractor(settings: Config, { deletes, keepsTombstones }: DeleteHandling): IndexedTransform {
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
    const found = findEventFields(headers, envelope)
    let before: Image | undefined
    return {
      headersIn: projecting((event, projection) =>
        found.map((field) => ({ ...field, slot: field.project(event, projection) })),
      ),
      after: imageOf(envelope, 'after', added, settings, deletes === 'rewrite'),
      // MongoDB's and some other events have no image from before the change.
      before: () => (before ??= imageOf(envelope, 'before', added, settings, deletes === 'rewrite')),
    }
  })

  return (record) => {
    if (record.value.isNull) {
      record.headers = withHeaders(record.headers, ofTombstones)
      return keepsTombstones
    }
    const plan = planOf(record.valueSchema)
    if (!plan) return true
    const event = requireStructIn(record.value, VALUE.label)
    const { before, after, op } = partsOf(event)
    const isDelete = after.isNull
    if (isDelete && !settings['drop.truncates'] && op.text() === 't') {
      throw new BadRecordError('The source has truncated the table, and a flattened record cannot say so', {
        hint: TRUNCATE_HINT,
      })
    }
    if (isDelete && (before.isNull || deletes === 'drop')) return false

    const image = isDelete ? plan.before() : plan.after
    const { value, route } = image.open(event, record)
    record.topic = topicIn(route, settings['route.by.field'] ?? '') ?? record.topic
    if (!isDelete || deletes === 'rewrite') VALUE.replace(record, image.schema, value)
    else VALUE.replace(record, deletes === 'null' ? plan.after.declared : null, NULL_SLOT)
    if (headers.length > 0) {
      const added = plan
        .headersIn(event, record)
        .map(({ name, schema, slot }) => ({ key: name, schema, value: slot.value() }))
      record.headers = withHeaders(record.headers, added)
    }
    return dropFields?.(record) ?? true
  }
}

export const recordStateExtractors = [
  defineTransform({
    name: `${DEBEZIUM_PACKAGE}.ExtractNewRecordState`,
    doc: 'Replaces a change event with the row after the change. It passes other records on.',
    config,
    create: (settings) => indexedTransform(recordStateExtractor(settings, deleteHandling(settings, false))),
  }),
  defineTransform({
    name: `${DEBEZIUM_PACKAGE}.UnwrapFromEnvelope`,
    doc: 'Under its older name it drops deletes unless a key says otherwise.',
    config,
    create: (settings) => indexedTransform(recordStateExtractor(settings, deleteHandling(settings, true))),
  }),
]
