import { parseJson } from '../json/index.ts'
import { headerText, type Header, type SchemaAndValue, type SinkRecord } from '../record.ts'
import { fieldSchema, perSchema, type StructSchema } from '../schema.ts'
import { isStruct, type Struct, type Value } from '../value.ts'
import { textOf } from './formats/message.ts'
import { debeziumPosition } from './position.ts'
import type { Operation, RowChange } from './row-change.ts'
import { rowKey } from './row-key.ts'

const OPERATIONS = new Map<Value | undefined, Operation>([
  ['c', 'create'],
  ['r', 'read'],
  ['u', 'update'],
  ['d', 'delete'],
  ['t', 'truncate'],
])

const ENVELOPE_FIELDS = new Set(['before', 'after', 'op', 'source', 'ts_ms', 'ts_us', 'ts_ns', 'transaction'])
const NO_SOURCE: Struct = {}

const HEARTBEAT_SCHEMA = 'io.debezium.connector.common.Heartbeat'

const rowSchemaOf = perSchema((envelope: StructSchema): StructSchema | null => {
  const row = fieldSchema(envelope, 'after') ?? fieldSchema(envelope, 'before')
  return row?.type === 'struct' ? row : null
})

/** The schema of the `before` and `after` in a record's value. */
export function imageSchema({ valueSchema }: Pick<SinkRecord, 'valueSchema'>): StructSchema | null {
  return valueSchema?.type === 'struct' ? rowSchemaOf(valueSchema) : null
}

export function operationOf(op: Value | undefined): Operation | undefined {
  return OPERATIONS.get(op)
}

export function isHalfOfKeyChange(operation: Operation, headers: readonly Header[]): boolean {
  if (operation !== 'create' && operation !== 'delete') return false
  const otherKey = operation === 'create' ? '__debezium.oldkey' : '__debezium.newkey'
  return headers.some((header) => header.key === otherKey)
}

function image(value: Value | undefined): Struct | null {
  return isStruct(value) ? value : null
}

class DebeziumChange implements RowChange {
  readonly operation: Operation
  readonly source: Struct
  readonly isPartial = false
  readonly #record: SinkRecord
  readonly #envelope: Struct

  constructor(operation: Operation, source: Struct, record: SinkRecord, envelope: Struct) {
    this.operation = operation
    this.source = source
    this.#record = record
    this.#envelope = envelope
  }

  get table(): string | null {
    return textOf(this.source.table ?? this.source.collection)
  }

  get namespace(): string | null {
    return textOf(this.source.schema)
  }

  get database(): string | null {
    return textOf(this.source.db)
  }

  get server(): string | null {
    return textOf(this.source.name)
  }

  get key(): SchemaAndValue {
    return rowKey(this.#record)
  }

  get position(): bigint | null {
    return debeziumPosition(this.source)
  }

  get formerKey(): SchemaAndValue | null {
    const header = this.operation === 'create' ? headerText(this.#record.headers, '__debezium.oldkey') : undefined
    if (header === undefined) return null
    try {
      return { schema: this.key.schema, value: parseJson(header) }
    } catch {
      // A header converter other than the default may have written it. The halves then pair by their position.
      return null
    }
  }

  get before(): Struct | null {
    return image(this.#envelope.before)
  }

  get after(): Struct | null {
    return image(this.#envelope.after)
  }

  get rowSchema(): StructSchema | null {
    return imageSchema(this.#record)
  }

  get isKeyChange(): boolean {
    return isHalfOfKeyChange(this.operation, this.#record.headers)
  }
}

/** Whether a value has nothing but an envelope's fields. A row of an audit table may have those among others. */
export function isBareEnvelope(value: Struct): boolean {
  if (value.op === undefined || !(isStruct(value.after) || isStruct(value.before))) return false
  return !isStruct(value.source) && Object.keys(value).every((name) => ENVELOPE_FIELDS.has(name))
}

/**
 * Recognises an envelope by its shape, since routers rename its schema and JSON may come with none.
 *
 * @param mayLackSource Flink and others write the envelope with no `source`.
 */
export function readDebeziumChange(record: SinkRecord, mayLackSource = false): RowChange | null {
  const envelope = record.value
  if (!isStruct(envelope)) return null
  const operation = operationOf(envelope.op)
  if (operation === undefined) return null
  const source = envelope.source ?? (mayLackSource ? NO_SOURCE : null)
  if (!isStruct(source)) return null
  const isEnvelope =
    operation === 'truncate' ? mayLackSource || 'table' in source : 'after' in envelope || 'before' in envelope
  return isEnvelope ? new DebeziumChange(operation, source, record, envelope) : null
}

export function isDebeziumNotice({ value, valueSchema, key }: SinkRecord): boolean {
  if (!isStruct(value)) return false
  if (value.op === 'm') return isStruct(value.source) && isStruct(value.message)
  if (value.status === 'BEGIN' || value.status === 'END') return 'event_count' in value && 'data_collections' in value
  if ('ddl' in value) return isStruct(value.source) && 'databaseName' in value
  if (!('ts_ms' in value)) return false
  return valueSchema?.name === HEARTBEAT_SCHEMA || (isStruct(key) && 'serverName' in key && hasOneField(value))
}

function hasOneField(struct: Struct): boolean {
  return Object.keys(struct).length === 1
}
