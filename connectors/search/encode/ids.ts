import { createHash } from 'node:crypto'
import { BadRecordError, fieldSchema, getField, isList, isMap, isStruct, readableText } from '../../../sdk/index.ts'
import type { Schema, SchemaAndValue, SinkRecord, Struct, Value } from '../../../sdk/index.ts'
import type { Routing } from '../options.ts'

const MAX_ID_BYTES = 512

/** The server refuses a whole request for one id that is too long. */
export function fitId(id: string): string {
  if (id === '') throw new BadRecordError("The document's id would be empty")
  const fits = id.length * 3 <= MAX_ID_BYTES || Buffer.byteLength(id) <= MAX_ID_BYTES
  return fits ? id : `sha256:${createHash('sha256').update(id).digest('hex')}`
}

/** One part is its own id. Several are joined by `|`, with a backslash before each `|` and `\` in them; null is `\N`. */
export function joinId(parts: readonly (string | null)[]): string {
  const [only = null] = parts
  if (parts.length > 1) return fitId(parts.map((part) => part?.replace(/[\\|]/g, '\\$&') ?? '\\N').join('|'))
  if (only === null) throw new BadRecordError("The document's id would be null")
  return fitId(only)
}

export function coordinatesId({ origin, offset }: SinkRecord, topic = origin.topic): string {
  return fitId(`${topic}+${origin.partition}+${offset}`)
}

export function fieldText(row: Struct, schema: Schema | null, name: string): string | null {
  const value = getField(row, name) ?? null
  if (value === null) return null
  return readableText(value, (schema?.type === 'struct' ? fieldSchema(schema, name) : null) ?? null)
}

/** Fields come in their schema's order. With no schema they are sorted, as JSON keeps no order. */
export function keyId({ value, schema }: SchemaAndValue): string {
  if (!isStruct(value)) return fitId(readableText(value, schema))
  const names = schema?.type === 'struct' ? schema.fields.map((field) => field.name) : Object.keys(value).sort()
  return joinId(names.map((name) => fieldText(value, schema, name)))
}

function at(value: Value | undefined, path: readonly string[]): Value | undefined {
  return path.reduce<Value | undefined>((part, step) => {
    if (isStruct(part)) return getField(part, step)
    return isMap(part) ? part.get(step) : isList(part) ? part[Number(step)] : undefined
  }, value)
}

/** A field that the row lacks, as a tombstone does, is looked for in the key. Empty if neither has it. */
export function routingIn({ from, path }: Routing, key: Value, row: Value): string {
  const value = from === 'key' ? key : (at(row, path) ?? (path.length > 0 ? at(key, path) : null) ?? null)
  return value === null ? '' : readableText(value, null)
}

export function routingOf(routing: Routing | null, key: Value, row: Value): string | undefined {
  if (routing === null) return undefined
  const text = routingIn(routing, key, row)
  if (text !== '') return text
  const { from, path } = routing
  throw new BadRecordError(`The record has no ${path.length > 0 ? path.join('/') : from} to route its document by`)
}
