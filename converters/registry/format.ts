import type { Schema, SchemaAndValue, Value } from '../../sdk/index.ts'

export type FormatName = 'AVRO' | 'PROTOBUF' | 'JSON'

export interface RegisteredSchema {
  readonly text: string
  /** The texts that it refers to, however indirectly, by the names that they are referred to by. */
  readonly references: ReadonlyMap<string, string>
}

/**
 * Reads the body that starts at `start`.
 *
 * @param afterHeaderId If the schema's id came in a header, the rest of that header.
 */
export type Decode = (bytes: Buffer, start: number, afterHeaderId: Buffer | undefined) => SchemaAndValue

/** Does a format's work for one schema. Whatever it throws means that the schema cannot be used. */
export type Compile = (registered: RegisteredSchema) => Decode

/** A type of some format, as Connect's schema and a way to read its values. */
export interface Readable<Input> {
  readonly schema: Schema
  readonly read: (input: Input) => Value
}
