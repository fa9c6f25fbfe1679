// Records as converters give them, for tests that call the sink with no Kafka.
import { MIN_GUESSED_ROWS } from '../../../connectors/postgres/write/set-statements.ts'
import {
  perSchema,
  type Schema,
  type SinkRecord,
  type Struct,
  type StructSchema,
  type Value,
} from '../../../sdk/index.ts'
import { testRecord } from '../../../sdk/testing/index.ts'

export const schema = (type: string, name?: string, more: object = {}) =>
  ({ type, optional: true, ...(name && { name }), ...more }) as Schema

export const debezium = (type: string, name: string, more: object = {}) => schema(type, `io.debezium.${name}`, more)

export const [int32, int64, text, bytes] = ['int32', 'int64', 'string', 'bytes'].map((type) => schema(type)) as Schema[]

export const arrayOf = (items: Schema) => schema('array', undefined, { items })

export const decimal = (precision: number, scale: number) =>
  schema('bytes', 'org.apache.kafka.connect.data.Decimal', {
    parameters: { scale: String(scale), 'connect.decimal.precision': String(precision) },
  })

export const struct = (fields: Record<string, Schema>, name?: string) =>
  schema('struct', name, { fields: Object.entries(fields).map(([name, schema]) => ({ name, schema })) }) as StructSchema

const envelopeOf = perSchema((row: StructSchema) => struct({ before: row, after: row }))

export function plain(topic: string, value: Value, more: Partial<SinkRecord> = {}) {
  return testRecord({ topic, value, ...more })
}

/** Change events of one source table. With `null` for its fields, they have no schema. */
export function sourceTable(
  table: string,
  fields: Record<string, Schema> | null,
  keyNames = ['id'],
  origin: Struct = {},
) {
  const rowSchema = fields && struct(fields)
  const source = { connector: 'postgresql', name: 'shop', db: 'shop', schema: 'public', table, ...origin }
  const keySchema =
    fields && keyNames.length > 0 ? struct(Object.fromEntries(keyNames.map((name) => [name, fields[name]]))) : null
  const full = (row: Struct | null) =>
    row && fields ? Object.fromEntries(Object.keys(fields).map((name) => [name, row[name] ?? null])) : row
  const event = (op: string, before: Struct | null, after: Struct | null, header?: string) => {
    const row = after ?? before
    return testRecord({
      topic: `shop.${source.schema}.${table}`,
      key: row && keyNames.length > 0 ? Object.fromEntries(keyNames.map((name) => [name, row[name]])) : null,
      keySchema,
      value: { before: full(before), after: full(after), source, op },
      valueSchema: rowSchema && envelopeOf(rowSchema),
      headers: header ? [{ key: header, schema: null, value: '{}' }] : [],
    })
  }
  return {
    create: (row: Struct) => event('c', null, row),
    read: (row: Struct) => event('r', null, row),
    update: (row: Struct, before: Struct | null = null) => event('u', before, row),
    delete: (before: Struct) => event('d', before, null),
    truncate: () => event('t', null, null),
    changeKey: (before: Struct, after: Struct) => [
      event('d', before, null, '__debezium.newkey'),
      event('c', null, after, '__debezium.oldkey'),
    ],
  }
}

/** Enough rows of one table for a batch to try COPY, or a bare UPDATE. */
export const MANY = MIN_GUESSED_ROWS + 10

export const range = (count: number, from = 1) => Array.from({ length: count }, (_, index) => from + index)
