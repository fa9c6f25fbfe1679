// Some registries give a schema as it was registered: a FileDescriptorProto in base64.
import protobuf from 'protobufjs'
import descriptor, { type IDescriptorProto, type IFileDescriptorProto } from 'protobufjs/ext/descriptor.js'

/** The text of a `.proto` file always has a semicolon or a brace. */
export function isDescriptor(text: string): boolean {
  return /^[A-Za-z0-9+/=\s]+$/.test(text)
}

/** The library would drop a map's entry type, but a record's path to its message counts it among the nested ones. */
function keepMapEntries(message: IDescriptorProto): void {
  if (message.options) message.options.mapEntry = false
  message.nestedType?.forEach(keepMapEntries)
}

/** Adds a file's types to the root, and gives what parsing its text would. */
export function addDescriptor(
  base64: string,
  root: protobuf.Root,
): Pick<protobuf.IParserResult, 'package' | 'imports'> {
  const file = descriptor.FileDescriptorProto.decode(Buffer.from(base64, 'base64')) as IFileDescriptorProto
  if (file.syntax === 'editions') throw new Error('A file that uses editions must be registered as text')
  const context = { edition: file.syntax === 'proto3' ? 'proto3' : 'proto2', keepCase: true }
  const namespace = file.package ? root.define(file.package) : root
  for (const message of file.messageType ?? []) {
    keepMapEntries(message)
    namespace.add(protobuf.Type.fromDescriptor(message, context))
  }
  for (const type of file.enumType ?? []) namespace.add(protobuf.Enum.fromDescriptor(type, context))
  return { package: file.package, imports: file.dependency as string[] }
}
