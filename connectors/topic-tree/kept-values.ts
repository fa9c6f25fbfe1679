import type { SinkContext } from '../../sdk/index.ts'
import type { Change } from './encoder.ts'
import { joinMembers, splitMembers } from './json-members.ts'

const MAX_MOVED_ROWS = 1000

function membersOf(row: string | undefined): Map<string, string> {
  try {
    return splitMembers(row ?? '{}')
  } catch {
    // Someone else's message stands in the row's place.
    return new Map()
  }
}

/** Puts back the large values that a source leaves out of an update because they did not change. */
export class KeptValues {
  readonly #count: SinkContext['count']
  /** Rows that a key change has deleted. Its other half may come from another partition, and so later. */
  readonly #moved = new Map<string, string>()

  constructor(count: SinkContext['count']) {
    this.#count = count
  }

  noteMoved({ target, key }: Change, row: string | undefined): void {
    if (row === undefined) return
    const [oldest] = this.#moved.keys()
    if (oldest !== undefined && this.#moved.size >= MAX_MOVED_ROWS) this.#moved.delete(oldest)
    this.#moved.set(`${target.path}/${key}`, row)
  }

  /** The change's whole row. A column whose earlier value is nowhere to be found is left out, and counted. */
  async complete(
    { target, key, data }: Change,
    rowAt: (key: string) => string | undefined | Promise<string | undefined>,
  ): Promise<string> {
    const { kept = [], formerKey, path } = target
    const former =
      formerKey === undefined ? undefined : ((await rowAt(formerKey)) ?? this.#moved.get(`${path}/${formerKey}`))
    const moved = membersOf(former)
    // G5: in a replay the row has moved already, and what was published again at its former key lacks the values.
    const own = membersOf(kept.every((column) => moved.has(column)) ? undefined : await rowAt(key))
    const row = splitMembers(data as string)
    for (const column of kept) {
      const value = moved.get(column) ?? own.get(column)
      if (value !== undefined) row.set(column, value)
      else if (row.delete(column)) this.#count('unavailable_values')
    }
    return joinMembers(row)
  }
}
