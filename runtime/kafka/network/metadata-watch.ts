import { abortable, isOutage, sleep } from '../waiting.ts'
import type { ClusterView } from './cluster-view.ts'

/** `null` stands for every topic. */
type Topics = readonly string[] | null

type LookUp = (topics: Topics, signal: AbortSignal) => Promise<ClusterView>

interface Round {
  readonly topics: Set<string>
  readonly view: Promise<ClusterView>
}

/** Refreshes metadata for any number of watchers, with one request for the topics that they name and one for all. */
export class MetadataWatch {
  readonly #lookUp: LookUp
  readonly #maxAgeMs: number
  readonly #closed: AbortSignal
  /** Those that are not sent yet. */
  readonly #rounds = new Map<'named' | 'all', Round>()

  constructor(lookUp: LookUp, maxAgeMs: number, closed: AbortSignal) {
    this.#lookUp = lookUp
    this.#maxAgeMs = maxAgeMs
    this.#closed = closed
  }

  /** Waits for the next refresh, which is asked for after this call. It may hold other watchers' topics too. */
  async next(topics: Topics, signal: AbortSignal): Promise<ClusterView> {
    const kind = topics === null ? 'all' : 'named'
    const round = this.#rounds.get(kind) ?? this.#schedule(kind)
    for (const topic of topics ?? []) round.topics.add(topic)
    try {
      return await abortable(round.view, signal)
    } catch (error) {
      if (signal.aborted || isOutage(error)) throw error
      // The refusal may be about a topic of another watcher's.
      return this.#lookUp(topics, signal)
    }
  }

  #schedule(kind: 'named' | 'all'): Round {
    const topics = new Set<string>()
    const view = sleep(this.#maxAgeMs, this.#closed).then(() => {
      this.#rounds.delete(kind)
      return this.#lookUp(kind === 'all' ? null : [...topics], this.#closed)
    })
    const round = { topics, view }
    this.#rounds.set(kind, round)
    return round
  }
}
