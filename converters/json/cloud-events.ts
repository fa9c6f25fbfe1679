import {
  defineConfig,
  defineConverter,
  harmlessKeys,
  isStruct,
  perSchema,
  perText,
  refusedKeys,
} from '../../sdk/index.ts'
import type { Schema, Struct, StructSchema, Value } from '../../sdk/index.ts'
import { NOTHING } from '../nothing.ts'
import { EnvelopeReader } from './envelope-reader.ts'
import { parseRecord } from './payload-reader.ts'

const RULES = { nullToDefault: false, lenient: false }
const CACHED_SCHEMAS = 1000

function attributeType(value: Value): 'int64' | 'boolean' | 'string' {
  return typeof value === 'bigint' ? 'int64' : typeof value === 'boolean' ? 'boolean' : 'string'
}

/** Gives events with the same data and the same attributes one schema object. */
const eventSchemaOf = perSchema((data: Schema) =>
  perText(
    (_, event: Struct): StructSchema => ({
      type: 'struct',
      optional: false,
      fields: Object.entries(event).map(([name, value]) => ({
        name,
        schema: name === 'data' ? data : { type: attributeType(value), optional: true },
      })),
    }),
    100,
  ),
)

export const cloudEventsConverter = defineConverter({
  name: 'io.debezium.converters.CloudEventsConverter',
  doc: 'Reads CloudEvents in JSON, and their data by the schema that comes with it, if one does.',
  roles: ['value'],
  config: defineConfig({
    ...refusedKeys(['serializer.type', 'data.serializer.type'], 'Have the source write JSON.', 'json'),
    ...harmlessKeys(
      ['json.', 'metadata.source', 'extension.attributes.enable', 'opentelemetry.tracing.attributes.enable', 'schema.'],
      'They say how events are written, which each event shows.',
    ),
  }),
  create() {
    const envelopes = new EnvelopeReader(RULES, CACHED_SCHEMAS)
    return (bytes) => {
      if (bytes === null) return NOTHING
      const event = parseRecord(bytes, RULES)
      if (!isStruct(event) || !isStruct(event.data) || !('schema' in event.data && 'payload' in event.data)) {
        return { schema: null, value: event }
      }
      const { schema, value: data } = envelopes.readParsed(event.data)
      const attributes = Object.entries(event).map(([name, value]) => `${name}\0${attributeType(value)}`)
      return { schema: schema && eventSchemaOf(schema)(attributes.join('\0'), event), value: { ...event, data } }
    }
  },
})
