import type { Encoded, Header, PlainRecord, Provenance, Schema, SinkRecord, Value } from '../../sdk/index.ts'
import { fromPortable, toPortable, type Portable } from './portable-value.ts'

/** The key's and the value's schema, which travel once for many records. */
interface SchemaPair {
  readonly schemas: Portable
}

type Fields = [topic: string, partition: number, timestamp: number | null, key: Value, value: Value, headers: Header[]]

const NO_SCHEMA = {}
const pairs = new WeakMap<object, WeakMap<object, SchemaPair>>()
const revivedPairs = new WeakMap<SchemaPair, readonly [Schema | null, Schema | null]>()

function pairOf({ keySchema, valueSchema }: SinkRecord): SchemaPair {
  let byKeySchema = pairs.get(valueSchema ?? NO_SCHEMA)
  if (!byKeySchema) pairs.set(valueSchema ?? NO_SCHEMA, (byKeySchema = new WeakMap()))
  let pair = byKeySchema.get(keySchema ?? NO_SCHEMA)
  if (!pair) {
    pair = { schemas: toPortable([keySchema, valueSchema] as unknown as Value) }
    byKeySchema.set(keySchema ?? NO_SCHEMA, pair)
  }
  return pair
}

/** The encoder of every sink that has none: it carries the whole record to the main thread. */
export function encodePlain(record: SinkRecord): Encoded<SchemaPair> {
  const fields = [record.topic, record.partition, record.timestamp, record.key, record.value, record.headers]
  return { target: pairOf(record), key: '', data: JSON.stringify(toPortable(fields as unknown as Value)) }
}

export function decodePlain(encoded: Encoded, { origin, offset, transaction }: Provenance): PlainRecord {
  const pair = encoded.target as SchemaPair
  let schemas = revivedPairs.get(pair)
  if (!schemas) revivedPairs.set(pair, (schemas = fromPortable(pair.schemas) as [Schema | null, Schema | null]))
  const [keySchema, valueSchema] = schemas
  const fields = fromPortable(JSON.parse(encoded.data as string) as Portable) as unknown as Fields
  const [topic, partition, timestamp, key, value, headers] = fields
  return { topic, partition, offset, origin, timestamp, key, keySchema, value, valueSchema, headers, transaction }
}
