import type { TopicPartition } from '../../../sdk/index.ts'
import { lookUpTopics, topicsIn } from '../admin/topics.ts'
import type { CommittedOffset, TopicInfo } from '../contract.ts'
import type { Cluster } from '../network/cluster.ts'
import type { ClusterView } from '../network/cluster-view.ts'
import { partitionName } from '../partitions.ts'
import { isOutage } from '../waiting.ts'
import { assignAllToOne, assignBalanced } from './assignors.ts'
import { decodeAssignment, decodeSubscription, encodeAssignment, encodeSubscription } from './consumer-protocol.ts'
import type { ConsumerGroup, ConsumerGroupOptions, Generation, GroupMember } from './contract.ts'
import { Coordinator } from './coordinator.ts'
import { GroupMembership } from './membership.ts'
import { readCommitted, sendCommit } from './offsets.ts'

export class ConsumerMembership implements ConsumerGroup {
  readonly #cluster: Cluster
  readonly #options: ConsumerGroupOptions
  readonly #membership: GroupMembership
  /** The subscribed topics as they were at the last join. */
  #topics: readonly TopicInfo[] | null = null
  #owned: readonly TopicPartition[] = []
  #ownedIn = -1

  constructor(cluster: Cluster, options: ConsumerGroupOptions) {
    this.#cluster = cluster
    this.#options = options
    this.#membership = new GroupMembership(cluster, {
      ...options,
      protocolType: 'consumer',
      // One name for both spreads, so that a connector's tasks can change over one by one.
      protocolName: 'penstock-sticky',
      // Java consumers that were killed stay in the group until their sessions end.
      waitsForStrangers: true,
      metadata: (signal) => this.#subscribe(signal),
      assign: (members, _round, signal) => this.#assign(members, signal),
      onAssigned: (generation) => this.#accept(generation),
    })
    this.#watchTopics().catch(this.#membership.fail)
  }

  get hasLapsed(): boolean {
    return this.#membership.hasLapsed
  }

  rejoin(): void {
    this.#membership.rejoin()
  }

  confirm(signal: AbortSignal): Promise<boolean> {
    return this.#membership.confirm(signal)
  }

  leave(signal: AbortSignal): Promise<void> {
    return this.#membership.leave(signal)
  }

  refreshTopics(signal: AbortSignal): Promise<boolean> {
    return this.#cluster.retry(() => this.#rejoinIfTopicsChanged(() => this.#cluster.view(this.#names, signal)), signal)
  }

  async commit(offsets: readonly CommittedOffset[], signal: AbortSignal): Promise<boolean> {
    const held = this.#membership.generation
    const owned = new Set(this.#owned.map(partitionName))
    if (!held || !offsets.every((entry) => owned.has(partitionName(entry)))) return false
    const committer = { generationId: held.id, memberId: held.memberId }
    return this.#cluster.retry(async (failures) => {
      const wanted = failures === 0 ? offsets : await this.#withoutDeletedTopics(offsets, signal)
      return this.#membership.generation === held && sendCommit(this.#membership.coordinator, committer, wanted, signal)
    }, signal)
  }

  committed(partitions: readonly TopicPartition[], signal: AbortSignal): Promise<CommittedOffset[]> {
    return readCommitted(new Coordinator(this.#cluster, this.#options.groupId, 'outsider'), partitions, signal)
  }

  async #withoutDeletedTopics(offsets: readonly CommittedOffset[], signal: AbortSignal): Promise<CommittedOffset[]> {
    const names = offsets.map(({ topic }) => topic)
    const { topics } = await this.#cluster.view(names, signal)
    return offsets.filter(({ topic }) => topics.has(topic))
  }

  /** The topics to ask about. A predicate needs all of them. */
  get #names(): readonly string[] | null {
    const { subscription } = this.#options
    return typeof subscription === 'function' ? null : subscription
  }

  #subscribedIn(view: ClusterView): TopicInfo[] {
    const { subscription } = this.#options
    if (typeof subscription !== 'function') return topicsIn(view, subscription)
    return topicsIn(view, 'all').filter(({ name, internal }) => !internal && subscription(name))
  }

  async #subscribe(signal: AbortSignal): Promise<Buffer> {
    this.#topics = null
    this.#topics = this.#subscribedIn(await this.#cluster.view(this.#names, signal))
    const topics = this.#topics.map(({ name }) => name)
    return encodeSubscription({ topics, owned: this.#owned, ownedIn: this.#ownedIn })
  }

  async #assign(members: readonly GroupMember[], signal: AbortSignal): Promise<Map<string, Buffer>> {
    const subscribers = members.map((member) => ({ ...member, ...decodeSubscription(member.metadata) }))
    // The leader's own topics are counted as it saw them at the join, since that is what its watch compares with.
    const counts = new Map(this.#topics?.map(({ name, partitionCount }) => [name, partitionCount]))
    const others = subscribers.flatMap(({ topics }) => topics).filter((topic) => !counts.has(topic))
    if (others.length > 0) {
      for (const topic of await lookUpTopics(this.#cluster, others, signal))
        counts.set(topic.name, topic.partitionCount)
    }
    const assignor = this.#options.spread === 'balanced' ? assignBalanced : assignAllToOne
    return new Map(Array.from(assignor(subscribers, counts), ([id, share]) => [id, encodeAssignment(share)]))
  }

  #accept(generation: Generation): void {
    this.#owned = decodeAssignment(generation.assignment)
    this.#ownedIn = generation.id
    this.#options.onAssigned({ generationId: generation.id, partitions: this.#owned, topics: this.#topics ?? [] })
  }

  async #watchTopics(): Promise<never> {
    const { stopped } = this.#membership
    for (;;) {
      await this.#rejoinIfTopicsChanged(() => this.#cluster.nextView(this.#names, stopped)).catch((error: unknown) => {
        if (!isOutage(error)) throw error
      })
    }
  }

  async #rejoinIfTopicsChanged(lookUp: () => Promise<ClusterView>): Promise<boolean> {
    const before = this.#topics
    const now = this.#subscribedIn(await lookUp())
    // With none before, a join was looking them up itself.
    if (before === null || JSON.stringify(now) === JSON.stringify(before)) return false
    if (this.#topics === before) this.rejoin()
    return true
  }
}
