import {
  BadRecordError,
  getField,
  isList,
  isStruct,
  MIXED_SCHEMA,
  type Field,
  type PrimitiveType,
  type Schema,
  type Struct,
  type Value,
} from '../../sdk/index.ts'
import { fromJson, type ReadingRules } from './from-json.ts'

const PRIMITIVES = new Map<Value | undefined, PrimitiveType>([
  ...(['boolean', 'int8', 'int16', 'int32', 'int64', 'bytes', 'string'] as const).map((type) => [type, type] as const),
  ['float', 'float32'],
  ['double', 'float64'],
])

function invalid(path: string, problem: string): BadRecordError {
  return new BadRecordError(`The schema of ${path} ${problem}`)
}

function readFields(nodes: Value | undefined, rules: ReadingRules, path: string): Field[] {
  if (!isList(nodes)) throw invalid(path, 'is a struct with no list of "fields"')
  const names = new Set<string>()
  return nodes.map((node) => {
    const name = isStruct(node) ? getField(node, 'field') : undefined
    if (typeof name !== 'string') throw invalid(path, 'has a field with no name')
    if (names.has(name)) throw invalid(path, `has two fields named ${name}`)
    names.add(name)
    return { name, schema: readSchemaNode(node, rules, `${path}.${name}`) }
  })
}

function readShape(node: Struct, rules: ReadingRules, path: string): Schema {
  const type = getField(node, 'type')
  const optional = getField(node, 'optional') === true
  const part = (name: string, canBeMixed: boolean): Schema => {
    const child = getField(node, name)
    if (child === null && canBeMixed) return MIXED_SCHEMA
    if (child === undefined || child === null) throw invalid(path, `has no "${name}"`)
    return readSchemaNode(child, rules, `${path}[]`)
  }
  if (type === 'struct') return { type, optional, fields: readFields(getField(node, 'fields'), rules, path) }
  if (type === 'array') return { type, optional, items: part('items', false) }
  if (type === 'map') return { type, optional, keys: part('keys', true), values: part('values', true) }
  const primitive = PRIMITIVES.get(type)
  if (primitive) return { type: primitive, optional }
  throw invalid(path, typeof type === 'string' ? `has the unknown type ${type.slice(0, 100)}` : 'has no "type"')
}

function readParameters(node: Value | undefined, path: string): Record<string, string> | undefined {
  if (!isStruct(node) || Object.keys(node).length === 0) return undefined
  if (Object.values(node).every((value) => typeof value === 'string')) return node as Record<string, string>
  throw invalid(path, 'has a parameter that is not a string')
}

/** Reads the `schema` half of Connect's JSON envelope. */
export function readSchemaNode(node: Value, rules: ReadingRules, path: string): Schema {
  if (!isStruct(node)) throw invalid(path, 'is not an object')
  const { name, version, doc, default: fallback } = node
  const parameters = readParameters(getField(node, 'parameters'), path)
  const schema: Schema = {
    ...readShape(node, rules, path),
    ...(typeof name === 'string' && { name }),
    ...(typeof version === 'bigint' && { version: Number(BigInt.asIntN(32, version)) }),
    ...(typeof doc === 'string' && { doc }),
    ...(parameters && { parameters }),
  }
  const defaultValue = fallback === undefined ? null : fromJson(schema, rules, `The default of ${path}`)(fallback)
  return defaultValue === null ? schema : { ...schema, defaultValue }
}
