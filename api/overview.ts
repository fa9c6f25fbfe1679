// The cluster as the console and `penstock top` see it through the REST API. This runs in Node and in browsers.

import { LEVELS, type Health } from '../runtime/health/contract.ts'
import { UNKNOWN } from '../runtime/health/wording.ts'
import type { ReadableRecord } from '../runtime/preview/readable-record.ts'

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
  readonly health: Health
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
    readonly state: string
    readonly worker_id: string
    readonly counters: Readonly<Record<string, number>>
    readonly waiting: { readonly reason: string; readonly seconds: number } | null
    readonly per_second: Rates | null
    readonly buffered_bytes: number
    readonly open_transactions: number
  }[]
  readonly topics: readonly ({ readonly topic: string } & Readonly<
    Record<
      'read' | 'applied' | 'repeats' | 'filtered' | 'control_records' | 'dead_lettered' | 'skipped' | 'held',
      number
    >
  >)[]
  readonly tables: readonly { readonly table: string; readonly rows_applied: number; readonly last_change_at: string }[]
  readonly catching_up: readonly string[]
  readonly verification: readonly {
    readonly table: string
    readonly checked_at: string | null
    readonly differing_rows: number
    readonly problem: string | null
  }[]
  readonly unavailable: readonly string[]
}

export interface ConnectorOverview {
  readonly name: string
  readonly sink: string
  readonly keeps_dead_letters: boolean
  readonly status: { readonly connector: State; readonly tasks: readonly (State & { readonly id: number })[] }
  readonly progress: Progress
}

export interface Worker {
  readonly worker_id: string
  readonly leader: boolean
  /** It did not answer just now. */
  readonly silent: boolean
  /** When it left the group, if it has. */
  readonly lost_at: string | null
}

export interface Overview {
  readonly role: 'admin' | 'readonly'
  readonly kafka_trouble: string | null
  readonly workers: readonly Worker[]
  readonly connectors: readonly ConnectorOverview[]
}

export interface Place {
  readonly topic: string
  readonly partition: number
  readonly offset: number
}

export interface LetterSummary {
  readonly id: string
  readonly origin: Place | null
  /** The record that was at fault, if that is another of its source transaction. */
  readonly culprit: Place | null
  readonly timestamp: number | null
  readonly stage: string | null
  readonly reason: string | null
  readonly transaction: { readonly id: string; readonly index: number; readonly size: number } | null
  readonly replayed_at: string | null
}

export type Bytes = string | { readonly base64: string } | null

export interface Letter extends LetterSummary {
  readonly key: Bytes
  readonly value: Bytes
  readonly headers: readonly (readonly [string, Bytes])[]
  readonly trace: string | null
  readonly readable: ReadableRecord | null
  readonly culprit_id: string | null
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

/** The worst first, and then by name. */
export function byTrouble(one: ConnectorOverview, other: ConnectorOverview): number {
  const rank = ({ progress }: ConnectorOverview): number => LEVELS.indexOf(progress.health.level)
  return rank(other) - rank(one) || one.name.localeCompare(other.name, 'en', { numeric: true })
}

/** What is wrong with the workers themselves, in whole sentences. */
export function workerTroubles({ kafka_trouble: trouble, workers }: Overview): string[] {
  const lost = workers
    .filter(({ silent }) => silent)
    .map(({ worker_id: id, lost_at: at }) =>
      at === null
        ? `The worker ${id} does not answer. If it has ended, its tasks will move to the others.`
        : `The worker ${id} has left the cluster. The others have its tasks: start it again, and see its log for why.`,
    )
  return trouble === null ? lost : [trouble, ...lost]
}

export function placeOf(origin: Place | null): string {
  return origin ? `${origin.topic}:${origin.partition}:${origin.offset}` : UNKNOWN
}
