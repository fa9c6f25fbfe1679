import type { TopicPartition } from '../../../sdk/index.ts'
import type { CommittedOffset } from '../contract.ts'
import { comparePartitions, partitionName } from '../partitions.ts'
import { check, Code } from '../protocol/error-codes.ts'
import { type Credentials, offsetCommit, offsetFetch, type PerPartition } from '../protocol/group-calls.ts'
import { type Coordinator, ownCode } from './coordinator.ts'

/** The first partition that failed, for a reason other than `harmless`. */
export function firstFailure(
  reply: PerPartition<unknown>,
  harmless: number = Code.NONE,
): { name: string; errorCode: number } {
  for (const { topic, partitions } of reply.responses) {
    const failed = partitions.find(({ errorCode }) => errorCode !== Code.NONE && errorCode !== harmless)
    if (failed) return { name: partitionName({ topic, partition: failed.partition }), errorCode: failed.errorCode }
  }
  return { name: '', errorCode: Code.NONE }
}

export async function readCommitted(
  coordinator: Coordinator,
  partitions: readonly TopicPartition[] | 'all',
  signal: AbortSignal,
): Promise<CommittedOffset[]> {
  const { cluster, groupId } = coordinator
  if (partitions.length === 0) return []
  return cluster.retry(async () => {
    const reply = await coordinator.send(offsetFetch(groupId, partitions === 'all' ? [] : partitions), ownCode, signal)
    if (reply.errorCode === Code.GROUP_ID_NOT_FOUND) return []
    check(reply.errorCode, `read the offsets of group ${groupId}`)
    const failure = firstFailure(reply, Code.UNKNOWN_TOPIC_OR_PARTITION)
    check(failure.errorCode, `read the offset of group ${groupId} for ${failure.name}`)
    return reply.responses
      .flatMap(({ topic, partitions: answers }) =>
        answers.map(({ partition, offset, metadata }) => ({
          topic,
          partition,
          offset: BigInt(offset),
          metadata: metadata ?? '',
        })),
      )
      .filter(({ offset }) => offset >= 0n)
      .sort(comparePartitions)
  }, signal)
}

const NOT_THE_OWNER: readonly number[] = [
  Code.ILLEGAL_GENERATION,
  Code.UNKNOWN_MEMBER_ID,
  Code.REBALANCE_IN_PROGRESS,
  Code.FENCED_INSTANCE_ID,
]

/** One attempt. Gives `false` if the coordinator does not accept the committer as an owner. */
export async function sendCommit(
  coordinator: Coordinator,
  committer: Pick<Credentials, 'generationId' | 'memberId'>,
  offsets: readonly CommittedOffset[],
  signal: AbortSignal,
): Promise<boolean> {
  if (offsets.length === 0) return true
  const { groupId } = coordinator
  const call = offsetCommit({ ...committer, groupId }, offsets)
  const reply = await coordinator.send(call, (answer) => firstFailure(answer).errorCode, signal, { lane: 'blocking' })
  const { name, errorCode } = firstFailure(reply)
  if (NOT_THE_OWNER.includes(errorCode)) return false
  check(errorCode, `commit the offset of group ${groupId} for ${name}`)
  return true
}
