import type { Generation, Membership, MembershipOptions } from '../kafka/index.ts'
import type { Backend } from './backend.ts'

const MEMBER_ID = 'standalone'

/** A group of one. */
class SoleMember implements Membership {
  readonly hasLapsed = false
  generation: Generation | null = null
  readonly #options: MembershipOptions
  readonly #left = new AbortController()
  #rounds = Promise.resolve()
  #generationId = 0

  constructor(options: MembershipOptions) {
    this.#options = options
    this.rejoin()
  }

  rejoin(): void {
    this.#rounds = this.#rounds.then(() => this.#rebalance(this.#left.signal)).catch(this.#options.onFailed)
  }

  confirm(): Promise<boolean> {
    return Promise.resolve(!this.#left.signal.aborted)
  }

  leave(): Promise<void> {
    this.#left.abort()
    return Promise.resolve()
  }

  async #rebalance(signal: AbortSignal): Promise<void> {
    const round = { id: ++this.#generationId, memberId: MEMBER_ID, leaderId: MEMBER_ID }
    const member = { memberId: MEMBER_ID, instanceId: null, metadata: await this.#options.metadata(signal) }
    const assignment = (await this.#options.assign([member], round, signal)).get(MEMBER_ID)
    if (signal.aborted || assignment === undefined) return
    this.generation = { ...round, assignment }
    this.#options.onAssigned(this.generation)
  }
}

/** Keeps nothing beyond the life of the process, as Connect's standalone mode does. */
export const memoryBackend: Backend = {
  prepare: () => Promise.resolve(),
  follow(_topic, { onEntry }) {
    let offset = 0
    return {
      catchUp: () => Promise.resolve(),
      append(entries) {
        for (const entry of entries) onEntry(entry, offset++)
        return Promise.resolve()
      },
    }
  },
  joinGroup: (options) => new SoleMember(options),
}
