import type protobuf from 'protobufjs'
import { BinaryInput } from '../registry/binary-input.ts'
import { withFiniteSchema } from '../registry/finite-schema.ts'
import { building, type Compile, type Readable } from '../registry/format.ts'
import { messagesIn, parseProto } from './parse.ts'
import { ProtobufTypes, type ProtobufRules } from './types.ts'

/** After the schema's id comes the path to the record's message in the file. An empty path means the first. */
function readMessageType(input: BinaryInput, topLevel: readonly protobuf.Type[]): protobuf.Type {
  const length = input.zigzag32()
  let type = topLevel[length === 0 ? 0 : input.zigzag32()]
  for (let step = 1; type && step < length; step++) type = messagesIn(type)[input.zigzag32()]
  if (!type || length < 0) throw input.error("the record names a message that is not in its schema's file")
  return type
}

export function protobufCompiler(rules: ProtobufRules): Compile {
  return (registered) => {
    const topLevel = parseProto(registered)
    const readables = new Map<protobuf.Type, Readable<BinaryInput>>()
    return building((body, afterHeaderId) => {
      const input = new BinaryInput('Protobuf', body, 0)
      const type = readMessageType(afterHeaderId ? new BinaryInput('Protobuf', afterHeaderId, 0) : input, topLevel)
      let readable = readables.get(type)
      if (!readable) readables.set(type, (readable = withFiniteSchema(new ProtobufTypes(rules).record(type))))
      return { schema: readable.schema, value: readable.read(input) }
    })
  }
}
