const REMEMBERED_MS = 3_600_000

/** Remembers who has been in the worker group, so that a worker does not just vanish. */
export class Roster {
  /** As of the latest plan. */
  present: readonly string[] = []
  #lost: { readonly id: string; readonly at: number }[] = []

  update(workers: readonly string[], now: number): void {
    const gone = this.present.filter((id) => !workers.includes(id)).map((id) => ({ id, at: now }))
    const isNew = (id: string): boolean => !this.present.includes(id) && !this.#lost.some((lost) => lost.id === id)
    // A worker that comes back under another address takes the place of the one that has been lost for longest.
    const replaced = workers.filter(isNew).length
    this.#lost = [...this.lost(now), ...gone].filter(({ id }) => !workers.includes(id)).slice(replaced)
    this.present = workers
  }

  /** Those that have left in the last hour, and whose place nobody has taken. */
  lost(now: number): { readonly id: string; readonly at: number }[] {
    return this.#lost.filter(({ at }) => now - at < REMEMBERED_MS)
  }
}
