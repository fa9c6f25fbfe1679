import { FatalError, toFault, type RetryPolicy } from '../../../sdk/index.ts'
import { DeadLetterOutage } from '../dead-letters/dead-letters.ts'
import { cameFromSink, UnansweredError } from '../watched-sink.ts'

const FIRST_DELAY_MS = 100

/** The target stayed away for longer than the connector's own retry settings allow. */
export class RetriesUsedUp extends FatalError {}

/** Decides how long a task waits after each retriable fault in a row, and when it gives up. */
export class RetrySchedule {
  readonly #policy: RetryPolicy
  readonly #maxDelayMs: number
  #faults = 0
  #sinkFaults = 0
  #wasUnanswered = false

  constructor(policy: RetryPolicy, maxDelayMs: number) {
    this.#policy = policy
    this.#maxDelayMs = maxDelayMs
  }

  /** The task has made progress, or has nothing to do. */
  reset(): void {
    this.#faults = this.#sinkFaults = 0
    this.#wasUnanswered = false
  }

  /** Gives the wait in milliseconds, or throws the error that fails the task. 0 says that this is no outage. */
  delayAfter(error: unknown): number {
    const fault = toFault(error)
    if (fault.kind !== 'retriable') throw error
    if (error instanceof UnansweredError && this.#wasUnanswered) {
      throw new FatalError(`${fault.message}, and again after it was reopened`, {
        hint: 'Fix the sink or its target, or raise consumer.override.max.poll.interval.ms.',
      })
    }
    this.#wasUnanswered = error instanceof UnansweredError
    if (++this.#faults === 1 && fault.afterMs === 0) return 0

    const isTargets = cameFromSink(error) && !(error instanceof DeadLetterOutage)
    const { maxRetries = Infinity, backoffMs } = isTargets ? this.#policy : {}
    if (isTargets && ++this.#sinkFaults > maxRetries) {
      throw new RetriesUsedUp(`Gave up after ${maxRetries} retries: ${fault.message}`, {
        cause: error,
        hint: 'Bring the target back. The task starts again by itself, after a wait that grows each time.',
      })
    }
    const growing = Math.min(FIRST_DELAY_MS * 2 ** (this.#faults - 1), this.#maxDelayMs)
    // The jitter keeps tasks that deadlocked, or lost one server, from coming back in step.
    return Math.max(backoffMs ?? growing * (0.75 + Math.random() / 4), fault.afterMs ?? 0, 1)
  }
}
