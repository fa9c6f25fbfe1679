// Java's encoding of a consumer's subscription and assignment, which brokers and lag tools read too.
import type { TopicPartition } from '../../../sdk/index.ts'
import { byTopic } from '../partitions.ts'
import { WireReader, WireWriter } from '../protocol/wire.ts'
import type { Subscriber } from './assignors.ts'

type Offer = Pick<Subscriber, 'topics' | 'owned' | 'ownedIn'>

/** The first with the owned partitions and their generation. Later versions only add fields at the end. */
const VERSION = 2

export function encodeSubscription({ topics, owned, ownedIn }: Offer): Buffer {
  const out = new WireWriter().int16(VERSION)
  out.array(topics, (topic) => out.string(topic)).bytes(null)
  return writePartitions(out, owned).int32(ownedIn).finish()
}

export function decodeSubscription(bytes: Buffer): Offer {
  const reader = new WireReader(bytes)
  const version = reader.int16()
  const topics = reader.array(() => reader.string())
  reader.bytes()
  return { topics, owned: version >= 1 ? readPartitions(reader) : [], ownedIn: version >= 2 ? reader.int32() : -1 }
}

export function encodeAssignment(partitions: readonly TopicPartition[]): Buffer {
  return writePartitions(new WireWriter().int16(VERSION), partitions).bytes(null).finish()
}

export function decodeAssignment(bytes: Buffer): TopicPartition[] {
  return bytes.length === 0 ? [] : readPartitions(new WireReader(bytes).skip(2))
}

function writePartitions(out: WireWriter, all: readonly TopicPartition[]): WireWriter {
  return out.array(byTopic(all), ({ topic, partitions }) => {
    out.string(topic).array(partitions, ({ partition }) => out.int32(partition))
  })
}

function readPartitions(reader: WireReader): TopicPartition[] {
  return reader
    .array(() => {
      const topic = reader.string()
      return reader.array(() => ({ topic, partition: reader.int32() }))
    })
    .flat()
}
