import { isProtobufUnsigned64, LogicalName, logicalType, perSchema, unionBranches } from '../../../sdk/index.ts'
import type { LogicalKind, PrimitiveType, Schema, StructSchema } from '../../../sdk/index.ts'
import type { FieldMapping, Properties } from '../target.ts'

export const TEXT: FieldMapping = { type: 'text', fields: { keyword: { type: 'keyword', ignore_above: 256 } } }

const PRIMITIVES: Record<PrimitiveType, FieldMapping> = {
  int8: { type: 'byte' },
  int16: { type: 'short' },
  int32: { type: 'integer' },
  int64: { type: 'long' },
  float32: { type: 'float' },
  float64: { type: 'double' },
  boolean: { type: 'boolean' },
  string: TEXT,
  bytes: { type: 'binary' },
}

// NaN and the infinities, of numbers and of dates, stay in the document although they cannot be searched.
const LENIENT = { ignore_malformed: true }
const DATE = { type: 'date', ...LENIENT }
const WORD = { type: 'keyword', ignore_above: 8191 }

const LOGICAL: Record<LogicalKind, FieldMapping> = {
  decimal: { type: 'double', ...LENIENT },
  date: DATE,
  timestamp: DATE,
  instant: DATE,
  time: WORD,
  'zoned-time': WORD,
  interval: WORD,
  bits: WORD,
  // The documents in one column need not agree on their fields' types, and an index would insist that they do.
  json: { type: 'object', enabled: false },
}

function propertiesBy(mappingOf: (schema: Schema) => FieldMapping, { fields }: StructSchema): Properties {
  return Object.fromEntries(fields.map(({ name, schema }) => [name, mappingOf(schema)]))
}

/** One field takes the values of every branch. */
function unionMapping(branches: readonly FieldMapping[]): FieldMapping {
  return branches.some(({ type = 'object' }) => type === 'object') ? LOGICAL.json : TEXT
}

function mappingOf(schema: Schema): FieldMapping {
  const branches = unionBranches(schema)
  if (branches) return unionMapping(branches.map((branch) => mappingOf(branch.schema)))
  if (isProtobufUnsigned64(schema)) return { type: 'unsigned_long' }
  const logical = logicalType(schema)
  if (logical) return LOGICAL[logical.kind]
  if (schema.type === 'struct') return { properties: propertiesBy(mappingOf, schema) }
  if (schema.type === 'array') return mappingOf(schema.items)
  if (schema.type === 'map') return { type: 'object' }
  return schema.type.startsWith('float') ? { ...PRIMITIVES[schema.type], ...LENIENT } : PRIMITIVES[schema.type]
}

/** For documents as `readableJson` writes them. */
export const propertiesOf = perSchema((schema: StructSchema): Properties => propertiesBy(mappingOf, schema))

const JAVA_LOGICAL = new Map<string | undefined, FieldMapping>([
  [LogicalName.decimal, { type: 'double' }],
  [LogicalName.date, { type: 'date' }],
  [LogicalName.time, { type: 'date' }],
  [LogicalName.timestamp, { type: 'date' }],
])

function javaMappingOf(schema: Schema): FieldMapping {
  if (schema.type === 'struct') return { properties: propertiesBy(javaMappingOf, schema) }
  if (schema.type === 'array') return javaMappingOf(schema.items)
  if (schema.type === 'map')
    return { properties: { key: javaMappingOf(schema.keys), value: javaMappingOf(schema.values) } }
  const mapping = JAVA_LOGICAL.get(schema.name) ?? PRIMITIVES[schema.type]
  const fallback = typeof schema.defaultValue === 'bigint' ? String(schema.defaultValue) : schema.defaultValue
  const hasNullValue = mapping !== TEXT && fallback !== undefined && typeof fallback !== 'object'
  return hasNullValue ? { ...mapping, null_value: fallback } : mapping
}

/** The mapping that the Java sinks make. */
export const javaPropertiesOf = perSchema((schema: StructSchema): Properties => propertiesBy(javaMappingOf, schema))
