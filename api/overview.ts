// The cluster as the console and `penstock top` see it through the REST API. This runs in Node and in browsers.

export interface State {
  readonly state: string
  readonly worker_id: string
  readonly trace?: string
}

export interface Rates {
  readonly records: number
  readonly transactions: number
  readonly bytes: number
}

export interface Progress {
  readonly lag: { readonly records: number; readonly seconds: number } | null
  readonly per_second: Rates
  readonly last_transaction: { readonly id: string; readonly age_seconds: number | null } | null
  readonly partitions: readonly {
    readonly topic: string
    readonly partition: number
    readonly task: number | null
    readonly offset: number
    readonly end_offset: number
    readonly lag_records: number
    readonly lag_seconds: number | null
  }[]
  readonly tasks: readonly {
    readonly id: number
    readonly worker_id: string
    readonly waiting: { readonly reason: string; readonly seconds: number } | null
    readonly per_second: Rates | null
    readonly buffered_bytes: number
    readonly open_transactions: number
  }[]
  readonly unavailable: readonly string[]
}

interface Listed {
  readonly info: { readonly name: string; readonly config: Readonly<Record<string, string>> }
  readonly status: { readonly connector: State; readonly tasks: readonly (State & { readonly id: number })[] }
}

export type ConnectorOverview = Listed['info'] & {
  readonly status: Listed['status']
  /** `null` if the worker could not tell. */
  readonly progress: Progress | null
}

export interface LetterSummary {
  readonly id: string
  readonly origin: { readonly topic: string; readonly partition: number; readonly offset: number } | null
  readonly timestamp: number | null
  readonly stage: string | null
  readonly reason: string | null
  readonly transaction: { readonly id: string; readonly index: number; readonly size: number } | null
  readonly replayed_at: string | null
}

export interface LetterPage {
  readonly topic: string
  readonly dead_letters: readonly LetterSummary[]
  readonly next: string | null
}

export interface ReplayResult {
  readonly ids: readonly string[]
  readonly outcome: 'replayed' | 'already-replayed' | 'needs-force' | 'failed'
  readonly reason?: string
}

export interface ReplayAnswer {
  readonly results: readonly ReplayResult[]
  readonly next: string | null
}

export type ReplayChoice = ({ readonly ids: readonly string[] } | { readonly all: true }) & { readonly force?: boolean }

const IDS_PER_REPLAY = 1000

/** Replays any number of dead letters, and gives the results of each request as they come. */
export async function* replayInPages(
  choice: ReplayChoice,
  post: (body: object) => Promise<ReplayAnswer>,
): AsyncGenerator<readonly ReplayResult[]> {
  if ('all' in choice) {
    for (let from: string | null = '0-0'; from !== null;) {
      const answer: ReplayAnswer = await post({ ...choice, from })
      yield answer.results
      from = answer.next
    }
    return
  }
  // A letter brings the rest of its transaction, which then need not be asked for.
  const left = new Set(choice.ids)
  while (left.size > 0) {
    const ids = [...left].slice(0, IDS_PER_REPLAY)
    const { results } = await post({ ...choice, ids })
    yield results
    for (const id of [...ids, ...results.flatMap((result) => result.ids)]) left.delete(id)
  }
}

export const pathOf = (connector: string): string => `/connectors/${encodeURIComponent(connector)}`

/** Every connector with its progress, by name. */
export async function readOverview(get: (path: string) => Promise<unknown>): Promise<ConnectorOverview[]> {
  const listed = (await get('/connectors?expand=info&expand=status')) as Record<string, Listed>
  const connectors = Object.values(listed).map(async ({ info: { name, config }, status }) => {
    const progress = (await get(`${pathOf(name)}/progress`).catch(() => null)) as Progress | null
    return { name, config, status, progress }
  })
  return (await Promise.all(connectors)).sort((one, other) => one.name.localeCompare(other.name))
}

/** The one state that says most about a connector, and why. Unlike Connect's states, it tells WAITING from RUNNING. */
export function conditionOf({ status, progress }: ConnectorOverview): { state: string; reason?: string } {
  const failed = [status.connector, ...status.tasks].find(({ state }) => state === 'FAILED')
  if (failed) return { state: 'FAILED', reason: failed.trace?.split('\n')[0] ?? '' }
  if (status.connector.state !== 'RUNNING') return { state: status.connector.state }
  const waiting = progress?.tasks.find((task) => task.waiting)?.waiting
  if (waiting) return { state: 'WAITING', reason: `${duration(waiting.seconds)}: ${waiting.reason}` }
  return { state: status.tasks.find(({ state }) => state !== 'RUNNING')?.state ?? 'RUNNING' }
}

export const UNKNOWN = '–'

export function count(amount: number | null | undefined): string {
  return amount?.toLocaleString('en-US', { maximumFractionDigits: amount < 10 ? 1 : 0 }) ?? UNKNOWN
}

export function duration(seconds: number | null | undefined): string {
  if (seconds === null || seconds === undefined) return UNKNOWN
  if (seconds < 120) return `${count(seconds)} s`
  if (seconds < 7200) return `${count(seconds / 60)} min`
  return seconds < 172_800 ? `${count(seconds / 3600)} h` : `${count(seconds / 86_400)} d`
}

export function placeOf(origin: LetterSummary['origin']): string {
  return origin ? `${origin.topic}:${origin.partition}:${origin.offset}` : UNKNOWN
}
