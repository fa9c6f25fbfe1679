import { createRequire } from 'node:module'
import protobuf from 'protobufjs'
import type { RegisteredSchema } from '../registry/format.ts'
import { addDescriptor, isDescriptor } from './descriptor.ts'
import { GIVEN_FILES } from './given-files.ts'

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
    const parsed: Partial<protobuf.IParserResult> = isDescriptor(source)
      ? addDescriptor(source, root)
      : protobuf.parse(source, root, { keepCase: true })
    for (const path of [...(parsed.imports ?? []), ...(parsed.weakImports ?? [])]) imports.add(path)
    return parsed.package
  }
  const packageName = parse(text)
  const messages = messagesIn(packageName ? root.define(packageName) : root)
  for (const path of imports) {
    const source = references.get(path) ?? GIVEN_FILES.get(path)
    if (source !== undefined) parse(source)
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
