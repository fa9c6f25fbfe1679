import { parseTaskKey } from './task-key.ts'

/** What a worker tells the leader. */
export interface Claim {
  /** The tasks that it runs, is about to start, or has not finished stopping. */
  readonly tasks: readonly string[]
  /** The last generation that it took part in. Of two claims to one task, the later counts. */
  readonly generation: number
}

export interface Share {
  readonly tasks: string[]
  /** What it must stop. Nobody gets these tasks until it has done so and joined again. */
  readonly releasing: string[]
}

/** One worker's share while it is being worked out. */
class Load implements Share {
  readonly tasks: string[] = []
  readonly releasing: string[] = []
  quota = 0
  readonly #byConnector = new Map<string, number>()

  siblingsOf(task: string): number {
    return this.#byConnector.get(parseTaskKey(task).connector) ?? 0
  }

  add(task: string): void {
    this.tasks.push(task)
    this.#byConnector.set(parseTaskKey(task).connector, this.siblingsOf(task) + 1)
  }

  /** Lets go of what is over the quota, keeping the first task of every connector before the second of any. */
  trim(): void {
    const seen = new Load()
    const ranked = this.tasks.splice(0).map((task) => {
      seen.add(task)
      return { task, rank: seen.siblingsOf(task) }
    })
    this.#byConnector.clear()
    for (const { task } of ranked.sort((a, b) => a.rank - b.rank)) {
      if (this.tasks.length < this.quota) this.add(task)
      else this.releasing.push(task)
    }
  }
}

/**
 * Spreads tasks evenly over workers and moves as few as that allows. A task that has to move is only released in this
 * round and is handed out in the next, so it never runs twice. The shares are in the order of `claims`.
 */
export function assignTasks(wanted: readonly string[], claims: readonly Claim[]): Share[] {
  const workers = claims.map((claim) => ({ claim, load: new Load() }))
  const isWanted = new Set(wanted)
  const held = new Set<string>()
  for (const { claim, load } of workers.toSorted((a, b) => b.claim.generation - a.claim.generation)) {
    for (const task of claim.tasks) {
      if (held.has(task)) continue
      held.add(task)
      if (isWanted.has(task)) load.add(task)
      else load.releasing.push(task)
    }
  }

  const loads = workers.map(({ load }) => load)
  const busiestFirst = loads.toSorted((a, b) => b.tasks.length - a.tasks.length)
  for (const [place, load] of busiestFirst.entries()) {
    load.quota = Math.floor(wanted.length / loads.length) + (place < wanted.length % loads.length ? 1 : 0)
    load.trim()
  }

  for (const task of wanted.filter((key) => !held.has(key))) {
    const [best] = loads
      .filter((load) => load.tasks.length < load.quota)
      .sort((a, b) => a.siblingsOf(task) - b.siblingsOf(task) || a.tasks.length - b.tasks.length)
    best?.add(task)
  }
  return loads.map(({ tasks, releasing }) => ({ tasks, releasing }))
}
