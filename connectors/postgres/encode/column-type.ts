// The column that is created for a field.
import { Decimal, isList, isMap, isProtobufUnsigned64, isStruct, logicalType, LogicalName } from '../../../sdk/index.ts'
import type { Schema, SchemaType, Value } from '../../../sdk/index.ts'
import { MAX_NUMERIC_PRECISION, sqlType, type SqlType } from '../sql-type.ts'

export interface TypeRules {
  readonly knowsDebezium: boolean
  /** Debezium's name for the source, such as `mysql`. */
  readonly connector: string | null
}

const BY_SCHEMA_TYPE: Readonly<Record<SchemaType, string>> = {
  int8: 'int2',
  int16: 'int2',
  int32: 'int4',
  int64: 'int8',
  float32: 'float4',
  float64: 'float8',
  boolean: 'bool',
  string: 'text',
  bytes: 'bytea',
  array: 'jsonb',
  map: 'jsonb',
  struct: 'jsonb',
}

const BY_SCHEMA_NAME = new Map<string | undefined, string>([
  ['io.debezium.time.Year', 'int2'],
  ['io.debezium.data.Uuid', 'uuid'],
  ['io.debezium.data.Xml', 'xml'],
  ['io.debezium.data.Ltree', 'ltree'],
  ['io.debezium.data.Tsvector', 'tsvector'],
  ['io.debezium.data.geometry.Geometry', 'geometry'],
  ['io.debezium.data.geometry.Geography', 'geography'],
  ['io.debezium.data.geometry.Point', 'point'],
  ['io.debezium.data.geometry.Circle', 'circle'],
  ['io.debezium.data.geometry.Line', 'line'],
  ['io.debezium.data.DoubleVector', 'vector'],
  ['io.debezium.data.SparseDoubleVector', 'sparsevec'],
  ['io.debezium.data.SparseVector', 'sparsevec'],
])

/** Built-in types that a Postgres source sends as something plainer, and names only if it propagates column types. */
const POSTGRES_SOURCE_TYPES = new Set(
  `inet cidr macaddr macaddr8 int4range int8range numrange tsrange tstzrange daterange jsonb
   box lseg path polygon`.split(/\s+/),
)

const MAX_CHARACTERS = 10_485_760
const MAX_BITS = MAX_CHARACTERS * 8

export function numeric(precision: number, scale: number): SqlType {
  const fits = precision >= 1 && precision <= MAX_NUMERIC_PRECISION && scale >= 0 && scale <= precision
  return fits ? sqlType('numeric', precision, scale) : sqlType('numeric')
}

export function varchar(length: number): SqlType {
  return length >= 1 && length <= MAX_CHARACTERS ? sqlType('varchar', length) : sqlType('varchar')
}

/** MySQL's largest integers, which Debezium sends as an int64 that may have wrapped around. */
export function isUnsigned64(schema: Schema | null): boolean {
  const type = schema?.parameters?.['__debezium.source.column.type'] ?? ''
  return schema?.type === 'int64' && /^BIGINT UNSIGNED/i.test(type)
}

/** What `column.propagate.source.type` tells, where the schema alone would give a looser type. */
function propagatedType(schema: Schema, { connector }: TypeRules): SqlType | undefined {
  const parameter = (name: string): string | undefined => schema.parameters?.[`__debezium.source.column.${name}`]
  const name = parameter('type')?.toLowerCase()
  if (name === undefined) return undefined
  if (isUnsigned64(schema)) return sqlType('numeric', 20, 0)
  if (connector === 'postgresql' && name === '_jsonb' && schema.type === 'array')
    return { ...sqlType('jsonb'), isArray: true }
  if (connector === 'postgresql' && POSTGRES_SOURCE_TYPES.has(name)) return sqlType(name)
  if (schema.type !== 'string' || schema.name !== undefined) return undefined
  const length = Number(parameter('length'))
  if (/^n?varchar2?$/.test(name)) return varchar(length)
  if (/^(numeric|decimal|number)$/.test(name)) return numeric(length, Number(parameter('scale')))
  return /^(bytea|(var)?binary|(tiny|medium|long)?blob|raw)$/.test(name) ? sqlType('bytea') : undefined
}

function logicalColumn(schema: Schema, { connector }: TypeRules): SqlType | undefined {
  const milliseconds = /\.(Time|Timestamp)$/.test(schema.name ?? '') ? [3] : []
  switch (logicalType(schema)?.kind) {
    case 'decimal':
      return numeric(Number(schema.parameters?.['connect.decimal.precision']), Number(schema.parameters?.scale))
    case 'date':
      return sqlType('date')
    case 'time':
      return connector === 'mysql' || connector === 'mariadb' ? sqlType('interval') : sqlType('time', ...milliseconds)
    case 'zoned-time':
      return sqlType('timetz')
    case 'timestamp':
      return sqlType('timestamp', ...milliseconds)
    case 'instant':
      return schema.name === LogicalName.timestamp ? sqlType('timestamp', 3) : sqlType('timestamptz')
    case 'interval':
      return sqlType('interval')
    case 'bits': {
      const length = Number(schema.parameters?.length)
      return length >= 1 && length <= MAX_BITS ? sqlType('bit', length) : sqlType('varbit')
    }
    case 'json':
      // jsonb would reorder the members, drop repeated ones, and refuse some escapes.
      return sqlType('json')
    case undefined:
      return undefined
  }
}

function namedColumn(schema: Schema, rules: TypeRules): SqlType | undefined {
  if (isProtobufUnsigned64(schema)) return sqlType('numeric', 20, 0)
  if (!rules.knowsDebezium)
    return schema.name?.startsWith('org.apache.kafka.') ? logicalColumn(schema, rules) : undefined
  if (schema.name === 'io.debezium.data.FloatVector') {
    return sqlType(rules.connector === 'postgresql' ? 'halfvec' : 'vector')
  }
  const name = BY_SCHEMA_NAME.get(schema.name)
  return propagatedType(schema, rules) ?? (name === undefined ? logicalColumn(schema, rules) : sqlType(name))
}

export function columnForSchema(schema: Schema, rules: TypeRules): SqlType {
  const named = namedColumn(schema, rules)
  if (named) return named
  if (schema.type === 'array') {
    const item = columnForSchema(schema.items, rules)
    const isNested = item.isArray || (item.name === 'jsonb' && schema.items.type !== 'string')
    if (!isNested) return { ...item, isArray: true }
  }
  return sqlType(BY_SCHEMA_TYPE[schema.type])
}

/** With no schema, one value is all there is to go by. A whole number may be followed by a fraction, but not in a key. */
export function columnNameForValue(value: Value, isKey: boolean): string {
  if (typeof value === 'bigint') return isKey ? 'int8' : 'numeric'
  if (typeof value === 'number' || value instanceof Decimal) return 'numeric'
  if (typeof value === 'boolean') return 'bool'
  if (value instanceof Uint8Array) return 'bytea'
  if (value instanceof Date) return 'timestamptz'
  return isStruct(value) || isList(value) || isMap(value) ? 'jsonb' : 'text'
}
