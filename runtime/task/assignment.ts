import { messageOf } from '../../sdk/index.ts'
import type { ConsumerAssignment } from '../kafka/index.ts'
import { Alarm } from './alarm.ts'
import type { RetrySchedule } from './deliver/retry-schedule.ts'
import { Session } from './session.ts'
import type { SinkLoan } from './sink-loan.ts'
import type { TaskScope } from './task-scope.ts'

/** Someone who waits to borrow the sink. It is given no session if the assignment ends first. */
type Errand = (session: Session | undefined) => Promise<void>

/** A task's time with one assignment: session after session, for as long as the faults are retriable. */
export class Assignment {
  session: Session | undefined
  /** Resolves when it has been ended, and rejects with the error that fails the task. */
  readonly ended: Promise<void>
  readonly #scope: TaskScope
  readonly #alarm = new Alarm()
  readonly #errands: Errand[] = []
  #isPaused: boolean
  #isLent = false
  #isEnding = false

  constructor(scope: TaskScope, assigned: ConsumerAssignment, retries: RetrySchedule, isPaused: boolean) {
    this.#scope = scope
    this.#isPaused = isPaused
    this.ended = this.#run(assigned, retries).finally(() => {
      this.#isEnding = true
      for (const errand of this.#errands.splice(0)) void errand(undefined)
    })
  }

  setPaused(isPaused: boolean): void {
    this.#isPaused = isPaused
    this.session?.setPaused(isPaused)
    this.#alarm.ring()
  }

  /** Ends the session in hand, and gives the borrower a new one, so that it sees the target as it is now. */
  lend<Result>(borrower: (loan: SinkLoan) => Promise<Result>): Promise<Result | undefined> {
    if (this.#isEnding) return Promise.resolve(undefined)
    return new Promise((resolve, reject) => {
      this.#errands.push(async (session) =>
        session ? session.lend(borrower).then(resolve, reject) : resolve(undefined),
      )
      if (!this.#isLent) this.session?.drain()
      this.#alarm.ring()
    })
  }

  /** Lets the write in hand finish, for up to `graceMs`. With 0 it does not even commit. Never rejects. */
  async end(graceMs: number): Promise<void> {
    this.#isEnding = true
    this.#alarm.ring()
    if (graceMs === 0) this.session?.abandon()
    else this.session?.drain()
    const timer = setTimeout(() => this.session?.interrupt(), graceMs)
    await this.ended.catch(() => undefined)
    clearTimeout(timer)
  }

  #hasEnded(): boolean {
    return this.#isEnding
  }

  async #run(assigned: ConsumerAssignment, retries: RetrySchedule): Promise<void> {
    const { monitor, log } = this.#scope
    const onHealthy = (): void => {
      retries.reset()
      monitor.wait('outage', null)
    }
    let notBefore = 0
    // An assignment can be revoked in the very turn in which it is given.
    await Promise.resolve()
    // No await lies between these checks and the new session, which would miss an end or a pause that came then.
    while (!this.#hasEnded()) {
      if (this.#errands.length === 0 && (this.#isPaused || Date.now() < notBefore)) {
        await this.#alarm.sleep(this.#isPaused ? Infinity : notBefore)
        continue
      }
      try {
        this.session = new Session(this.#scope, assigned, onHealthy)
        const errand = this.#errands.shift()
        this.#isLent = errand !== undefined
        await (errand ? errand(this.session) : this.session.run())
      } catch (error) {
        // Whoever gets the partitions next meets the same fault, if it is one.
        if (this.#hasEnded()) return
        const delayMs = retries.delayAfter(error)
        notBefore = Date.now() + delayMs
        log[delayMs === 0 ? 'info' : 'warn']({ reason: messageOf(error), delayMs: Math.round(delayMs) }, 'Retrying')
        if (delayMs === 0) continue
        monitor.count('retries')
        monitor.wait('outage', `retrying after: ${messageOf(error)}`)
        monitor.publish()
      }
    }
  }
}
