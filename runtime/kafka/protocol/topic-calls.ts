import type { TopicPartition } from '../../../sdk/index.ts'
import type { Isolation, NewTopic } from '../contract.ts'
import { byTopic } from '../partitions.ts'
import type { Coded, PerPartition } from './group-calls.ts'
import { type Call, kafkaJsCall, ownCall, type VersionRange } from './kafkajs.ts'
import { WireReader, WireWriter } from './wire.ts'

interface Explained extends Coded {
  readonly errorMessage: string | null
}

export function apiVersions(): Call<Coded & { apiVersions: readonly (VersionRange & { apiKey: number })[] }> {
  return kafkaJsCall('ApiVersions', [0, 0], {})
}

export interface TopicMetadata extends Coded {
  readonly name: string
  readonly id: string | null
  readonly internal: boolean
  /** By partition. A leader of -1 is none. */
  readonly leaders: readonly { readonly nodeId: number; readonly epoch: number; readonly inSync: readonly number[] }[]
}

export interface MetadataReply extends Coded {
  readonly brokers: readonly { nodeId: number; host: string; port: number }[]
  readonly clusterId: string
  readonly controllerId: number
  readonly topics: readonly TopicMetadata[]
}

const NO_TOPIC_ID = Buffer.alloc(16)

/** Version 7 is the first with leader epochs, and 10 with topic ids. `null` asks for every topic. */
export function metadata(topics: readonly string[] | null): Call<MetadataReply> {
  const write = (version: number): WireWriter => {
    const out = new WireWriter(version >= 9).tags()
    out.array(topics, (name) => (version >= 10 ? out.raw(NO_TOPIC_ID) : out).string(name))
    out.int8(0) // Create no topic.
    return out.raw(Buffer.alloc(permissionFields(version))).tags()
  }
  return ownCall('Metadata', [7, 13], write, readMetadata)
}

/** How many kinds of permission a version can list: those on topics, and up to version 10 those on the cluster. */
function permissionFields(version: number): number {
  if (version < 8) return 0
  return version <= 10 ? 2 : 1
}

function readMetadata(payload: Buffer, version: number): MetadataReply {
  const reply = new WireReader(payload, version >= 9).tags()
  const brokers = reply
    .skip(4)
    .array(() => ({ nodeId: reply.int32(), host: reply.string(), port: reply.int32(), rack: reply.string() }))
  const clusterId = reply.string()
  const controllerId = reply.int32()
  const topics = reply.array(() => {
    const errorCode = reply.int16()
    const name = reply.string()
    const id = version >= 10 ? reply.uuid() : null
    const internal = reply.int8() !== 0
    const partitions = reply.array(() => {
      const leader = { partition: reply.skip(2).int32(), nodeId: reply.int32(), epoch: reply.int32() }
      const inSync = reply.skipInt32Array().int32Array()
      reply.skipInt32Array() // Offline replicas.
      return { ...leader, inSync }
    })
    if (permissionFields(version) > 0) reply.skip(4)
    const leaders = partitions.sort((a, b) => a.partition - b.partition)
    return { errorCode, name, id: id === NO_TOPIC_ID.toString('base64url') ? null : id, internal, leaders }
  })
  return { errorCode: version >= 13 ? reply.int16() : 0, brokers, clusterId, controllerId, topics }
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
  return kafkaJsCall('ListOffsets', [2, 3], { replicaId: -1, isolationLevel: isolationLevel(isolation), topics })
}

export function createTopic(topic: NewTopic, timeoutMs: number): Call<{ topicErrors: readonly Explained[] }> {
  const entry = {
    topic: topic.name,
    numPartitions: topic.partitions,
    replicationFactor: topic.replicationFactor,
    configEntries: Object.entries(topic.configs ?? {}).map(([name, value]) => ({ name, value })),
  }
  const call = kafkaJsCall<{ topicErrors: Explained[] }>('CreateTopics', [3, 4], {
    topics: [entry],
    timeout: timeoutMs,
  })
  // Version 4 has the same bytes, and lets -1 mean the broker's default.
  return { ...call, inVersion: () => call.inVersion(3) }
}

const TOPIC_RESOURCE = 2

export function describeTopicConfig(topic: string): Call<{
  resources: readonly (Explained & { configEntries: readonly { configName: string; configValue: string | null }[] })[]
}> {
  return kafkaJsCall('DescribeConfigs', [1, 2], { resources: [{ type: TOPIC_RESOURCE, name: topic }] })
}

const NO_TRANSACTION = -1
const ALL_REPLICAS = -1

/** Appends one batch. kafkajs's own encoder cannot keep the order of headers, or a null value in one. */
export function produce(to: TopicPartition, batch: Buffer, timeoutMs: number): Call<Coded & { baseOffset: bigint }> {
  const out = new WireWriter().int16(NO_TRANSACTION).int16(ALL_REPLICAS).int32(timeoutMs)
  out.int32(1).string(to.topic).int32(1).int32(to.partition).bytes(batch)
  return ownCall(
    'Produce',
    [5, 7],
    () => out,
    (payload) => {
      const reply = new WireReader(payload)
      reply.skip(4).string()
      const errorCode = reply.skip(8).int16()
      return { errorCode, baseOffset: reply.int64(), clientSideThrottleTime: reply.skip(16).int32() }
    },
  )
}
