import { coordinatesOf } from './client/cells.ts'
import type { Mutation, Store } from './client/store.ts'
import type { Item, Writer } from './writer.ts'

/** How much of the latest cells' coordinates is kept, in each of two generations, to see collisions between writes. */
const REMEMBERED_BYTES = 2 * 1024 * 1024

/** Writes each record as one version of one cell. */
export class VersionWriter implements Writer {
  readonly #store: Pick<Store, 'mutate'>
  readonly #onCollisions: (count: number) => void
  /** The offset that last wrote to each cell. */
  #recent = new Map<string, bigint>()
  #older = new Map<string, bigint>()
  #recentBytes = 0

  constructor(store: Pick<Store, 'mutate'>, onCollisions: (count: number) => void) {
    this.#store = store
    this.#onCollisions = onCollisions
  }

  async write(items: readonly Item[]): Promise<void> {
    // Requests overtake each other, so of the records that share a cell only the last is sent (G5).
    const winners = new Map<string, Item>()
    for (const item of items) winners.set(`${item.target.table} ${coordinatesOf(item.data as Uint8Array)}`, item)
    const mutations: Mutation[] = []
    for (const { target, key, data } of winners.values()) {
      mutations.push({ kind: 'put', table: target.table, row: key, block: data as Uint8Array, cellCount: 1 })
    }
    await this.#store.mutate(mutations)
    const collisions = items.length - winners.size + this.#countOverwritten(winners)
    this.#remember(winners)
    if (collisions > 0) this.#onCollisions(collisions)
  }

  #countOverwritten(winners: ReadonlyMap<string, Item>): number {
    let count = 0
    for (const [cell, { offset }] of winners) {
      if ((this.#recent.get(cell) ?? this.#older.get(cell) ?? offset) !== offset) count++
    }
    return count
  }

  #remember(winners: ReadonlyMap<string, Item>): void {
    for (const [cell, { offset }] of winners) {
      if (this.#recentBytes > REMEMBERED_BYTES) {
        this.#older = this.#recent
        this.#recent = new Map()
        this.#recentBytes = 0
      }
      this.#recent.set(cell, offset)
      this.#recentBytes += cell.length
    }
  }
}
