import { AsyncLocalStorage } from 'node:async_hooks'

const culprit = new AsyncLocalStorage<(error: unknown) => void>()

/** Runs a plugin's code so that a stray error from it, however much later, goes to `onStray`. */
export function contained<Result>(onStray: (error: unknown) => void, work: () => Result): Result {
  return culprit.run(onStray, work)
}

/** For our own code that a plugin calls: the timers and sockets that it starts are not the plugin's. */
export function uncontained<Result>(work: () => Result): Result {
  return culprit.getStore() ? culprit.run(undefined as never, work) : work()
}

/**
 * For the handlers of `unhandledRejection` and `uncaughtException`, which Node runs in the context that the error came
 * from. Gives `true` if that was a plugin's, whose task has then been told.
 */
export function blameStrayError(error: unknown): boolean {
  const onStray = culprit.getStore()
  onStray?.(error)
  return onStray !== undefined
}
