import { useEffect, useState } from 'preact/hooks'
import { readOverview, type ConnectorOverview, type Progress } from '../overview.ts'
import { call, messageOf } from './rest.ts'

const POLL_MS = 2000
const PATIENCE_MS = 10_000
const HISTORY_SECONDS = 300

export interface Worker {
  readonly worker_id: string
  readonly leader: boolean
}

/** What the charts keep of one poll. */
export interface Sample {
  /** In seconds since the epoch. */
  readonly at: number
  readonly figures: ReadonlyMap<string, { readonly rate: number | null; readonly lag: number | null }>
}

export interface Live {
  /** Absent until the first answer. */
  readonly connectors?: readonly ConnectorOverview[]
  readonly workers: readonly Worker[]
  readonly history: readonly Sample[]
  readonly error?: string
}

const get = <Answer>(path: string): Promise<Answer> =>
  call('GET', path, undefined, { signal: AbortSignal.timeout(PATIENCE_MS) })

function figuresOf(progress: Progress | null): { rate: number | null; lag: number | null } {
  return { rate: progress?.per_second.records ?? null, lag: progress?.lag?.records ?? null }
}

async function poll(): Promise<(before: Live) => Live> {
  try {
    // There is no list of workers during a rebalance. The last one stays.
    const [connectors, workers] = await Promise.all([readOverview(get), get<Worker[]>('/workers').catch(() => null)])
    const at = Date.now() / 1000
    const figures = new Map(connectors.map(({ name, progress }) => [name, figuresOf(progress)]))
    return (before) => ({
      connectors,
      workers: workers ?? before.workers,
      history: [...before.history.filter((sample) => sample.at > at - HISTORY_SECONDS), { at, figures }],
    })
  } catch (error) {
    return (before) => ({ ...before, error: messageOf(error) })
  }
}

/** Keeps asking the worker while the page can be seen. The function that it gives asks again at once. */
export function useLive(): [Live, () => void] {
  const [live, setLive] = useState<Live>({ workers: [], history: [] })
  const [round, setRound] = useState(0)
  useEffect(() => {
    let timer: number | undefined
    let isCurrent = true
    const next = async (): Promise<void> => {
      const update = document.hidden ? undefined : await poll()
      if (!isCurrent) return
      if (update) setLive(update)
      timer = setTimeout(() => void next(), POLL_MS)
    }
    void next()
    return () => {
      isCurrent = false
      clearTimeout(timer)
    }
  }, [round])
  return [live, () => setRound((last) => last + 1)]
}
