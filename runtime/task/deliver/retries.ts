import { FatalError, toFault, type RetryPolicy } from '../../../sdk/index.ts'
import { DeadLetterOutage, RetriesUsedUp, sinkErrors, UnansweredError } from '../faults.ts'

const FIRST_DELAY_MS = 100

export interface RetryLimits extends RetryPolicy {
  readonly maxDelayMs: number
}

/** The retriable faults in a row. */
export interface Retries {
  readonly faults: number
  readonly sinkFaults: number
  readonly wasUnanswered: boolean
}

export const NO_RETRIES: Retries = { faults: 0, sinkFaults: 0, wasUnanswered: false }

/**
 * Gives the wait after a fault, or the error that fails the task. A wait of 0 says that this is no outage.
 *
 * @param jitter From 0 to 1. It keeps tasks that deadlocked, or lost one server, from coming back in step.
 */
export function retryAfter(
  error: unknown,
  before: Retries,
  limits: RetryLimits,
  jitter: number,
): { readonly retries: Retries; readonly delayMs: number } | { readonly fatal: unknown } {
  const fault = toFault(error)
  if (fault.kind !== 'retriable') return { fatal: error }
  const wasUnanswered = error instanceof UnansweredError
  if (wasUnanswered && before.wasUnanswered) {
    const hint = 'Fix the sink or its target, or raise consumer.override.max.poll.interval.ms.'
    return { fatal: new FatalError(`${fault.message}, and again after it was reopened`, { hint }) }
  }
  const retries = { ...before, faults: before.faults + 1, wasUnanswered }
  if (before.faults === 0 && fault.afterMs === 0) return { retries, delayMs: 0 }

  const isTargets = sinkErrors.has(error as object) && !(error instanceof DeadLetterOutage)
  const { maxRetries = Infinity, backoffMs }: RetryPolicy = isTargets ? limits : {}
  if (isTargets && ++retries.sinkFaults > maxRetries) {
    const hint = 'Bring the target back. The task starts again by itself, after a wait that grows each time.'
    return { fatal: new RetriesUsedUp(`Gave up after ${maxRetries} retries: ${fault.message}`, { cause: error, hint }) }
  }
  const growing = Math.min(FIRST_DELAY_MS * 2 ** before.faults, limits.maxDelayMs)
  return { retries, delayMs: Math.max(backoffMs ?? growing * (0.75 + jitter / 4), fault.afterMs ?? 0, 1) }
}
