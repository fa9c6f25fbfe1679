import { setTimeout as sleep } from 'node:timers/promises'
import { inspect } from 'node:util'

export interface WaitOptions {
  /** What is being waited for, or a function that describes how things stand. It ends up in the error. */
  what?: string | (() => unknown)
  timeoutMs?: number
  /** Unless it is given, the pauses grow with the wait. */
  intervalMs?: number
}

const [SHORTEST_PAUSE_MS, LONGEST_PAUSE_MS] = [40, 250]

type Truthy<T> = Exclude<T, false | null | undefined>

/** Polls until `condition` gives something truthy, and returns that. A condition that throws is "not yet". */
export async function until<T>(
  condition: () => T | Promise<T>,
  options: WaitOptions | string = {},
): Promise<Truthy<T>> {
  const { what, timeoutMs = 120_000, intervalMs } = typeof options === 'string' ? { what: options } : options
  const began = performance.now()
  while (true) {
    let cause: unknown
    try {
      const result = await condition()
      if (result) return result as Truthy<T>
    } catch (error) {
      if (error instanceof Hopeless) throw error
      cause = error
    }
    const waitedMs = performance.now() - began
    if (waitedMs > timeoutMs) {
      const subject = typeof what === 'function' ? inspect(await what(), { depth: 6 }) : (what ?? condition.toString())
      const lastError = cause instanceof Error ? `\nLast error: ${cause.message}` : ''
      throw new Error(`Gave up after ${timeoutMs} ms of waiting for: ${subject}${lastError}`, { cause })
    }
    await sleep(intervalMs ?? Math.min(LONGEST_PAUSE_MS, SHORTEST_PAUSE_MS + waitedMs / 8))
  }
}

/** Thrown by a condition that can no longer come true, to end the wait at once. */
export class Hopeless extends Error {}
