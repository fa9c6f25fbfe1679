import { setMaxListeners } from 'node:events'
import { faultKind } from '../../sdk/index.ts'
import type { WaitListener } from './contract.ts'

/**
 * Settles as `work` does, or rejects with the reason of the first signal to fire. It leaves no listener behind, which
 * `AbortSignal.any` does on a signal that lives long.
 */
export async function abortable<T>(work: Promise<T>, ...signals: AbortSignal[]): Promise<T> {
  let onAbort = (): void => undefined
  const aborted = new Promise<never>((_, reject) => {
    onAbort = () => reject(signals.find((signal) => signal.aborted)?.reason as Error)
  })
  setMaxListeners(0, ...signals)
  for (const signal of signals) {
    if (signal.aborted) onAbort()
    else signal.addEventListener('abort', onAbort)
  }
  try {
    return await Promise.race([aborted, work])
  } finally {
    for (const signal of signals) signal.removeEventListener('abort', onAbort)
  }
}

export async function sleep(ms: number, ...signals: AbortSignal[]): Promise<void> {
  let timer: NodeJS.Timeout | undefined
  try {
    await abortable(new Promise((resolve) => (timer = setTimeout(resolve, ms))), ...signals)
  } finally {
    clearTimeout(timer)
  }
}

/** A controller that also fires when `parent` does. Abort it when done, so that the parent lets go of it. */
export function childOf(parent: AbortSignal): AbortController {
  const child = new AbortController()
  const follow = (): void => child.abort(parent.reason)
  setMaxListeners(0, parent)
  if (parent.aborted) follow()
  else parent.addEventListener('abort', follow)
  child.signal.addEventListener('abort', () => parent.removeEventListener('abort', follow))
  return child
}

/** From 20 ms up to a second, with jitter so that many clients do not come back in step. */
export function backoffMs(failures: number): number {
  return Math.min(1000, 10 * 2 ** failures) * (0.8 + Math.random() * 0.2)
}

export function isOutage(error: unknown): error is Error {
  return faultKind(error) === 'retriable'
}

export function asError(thrown: unknown): Error {
  return thrown instanceof Error ? thrown : new Error(String(thrown))
}

/** Passes on changes only. */
export function onChange(listener: WaitListener): WaitListener {
  let last: string | null = null
  return (reason) => {
    if (reason !== last) listener((last = reason))
  }
}

/** Tries for as long as it takes, and says why it waits. */
export async function outlast<T>(attempt: () => Promise<T>, report: WaitListener, signal: AbortSignal): Promise<T> {
  for (let failures = 1; ; failures++) {
    try {
      const result = await attempt()
      signal.throwIfAborted()
      report(null)
      return result
    } catch (error) {
      signal.throwIfAborted()
      if (!isOutage(error)) throw error
      if (failures > 1) report(error.message)
      await sleep(backoffMs(failures), signal)
    }
  }
}
