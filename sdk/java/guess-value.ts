import { isDeepStrictEqual } from 'node:util'
import { MIXED_SCHEMA } from '../json/index.ts'
import type { SchemaAndValue } from '../record.ts'
import type { Schema } from '../schema.ts'
import { isList, isMap, type Value } from '../value.ts'
import { guessScalar, guessTemporal, NUMBER_SCHEMAS, STRING } from './guess-scalar.ts'

const MAX_DEPTH = 100
const MAY_BE_TYPED = /^\s*[-+\d[{tfn]/

const BLANKS = /\s*/y
const QUOTE_OR_ESCAPE = /["\\]/g
/** A time holds colons, which otherwise end a word. */
const WORD = /(?:\d{4}-\d\d-\d\dT)?\d\d\\?:\d\d\\?:\d\d\.\d{3}Z|[^\s[\]{}:,"]+/y

function commonSchema(one: Schema, other: Schema): Schema {
  const ranks = [NUMBER_SCHEMAS.indexOf(one), NUMBER_SCHEMAS.indexOf(other)]
  if (!ranks.includes(-1)) return NUMBER_SCHEMAS[Math.max(...ranks)] ?? MIXED_SCHEMA
  return one === other || isDeepStrictEqual(one, other) ? one : MIXED_SCHEMA
}

/** With no schema, a whole number is a `bigint`. */
function schemaless(schema: Schema, value: Value): Value {
  if (schema.type === 'array' && isList(value)) return value.map((item) => schemaless(schema.items, item))
  if (schema.type === 'map' && isMap(value)) {
    return new Map([...value].map(([key, item]) => [schemaless(schema.keys, key), schemaless(schema.values, item)]))
  }
  return typeof value === 'number' && schema.type.startsWith('int') ? BigInt(value) : value
}

function widened({ schema, value }: SchemaAndValue, common: Schema): Value {
  if (schema === common || !schema) return value
  if (common === MIXED_SCHEMA) return schemaless(schema, value)
  if (!NUMBER_SCHEMAS.includes(schema)) return value
  if (common.type === 'int64') return BigInt(value as number)
  return common.type === 'float32' ? Math.fround(Number(value)) : Number(value)
}

/** `undefined` if a null stands among items of one type, as that type would not be optional. */
function aligned(items: readonly SchemaAndValue[]): { schema: Schema; values: Value[] } | undefined {
  const schemas = items.flatMap((item) => item.schema ?? [])
  const schema = schemas.length === 0 ? MIXED_SCHEMA : schemas.reduce(commonSchema)
  if (schema !== MIXED_SCHEMA && schemas.length < items.length) return undefined
  return { schema, values: items.map((item) => widened(item, schema)) }
}

/** Reads lists and maps. Each method gives `undefined` where the text turns out to be neither. */
class CollectionReader {
  readonly #text: string
  #at = 0

  constructor(text: string) {
    this.#text = text
  }

  whole(): SchemaAndValue | undefined {
    const collection = this.#item(0)
    return this.#at === this.#text.length ? collection : undefined
  }

  #take(sticky: RegExp): string {
    sticky.lastIndex = this.#at
    const token = sticky.exec(this.#text)?.[0] ?? ''
    this.#at += token.length
    return token
  }

  #eat(char: string): boolean {
    this.#take(BLANKS)
    const found = this.#text[this.#at] === char
    if (found) this.#at++
    return found
  }

  #item(depth: number): SchemaAndValue | undefined {
    if (depth > MAX_DEPTH) return undefined
    if (this.#eat('[')) return this.#list(depth + 1)
    if (this.#eat('{')) return this.#map(depth + 1)
    return this.#eat('"') ? this.#quoted() : guessScalar(this.#take(WORD))
  }

  /** Backslashes stay in the text, as in Java. */
  #quoted(): SchemaAndValue | undefined {
    QUOTE_OR_ESCAPE.lastIndex = this.#at
    let end = QUOTE_OR_ESCAPE.exec(this.#text)
    for (; end?.[0] === '\\'; end = QUOTE_OR_ESCAPE.exec(this.#text)) QUOTE_OR_ESCAPE.lastIndex++
    if (!end) return undefined
    const content = this.#text.slice(this.#at, end.index)
    this.#at = end.index + 1
    return guessTemporal(content) ?? { schema: STRING, value: content }
  }

  #list(depth: number): SchemaAndValue | undefined {
    const items: SchemaAndValue[] = []
    for (let mayGoOn = true; !this.#eat(']'); mayGoOn = this.#eat(',')) {
      const item = mayGoOn ? this.#item(depth) : undefined
      if (!item) return undefined
      items.push(item)
    }
    const list = aligned(items)
    return list && { schema: { type: 'array', optional: false, items: list.schema }, value: list.values }
  }

  #map(depth: number): SchemaAndValue | undefined {
    const keyItems: SchemaAndValue[] = []
    const valueItems: SchemaAndValue[] = []
    for (; !this.#eat('}'); this.#eat(',')) {
      const key = this.#item(depth)
      const value = key?.schema && this.#eat(':') ? this.#item(depth) : undefined
      if (!key || !value) return undefined
      keyItems.push(key)
      valueItems.push(value)
    }
    const [keys, values] = [aligned(keyItems), aligned(valueItems)]
    if (!keys || !values) return undefined
    return {
      schema: { type: 'map', optional: false, keys: keys.schema, values: values.schema },
      value: new Map(keys.values.map((key, index) => [key, values.values[index] ?? null])),
    }
  }
}

/**
 * Guesses the type of a header's text, as Connect's `Values.parseString` does: a boolean, the narrowest number, an ISO
 * date or time, a list, a map, or else a string. It never throws.
 *
 * Java stops at the end of the first value, and so reads `7::42` as 7. Here a text with anything left over is a string.
 */
export function guessValue(text: string): SchemaAndValue {
  if (!MAY_BE_TYPED.test(text)) return { schema: STRING, value: text }
  const trimmed = text.trim()
  const isCollection = trimmed.startsWith('[') || trimmed.startsWith('{')
  return (
    (isCollection ? new CollectionReader(trimmed).whole() : guessScalar(trimmed)) ?? { schema: STRING, value: text }
  )
}
