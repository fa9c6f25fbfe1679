import type { TopicPartition } from '../../../sdk/index.ts'
import type { CommittedOffset } from '../contract.ts'
import { type Coordinator, ownCode } from '../group/coordinator.ts'
import { firstFailure, sendCommit } from '../group/offsets.ts'
import { check, Code, only } from '../protocol/error-codes.ts'
import * as calls from '../protocol/group-calls.ts'

const OUTSIDER = { generationId: -1, memberId: '' }

export async function commitOffsets(
  group: Coordinator,
  offsets: readonly CommittedOffset[],
  signal: AbortSignal,
): Promise<void> {
  const accepted = await group.cluster.retry(() => sendCommit(group, OUTSIDER, offsets, signal), signal)
  if (!accepted) check(Code.NON_EMPTY_GROUP, `change the offsets of group ${group.groupId}`)
}

export async function deleteOffsets(
  group: Coordinator,
  partitions: readonly TopicPartition[],
  signal: AbortSignal,
): Promise<void> {
  if (partitions.length === 0) return
  await group.cluster.retry(async () => {
    const reply = await group.send(calls.offsetDelete(group.groupId, partitions), ownCode, signal)
    if (reply.errorCode === Code.GROUP_ID_NOT_FOUND) return
    check(reply.errorCode, `delete offsets of group ${group.groupId}`)
    const { name, errorCode } = firstFailure(reply, Code.UNKNOWN_TOPIC_OR_PARTITION)
    check(errorCode, `delete the offset of group ${group.groupId} for ${name}`)
  }, signal)
}

export function deleteGroup(group: Coordinator, signal: AbortSignal): Promise<void> {
  const codeOf = (reply: { results: readonly calls.Coded[] }): number => only(reply.results).errorCode
  return group.cluster.retry(async () => {
    const code = codeOf(await group.send(calls.deleteGroup(group.groupId), codeOf, signal))
    if (code !== Code.GROUP_ID_NOT_FOUND) check(code, `delete group ${group.groupId}`)
  }, signal)
}

export function describeGroup(group: Coordinator, signal: AbortSignal): Promise<calls.DescribedGroup> {
  return group.cluster.retry(async () => {
    const reply = await group.send(calls.describeGroup(group.groupId), ownCode, signal)
    if (reply.errorCode === Code.GROUP_ID_NOT_FOUND) return { ...reply, state: 'Dead' }
    check(reply.errorCode, `describe group ${group.groupId}`)
    return reply
  }, signal)
}
