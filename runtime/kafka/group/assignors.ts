import type { TopicPartition } from '../../../sdk/index.ts'
import { comparePartitions, partitionName } from '../partitions.ts'

export interface Subscriber {
  readonly memberId: string
  readonly instanceId: string | null
  readonly topics: readonly string[]
  /** What it held last, and in which generation. Of two claims to a partition, the later wins. */
  readonly owned: readonly TopicPartition[]
  readonly ownedIn: number
}

/** Gives every member id its partitions, sorted. The result does not depend on the order of `members`. */
export type Assignor = (
  members: readonly Subscriber[],
  partitionCounts: ReadonlyMap<string, number>,
) => Map<string, TopicPartition[]>

interface Share {
  readonly member: Subscriber
  readonly topics: ReadonlySet<string>
  /** Those kept from before come first. */
  readonly partitions: TopicPartition[]
}

/**
 * Spreads the partitions of every topic that some member subscribes to, among the members that do. With equal
 * subscriptions, shares differ by at most one, and no more partitions move than that takes.
 */
export const assignBalanced: Assignor = (members, partitionCounts) => {
  const shares = inStableOrder(members).map((member): Share => ({
    member,
    topics: new Set(member.topics),
    partitions: [],
  }))
  const subscribed = new Set(members.flatMap(({ topics }) => topics))
  const free = new Map(partitionsOf(subscribed, partitionCounts).map((entry) => [partitionName(entry), entry]))

  for (const share of shares.toSorted((a, b) => b.member.ownedIn - a.member.ownedIn)) {
    for (const owned of share.member.owned) {
      if (share.topics.has(owned.topic) && free.delete(partitionName(owned))) share.partitions.push(owned)
    }
  }
  for (const partition of free.values()) {
    const takers = shares.filter(({ topics }) => topics.has(partition.topic))
    takers.reduce((a, b) => (b.partitions.length < a.partitions.length ? b : a)).partitions.push(partition)
  }
  while (moveOne(shares));
  return new Map(shares.map(({ member, partitions }) => [member.memberId, partitions.sort(comparePartitions)]))
}

/** Moves a partition from the fullest share that can give one to a share with at least two fewer. */
function moveOne(shares: readonly Share[]): boolean {
  const ascending = shares.toSorted((a, b) => a.partitions.length - b.partitions.length)
  for (const giver of ascending.toReversed()) {
    for (const taker of ascending) {
      if (giver.partitions.length - taker.partitions.length < 2) break
      const index = giver.partitions.findLastIndex(({ topic }) => taker.topics.has(topic))
      if (index < 0) continue
      taker.partitions.push(...giver.partitions.splice(index, 1))
      return true
    }
  }
  return false
}

/** One member gets every partition of its topics: the latest owner, or else the first that subscribes to any. */
export const assignAllToOne: Assignor = (members, partitionCounts) => {
  const claim = ({ owned, ownedIn, topics }: Subscriber): number => {
    if (topics.length === 0) return -Infinity
    return owned.length > 0 ? ownedIn : Number.MIN_SAFE_INTEGER
  }
  const [chosen] = inStableOrder(members).sort((a, b) => Math.sign(claim(b) - claim(a)) || 0)
  return new Map(
    members.map((member) => [member.memberId, member === chosen ? partitionsOf(member.topics, partitionCounts) : []]),
  )
}

/** By instance id where there is one, since member ids are random. */
function inStableOrder(members: readonly Subscriber[]): Subscriber[] {
  return members.toSorted((a, b) => ((a.instanceId ?? a.memberId) < (b.instanceId ?? b.memberId) ? -1 : 1))
}

function partitionsOf(topics: Iterable<string>, partitionCounts: ReadonlyMap<string, number>): TopicPartition[] {
  return [...new Set(topics)]
    .sort()
    .flatMap((topic) =>
      Array.from({ length: partitionCounts.get(topic) ?? 0 }, (_, partition) => ({ topic, partition })),
    )
}
