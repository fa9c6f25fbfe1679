import {
  BadRecordError,
  boolean,
  defineConfig,
  defineTransform,
  harmlessKeys,
  indexedTransform,
  NULL_SLOT,
  perText,
  Slot,
  string,
  type ConfigOf,
  type Field,
  type IndexedTransform,
  type StructSchema,
  type Transform,
  type TransformDefinition,
} from '../../sdk/index.ts'
import { editing } from '../fields/edit.ts'
import type { NamedSlot } from '../fields/projection.ts'
import { requireStructSchema, structSchema } from '../fields/structs.ts'
import { isJavaPattern, isNonEmptyJavaPattern, notEmpty, refuse } from '../settings.ts'
import { KEY } from '../side.ts'
import { topicRule } from '../topic-rule.ts'
import { DEBEZIUM_PACKAGE, perEnvelope } from './envelope.ts'
import { adjustmentSetting, adjustName } from './name-adjustment.ts'

const keyFieldName = (defaultName: string) =>
  string({ doc: 'The name of the field that is added to the key.', default: defaultName, check: notEmpty })

const config = defineConfig({
  'topic.regex': string({
    doc: "A Java regular expression that must match the topic's whole name.",
    check: isNonEmptyJavaPattern,
  }),
  'topic.replacement': string({ doc: 'The new name, with $1 or ${name} for a group.', check: notEmpty }),
  'key.enforce.uniqueness': boolean({
    doc: 'Whether the key gets a field that tells the tables apart.',
    default: true,
  }),
  'key.field.name': keyFieldName('__dbz__sourceIdentifier'),
  'key.field.regex': string({
    doc: 'Rewrites the original topic, for that field.',
    default: null,
    check: isJavaPattern,
  }),
  'key.field.replacement': string({ doc: 'The replacement that goes with key.field.regex.', default: null }),
  'schema.name.adjustment.mode': adjustmentSetting('the new names of schemas'),
  ...harmlessKeys(['logical.table.cache.size', 'logical.destination.cache.size'], 'They size a cache.'),
})

type Config = ConfigOf<typeof config>

function renamed(original: StructSchema, name: string, fields: readonly Field[] = original.fields): StructSchema {
  return { ...structSchema(fields, original), optional: original.optional, name }
}

/** Routes the records of one original topic. */
function route(settings: Config, topic: string, identifier: string): IndexedTransform {
  const nameFor = (suffix: string): string => adjustName(`${topic}.${suffix}`, settings['schema.name.adjustment.mode'])
  const keyField: Field | null = settings['key.enforce.uniqueness']
    ? { name: settings['key.field.name'], schema: { type: 'string', optional: false } }
    : null

  const rekey = editing(KEY, {
    forSchema(from) {
      const original = requireStructSchema(from, KEY.label)
      const schema = renamed(original, nameFor('Key'), keyField ? [...original.fields, keyField] : original.fields)
      const added: NamedSlot[] = keyField ? [[keyField.name, new Slot(keyField.schema).set(identifier)]] : []
      const fieldsOf = (key: Slot): NamedSlot[] => original.fields.map(({ name }) => [name, key.field(name)])
      return {
        schema,
        project: (key, projection) => projection.struct(key, schema, [...fieldsOf(key), ...added], KEY.label),
      }
    },
    schemaless() {
      throw new BadRecordError('The key must be a struct with a schema, but it has no schema')
    },
  })
  const envelopeSchemaOf = perEnvelope((envelope) => {
    const isRow = ({ name }: Field): boolean => name === 'before' || name === 'after'
    const original = envelope.fields.find(isRow)?.schema
    const row = original?.type === 'struct' ? renamed(original, nameFor('Value')) : null
    const fields = envelope.fields.map((field) => (row && isRow(field) ? { name: field.name, schema: row } : field))
    return renamed(envelope, nameFor('Envelope'), fields)
  })

  return (record) => {
    if (record.key.isNull) KEY.replace(record, null, NULL_SLOT)
    if (!record.value.isNull) record.valueSchema = envelopeSchemaOf(record.valueSchema) ?? record.valueSchema
    record.topic = topic
    return rekey(record)
  }
}

function create(settings: Config): Transform {
  const rename = topicRule(settings['topic.regex'], settings['topic.replacement'])
  const { 'key.field.regex': keyRegex, 'key.field.replacement': keyReplacement } = settings
  const identify =
    keyRegex === null
      ? null
      : topicRule(keyRegex, keyReplacement ?? refuse('key.field.replacement', 'It must be set with key.field.regex'))
  const routeOf = perText((original) => {
    const topic = rename(original)
    return topic ? route(settings, topic, identify?.(original) ?? original) : null
  })
  return indexedTransform((record) => routeOf(record.topic)?.(record) ?? true)
}

const doc = 'Merges the topics of several tables into one, and adds the original topic to each key.'

export const logicalTableRouters: TransformDefinition<Config>[] = [
  defineTransform({ name: `${DEBEZIUM_PACKAGE}.ToLogicalTopicRouter`, doc, config, create }),
  defineTransform({
    name: `${DEBEZIUM_PACKAGE}.ByLogicalTableRouter`,
    doc,
    config: defineConfig({ ...config.settings, 'key.field.name': keyFieldName('__dbz__physicalTableIdentifier') }),
    create,
  }),
]
