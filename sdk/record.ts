import type { Schema } from './schema.ts'
import type { Value } from './value.ts'

export interface TopicPartition {
  readonly topic: string
  readonly partition: number
}

export interface SchemaAndValue {
  readonly schema: Schema | null
  readonly value: Value
}

export interface Header extends SchemaAndValue {
  readonly key: string
  /** The bytes as Kafka holds them, before any converter guessed a type. A transform may leave them out. */
  readonly bytes?: Uint8Array | null
}

/** A converted record. A transform returns a changed copy: `{ ...record, topic }`. */
export interface SinkRecord {
  /** The name that the target goes by. Transforms may change it. */
  readonly topic: string
  readonly partition: number
  readonly offset: bigint
  /** Where the record was read, whatever the transforms did. Offsets are committed under it. */
  readonly origin: TopicPartition
  /** Milliseconds since the epoch. */
  readonly timestamp: number | null
  readonly key: Value
  readonly keySchema: Schema | null
  readonly value: Value
  readonly valueSchema: Schema | null
  /** In Kafka's order, with repeats. */
  readonly headers: readonly Header[]
}

/** A record's bytes as Kafka holds them. The memory is reused after the call that receives them: copy what you keep. */
export interface RawRecord {
  readonly key: Buffer | null
  readonly value: Buffer | null
}

/** The last header of that name as text, with no type guessed. `undefined` if it is absent or null. */
export function headerText(headers: readonly Header[], key: string): string | undefined {
  const header = headers.findLast((candidate) => candidate.key === key)
  const content = header?.bytes ?? header?.value
  if (content instanceof Uint8Array) return Buffer.from(content.buffer, content.byteOffset, content.length).toString()
  if (typeof content === 'string') return content
  return typeof content === 'number' || typeof content === 'bigint' || typeof content === 'boolean'
    ? String(content)
    : undefined
}
