import type { TopicPartition } from '../../../sdk/index.ts'
import type { CommittedOffset, GroupDescription } from '../contract.ts'
import { byTopic } from '../partitions.ts'
import { type Call, kafkaJsCall, ownCall } from './kafkajs.ts'
import { WireReader, WireWriter } from './wire.ts'

export interface Coded {
  readonly errorCode: number
}

export interface PerPartition<Fields> {
  readonly responses: readonly { topic: string; partitions: readonly (Coded & { partition: number } & Fields)[] }[]
}

/** Who a request about a group comes from. */
export interface Credentials {
  readonly groupId: string
  readonly generationId: number
  readonly memberId: string
  readonly groupInstanceId: string | null
}

export function findCoordinator(
  groupId: string,
): Call<Coded & { coordinator: { nodeId: number; host: string; port: number } }> {
  return kafkaJsCall('FindCoordinator', [1, 2], { coordinatorKey: groupId, coordinatorType: 0 })
}

export interface JoinReply extends Coded {
  readonly generationId: number
  readonly leaderId: string
  readonly memberId: string
  /** Empty, except for the leader. */
  readonly members: readonly { memberId: string; groupInstanceId: string | null; memberMetadata: Buffer }[]
}

/** This and the next three calls begin at the version that brought static members. */
export function joinGroup(
  fields: Omit<Credentials, 'generationId'> & {
    sessionTimeout: number
    rebalanceTimeout: number
    protocolType: string
    groupProtocols: readonly { name: string; metadata: Buffer }[]
  },
): Call<JoinReply> {
  return kafkaJsCall('JoinGroup', [5, 5], fields)
}

export function syncGroup(
  credentials: Credentials,
  assignments: ReadonlyMap<string, Buffer>,
): Call<Coded & { memberAssignment: Buffer }> {
  const groupAssignment = Array.from(assignments, ([memberId, memberAssignment]) => ({ memberId, memberAssignment }))
  return kafkaJsCall('SyncGroup', [3, 3], { ...credentials, groupAssignment })
}

export function heartbeat(credentials: Credentials): Call<Coded> {
  return kafkaJsCall('Heartbeat', [3, 3], { ...credentials, groupGenerationId: credentials.generationId })
}

export function leaveGroup(
  groupId: string,
  members: readonly Pick<Credentials, 'memberId' | 'groupInstanceId'>[],
): Call<Coded> {
  return kafkaJsCall('LeaveGroup', [3, 3], { groupId, members })
}

export function offsetCommit(
  { groupId, generationId, memberId }: Omit<Credentials, 'groupInstanceId'>,
  offsets: readonly CommittedOffset[],
): Call<PerPartition<unknown>> {
  const topics = byTopic(offsets.map((entry) => ({ ...entry, offset: entry.offset.toString() })))
  return kafkaJsCall('OffsetCommit', [3, 5], {
    groupId,
    groupGenerationId: generationId,
    memberId,
    retentionTime: -1,
    topics,
  })
}

/** No partitions means all of them. */
export function offsetFetch(
  groupId: string,
  partitions: readonly TopicPartition[],
): Call<Coded & PerPartition<{ offset: string; metadata: string | null }>> {
  return kafkaJsCall('OffsetFetch', [3, 4], { groupId, topics: byTopic(partitions) })
}

export function deleteGroup(groupId: string): Call<{ results: readonly Coded[] }> {
  return kafkaJsCall('DeleteGroups', [0, 1], [groupId])
}

export function offsetDelete(
  groupId: string,
  partitions: readonly TopicPartition[],
): Call<Coded & PerPartition<unknown>> {
  const out = new WireWriter().string(groupId)
  out.array(byTopic(partitions), (entry) => {
    out.string(entry.topic).array(entry.partitions, ({ partition }) => out.int32(partition))
  })
  return ownCall(
    'OffsetDelete',
    [0, 0],
    () => out,
    (payload) => {
      const reply = new WireReader(payload)
      return {
        errorCode: reply.int16(),
        clientSideThrottleTime: reply.int32(),
        responses: reply.array(() => ({
          topic: reply.string(),
          partitions: reply.array(() => ({ partition: reply.int32(), errorCode: reply.int16() })),
        })),
      }
    },
  )
}

export interface DescribedGroup extends Coded, GroupDescription {
  readonly members: readonly (GroupDescription['members'][number] & { groupInstanceId: string | null })[]
}

/** Version 4 is the first with instance ids. */
export function describeGroup(groupId: string): Call<DescribedGroup> {
  const body = new WireWriter().int32(1).string(groupId).int8(0)
  return ownCall(
    'DescribeGroups',
    [4, 4],
    () => body,
    (payload) => {
      const reply = new WireReader(payload).skip(8) // The throttle time, and the count of groups.
      return {
        errorCode: reply.int16(),
        groupId: reply.string(),
        state: reply.string(),
        protocolType: reply.string(),
        protocolName: reply.string(),
        members: reply.array(() => ({
          memberId: reply.string(),
          groupInstanceId: reply.string() || null,
          clientId: reply.string(),
          clientHost: reply.string(),
          metadata: reply.bytes(),
          assignment: reply.bytes(),
        })),
      }
    },
  )
}
