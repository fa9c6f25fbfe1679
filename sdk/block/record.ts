import type { Header, RawRecord, SinkRecord, TopicPartition } from '../record.ts'
import type { Schema } from '../schema.ts'
import type { Value } from '../value.ts'
import { NULL_SLOT, Slot } from './slot.ts'

/** Gives built values a slot, the same one for as long as they have the same schema. */
export class BuiltSlots {
  readonly #bySchema = new WeakMap<Schema, Slot>()
  #schemaless = new Slot(null)

  of(schema: Schema | null, value: Value): Slot {
    if (schema === null) {
      if (this.#schemaless.block.isOvergrown) this.#schemaless = new Slot(null)
      return this.#schemaless.set(value)
    }
    let slot = this.#bySchema.get(schema)
    if (!slot) this.#bySchema.set(schema, (slot = new Slot(schema)))
    return slot.set(value)
  }
}

/**
 * The record in hand, with its key and value in slots. It has the fields of a {@link SinkRecord}, but it is one object
 * for record after record, and a transform changes it in place.
 */
export class IndexedRecord {
  topic = ''
  partition = 0
  origin: TopicPartition = { topic: '', partition: 0 }
  timestamp: number | null = null
  key = NULL_SLOT
  keySchema: Schema | null = null
  value = NULL_SLOT
  valueSchema: Schema | null = null
  headers: readonly Header[] = []
  /** Has its offset, which is worked out only if it is asked for. */
  place: { readonly offset: bigint } = { offset: 0n }
  /** Its bytes as Kafka holds them. */
  raw: RawRecord = { key: null, value: null }
  readonly #keys = new BuiltSlots()
  readonly #values = new BuiltSlots()

  get offset(): bigint {
    return this.place.offset
  }

  /** Builds the record as objects, which may be kept. */
  build(): SinkRecord {
    const { topic, partition, offset, origin, timestamp, keySchema, valueSchema, headers } = this
    const [key, value] = [this.key.value(), this.value.value()]
    return { topic, partition, offset, origin, timestamp, key, keySchema, value, valueSchema, headers }
  }

  /** Becomes a record that has been built. */
  adopt(record: SinkRecord, raw = this.raw): this {
    this.topic = record.topic
    this.partition = record.partition
    this.origin = record.origin
    this.timestamp = record.timestamp
    this.key = this.#keys.of((this.keySchema = record.keySchema), record.key)
    this.value = this.#values.of((this.valueSchema = record.valueSchema), record.value)
    this.headers = record.headers
    this.place = record
    this.raw = raw
    return this
  }
}
