import {
  boolean,
  defineConfig,
  defineConverter,
  indexedConverter,
  int,
  messageOf,
  NULL_SLOT,
  oneOf,
  perText,
  string,
} from '../../sdk/index.ts'
import type { Indexer, Schema, Slot } from '../../sdk/index.ts'
import { EnvelopeReader } from './envelope-reader.ts'
import type { ReadingRules } from './from-json.ts'
import { isSpace } from './indexer.ts'
import { parseRecord, PayloadReader } from './payload-reader.ts'
import { readSchemaNode } from './schema-node.ts'

const MAX_SCHEMALESS_TOPICS = 2000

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
      doc: 'Whether records are altered as Java alters them, instead of being refused: a value is made to fit its type (`"12"` to 0, 300 to 44), a long number with no schema is rounded, and a property that the schema does not list is dropped.',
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

function indexWhole(reader: PayloadReader, bytes: Buffer, start: number, end: number, rules: ReadingRules): Slot {
  return reader.index(bytes, start, end, 0) ?? reader.adopt(parseRecord(bytes.subarray(start, end), rules))
}

/** Each topic has a shape of its own, which grows by the fields that its records bring. */
function schemalessIndexer(rules: ReadingRules): Indexer {
  const readerOf = perText(() => new PayloadReader(null, rules), MAX_SCHEMALESS_TOPICS)
  return (bytes, start, end, topic) => {
    const isBlank = start === end || (isSpace(bytes[start]) && bytes.subarray(start, end).every(isSpace))
    return isBlank ? NULL_SLOT : indexWhole(readerOf(topic), bytes, start, end, rules)
  }
}

export const jsonConverter = defineConverter({
  name: 'org.apache.kafka.connect.json.JsonConverter',
  doc: "Reads JSON with no loss, plain or in Connect's envelope of schema and payload.",
  roles: ['key', 'value', 'header'],
  config,
  create(settings) {
    const rules = rulesOf(settings)
    const content = settings['schema.content']
    if (!settings['schemas.enable']) return indexedConverter(schemalessIndexer(rules))
    if (content !== null) {
      const reader = new PayloadReader(readSchemaContent(content, rules), rules)
      return indexedConverter((bytes, start, end) => indexWhole(reader, bytes, start, end, rules))
    }
    const envelopes = new EnvelopeReader(rules, settings['schemas.cache.size'])
    return indexedConverter((bytes, start, end) => envelopes.index(bytes, start, end))
  },
})
