import { defineConfig, LogicalName, string, type Schema, type Setting } from '../sdk/index.ts'
import { editing } from './fields/edit.ts'
import { fieldPath } from './fields/path.ts'
import { structEditFor, type Addition } from './fields/struct-edit.ts'
import { fieldSyntax, nullToDefault } from './settings.ts'
import { defineForKeyAndValue } from './side.ts'

/** In the order that the fields are added. */
const FIELD_KEYS = ['topic.field', 'partition.field', 'offset.field', 'timestamp.field', 'static.field'] as const

const TEXT: Schema = { type: 'string', optional: true }

function fieldFor(content: string): Setting<string | null> {
  return string({ doc: `The field for ${content}. It is optional, unless the name ends in "!".`, default: null })
}

function additions(staticValue: string): Record<(typeof FIELD_KEYS)[number], Addition> {
  return {
    'topic.field': { schema: TEXT, value: (record) => record.topic },
    'partition.field': {
      schema: { type: 'int32', optional: true },
      value: (record) => record.partition,
      schemaless: (record) => BigInt(record.partition),
    },
    'offset.field': { schema: { type: 'int64', optional: true }, value: (record) => record.offset },
    'timestamp.field': {
      schema: { type: 'int64', optional: true, name: LogicalName.timestamp, version: 1 },
      value: ({ timestamp }) => (timestamp === null ? null : BigInt(timestamp)),
    },
    'static.field': { schema: TEXT, value: () => staticValue },
  }
}

export const insertField = defineForKeyAndValue({
  name: 'InsertField',
  doc: "Adds fields that hold the record's topic, partition, offset or timestamp, or a fixed text.",
  config: defineConfig(
    {
      'topic.field': fieldFor('the topic'),
      'partition.field': fieldFor('the partition'),
      'offset.field': fieldFor('the offset'),
      'timestamp.field': fieldFor('the timestamp'),
      'static.field': fieldFor('static.value'),
      'static.value': string({ doc: 'The fixed text.', default: '' }),
      ...nullToDefault,
      ...fieldSyntax,
    },
    (config, raw) => {
      if (FIELD_KEYS.every((key) => config[key] === null)) {
        return [{ key: 'static.field', message: `At least one of ${FIELD_KEYS.join(', ')} must be set.` }]
      }
      const lacksValue = config['static.field'] !== null && !Object.hasOwn(raw, 'static.value')
      return lacksValue ? [{ key: 'static.value', message: 'static.field is set, but static.value is not.' }] : []
    },
  ),
  create(config, side) {
    const edit = structEditFor(side, config, 'required')
    const available = additions(config['static.value'])
    for (const key of FIELD_KEYS) {
      const name = config[key]
      if (name === null) continue
      const schema = { ...available[key].schema, optional: !name.endsWith('!') }
      edit.add(fieldPath(name.replace(/[!?]$/, ''), config, key), { ...available[key], schema })
    }
    return editing(side, edit)
  },
})
