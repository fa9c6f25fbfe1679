import { BadRecordError, isStruct, parseJson, stringifyJson } from '../../sdk/index.ts'
import type { SchemaAndValue, Slot, Struct, Value } from '../../sdk/index.ts'
import { BoundedCache } from '../bounded-cache.ts'
import type { ReadingRules } from './from-json.ts'
import { isSpace } from './indexer.ts'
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

function indexPayload({ prefix, reader }: KnownStart, bytes: Buffer, start: number, end: number): Slot | undefined {
  let last = end - 1
  while (isSpace(bytes[last])) last--
  return bytes[last] === CLOSE_OBJECT ? reader.index(bytes, start + prefix.length, last, 1) : undefined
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

  index(bytes: Buffer, start: number, end: number): Slot {
    const known = this.#byStart.find(bytes, start, end)
    const indexed = known && indexPayload(known, bytes, start, end)
    if (indexed) return indexed
    const record = bytes.subarray(start, end)
    const json = parseRecord(record, this.#rules)
    const { schema, payload } = openEnvelope(json)
    const reader = this.#readerFor(schema)
    // The first record of a schema is indexed like the rest, so that all copies of a change have one digest.
    const learnt = !known && Object.keys(json as Struct)[0] === 'schema' ? this.#learnStart(record) : undefined
    return (learnt && indexPayload(learnt, bytes, start, end)) ?? reader.adopt(payload)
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

  #learnStart(bytes: Buffer): KnownStart | undefined {
    const prefix = Buffer.from(bytes.subarray(0, secondValueStart(bytes)))
    // With a name repeated, the record's schema need not be the one in its prefix. So the prefix must stand alone.
    try {
      const { schema } = openEnvelope(parseJson(Buffer.concat([prefix, EMPTY_ENDING])))
      const known = { prefix, reader: this.#readerFor(schema) }
      this.#byStart.add(known)
      return known
    } catch (error) {
      if (!(error instanceof BadRecordError)) throw error
      return undefined
    }
  }
}
