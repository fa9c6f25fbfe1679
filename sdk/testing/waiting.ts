import { AssertionError } from 'node:assert'
import { setTimeout as sleep } from 'node:timers/promises'

export const DEFAULT_TIMEOUT_MS = 30_000
const POLL_MS = 5

/** Gives the outcome of `work`, or fails the check if there is none in time. */
export async function within<T>(timeoutMs: number, what: string, work: T | Promise<T>): Promise<T> {
  let timer: NodeJS.Timeout | undefined
  const overdue = new Promise<never>((_resolve, reject) => {
    timer = setTimeout(() => {
      reject(new AssertionError({ message: `${what} did not end within ${timeoutMs} ms` }))
    }, timeoutMs)
  })
  try {
    return await Promise.race([work, overdue])
  } finally {
    clearTimeout(timer)
  }
}

/** Waits until the condition holds or the time is up. */
export async function until(timeoutMs: number, condition: () => boolean): Promise<void> {
  const deadline = Date.now() + timeoutMs
  while (!condition() && Date.now() < deadline) await sleep(POLL_MS)
}

export interface Watched {
  state: 'pending' | 'resolved' | 'rejected'
  readonly result: Promise<void>
}

/** Lets work run on in the background, where its failure waits for whoever awaits the result. */
export function watch(result: Promise<void>): Watched {
  const watched: Watched = { state: 'pending', result }
  result.then(
    () => (watched.state = 'resolved'),
    () => (watched.state = 'rejected'),
  )
  return watched
}
