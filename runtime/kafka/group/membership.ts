import { messageOf, RetriableError } from '../../../sdk/index.ts'
import type { WaitListener } from '../contract.ts'
import { FencedError } from '../errors.ts'
import type { Cluster } from '../network/cluster.ts'
import { Code } from '../protocol/error-codes.ts'
import { abortable, asError, childOf, onChange, outlast } from '../waiting.ts'
import type { Generation, Membership, MembershipOptions } from './contract.ts'
import { Coordinator } from './coordinator.ts'
import { fenced, Joiner } from './joiner.ts'
import { Session } from './session.ts'

const SLOW_JOIN_MS = 5000
const LEAVE_ATTEMPTS = 2

/** Join, hold the assignment, revoke, and round again. */
export class GroupMembership implements Membership {
  readonly coordinator: Coordinator
  readonly #options: MembershipOptions
  readonly #stop: AbortController
  readonly #session: Session
  readonly #joiner: Joiner
  readonly #report: WaitListener
  readonly #waits: Record<'heartbeat' | 'join', string | null> = { heartbeat: null, join: null }
  #generation: Generation | null = null
  #assignedAt = 0
  /** Lasts from an assignment, through any number of rebalances, until it is lost. */
  #membership: AbortController | null = null
  #lossHandled: Promise<unknown> = Promise.resolve()
  #rejoinWanted = false
  #wake = (): void => undefined
  #wasFenced = false
  #leaving: Promise<void> | undefined

  constructor(cluster: Cluster, options: MembershipOptions) {
    this.coordinator = new Coordinator(cluster, options.groupId, 'member')
    this.#options = options
    this.#stop = childOf(cluster.closed)
    this.#report = onChange(options.onWaiting)
    const { groupId, sessionTimeoutMs } = options
    this.#session = new Session(
      this.coordinator,
      options,
      {
        onAnswer: (code, sentAt) => this.#heed(code, sentAt),
        onOutage: (reason) => this.#waitFor('heartbeat', reason),
        onExpired: () => this.#lose(`The coordinator of group ${groupId} was out of touch for ${sessionTimeoutMs} ms`),
      },
      this.stopped,
    )
    this.#joiner = new Joiner(this.coordinator, this.#session, options)
    // The owner has its handle before the first callback.
    Promise.resolve()
      .then(() => Promise.all([this.#takePart(), this.#session.keepAlive()]))
      .catch(this.fail)
  }

  /** Fires when the member has left or failed. */
  get stopped(): AbortSignal {
    return this.#stop.signal
  }

  get generation(): Generation | null {
    return this.#session.alive && !this.stopped.aborted ? this.#generation : null
  }

  get hasLapsed(): boolean {
    return !this.#session.alive
  }

  rejoin(): void {
    this.#rejoinWanted = true
    this.#wake()
  }

  async confirm(signal: AbortSignal): Promise<boolean> {
    const held = this.generation
    return this.coordinator.cluster.retry(async () => {
      const { credentials } = this.#session
      if (!held || !credentials || this.generation !== held) return false
      const code = await this.#session.beat(credentials, signal)
      return (code === Code.NONE || code === Code.REBALANCE_IN_PROGRESS) && this.generation === held
    }, signal)
  }

  leave(signal: AbortSignal): Promise<void> {
    this.#stop.abort()
    return (this.#leaving ??= this.#tellCoordinator(signal))
  }

  readonly fail = (thrown: unknown): void => {
    if (this.stopped.aborted) return
    this.#wasFenced = thrown instanceof FencedError
    this.#stop.abort()
    this.coordinator.forget()
    this.#options.onFailed(asError(thrown))
  }

  async #takePart(): Promise<never> {
    for (;;) {
      const generation = await outlast(
        () => this.#join(),
        (reason) => this.#waitFor('join', reason),
        this.stopped,
      )
      await this.#hold(generation)
    }
  }

  async #join(): Promise<Generation> {
    const { groupId } = this.#options
    await abortable(this.#lossHandled, this.stopped)
    const waiting = `Waiting for group ${groupId} to finish rebalancing`
    const slow = setTimeout(() => this.#waitFor('join', this.#waits.join ?? waiting), SLOW_JOIN_MS)
    try {
      this.#rejoinWanted = false
      const metadata = await abortable(Promise.resolve(this.#options.metadata(this.stopped)), this.stopped)
      const generation = await this.#joiner.join(metadata, this.stopped)
      await abortable(this.#lossHandled, this.stopped)
      if (!this.#session.alive) throw new RetriableError(`The session in group ${groupId} ran out during the join`)
      return generation
    } finally {
      clearTimeout(slow)
    }
  }

  async #hold(generation: Generation): Promise<void> {
    this.stopped.throwIfAborted()
    const { signal: lost } = (this.#membership ??= childOf(this.stopped))
    this.#generation = generation
    this.#assignedAt = performance.now()
    this.#options.onAssigned(generation)
    try {
      if (!this.#rejoinWanted) await abortable(new Promise<void>((resolve) => (this.#wake = resolve)), lost)
      lost.throwIfAborted()
      await this.#options.onRevoke(lost)
    } catch (error) {
      if (!lost.aborted) throw error
    }
    this.#generation = null
  }

  #heed(code: number, sentAt: number): void {
    const { groupId } = this.#options
    // During a join, news of a rebalance or of a newer generation is about that very join.
    const aboutHeld = this.#generation !== null && sentAt >= this.#assignedAt
    if (code === Code.FENCED_INSTANCE_ID) this.fail(fenced(this.#options))
    else if (code === Code.UNKNOWN_MEMBER_ID) this.#lose(`The coordinator of group ${groupId} has dropped this member`)
    else if (code === Code.ILLEGAL_GENERATION && aboutHeld) this.#lose(`Group ${groupId} went on without this member`)
    else if (code === Code.REBALANCE_IN_PROGRESS && aboutHeld) this.rejoin()
  }

  #lose(reason: string): void {
    const membership = this.#membership
    if (!membership || this.stopped.aborted) return
    this.#membership = this.#generation = null
    membership.abort(new RetriableError(reason))
    const tellOwner = async (): Promise<void> => this.#options.onLost(reason)
    this.#lossHandled = tellOwner().catch(this.fail)
  }

  #waitFor(what: 'heartbeat' | 'join', reason: string | null): void {
    this.#waits[what] = reason
    try {
      if (!this.stopped.aborted) this.#report(this.#waits.heartbeat ?? this.#waits.join)
    } catch (error) {
      this.fail(error)
    }
  }

  /** Tries again once, for a coordinator that has moved. After that the session's timeout does the job. */
  async #tellCoordinator(signal: AbortSignal): Promise<void> {
    for (let attempt = 0; attempt < LEAVE_ATTEMPTS && !this.#wasFenced; attempt++) {
      try {
        await this.#joiner.leave(signal)
        break
      } catch (error) {
        const fields = { group: this.#options.groupId, reason: messageOf(error) }
        this.coordinator.cluster.log.debug(fields, 'Could not tell the coordinator that this member is leaving')
      }
    }
    this.coordinator.forget()
  }
}
