import { BadRecordError, isStruct, parseJson, stringifyJson, type SchemaAndValue, type Value } from '../../sdk/index.ts'
import { BoundedCache } from '../bounded-cache.ts'
import type { ReadingRules } from './from-json.ts'
import { parseRecord, PayloadReader } from './payload-reader.ts'
import { PrefixTable } from './prefix-table.ts'
import { readSchemaNode } from './schema-node.ts'

const CLOSE_OBJECT = 0x7d
const EMPTY_ENDING = Buffer.from('null}')

interface KnownStart {
  /** An envelope's bytes up to the colon after `"payload"`. */
  readonly prefix: Buffer
  readonly reader: PayloadReader
}

function openEnvelope(json: Value): { schema: Value; payload: Value } {
  if (isStruct(json) && Object.keys(json).length === 2) {
    const { schema, payload } = json
    if (schema !== undefined && payload !== undefined) return { schema, payload }
  }
  throw new BadRecordError(
    'JsonConverter with schemas.enable requires "schema" and "payload" fields and may not contain additional fields. ' +
      'For plain JSON, set schemas.enable=false in the converter configuration.',
  )
}

/** Where the second member's value starts, in bytes that are known to start with a valid object. */
function secondValueStart(bytes: Buffer): number {
  let depth = 0
  let colons = 0
  let inString = false
  for (let at = 0; at < bytes.length; at++) {
    const character = String.fromCharCode(bytes[at] as number)
    if (character === '"') inString = !inString
    else if (character === '\\') at++
    else if (inString) continue
    else if (character === '{' || character === '[') depth++
    else if (character === '}' || character === ']') depth--
    else if (character === ':' && depth === 1 && ++colons === 2) return at + 1
  }
  return 0
}

/**
 * Reads `{"schema": …, "payload": …}`. The schema is most of a record and seldom changes, so it is parsed once, and
 * recognised by its bytes from then on.
 */
export class EnvelopeReader {
  readonly #rules: ReadingRules
  readonly #byStart: PrefixTable<KnownStart>
  readonly #bySchemaText: BoundedCache<string, PayloadReader>

  constructor(rules: ReadingRules, cacheSize: number) {
    this.#rules = rules
    this.#byStart = new PrefixTable(cacheSize)
    this.#bySchemaText = new BoundedCache(cacheSize)
  }

  read(bytes: Buffer): SchemaAndValue {
    const known = this.#byStart.find(bytes)
    if (known) {
      let end = bytes.length - 1
      while (isSpace(bytes[end])) end--
      const value = bytes[end] === CLOSE_OBJECT ? known.reader.tryRead(bytes, known.prefix.length, end) : undefined
      if (value !== undefined) return { schema: known.reader.schema, value }
    }
    const json = parseRecord(bytes, this.#rules)
    const read = this.readParsed(json)
    if (!known && isStruct(json) && Object.keys(json)[0] === 'schema') this.#learnStart(bytes)
    return read
  }

  readParsed(envelope: Value): SchemaAndValue {
    const { schema, payload } = openEnvelope(envelope)
    const reader = this.#readerFor(schema)
    return { schema: reader.schema, value: reader.fromJson(payload) }
  }

  #readerFor(node: Value): PayloadReader {
    const text = stringifyJson(node)
    let reader = this.#bySchemaText.get(text)
    if (!reader) {
      reader = new PayloadReader(node === null ? null : readSchemaNode(node, this.#rules, 'payload'), this.#rules)
      this.#bySchemaText.set(text, reader, text.length)
    }
    return reader
  }

  #learnStart(bytes: Buffer): void {
    const prefix = Buffer.from(bytes.subarray(0, secondValueStart(bytes)))
    // With a name repeated, the record's schema need not be the one in its prefix. So the prefix must stand alone.
    try {
      const { schema } = openEnvelope(parseJson(Buffer.concat([prefix, EMPTY_ENDING])))
      this.#byStart.add({ prefix, reader: this.#readerFor(schema) })
    } catch (error) {
      if (!(error instanceof BadRecordError)) throw error
    }
  }
}

export function isSpace(byte: number | undefined): boolean {
  return byte === 0x20 || byte === 0x0a || byte === 0x0d || byte === 0x09
}
