import { BadRecordError, boolean, defineConfig, defineTransform, getField, refusedKeys, string } from '../sdk/index.ts'
import type { SinkRecord, Value } from '../sdk/index.ts'
import { fieldLabel, kindOf, requireStruct } from './fields/structs.ts'
import { floatText } from './java-numbers.ts'
import { KEY, VALUE, type Side } from './side.ts'

const config = defineConfig({
  'field.name': string({
    doc: "The field that holds the topic's name. Unless it is set, the whole key or value does.",
    default: null,
    aliases: ['field'],
  }),
  'skip.missing.or.null': boolean({
    doc: 'Whether a record with no such name keeps its topic. If not, it is a bad record.',
    default: false,
  }),
  ...refusedKeys(['field.format'], 'Lift a nested field with the Flatten transform first.', 'PLAIN'),
})

function nameIn(value: Value, type: string | undefined, label: string): string {
  if (value === null) return ''
  if (typeof value === 'object') throw new BadRecordError(`${label} cannot name a topic, as it is ${kindOf(value)}`)
  const isFloat = typeof value === 'number' && !type?.startsWith('int')
  return isFloat ? floatText(value, type === 'float32' ? type : 'float64') : String(value)
}

function topicOf(record: SinkRecord, side: Side, field: string | null): string {
  const [schema, value] = [side.schemaOf(record), side.valueOf(record)]
  if (field === null || value === null) return nameIn(value, schema?.type, side.label)
  const type = schema?.type === 'struct' ? schema.fields.find(({ name }) => name === field)?.schema.type : undefined
  return nameIn(getField(requireStruct(value, side.label), field) ?? null, type, fieldLabel(field))
}

export const extractTopic = Object.entries({ Key: KEY, Value: VALUE }).map(([suffix, side]) =>
  defineTransform({
    name: `io.aiven.kafka.connect.transforms.ExtractTopic$${suffix}`,
    aliases: [`io.confluent.connect.transforms.ExtractTopic$${suffix}`],
    doc: "Takes the topic's name from the record. Offsets stay under the original name.",
    config,
    create:
      ({ 'field.name': field, 'skip.missing.or.null': skips }) =>
      (record) => {
        const topic = topicOf(record, side, field)
        if (topic.trim() !== '') return { ...record, topic }
        if (skips) return record
        throw new BadRecordError(
          `${field === null ? side.label : fieldLabel(field)} names no topic: it is absent or empty`,
        )
      },
  }),
)
