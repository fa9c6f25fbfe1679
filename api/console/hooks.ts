import { useEffect, useRef, useState } from 'preact/hooks'
import { messageOf } from './rest.ts'

export interface Loaded<Value> {
  /** The last good answer, which stays while the next is on its way. */
  readonly value?: Value | undefined
  readonly error?: string | undefined
  /** Whether the value or the error is for the present inputs. */
  readonly isCurrent: boolean
}

/** Loads again whenever `inputs` have changed and then rested for `delayMs`. An answer that comes late is dropped. */
export function useLoaded<Value>(
  load: (signal: AbortSignal) => Promise<Value>,
  inputs: readonly unknown[],
  delayMs = 0,
): Loaded<Value> {
  const [loaded, setLoaded] = useState<{ value?: Value | undefined; error?: string; inputs?: readonly unknown[] }>({})
  useEffect(() => {
    const outdated = new AbortController()
    const { signal } = outdated
    const timer = setTimeout(() => {
      load(signal).then(
        (value) => signal.aborted || setLoaded({ value, inputs }),
        (error: unknown) => signal.aborted || setLoaded(({ value }) => ({ value, error: messageOf(error), inputs })),
      )
    }, delayMs)
    return () => {
      outdated.abort()
      clearTimeout(timer)
    }
  }, inputs)
  const isCurrent = loaded.inputs?.every((input, index) => input === inputs[index]) ?? false
  return { value: loaded.value, error: isCurrent ? loaded.error : undefined, isCurrent }
}

/** Gives a test of whether the component is still on the page, for work that ends later. */
export function useIsShown(): () => boolean {
  const isShown = useRef(true)
  useEffect(() => () => void (isShown.current = false), [])
  return () => isShown.current
}

export interface Action {
  readonly isBusy: boolean
  readonly error: string | undefined
  readonly run: (work: () => Promise<unknown>) => void
  readonly dismiss: () => void
}

/** Runs what a button does, one at a time, and keeps its error to be shown. */
export function useAction(): Action {
  const [{ isBusy, error }, setState] = useState<{ isBusy: boolean; error?: string }>({ isBusy: false })
  const run: Action['run'] = (work) => {
    if (isBusy) return
    setState({ isBusy: true })
    work().then(
      () => setState({ isBusy: false }),
      (failure: unknown) => setState({ isBusy: false, error: messageOf(failure) }),
    )
  }
  return { isBusy, error, run, dismiss: () => setState({ isBusy }) }
}
