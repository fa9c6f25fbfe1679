// The door to blocks. Each function here makes an ordinary plugin function of an indexed one, and the runtime finds the
// indexed one in it. So a plugin is written once, in either style, and can be called and tested with objects.
import type { Encoder } from '../encoder.ts'
import type { Converter, Predicate, Transform } from '../plugin.ts'
import type { Header, SchemaAndValue } from '../record.ts'
import { Output } from './output.ts'
import { IndexedRecord } from './record.ts'
import type { Slot } from './slot.ts'

/**
 * Checks the bytes from `start` to `end`, and gives the slot of the whole value, whose `schema` is the record's. It is
 * never given a null key or value. If it has to wait, as for a schema, it gives a promise, and is called again once that
 * is fulfilled. Errors mean what they do for a {@link Converter}.
 */
export type Indexer = (
  bytes: Buffer,
  start: number,
  end: number,
  topic: string,
  headers: readonly Header[],
) => Slot | Promise<unknown>

/** Changes the record in place, and says whether to keep it. It may fill only those slots that it has made. */
export type IndexedTransform = (record: IndexedRecord) => boolean

export type IndexedPredicate = (record: IndexedRecord) => boolean

/** Adds any number of entries for the record. Errors mean what they do for an {@link Encoder}. */
export type IndexedEncoder<Target> = (record: IndexedRecord, output: Output<Target>) => void

/** A plugin function that may have an indexed one in it. */
export type MaybeIndexed<Plain, Indexed> = Plain & { readonly indexed?: Indexed }

const built = (slot: Slot): SchemaAndValue => ({ schema: slot.schema, value: slot.value() })

export function indexedConverter(indexed: Indexer): MaybeIndexed<Converter, Indexer> {
  const converter: Converter = (bytes, topic, headers) => {
    if (bytes === null) return { schema: null, value: null }
    const slot = indexed(bytes, 0, bytes.length, topic, headers)
    return slot instanceof Promise ? slot.then(() => converter(bytes, topic, headers)) : built(slot)
  }
  return Object.assign(converter, { indexed })
}

export function indexedTransform(indexed: IndexedTransform): MaybeIndexed<Transform, IndexedTransform> {
  const held = new IndexedRecord()
  const transform: Transform = (record) => {
    if (!indexed(held.adopt(record))) return null
    const result = held.build()
    const isSame = (Object.keys(result) as (keyof typeof result)[]).every((name) => result[name] === record[name])
    return isSame ? record : result
  }
  return Object.assign(transform, { indexed })
}

export function indexedPredicate(indexed: IndexedPredicate): MaybeIndexed<Predicate, IndexedPredicate> {
  const held = new IndexedRecord()
  const predicate: Predicate = (record) => indexed(held.adopt(record))
  return Object.assign(predicate, { indexed })
}

export function indexedEncoder<Target>(
  indexed: IndexedEncoder<Target>,
): MaybeIndexed<Encoder<Target>, IndexedEncoder<Target>> {
  const [held, output] = [new IndexedRecord(), new Output<Target>()]
  const encoder: Encoder<Target> = (record, raw) => {
    indexed(held.adopt(record, raw), output.reset())
    const entries = output.build()
    return entries.length > 1 ? entries : (entries[0] ?? null)
  }
  return Object.assign(encoder, { indexed })
}
