import type { Cluster } from '../network/cluster.ts'
import type { Link, SharedLink } from '../network/link.ts'
import { check, Code, reactionTo } from '../protocol/error-codes.ts'
import { findCoordinator } from '../protocol/group-calls.ts'
import type { Call } from '../protocol/kafkajs.ts'
import type { Address } from '../settings.ts'
import { isOutage } from '../waiting.ts'

/** A join can block its connection for a whole rebalance, so what must be answered at once goes on another. */
export type Lane = 'blocking' | 'prompt'

/** Reaches a group's coordinator, and looks for it again after a fault or a move. */
export class Coordinator {
  readonly cluster: Cluster
  readonly groupId: string
  readonly #ownsLinks: boolean
  #links: Record<Lane, SharedLink> | undefined
  #own: Link[] = []

  /** A member has connections of its own, and calls `forget` when it is done. An outsider uses the client's. */
  constructor(cluster: Cluster, groupId: string, role: 'member' | 'outsider') {
    this.cluster = cluster
    this.groupId = groupId
    this.#ownsLinks = role === 'member'
  }

  /** One attempt. `codeOf` finds the error code that would say that the coordinator has moved. */
  async send<Reply>(
    call: Call<Reply>,
    codeOf: (reply: Reply) => number,
    signal: AbortSignal,
    { lane = 'prompt', timeoutMs }: { lane?: Lane; timeoutMs?: number } = {},
  ): Promise<Reply> {
    const links = this.#links ?? (await this.#find(signal))
    try {
      const reply = await links[lane].send(call, signal, timeoutMs)
      const code = codeOf(reply)
      // A topic that is gone is the caller's business, and says nothing about the coordinator.
      if (code !== Code.NONE && code !== Code.UNKNOWN_TOPIC_OR_PARTITION && reactionTo(code) === 'refresh') {
        check(code, `reach the coordinator of group ${this.groupId}`)
      }
      return reply
    } catch (error) {
      if (isOutage(error) && !signal.aborted && this.#links === links) this.forget()
      throw error
    }
  }

  forget(): void {
    for (const link of this.#own) link.disconnect()
    this.#own = []
    this.#links = undefined
  }

  async #find(signal: AbortSignal): Promise<Record<Lane, SharedLink>> {
    const { errorCode, coordinator } = await this.cluster.askAny(findCoordinator(this.groupId), signal)
    check(errorCode, `find the coordinator of group ${this.groupId}`)
    return (this.#links ??= { blocking: this.#linkTo(coordinator), prompt: this.#linkTo(coordinator) })
  }

  #linkTo(address: Address): SharedLink {
    if (!this.#ownsLinks) return this.cluster.sharedLink(address)
    const link = this.cluster.newLink(address)
    this.#own.push(link)
    return link
  }
}

export function ownCode(reply: { errorCode: number }): number {
  return reply.errorCode
}
