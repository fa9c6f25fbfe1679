import { coordinatesOf } from './client/cells.ts'
import type { Mutation, Store } from './client/store.ts'
import { fingerprintOf, RecentCells } from './recent-cells.ts'
import type { Item, Writer } from './writer.ts'

function fingerprintsOf(items: readonly Item[]): Float64Array {
  const fingerprints = new Float64Array(items.length)
  items.forEach(({ target, data }, index) => (fingerprints[index] = fingerprintOf(target.table, data as Uint8Array)))
  return fingerprints
}

function hasRepeats(sorted: Float64Array): boolean {
  for (let index = 1; index < sorted.length; index++) if (sorted[index] === sorted[index - 1]) return true
  return false
}

function haveAnyInCommon(sorted: Float64Array, otherSorted: Float64Array): boolean {
  for (let one = 0, other = 0; one < sorted.length && other < otherSorted.length;) {
    const difference = (sorted[one] as number) - (otherSorted[other] as number)
    if (difference === 0) return true
    if (difference < 0) one++
    else other++
  }
  return false
}

/** Goes by the cells themselves, as two fingerprints can be equal by chance. */
function lastForEachCell(items: readonly Item[]): Item[] {
  const winners = new Map<string, Item>()
  for (const item of items) winners.set(`${item.target.table} ${coordinatesOf(item.data as Uint8Array)}`, item)
  return [...winners.values()]
}

function toPut({ target, key, data }: Item): Mutation {
  return { kind: 'put', table: target.table, row: key, block: data as Uint8Array, cellCount: 1 }
}

/** Writes each record as one version of one cell. */
export class VersionWriter implements Writer {
  /** Two chunks make several full requests, and are few enough records that their objects die young. */
  readonly chunkRecords = 2000
  readonly #store: Pick<Store, 'mutate'>
  readonly #onCollisions: (count: number) => void
  readonly #recent = new RecentCells()

  constructor(store: Pick<Store, 'mutate'>, onCollisions: (count: number) => void) {
    this.#store = store
    this.#onCollisions = onCollisions
  }

  /** A chunk is sent while the one before it is under way. Requests overtake each other, so no two may share a cell (G5). */
  async write(chunks: AsyncIterable<readonly Item[]>): Promise<void> {
    let latest = { sorted: new Float64Array(), put: Promise.resolve() }
    try {
      for await (const items of chunks) {
        const earlier = latest
        const fingerprints = fingerprintsOf(items)
        const sorted = fingerprints.toSorted()
        if (haveAnyInCommon(earlier.sorted, sorted)) await earlier.put
        latest = { sorted, put: this.#put(items, hasRepeats(sorted) ? undefined : fingerprints) }
        latest.put.catch(() => undefined)
        await earlier.put
      }
      await latest.put
    } finally {
      await Promise.allSettled([latest.put])
    }
  }

  /** @param distinct The items' fingerprints, if no two are the same. */
  async #put(items: readonly Item[], distinct: Float64Array | undefined): Promise<void> {
    const winners = distinct ? items : lastForEachCell(items)
    const fingerprints = distinct ?? fingerprintsOf(winners)
    await this.#store.mutate(winners.map(toPut))
    let collisions = items.length - winners.length
    winners.forEach(({ offset }, index) => {
      if (this.#recent.overwrites(fingerprints[index] as number, offset)) collisions++
    })
    if (collisions > 0) this.#onCollisions(collisions)
  }
}
