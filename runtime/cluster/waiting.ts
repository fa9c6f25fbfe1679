import { setTimeout as sleep } from 'node:timers/promises'
import { faultKind, messageOf } from '../../sdk/index.ts'

const RETRY_DELAY_MS = 500

/** Lets callers wait for a condition on some state, whose owner calls `notify` after each change. */
export class Watch {
  readonly #checks = new Set<() => void>()

  notify(): void {
    for (const check of this.#checks) check()
  }

  /** Resolves to the first truthy value that `read` gives. Rejects with the signal's reason. */
  async until<Value>(read: () => Value | false | null | undefined, signal: AbortSignal): Promise<Value> {
    for (;;) {
      const value = read()
      if (value) return value
      signal.throwIfAborted()
      await new Promise<void>((resolve) => {
        const wake = (): void => {
          this.#checks.delete(wake)
          signal.removeEventListener('abort', wake)
          resolve()
        }
        this.#checks.add(wake)
        signal.addEventListener('abort', wake)
      })
    }
  }
}

/** Repeats `attempt` for as long as it fails with an outage. */
export async function throughOutages<Result>(
  attempt: () => Promise<Result>,
  signal: AbortSignal,
  onOutage: (cause: string) => void = () => undefined,
): Promise<Result> {
  for (;;) {
    try {
      return await attempt()
    } catch (error) {
      if (faultKind(error) !== 'retriable') throw error
      onOutage(messageOf(error))
      await sleep(RETRY_DELAY_MS, undefined, { signal })
    }
  }
}

/**
 * Runs `work` with a signal that fires when any of `signals` does. `AbortSignal.any` would leave a trace of every
 * call on the long-lived ones.
 */
export async function underSignals<Result>(
  signals: readonly AbortSignal[],
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const joined = new AbortController()
  const abort = (): void => joined.abort(signals.find(({ aborted }) => aborted)?.reason)
  for (const signal of signals) signal.addEventListener('abort', abort)
  if (signals.some(({ aborted }) => aborted)) abort()
  try {
    return await work(joined.signal)
  } finally {
    for (const signal of signals) signal.removeEventListener('abort', abort)
  }
}
