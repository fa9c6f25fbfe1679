import { RetriableError } from '../../../sdk/index.ts'
import { check, Code } from '../protocol/error-codes.ts'
import { type Credentials, heartbeat } from '../protocol/group-calls.ts'
import { backoffMs, isOutage, sleep } from '../waiting.ts'
import type { GroupOptions } from './contract.ts'
import { type Coordinator, ownCode } from './coordinator.ts'

export interface SessionListener {
  /** The coordinator's answer to a heartbeat that was sent with the credentials still in use. */
  readonly onAnswer: (code: number, sentAt: number) => void
  /** `null` when the coordinator answers again. */
  readonly onOutage: (reason: string | null) => void
  /** The session timeout has passed since the last sign of life that the coordinator is known to have had. */
  readonly onExpired: () => void
}

const ABOUT_THE_MEMBER: readonly number[] = [
  Code.REBALANCE_IN_PROGRESS,
  Code.ILLEGAL_GENERATION,
  Code.UNKNOWN_MEMBER_ID,
  Code.FENCED_INSTANCE_ID,
]

const SLOWEST_HEARTBEAT_MS = 2000
/** A connector's other tasks have joined by then. */
const SETTLING_MS = 5000

/** Sends heartbeats, also while a join is under way, and knows how long the coordinator is sure to keep the member. */
export class Session {
  /** Heartbeats pause while there are none. */
  credentials: Credentials | null = null
  /** Since when the group has had no other member. `Infinity` if it has. */
  aloneSince = Infinity

  readonly #coordinator: Coordinator
  readonly #options: GroupOptions
  readonly #listener: SessionListener
  readonly #signal: AbortSignal
  #expiresAt = -Infinity
  #expiry: NodeJS.Timeout | undefined

  constructor(coordinator: Coordinator, options: GroupOptions, listener: SessionListener, signal: AbortSignal) {
    this.#coordinator = coordinator
    this.#options = options
    this.#listener = listener
    this.#signal = signal
    signal.addEventListener('abort', () => clearTimeout(this.#expiry))
  }

  /** Right even before timers have had their turn after a freeze. */
  get alive(): boolean {
    return performance.now() < this.#expiresAt
  }

  /** Counts from when the request left, since the coordinator's clock cannot have started earlier. */
  renew(sentAt: number): void {
    const expiresAt = sentAt + this.#options.sessionTimeoutMs
    if (expiresAt <= this.#expiresAt || this.#signal.aborted) return
    // A lapse is never papered over, even if its timer has not fired yet.
    if (!this.alive) this.#listener.onExpired()
    this.#expiresAt = expiresAt
    clearTimeout(this.#expiry)
    this.#expiry = setTimeout(this.#listener.onExpired, expiresAt - performance.now())
  }

  /** The coordinator has said that it does not know the member. */
  disown(): void {
    this.credentials = null
    this.#listener.onAnswer(Code.UNKNOWN_MEMBER_ID, performance.now())
  }

  /** Ends only by rejecting. */
  async keepAlive(): Promise<never> {
    const { heartbeatIntervalMs } = this.#options
    for (let failures = 0; ;) {
      await sleep(failures === 0 ? this.#restMs() : Math.min(backoffMs(failures), heartbeatIntervalMs), this.#signal)
      try {
        if (this.credentials) await this.beat(this.credentials, this.#signal)
        failures = 0
        this.#listener.onOutage(null)
      } catch (error) {
        if (this.#signal.aborted || !isOutage(error)) throw error
        if (++failures > 1) this.#listener.onOutage(error.message)
      }
    }
  }

  /**
   * Heartbeats are most of what an idle task costs, and a member that stays alone has no rebalance to hear of. So it
   * slows down, to beats that fall at the same moments as those of the other such members, and wake the process once.
   */
  #restMs(): number {
    const { heartbeatIntervalMs, sessionTimeoutMs } = this.#options
    const now = performance.now()
    const slowMs = Math.min(SLOWEST_HEARTBEAT_MS, sessionTimeoutMs / 3)
    if (slowMs <= heartbeatIntervalMs || now - this.aloneSince < SETTLING_MS) return heartbeatIntervalMs
    return Math.ceil(slowMs - (now % slowMs)) + 1
  }

  /** One heartbeat. Gives `NONE`, or what the coordinator has to say about the member. */
  async beat(credentials: Credentials, signal: AbortSignal): Promise<number> {
    const sentAt = performance.now()
    const timeoutMs = Math.ceil(this.#options.sessionTimeoutMs / 2)
    const { errorCode } = await this.#coordinator.send(heartbeat(credentials), ownCode, signal, { timeoutMs })
    if (this.#signal.aborted) throw new RetriableError(`This member has left group ${credentials.groupId}`)
    if (!ABOUT_THE_MEMBER.includes(errorCode)) check(errorCode, `stay in group ${credentials.groupId}`)
    if (errorCode === Code.NONE || errorCode === Code.REBALANCE_IN_PROGRESS) this.renew(sentAt)
    if (credentials === this.credentials) this.#listener.onAnswer(errorCode, sentAt)
    return errorCode
  }
}
