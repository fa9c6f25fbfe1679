import { boolean, defineConfig, defineConverter, int, messageOf, oneOf, string } from '../../sdk/index.ts'
import type { Schema, SchemaAndValue } from '../../sdk/index.ts'
import { NOTHING } from '../nothing.ts'
import { EnvelopeReader, isSpace } from './envelope-reader.ts'
import { fromJson, type ReadingRules } from './from-json.ts'
import { parseRecord, PayloadReader } from './payload-reader.ts'
import { readSchemaNode } from './schema-node.ts'

type Read = (bytes: Buffer) => SchemaAndValue

const config = defineConfig(
  {
    'schemas.enable': boolean({
      default: true,
      importance: 'HIGH',
      doc: 'Whether each record is an envelope of `schema` and `payload`. Turn it off for plain JSON.',
    }),
    'schemas.cache.size': int({ default: 1000, min: 0, doc: 'How many schemas each thread remembers.' }),
    'schema.content': string({
      default: null,
      doc: 'One schema for every record, which then holds only its payload. It counts only with `schemas.enable`.',
    }),
    'replace.null.with.default': boolean({ default: true, doc: "Whether a null reads as its schema's default." }),
    'decimal.format': oneOf(['BASE64', 'NUMERIC'], {
      default: 'BASE64',
      importance: 'LOW',
      doc: 'Has no effect on reading, which takes both forms.',
    }),
    lenient: boolean({
      default: false,
      importance: 'LOW',
      doc: 'Whether a value that does not fit its type is altered as Java alters it (`"12"` to 0, 300 to 44), not refused.',
    }),
  },
  (settings) => {
    const content = settings['schema.content']
    try {
      if (settings['schemas.enable'] && content !== null) readSchemaContent(content, rulesOf(settings))
      return []
    } catch (error) {
      return [{ key: 'schema.content', message: `Invalid value for configuration schema.content: ${messageOf(error)}` }]
    }
  },
)

function rulesOf(settings: { 'replace.null.with.default': boolean; lenient: boolean }): ReadingRules {
  return { nullToDefault: settings['replace.null.with.default'], lenient: settings.lenient }
}

function readSchemaContent(content: string, rules: ReadingRules): Schema | null {
  const node = parseRecord(Buffer.from(content), rules)
  return node === null ? null : readSchemaNode(node, rules, 'payload')
}

function schemalessReader(rules: ReadingRules): Read {
  const read = fromJson(null, rules, 'payload')
  return (bytes) => (bytes.every(isSpace) ? NOTHING : { schema: null, value: read(parseRecord(bytes, rules)) })
}

function fixedSchemaReader(schema: Schema | null, rules: ReadingRules): Read {
  const reader = new PayloadReader(schema, rules)
  return (bytes) => ({
    schema,
    value: reader.tryRead(bytes, 0, bytes.length) ?? reader.fromJson(parseRecord(bytes, rules)),
  })
}

export const jsonConverter = defineConverter({
  name: 'org.apache.kafka.connect.json.JsonConverter',
  doc: "Reads JSON with no loss, plain or in Connect's envelope of schema and payload.",
  roles: ['key', 'value', 'header'],
  config,
  create(settings) {
    const rules = rulesOf(settings)
    const content = settings['schema.content']
    let read: Read
    if (!settings['schemas.enable']) {
      read = schemalessReader(rules)
    } else if (content !== null) {
      read = fixedSchemaReader(readSchemaContent(content, rules), rules)
    } else {
      const envelopes = new EnvelopeReader(rules, settings['schemas.cache.size'])
      read = (bytes) => envelopes.read(bytes)
    }
    return (bytes) => (bytes === null ? NOTHING : read(bytes))
  },
})
