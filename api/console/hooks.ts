import { useEffect, useState } from 'preact/hooks'
import { messageOf } from './rest.ts'

export interface Loaded<Value> {
  /** The last good answer, which stays while the next is on its way. */
  readonly value?: Value | undefined
  readonly error?: string
}

/** Loads again whenever `inputs` have changed and then rested for `delayMs`. An answer that comes late is dropped. */
export function useLoaded<Value>(load: () => Promise<Value>, inputs: readonly unknown[], delayMs = 0): Loaded<Value> {
  const [loaded, setLoaded] = useState<Loaded<Value>>({})
  useEffect(() => {
    let isCurrent = true
    const timer = setTimeout(() => {
      load().then(
        (value) => isCurrent && setLoaded({ value }),
        (error: unknown) => isCurrent && setLoaded(({ value }) => ({ value, error: messageOf(error) })),
      )
    }, delayMs)
    return () => {
      isCurrent = false
      clearTimeout(timer)
    }
  }, inputs)
  return loaded
}

export interface Action {
  readonly isBusy: boolean
  readonly error: string | undefined
  readonly run: (work: () => Promise<unknown>) => void
}

/** Runs what a button does, and keeps its error to be shown. */
export function useAction(): Action {
  const [{ isBusy, error }, setState] = useState<{ isBusy: boolean; error?: string }>({ isBusy: false })
  const run: Action['run'] = (work) => {
    setState({ isBusy: true })
    work().then(
      () => setState({ isBusy: false }),
      (failure: unknown) => setState({ isBusy: false, error: messageOf(failure) }),
    )
  }
  return { isBusy, error, run }
}
