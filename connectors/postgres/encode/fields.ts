// The named values that a record offers: those of its row, and those that may serve as its key.
import {
  fieldSchema,
  getField,
  isStruct,
  routerField,
  rowKey,
  type Schema,
  type SinkRecord,
  type Struct,
  type StructSchema,
  type Value,
} from '../../../sdk/index.ts'
import type { Options } from '../options.ts'

export interface Field {
  readonly name: string
  readonly schema: Schema | null
  /** Absent for a field of the row itself. */
  readonly read?: (record: SinkRecord) => Value
}

export function readField(field: Field, row: Struct, record: SinkRecord): Value {
  return field.read ? field.read(record) : (getField(row, field.name) ?? null)
}

function isListed(list: readonly string[], topic: string, name: string): boolean {
  return list.includes(name) || list.includes(`${topic}:${name}`)
}

/** Whether the include and exclude lists let a field through. A list that names only other topics has no say. */
export function isWanted(name: string, topic: string, { includedFields, excludedFields }: Options): boolean {
  const hasSay = includedFields.some((entry) => !entry.includes(':') || entry.startsWith(`${topic}:`))
  return (!hasSay || isListed(includedFields, topic, name)) && !isListed(excludedFields, topic, name)
}

function asTimestamp(schema: Schema | null, name: string): Schema {
  if (schema?.type === 'string') return { ...schema, name: 'io.debezium.time.ZonedTimestamp' }
  return { type: 'int64', optional: schema?.optional ?? true, name }
}

export function rowFields(row: Struct, schema: StructSchema | null, { timestampFields }: Options): Field[] {
  const fields: readonly Field[] = schema?.fields ?? Object.keys(row).map((name) => ({ name, schema: null }))
  return fields.map((field) => {
    const timestamp = timestampFields.get(field.name)
    return timestamp === undefined ? field : { name: field.name, schema: asTimestamp(field.schema, timestamp) }
  })
}

/** The fields of a key that is a struct. */
export function keyFields(record: SinkRecord): Field[] {
  const { schema, value } = rowKey(record)
  if (!isStruct(value)) return []
  return Object.keys(value).map((name) => ({
    name,
    schema: schema?.type === 'struct' ? (fieldSchema(schema, name) ?? null) : null,
    read: ({ key }) => (isStruct(key) ? (getField(key, name) ?? null) : null),
  }))
}

/** The field that a Debezium topic router has added to the key, to tell the rows of several shards apart. */
export function shardField(record: SinkRecord): Field | undefined {
  const name = routerField(record)
  if (name === undefined) return undefined
  const read: Field['read'] = ({ key }) => (isStruct(key) ? (getField(key, name) ?? null) : null)
  return { name, schema: { type: 'string', optional: false }, read }
}

/** A key that is one bare value, under the name given. */
export function bareKeyField({ key, keySchema }: SinkRecord, name: string): Field | undefined {
  return key === null || isStruct(key) ? undefined : { name, schema: keySchema, read: (record) => record.key }
}

export function coordinateFields(names: readonly string[]): Field[] {
  const [topic = '__connect_topic', partition = '__connect_partition', offset = '__connect_offset'] = names
  return [
    { name: topic, schema: { type: 'string', optional: false }, read: (record) => record.topic },
    { name: partition, schema: { type: 'int32', optional: false }, read: (record) => record.partition },
    { name: offset, schema: { type: 'int64', optional: false }, read: (record) => record.offset },
  ]
}

/** A header's type is guessed from each value, so its schema says nothing about the next record. */
export function headerFields({ headers }: SinkRecord): Field[] {
  return [...new Set(headers.map((header) => header.key))].map((name) => ({
    name,
    schema: null,
    read: (record) => {
      const value = record.headers.findLast((header) => header.key === name)?.value ?? null
      return Number.isInteger(value) ? BigInt(value as number) : value
    },
  }))
}

/** Equal, by `===`, for records whose keys offer the same fields. */
export function keySignature(record: SinkRecord, { keyMode }: Options): unknown {
  if (keyMode === 'record_header') return JSON.stringify(record.headers.map((header) => header.key))
  const key = record.key
  if (key === null) return null
  return record.keySchema ?? (isStruct(key) ? JSON.stringify(Object.keys(key)) : typeof key)
}
