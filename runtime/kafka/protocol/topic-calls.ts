import type { TopicPartition } from '../../../sdk/index.ts'
import type { Isolation, NewTopic } from '../contract.ts'
import { byTopic } from '../partitions.ts'
import type { Coded, PerPartition } from './group-calls.ts'
import { type Call, kafkaJsCall, rawRequest, type VersionRange } from './kafkajs.ts'
import { WireReader, WireWriter } from './wire.ts'

/** The newest version of each request that a broker takes, by the request's key. */
export type Versions = Readonly<Record<number, VersionRange>>

/** A call whose version depends on the broker. */
export type VersionedCall<Reply> = (versions: Versions) => Call<Reply>

interface Explained extends Coded {
  readonly errorMessage: string | null
}

export function apiVersions(): Call<Coded & { apiVersions: readonly (VersionRange & { apiKey: number })[] }> {
  return kafkaJsCall('apiVersions/v0', {})
}

export interface TopicMetadata extends Coded {
  readonly name: string
  readonly id: string | null
  readonly internal: boolean
  /** By partition. A leader of -1 is none. */
  readonly leaders: readonly { readonly nodeId: number; readonly epoch: number }[]
}

export interface MetadataReply {
  readonly brokers: readonly { nodeId: number; host: string; port: number }[]
  readonly clusterId: string
  readonly controllerId: number
  readonly topics: readonly TopicMetadata[]
}

const METADATA = 3
const NO_TOPIC_ID = Buffer.alloc(16)

/** Version 10 is the first with topic ids. `null` asks for every topic. */
export function metadata(topics: readonly string[] | null): VersionedCall<MetadataReply> {
  return (versions) => {
    const withIds = (versions[METADATA]?.maxVersion ?? 0) >= 10
    const out = new WireWriter(withIds).tags()
    out.array(topics, (name) => (withIds ? out.raw(NO_TOPIC_ID) : out).string(name))
    out.int8(0).int8(0).int8(0).tags() // Create no topic, and list no permissions.
    return {
      request: rawRequest('Metadata', METADATA, withIds ? 10 : 8, out.finish()),
      decode: (payload) => readMetadata(new WireReader(payload, withIds).tags(), withIds),
    }
  }
}

function readMetadata(reply: WireReader, withIds: boolean): MetadataReply {
  const brokers = reply
    .skip(4)
    .array(() => ({ nodeId: reply.int32(), host: reply.string(), port: reply.int32(), rack: reply.string() }))
  const clusterId = reply.string()
  const controllerId = reply.int32()
  const topics = reply.array(() => {
    const errorCode = reply.int16()
    const name = reply.string()
    const id = withIds ? reply.uuid() : null
    const internal = reply.int8() !== 0
    const partitions = reply.array(() => {
      const leader = { partition: reply.skip(2).int32(), nodeId: reply.int32(), epoch: reply.int32() }
      reply.skipInt32Array().skipInt32Array().skipInt32Array() // All, in-sync and offline replicas.
      return leader
    })
    reply.skip(4)
    const leaders = partitions.sort((a, b) => a.partition - b.partition)
    return { errorCode, name, id: id === NO_TOPIC_ID.toString('base64url') ? null : id, internal, leaders }
  })
  return { brokers, clusterId, controllerId, topics }
}

export const LATEST = -1
export const EARLIEST = -2

export function isolationLevel(isolation: Isolation): number {
  return isolation === 'read_committed' ? 1 : 0
}

export function listOffsets(
  partitions: readonly TopicPartition[],
  timestamp: number,
  isolation: Isolation,
): Call<PerPartition<{ offset: string }>> {
  const topics = byTopic(partitions.map(({ topic, partition }) => ({ topic, partition, timestamp })))
  return kafkaJsCall('listOffsets/v3', { replicaId: -1, isolationLevel: isolationLevel(isolation), topics })
}

export function createTopic(topic: NewTopic, timeoutMs: number): Call<{ topicErrors: readonly Explained[] }> {
  const entry = {
    topic: topic.name,
    numPartitions: topic.partitions,
    replicationFactor: topic.replicationFactor,
    configEntries: Object.entries(topic.configs ?? {}).map(([name, value]) => ({ name, value })),
  }
  const call = kafkaJsCall<{ topicErrors: Explained[] }>('createTopics/v3', { topics: [entry], timeout: timeoutMs })
  // Version 4 has the same bytes, and lets -1 mean the broker's default.
  return { ...call, request: { ...call.request, apiVersion: 4 } }
}

const TOPIC_RESOURCE = 2

export function describeTopicConfig(topic: string): Call<{
  resources: readonly (Explained & { configEntries: readonly { configName: string; configValue: string | null }[] })[]
}> {
  return kafkaJsCall('describeConfigs/v2', { resources: [{ type: TOPIC_RESOURCE, name: topic }] })
}

const NO_TRANSACTION = -1
const ALL_REPLICAS = -1

/** Appends one batch. kafkajs's own encoder cannot keep the order of headers, or a null value in one. */
export function produce(to: TopicPartition, batch: Buffer, timeoutMs: number): Call<Coded & { baseOffset: bigint }> {
  const out = new WireWriter().int16(NO_TRANSACTION).int16(ALL_REPLICAS).int32(timeoutMs)
  out.int32(1).string(to.topic).int32(1).int32(to.partition).bytes(batch)
  return {
    request: rawRequest('Produce', 0, 7, out.finish()),
    decode(payload) {
      const reply = new WireReader(payload)
      reply.skip(4).string()
      const errorCode = reply.skip(8).int16()
      return { errorCode, baseOffset: reply.int64(), clientSideThrottleTime: reply.skip(16).int32() }
    },
  }
}
