import { BuiltSlots, type Schema, type SchemaAndValue, type Slot, type Value } from '../../sdk/index.ts'

export type FormatName = 'AVRO' | 'PROTOBUF' | 'JSON'

export interface RegisteredSchema {
  readonly text: string
  /** The texts that it refers to, however indirectly, by the names that they are referred to by. */
  readonly references: ReadonlyMap<string, string>
}

/**
 * Indexes the body that lies from `start` to `end`.
 *
 * @param afterHeaderId If the schema's id came in a header, the rest of that header.
 */
export type Decode = (bytes: Buffer, start: number, end: number, afterHeaderId: Buffer | undefined) => Slot

/** For a format that builds its values. */
export function building(read: (body: Buffer, afterHeaderId: Buffer | undefined) => SchemaAndValue): Decode {
  const slots = new BuiltSlots()
  return (bytes, start, end, afterHeaderId) => {
    const { schema, value } = read(bytes.subarray(start, end), afterHeaderId)
    return slots.of(schema, value)
  }
}

/** Does a format's work for one schema. Whatever it throws means that the schema cannot be used. */
export type Compile = (registered: RegisteredSchema) => Decode

/** A type of some format, as Connect's schema and a way to read its values. */
export interface Readable<Input> {
  readonly schema: Schema
  readonly read: (input: Input) => Value
}
