import { BadRecordError, boolean, defineConfig, defineTransform, indexedTransform } from '../sdk/index.ts'
import { refusedKeys, string, type IndexedRecord, type Slot } from '../sdk/index.ts'
import { fieldLabel, kindOf, requireStructIn } from './fields/structs.ts'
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

function nameIn(slot: Slot, label: string): string {
  const value = slot.value()
  const type = slot.schema?.type
  if (value === null) return ''
  if (typeof value === 'object') throw new BadRecordError(`${label} cannot name a topic, as it is ${kindOf(value)}`)
  const isFloat = typeof value === 'number' && !type?.startsWith('int')
  return isFloat ? floatText(value, type === 'float32' ? type : 'float64') : String(value)
}

function topicOf(record: IndexedRecord, side: Side, field: string | null, label: string): string {
  const slot = side.slotOf(record)
  return nameIn(field === null || slot.isNull ? slot : requireStructIn(slot, side.label).field(field), label)
}

export const extractTopic = Object.entries({ Key: KEY, Value: VALUE }).map(([suffix, side]) =>
  defineTransform({
    name: `io.aiven.kafka.connect.transforms.ExtractTopic$${suffix}`,
    aliases: [`io.confluent.connect.transforms.ExtractTopic$${suffix}`],
    doc: "Takes the topic's name from the record. Offsets stay under the original name.",
    config,
    create({ 'field.name': field, 'skip.missing.or.null': skips }) {
      const label = field === null ? side.label : fieldLabel(field)
      return indexedTransform((record) => {
        const topic = topicOf(record, side, field, label)
        if (topic.trim() !== '') record.topic = topic
        else if (!skips) throw new BadRecordError(`${label} names no topic: it is absent or empty`)
        return true
      })
    },
  }),
)
