import { useEffect, useRef, useState } from 'preact/hooks'
import type { Overview } from '../overview.ts'
import { call, messageOf } from './rest.ts'

const POLL_MS = 2000
const PATIENCE_MS = 10_000
const HISTORY_SECONDS = 300

/** What the charts keep of one poll. */
export interface Sample {
  /** In seconds since the epoch. */
  readonly at: number
  readonly figures: ReadonlyMap<string, { readonly rate: number; readonly lag: number | null }>
}

export interface Live {
  /** Absent until the first answer. */
  readonly overview?: Overview
  readonly history: readonly Sample[]
  readonly error?: string
}

/** Asks again at once, and resolves when the page shows the answer. */
export type Refresh = () => Promise<void>

async function poll(): Promise<(before: Live) => Live> {
  try {
    const overview = await call<Overview>('GET', '/overview', undefined, { signal: AbortSignal.timeout(PATIENCE_MS) })
    const at = Date.now() / 1000
    const figures = new Map(
      overview.connectors.map(({ name, progress: { per_second: rates, lag } }) => [
        name,
        { rate: rates.records, lag: lag?.records ?? null },
      ]),
    )
    return ({ history }) => ({
      overview,
      history: [...history.filter((sample) => sample.at > at - HISTORY_SECONDS), { at, figures }],
    })
  } catch (error) {
    return (before) => ({ ...before, error: messageOf(error) })
  }
}

/** Keeps asking the worker while the page can be seen. */
export function useLive(): [Live, Refresh] {
  const [live, setLive] = useState<Live>({ history: [] })
  const rounds = useRef({ asked: 0, shown: 0 }).current
  const refresh: Refresh = async () => {
    const round = ++rounds.asked
    const update = await poll()
    if (round < rounds.shown) return
    rounds.shown = round
    setLive(update)
  }
  useEffect(() => {
    const next = async (): Promise<void> => {
      if (!document.hidden) await refresh()
      setTimeout(() => void next(), POLL_MS)
    }
    void next()
  }, [])
  return [live, refresh]
}
