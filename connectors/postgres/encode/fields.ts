// The named values that a record offers: those of its row, and those that may serve as its key.
import {
  fieldSchema,
  isStruct,
  Slot,
  type IndexedRecord,
  routerField,
  rowKey,
  type Schema,
  type StructSchema,
  type Value,
} from '../../../sdk/index.ts'
import type { Options } from '../options.ts'

export interface Field {
  readonly name: string
  readonly schema: Schema | null
  /** Absent for a field of the row itself. */
  readonly read?: (record: IndexedRecord) => Slot
}

export function readField(field: Field, row: Slot | null, record: IndexedRecord): Value {
  return (field.read ? field.read(record) : row?.field(field.name))?.value() ?? null
}

function computed(valueOf: (record: IndexedRecord) => Value): (record: IndexedRecord) => Slot {
  const slot = new Slot(null)
  return (record) => slot.set(valueOf(record))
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

export function rowFields(row: Slot, schema: StructSchema | null, { timestampFields }: Options): Field[] {
  const fields: readonly Field[] =
    schema?.fields ?? Object.keys(row.value() ?? {}).map((name) => ({ name, schema: null }))
  return fields.map((field) => {
    const timestamp = timestampFields.get(field.name)
    return timestamp === undefined ? field : { name: field.name, schema: asTimestamp(field.schema, timestamp) }
  })
}

/** The fields of a key that is a struct. */
export function keyFields(record: IndexedRecord): Field[] {
  const { schema, value } = rowKey(record.build())
  if (!isStruct(value)) return []
  return Object.keys(value).map((name) => ({
    name,
    schema: schema?.type === 'struct' ? (fieldSchema(schema, name) ?? null) : null,
    read: ({ key }) => key.field(name),
  }))
}

/** The field that a Debezium topic router has added to the key, to tell the rows of several shards apart. */
export function shardField(record: IndexedRecord): Field | undefined {
  const name = routerField(record.build())
  if (name === undefined) return undefined
  return { name, schema: { type: 'string', optional: false }, read: ({ key }) => key.field(name) }
}

/** A key that is one bare value, under the name given. */
export function bareKeyField({ key, keySchema }: IndexedRecord, name: string): Field | undefined {
  return key.isNull || key.isStruct ? undefined : { name, schema: keySchema, read: (record) => record.key }
}

export function coordinateFields(names: readonly string[]): Field[] {
  const [topic = '__connect_topic', partition = '__connect_partition', offset = '__connect_offset'] = names
  return [
    { name: topic, schema: { type: 'string', optional: false }, read: computed((record) => record.topic) },
    { name: partition, schema: { type: 'int32', optional: false }, read: computed((record) => record.partition) },
    { name: offset, schema: { type: 'int64', optional: false }, read: computed((record) => record.offset) },
  ]
}

/** A header's type is guessed from each value, so its schema says nothing about the next record. */
export function headerFields({ headers }: IndexedRecord): Field[] {
  return [...new Set(headers.map((header) => header.key))].map((name) => ({
    name,
    schema: null,
    read: computed((record) => {
      const value = record.headers.findLast((header) => header.key === name)?.value ?? null
      return Number.isInteger(value) ? BigInt(value as number) : value
    }),
  }))
}

/** Equal, by `===`, for records whose keys offer the same fields. */
export function keySignature(record: IndexedRecord, { keyMode }: Options): unknown {
  if (keyMode === 'record_header') return JSON.stringify(record.headers.map((header) => header.key))
  const { key, keySchema } = record
  if (key.isNull) return null
  return keySchema ?? (key.isStruct ? namesText(key.names) : typeof key.value())
}

const namesTexts = new WeakMap<readonly string[], string>()

/** Equal for equal lists. Records with the same fields mostly bring the same list. */
export function namesText(names: readonly string[]): string {
  let text = namesTexts.get(names)
  if (text === undefined) namesTexts.set(names, (text = `${names.length} ${names.join('\0')}`))
  return text
}
