// A task's life, as a pure function. `SinkTask` feeds it the events, and carries out the effects.
import { FencedError } from '../kafka/errors.ts'
import type { ConsumerAssignment } from '../kafka/index.ts'
import type { Borrower } from './contract.ts'
import { NO_RETRIES, retryAfter, type Retries, type RetryLimits } from './deliver/retries.ts'
import { RetriesUsedUp } from './faults.ts'

/** Long enough that a large transaction is seldom written twice, and short of what the group waits. */
const REVOKE_GRACE_MS = 20_000
const FAILURE_GRACE_MS = 1000
/** A fenced task is either the stale one, which its worker is about to stop, or was fenced by a stale one. */
const REJOIN_AFTER_FENCE_MS = 2000
const FIRST_RESTART_MS = 30_000
const MAX_RESTART_MS = 600_000

export type Phase =
  | 'resting' // out of its group, until `dueAt`
  | 'joining'
  | 'idle' // in its group with no session: it has no partitions, is paused, or waits to retry
  | 'writing'
  | 'lent'
  | 'closing' // the session has lost its assignment, and is interrupted at `dueAt`
  | 'leaving'
  | 'stopped'

export interface TaskState {
  readonly phase: Phase
  readonly dueAt: number
  readonly isPaused: boolean
  readonly isStopping: boolean
  /** Why it is on its way out of the group. */
  readonly failure: { readonly error: unknown } | null
  readonly assignment: ConsumerAssignment | null
  /** What ended the assignment's last session. */
  readonly outage: { readonly error: unknown; readonly retryAt: number } | null
  readonly borrowers: readonly Borrower[]
  readonly retries: Retries
  readonly limits: RetryLimits
  readonly startedAt: number
  readonly restartMs: number
}

export type TaskEvent =
  // From the worker
  | { readonly is: 'tick' }
  | { readonly is: 'pause'; readonly isPaused: boolean }
  | { readonly is: 'stop'; readonly graceMs: number }
  | { readonly is: 'borrow'; readonly borrower: Borrower }
  // From the group. `join` ends in `joined` or `failed`, and `leave` in `left`.
  | { readonly is: 'joined'; readonly limits: RetryLimits }
  | { readonly is: 'assigned'; readonly assignment: ConsumerAssignment }
  | { readonly is: 'revoked' | 'lost' | 'left' }
  | { readonly is: 'failed'; readonly error: unknown }
  // From the session, which ends in `closed` or `broken`.
  | { readonly is: 'healthy' | 'closed' }
  | { readonly is: 'broken'; readonly error: unknown; readonly jitter: number }

export type Effect =
  | { readonly do: 'join' | 'leave' | 'finish' | 'drain' | 'interrupt' | 'abandon' }
  | { readonly do: 'write'; readonly assignment: ConsumerAssignment; readonly after: unknown }
  | { readonly do: 'lend'; readonly assignment: ConsumerAssignment; readonly borrower: Borrower }
  | { readonly do: 'refuse'; readonly borrower: Borrower }
  | { readonly do: 'pause'; readonly isPaused: boolean }
  | { readonly do: 'report-retry'; readonly error: unknown; readonly delayMs: number }
  | { readonly do: 'report-failure'; readonly error: unknown }

type Step = readonly [TaskState, ...Effect[]]

/** The first event starts it. */
export function initialState(isPaused: boolean): TaskState {
  return {
    phase: 'resting',
    dueAt: 0,
    isPaused,
    isStopping: false,
    failure: null,
    assignment: null,
    outage: null,
    borrowers: [],
    retries: NO_RETRIES,
    limits: { maxDelayMs: 0 },
    startedAt: 0,
    restartMs: FIRST_RESTART_MS,
  }
}

/** Gives the next state, and then what to do, in order. */
export function step(state: TaskState, event: TaskEvent & { readonly at: number }): Step {
  const [heard, ...first] = hear(state, event, event.at)
  const [next, ...second] = proceed(heard, event.at)
  return [next, ...first, ...second]
}

/** When the state needs a `tick`. */
export function wakeAt({ phase, dueAt, outage, isPaused }: TaskState): number {
  if (phase === 'resting' || phase === 'closing') return dueAt
  return phase === 'idle' && outage && !isPaused ? outage.retryAt : Infinity
}

function hear(state: TaskState, event: TaskEvent, now: number): Step {
  const { phase } = state
  switch (event.is) {
    case 'tick':
      return [state]
    case 'pause': {
      const next = { ...state, isPaused: event.isPaused }
      return phase === 'writing' ? [next, { do: 'pause', isPaused: event.isPaused }] : [next]
    }
    case 'stop':
      return unassign({ ...state, isStopping: true }, event.graceMs, now)
    case 'borrow': {
      if (!state.assignment) return [state, { do: 'refuse', borrower: event.borrower }]
      // A borrower gets a session of its own, so that it sees the target as it is now.
      const next = { ...state, borrowers: [...state.borrowers, event.borrower] }
      return phase === 'writing' ? [next, { do: 'drain' }] : [next]
    }
    case 'joined':
      return [{ ...state, phase: 'idle', limits: event.limits, retries: NO_RETRIES }]
    case 'assigned':
      if (state.isStopping || state.failure || event.assignment.partitions.length === 0) return [state]
      return [{ ...state, assignment: event.assignment }]
    case 'revoked':
      return unassign(state, REVOKE_GRACE_MS, now)
    case 'lost':
      return unassign(state, 0, now)
    case 'failed':
      return phase === 'joining' ? rest({ ...state, failure: event }, now) : fail(state, event.error, now)
    case 'left':
      return rest(state, now)
    case 'healthy':
      return [{ ...state, retries: NO_RETRIES }]
    case 'closed':
      return [{ ...state, phase: 'idle' }]
    case 'broken': {
      const idle: TaskState = { ...state, phase: 'idle' }
      // Whoever gets the partitions next meets the same fault, if it is one.
      return phase === 'closing' ? [idle] : retry(idle, event.error, event.jitter, now)
    }
  }
}

/** Starts whatever is due. */
function proceed(state: TaskState, now: number): Step {
  const { phase, dueAt, isStopping, assignment, outage } = state
  if (phase === 'resting' && isStopping) return [{ ...state, phase: 'stopped' }, { do: 'finish' }]
  if (phase === 'resting' && now >= dueAt) return [{ ...state, phase: 'joining', startedAt: now }, { do: 'join' }]
  if (phase === 'closing' && now >= dueAt) return [{ ...state, dueAt: Infinity }, { do: 'interrupt' }]
  if (phase !== 'idle') return [state]
  if (isStopping || state.failure) return [{ ...state, phase: 'leaving' }, { do: 'leave' }]
  if (!assignment) return [state]
  const [borrower, ...borrowers] = state.borrowers
  if (borrower)
    return [
      { ...state, phase: 'lent', borrowers },
      { do: 'lend', assignment, borrower },
    ]
  if (state.isPaused || (outage && now < outage.retryAt)) return [state]
  return [
    { ...state, phase: 'writing', outage: null },
    { do: 'write', assignment, after: outage?.error },
  ]
}

/** Lets the write in hand finish, for up to `graceMs`. With 0 it does not even commit. A later call may only hurry it. */
function unassign(state: TaskState, graceMs: number, now: number): Step {
  const { phase } = state
  const next = { ...state, assignment: null, outage: null, borrowers: [] }
  const refusals = state.borrowers.map((borrower): Effect => ({ do: 'refuse', borrower }))
  if (phase !== 'writing' && phase !== 'lent' && phase !== 'closing') return [next, ...refusals]
  if (graceMs === 0) return [{ ...next, phase: 'closing', dueAt: Infinity }, { do: 'abandon' }, ...refusals]
  const dueAt = Math.min(phase === 'closing' ? state.dueAt : Infinity, now + graceMs)
  return [{ ...next, phase: 'closing', dueAt }, { do: 'drain' }, ...refusals]
}

function retry(state: TaskState, error: unknown, jitter: number, now: number): Step {
  const verdict = retryAfter(error, state.retries, state.limits, jitter)
  if ('fatal' in verdict) return fail(state, verdict.fatal, now)
  const { retries, delayMs } = verdict
  return [
    { ...state, retries, outage: { error, retryAt: now + delayMs } },
    { do: 'report-retry', error, delayMs },
  ]
}

function fail(state: TaskState, error: unknown, now: number): Step {
  const graceMs = error instanceof FencedError ? 0 : FAILURE_GRACE_MS
  return unassign({ ...state, failure: state.failure ?? { error } }, graceMs, now)
}

/** Out of its group, a task fails or starts again as its fault deserves. */
function rest(state: TaskState, now: number): Step {
  const error = state.failure?.error
  const next: TaskState = { ...state, phase: 'resting', dueAt: Infinity, failure: null }
  if (state.isStopping) return [next]
  if (error instanceof FencedError) return [{ ...next, dueAt: now + REJOIN_AFTER_FENCE_MS }]
  const report: Effect = { do: 'report-failure', error }
  if (!(error instanceof RetriesUsedUp)) return [next, report]
  const waitMs = now - state.startedAt > MAX_RESTART_MS ? FIRST_RESTART_MS : state.restartMs
  return [{ ...next, dueAt: now + waitMs, restartMs: Math.min(waitMs * 2, MAX_RESTART_MS) }, report]
}
