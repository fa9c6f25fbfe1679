import { RetriableError } from '../../../sdk/index.ts'
import type { EpochOffset, PartitionRead, Truncation } from '../contract.ts'
import type { Cluster } from '../network/cluster.ts'
import type { ClusterView } from '../network/cluster-view.ts'
import { groupBy, partitionName } from '../partitions.ts'
import { check, only } from '../protocol/error-codes.ts'
import { type EpochEnd, offsetForLeaderEpoch } from '../protocol/fetch-call.ts'
import { addressText } from '../settings.ts'
import type { Chunk } from './contract.ts'

/** How far a partition has been read once `chunk` has. After a restart, chunks come that were read before. */
export function furthest(readTo: EpochOffset | undefined, chunk: Chunk): EpochOffset | undefined {
  const isFurther = chunk.leaderEpoch >= 0 && chunk.nextOffset > (readTo?.offset ?? 0n)
  return isFurther ? { offset: chunk.nextOffset, epoch: chunk.leaderEpoch } : readTo
}

/** Asks each leader where the epoch that was last read ends in its log (KIP-320). One attempt. */
export async function findTruncations(
  cluster: Cluster,
  view: ClusterView,
  reads: readonly PartitionRead[],
  signal: AbortSignal,
): Promise<Truncation[]> {
  const questions = reads
    .map(({ topic, partition, readTo }) => ({ topic, partition, readTo, leader: view.leaderOf({ topic, partition }) }))
    // A service that only speaks Kafka's protocol may keep no epochs.
    .filter(({ leader }) => leader.epoch >= 0)
  const stale = questions.find(({ leader, readTo }) => leader.epoch < readTo.epoch)
  if (stale) {
    const epochs = `leader epoch ${stale.leader.epoch}, and records of epoch ${stale.readTo.epoch} have been read`
    throw new RetriableError(`Kafka's metadata for ${partitionName(stale)} is out of date: it has ${epochs}`)
  }
  const shares = groupBy(questions, ({ leader }) => addressText(leader.address))
  const found = await Promise.all(
    Array.from(shares.values(), async (share) => {
      const asked = share.map((one) => ({ ...one, leaderEpoch: one.leader.epoch, epoch: one.readTo.epoch }))
      const reply = await cluster.sharedLink(only(share).leader.address).send(offsetForLeaderEpoch(asked), signal)
      const ends = groupBy(reply.partitions, partitionName)
      return share.flatMap((read) => judge(read, only(ends.get(partitionName(read)) ?? [])))
    }),
  )
  return found.flat()
}

function judge({ topic, partition, readTo }: PartitionRead, end: EpochEnd): Truncation[] {
  check(end.errorCode, `check the log of ${partitionName(end)}`)
  if (end.epoch === readTo.epoch && end.endOffset >= readTo.offset) return []
  // A leader that never had the epoch answers for an earlier one, which may reach past what was read.
  const isKnown = end.endOffset >= 0n && end.endOffset < readTo.offset
  return [{ topic, partition, readTo, truncatedAt: isKnown ? end.endOffset : null }]
}
