import type { TopicPartition } from '../../../sdk/index.ts'
import type { Isolation } from '../contract.ts'
import { byTopic } from '../partitions.ts'
import type { Coded } from './group-calls.ts'
import { type Call, ownCall } from './kafkajs.ts'
import { isolationLevel } from './topic-calls.ts'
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
  /** With this, a leader may name a nearer replica in place of giving records (KIP-392). */
  readonly rack?: string
}

export interface AbortedTransaction {
  readonly producerId: bigint
  readonly firstOffset: bigint
}

export interface FetchedPartition extends Coded, TopicPartition {
  /** The last stable offset under read_committed, else the high watermark. */
  readonly endOffset: bigint
  readonly highWatermark: bigint
  /** The broker to fetch from instead, or -1. */
  readonly preferredReplica: number
  readonly aborted: readonly AbortedTransaction[]
  /** A view of `frame`. The last batch may be cut short. */
  readonly records: Buffer
}

export interface FetchReply extends Coded {
  readonly partitions: readonly FetchedPartition[]
  readonly frame: ArrayBufferLike
  readonly clientSideThrottleTime: number
}

const NONE = -1

/**
 * The broker fills its reply in the order of `positions`. From version 13 topics are named by id, so a recreated topic is
 * never taken for the old one.
 */
export function fetchRecords(positions: readonly FetchPosition[], limits: FetchLimits): Call<FetchReply> {
  const write = (version: number): WireWriter => {
    const out = new WireWriter(version >= 12).tags()
    if (version < 15) out.int32(NONE) // Not a replica.
    out.int32(limits.maxWaitMs).int32(1).int32(limits.maxBytes).int8(isolationLevel(limits.isolation))
    out.int32(0).int32(NONE) // No fetch session.
    out.array(stretchesOfOneTopic(positions), ({ first, all }) => {
      if (version >= 13) out.raw(Buffer.from(first.topicId ?? '', 'base64url'))
      else out.string(first.topic)
      out.array(all, ({ partition, leaderEpoch, offset, maxBytes = Infinity }) => {
        out.int32(partition).int32(leaderEpoch).int64(offset)
        if (version >= 12) out.int32(NONE) // The last fetched epoch, which is for replicas.
        out.int64(-1n).int32(Math.min(maxBytes, limits.maxPartitionBytes))
      })
    })
    out.array([], () => null) // No topics to forget.
    return out.string(limits.rack ?? '').tags()
  }
  const newest = positions.every(({ topicId }) => topicId !== null) ? 18 : 12
  return ownCall('Fetch', [11, newest], write, (payload, version) => {
    const names = version >= 13 ? new Map(positions.map(({ topicId, topic }) => [topicId, topic])) : null
    return readFetch(new WireReader(payload, version >= 12).tags(), payload.buffer, names, limits.isolation)
  })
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

function readFetch(
  reply: WireReader,
  frame: ArrayBufferLike,
  names: Map<string | null, string> | null,
  isolation: Isolation,
): FetchReply {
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
      const preferredReplica = reply.int32()
      const records = reply.bytes()
      const endOffset = isolation === 'read_committed' && lastStable >= 0n ? lastStable : highWatermark
      return { topic, partition, errorCode, endOffset, highWatermark, preferredReplica, aborted, records }
    })
  })
  return { errorCode, partitions: topics.flat(), frame, clientSideThrottleTime }
}

export interface EpochEnd extends Coded, TopicPartition {
  /** The log's newest epoch up to the one that was asked for, and the offset after it. Both are -1 if it has none. */
  readonly epoch: number
  readonly endOffset: bigint
}

export function offsetForLeaderEpoch(
  questions: readonly (TopicPartition & { readonly leaderEpoch: number; readonly epoch: number })[],
): Call<{ partitions: readonly EpochEnd[] }> {
  const write = (version: number): WireWriter => {
    const out = new WireWriter(version >= 4).tags().int32(NONE)
    out.array(byTopic(questions), ({ topic, partitions }) => {
      out.string(topic).array(partitions, (one) => out.int32(one.partition).int32(one.leaderEpoch).int32(one.epoch))
    })
    return out.tags()
  }
  return ownCall('OffsetForLeaderEpoch', [3, 4], write, (payload, version) => {
    const reply = new WireReader(payload, version >= 4).tags()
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
  })
}
