import { createRequire } from 'node:module'
import protobuf from 'protobufjs'
import type { RegisteredSchema } from '../registry/format.ts'

/** Files that registries take as given, and so do not serve. The library brings those of `google/protobuf`. */
const GIVEN_FILES = new Map([
  ['google/type/date.proto', 'package google.type; message Date { int32 year = 1; int32 month = 2; int32 day = 3; }'],
  [
    'google/type/timeofday.proto',
    'package google.type; message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }',
  ],
  [
    'google/type/money.proto',
    'package google.type; message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }',
  ],
  ['google/type/latlng.proto', 'package google.type; message LatLng { double latitude = 1; double longitude = 2; }'],
  ['google/type/decimal.proto', 'package google.type; message Decimal { string value = 1; }'],
  [
    'confluent/type/decimal.proto',
    'package confluent.type; message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }',
  ],
])

function libraryFile(path: string): protobuf.INamespace | null {
  return path === 'google/protobuf/descriptor.proto'
    ? (createRequire(import.meta.url)('protobufjs/google/protobuf/descriptor.json') as protobuf.INamespace)
    : protobuf.common.get(path)
}

export function messagesIn(namespace: protobuf.ReflectionObject | null): protobuf.Type[] {
  const nested = namespace instanceof protobuf.Namespace ? namespace.nestedArray : []
  return nested.filter((member) => member instanceof protobuf.Type)
}

/** Parses a `.proto` file with all that it imports, and gives its own top-level messages in their order. */
export function parseProto({ text, references }: RegisteredSchema): protobuf.Type[] {
  const root = new protobuf.Root()
  const imports = new Set<string>()
  const parse = (source: string): string | undefined => {
    const parsed = protobuf.parse(source, root, { keepCase: true })
    for (const path of [...(parsed.imports ?? []), ...(parsed.weakImports ?? [])]) imports.add(path)
    return parsed.package
  }
  const packageName = parse(text)
  const messages = messagesIn(packageName ? root.define(packageName) : root)
  for (const path of imports) {
    const [referred, given] = [references.get(path), GIVEN_FILES.get(path)]
    if (referred !== undefined) parse(referred)
    else if (given !== undefined) parse(`syntax = "proto3"; ${given}`)
    else root.addJSON(libraryFile(path)?.nested ?? {})
  }
  root.resolveAll()
  return messages
}

/** A field's name as its file spells it. The library spells those of its own files in camel case. */
export function declaredName({ name, fullName }: protobuf.ReflectionObject): string {
  return fullName.startsWith('.google.protobuf.') ? name.replace(/[A-Z]/g, (upper) => `_${upper.toLowerCase()}`) : name
}

/** One of the parameters that Connect's converter leaves in a field's options. */
export function fieldParameter(field: protobuf.Field, key: string): string | undefined {
  type Options = Record<string, { params?: Parameter | Parameter[] } | undefined>
  interface Parameter {
    key?: string
    value?: string
  }
  return ((field.parsedOptions ?? []) as Options[])
    .flatMap((options) => (options['(confluent.field_meta)'] ?? options['(.confluent.field_meta)'])?.params ?? [])
    .find((parameter) => parameter.key === key)?.value
}
