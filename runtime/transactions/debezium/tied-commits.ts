import { UNPLACED } from './mark.ts'
import type { Mark } from './mark.ts'

const MAX_IDS = 100_000

/** More ids than this never fit in a checkpoint. */
const MAX_SAVED_IDS = 300

export type SavedTies = readonly [position: string, ids: readonly string[], forgottenAt?: number]

/** The applied transactions that share the latest commit position, which only their ids tell apart. */
export class TiedCommits {
  readonly position: bigint
  readonly #known: Set<string>
  /** Oldest first. */
  readonly #ids: string[]
  #latestTime: number
  /** The latest source time when ids were last let go. */
  #forgottenAt: number

  constructor(position: bigint, ids: readonly string[] = [], forgottenAt = 0) {
    this.position = position
    this.#known = new Set(ids)
    this.#ids = [...ids]
    this.#latestTime = this.#forgottenAt = forgottenAt
  }

  has(id: string): boolean {
    return this.#known.has(id)
  }

  /** Whether a row's transaction is one of these, or lies before them. */
  covers({ commit, id, time }: Mark): boolean {
    if (commit !== this.position) return commit < this.position
    // A source with no positions has only its clock to tell a resend whose id is forgotten.
    return this.#known.has(id) || (commit === UNPLACED && time > 0 && time < this.#forgottenAt)
  }

  add({ id, time }: Mark): void {
    this.#known.add(id)
    if (time > this.#latestTime) this.#latestTime = time
    if (this.#ids.push(id) <= MAX_IDS) return
    for (const old of this.#ids.splice(0, MAX_IDS / 2)) this.#known.delete(old)
    this.#forgottenAt = this.#latestTime
  }

  /** With as many of the latest ids as fit. */
  save(maxBytes: number): SavedTies {
    let bytes = 0
    const ids = this.#ids
      .slice(-MAX_SAVED_IDS)
      .reverse()
      .filter((id) => (bytes += Buffer.byteLength(JSON.stringify(id)) + 1) <= maxBytes)
      .reverse()
    const forgottenAt = ids.length < this.#ids.length ? this.#latestTime : this.#forgottenAt
    return forgottenAt > 0 ? [String(this.position), ids, forgottenAt] : [String(this.position), ids]
  }
}
