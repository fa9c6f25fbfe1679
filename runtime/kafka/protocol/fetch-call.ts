import type { TopicPartition } from '../../../sdk/index.ts'
import type { Isolation } from '../contract.ts'
import { byTopic } from '../partitions.ts'
import type { Coded } from './group-calls.ts'
import { type Call, rawRequest } from './kafkajs.ts'
import { isolationLevel, type VersionedCall } from './topic-calls.ts'
import { WireReader, WireWriter } from './wire.ts'

export interface FetchPosition extends TopicPartition {
  readonly topicId: string | null
  readonly offset: bigint
  /** A broker that is behind on who leads refuses, rather than answer from a stale log. */
  readonly leaderEpoch: number
  /** Lowers `maxPartitionBytes` for this partition. */
  readonly maxBytes?: number
}

export interface FetchLimits {
  readonly isolation: Isolation
  readonly maxWaitMs: number
  readonly maxBytes: number
  readonly maxPartitionBytes: number
}

export interface AbortedTransaction {
  readonly producerId: bigint
  readonly firstOffset: bigint
}

export interface FetchedPartition extends Coded, TopicPartition {
  /** The last stable offset under read_committed, else the high watermark. */
  readonly endOffset: bigint
  readonly highWatermark: bigint
  readonly aborted: readonly AbortedTransaction[]
  /** A view of `frame`. The last batch may be cut short. */
  readonly records: Buffer
}

export interface FetchReply extends Coded {
  readonly partitions: readonly FetchedPartition[]
  readonly frame: ArrayBufferLike
  readonly clientSideThrottleTime: number
}

const FETCH = 1
const NONE = -1

/**
 * The broker fills its reply in the order of `positions`. Version 13 names topics by id, so a recreated topic is never
 * taken for the old one; older brokers get version 11.
 */
export function fetchRecords(positions: readonly FetchPosition[], limits: FetchLimits): VersionedCall<FetchReply> {
  return (versions) => {
    const byId = (versions[FETCH]?.maxVersion ?? 0) >= 13 && positions.every(({ topicId }) => topicId !== null)
    const out = new WireWriter(byId).tags()
    out.int32(NONE).int32(limits.maxWaitMs).int32(1).int32(limits.maxBytes).int8(isolationLevel(limits.isolation))
    out.int32(0).int32(NONE) // No fetch session.
    out.array(stretchesOfOneTopic(positions), ({ first, all }) => {
      if (byId) out.raw(Buffer.from(first.topicId ?? '', 'base64url'))
      else out.string(first.topic)
      out.array(all, ({ partition, leaderEpoch, offset, maxBytes = Infinity }) => {
        out.int32(partition).int32(leaderEpoch).int64(offset)
        if (byId) out.int32(NONE) // The last fetched epoch.
        out.int64(-1n).int32(Math.min(maxBytes, limits.maxPartitionBytes))
      })
    })
    out.array([], () => null).string('') // No topics to forget, and no rack.
    const names = byId ? new Map(positions.map(({ topicId, topic }) => [topicId, topic])) : null
    return {
      request: rawRequest('Fetch', FETCH, byId ? 13 : 11, out.tags().finish()),
      decode: (payload) => readFetch(payload, names, limits.isolation),
    }
  }
}

function stretchesOfOneTopic(positions: readonly FetchPosition[]): { first: FetchPosition; all: FetchPosition[] }[] {
  const stretches: { first: FetchPosition; all: FetchPosition[] }[] = []
  for (const position of positions) {
    const last = stretches.at(-1)
    if (last?.first.topic === position.topic && last.first.topicId === position.topicId) last.all.push(position)
    else stretches.push({ first: position, all: [position] })
  }
  return stretches
}

function readFetch(payload: Buffer, names: Map<string | null, string> | null, isolation: Isolation): FetchReply {
  const reply = new WireReader(payload, names !== null).tags()
  const clientSideThrottleTime = reply.int32()
  const errorCode = reply.int16()
  const topics = reply.skip(4).array(() => {
    const topic = names ? (names.get(reply.uuid()) ?? '') : reply.string()
    return reply.array((): FetchedPartition => {
      const partition = reply.int32()
      const errorCode = reply.int16()
      const highWatermark = reply.int64()
      const lastStable = reply.int64()
      const aborted = reply.skip(8).array(() => ({ producerId: reply.int64(), firstOffset: reply.int64() }))
      const records = reply.skip(4).bytes()
      const endOffset = isolation === 'read_committed' && lastStable >= 0n ? lastStable : highWatermark
      return { topic, partition, errorCode, endOffset, highWatermark, aborted, records }
    })
  })
  return { errorCode, partitions: topics.flat(), frame: payload.buffer, clientSideThrottleTime }
}

export interface EpochEnd extends Coded, TopicPartition {
  /** The log's newest epoch up to the one that was asked for, and the offset after it. Both are -1 if it has none. */
  readonly epoch: number
  readonly endOffset: bigint
}

export function offsetForLeaderEpoch(
  questions: readonly (TopicPartition & { readonly leaderEpoch: number; readonly epoch: number })[],
): Call<{ partitions: readonly EpochEnd[] }> {
  const out = new WireWriter().int32(NONE)
  out.array(byTopic(questions), ({ topic, partitions }) => {
    out.string(topic).array(partitions, (one) => out.int32(one.partition).int32(one.leaderEpoch).int32(one.epoch))
  })
  return {
    request: rawRequest('OffsetForLeaderEpoch', 23, 3, out.finish()),
    decode(payload) {
      const reply = new WireReader(payload)
      const clientSideThrottleTime = reply.int32()
      const topics = reply.array(() => {
        const topic = reply.string()
        return reply.array(() => ({
          topic,
          errorCode: reply.int16(),
          partition: reply.int32(),
          epoch: reply.int32(),
          endOffset: reply.int64(),
        }))
      })
      return { partitions: topics.flat(), clientSideThrottleTime }
    },
  }
}
