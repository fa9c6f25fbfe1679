import { getField, isStruct, type Schema, type Struct, type Value } from '../../sdk/index.ts'

export const GENERAL_UNION = 'org.apache.kafka.connect.data.Union'
export const GENERAL_ENUM = 'org.apache.kafka.connect.data.Enum'

export function textAt(node: Value | undefined, name: string): string | undefined {
  const value = isStruct(node) ? getField(node, name) : undefined
  return typeof value === 'string' ? value : undefined
}

export function withParameters(schema: Schema, parameters: Readonly<Record<string, string>>): Schema {
  return Object.keys(parameters).length === 0
    ? schema
    : { ...schema, parameters: { ...schema.parameters, ...parameters } }
}

/** Adds the version and parameters that Connect's converters leave in an Avro or JSON schema. */
export function withConnectProperties(schema: Schema, node: Struct): Schema {
  const { 'connect.version': version, 'connect.parameters': given } = node
  const texts = Object.entries(isStruct(given) ? given : {}).filter(
    (entry): entry is [string, string] => typeof entry[1] === 'string',
  )
  const versioned = typeof version === 'bigint' ? { ...schema, version: Number(version) } : schema
  return withParameters(versioned, Object.fromEntries(texts))
}

/** An enum is a string whose parameters list its symbols, under the format's own prefix or the general one. */
export function enumParameters(
  prefix: string,
  name: string,
  symbols: readonly string[],
  generalized: boolean,
): Record<string, string> {
  const key = generalized ? GENERAL_ENUM : prefix
  const listed = symbols.map((symbol, index) => [`${key}.${symbol}`, generalized ? String(index) : symbol] as const)
  return { [key]: name, ...Object.fromEntries(listed) }
}

/** A union is a struct with a field for each branch, of which one is set. */
export function unionValue(names: readonly string[], chosen: string, value: Value): Struct {
  return Object.fromEntries(names.map((name) => [name, name === chosen ? value : null]))
}
