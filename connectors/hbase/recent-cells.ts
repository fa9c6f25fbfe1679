import { perText } from '../../sdk/index.ts'
import { coordinateBytesOf } from './client/cells.ts'
import type { TableName } from './client/store.ts'

/** Each of two generations holds this many cells, in twice as many slots. */
export const REMEMBERED_CELLS = 2 ** 15
const SLOTS = 2 * REMEMBERED_CELLS
const EMPTY = 0

function hashOf(seed: number, bytes: Uint8Array, start: number, end: number): number {
  let low = seed | 0
  let high = ~seed ^ (end - start)
  for (let at = start; at < end;) {
    let word = bytes[at++] as number
    if (at + 3 <= end) {
      word |= ((bytes[at] as number) << 8) | ((bytes[at + 1] as number) << 16) | ((bytes[at + 2] as number) << 24)
      at += 3
    }
    // Multiplying only carries upwards, and the shifts bring the high bits down again.
    low = Math.imul(low ^ word, 0xcc9e2d51)
    low ^= low >>> 15
    high = Math.imul((high + word) | 0, 0x9e3779b1)
    high ^= high >>> 13
  }
  return (high >>> 12) * 2 ** 32 + ((low ^ (low >>> 16)) >>> 0) + 1
}

const tableHashOf = perText((table) => ({ hash: hashOf(0, Buffer.from(table), 0, Buffer.byteLength(table)) }))

/** A positive number of 52 bits for a block's first cell. Cells with one table, row, column and version share it. */
export function fingerprintOf(table: TableName, block: Uint8Array): number {
  const [start, end] = coordinateBytesOf(block)
  return hashOf(tableHashOf(table).hash, block, start, end)
}

class Generation {
  readonly fingerprints = new Float64Array(SLOTS)
  readonly offsets = new BigInt64Array(SLOTS)
  size = 0

  /** The slot that has the fingerprint, or else the empty one that would. */
  slotOf(fingerprint: number): number {
    let slot = fingerprint & (SLOTS - 1)
    while (this.fingerprints[slot] !== EMPTY && this.fingerprints[slot] !== fingerprint) slot = (slot + 1) & (SLOTS - 1)
    return slot
  }
}

/** Which offset last wrote each of the latest cells. A Map would give the garbage collector two objects for each. */
export class RecentCells {
  #newer = new Generation()
  #older = new Generation()
  readonly #onForget: (() => void) | undefined

  /** @param onForget Called when the older generation is given up. */
  constructor(onForget?: () => void) {
    this.#onForget = onForget
  }

  /** Notes a write, and gives the offset that had the cell before. */
  replace(fingerprint: number, offset: bigint): bigint | undefined {
    if (this.#newer.size === REMEMBERED_CELLS) this.#forgetOlder()
    const newer = this.#newer
    const slot = newer.slotOf(fingerprint)
    const isNew = newer.fingerprints[slot] === EMPTY
    const holder = isNew ? this.#older : newer
    const held = isNew ? holder.slotOf(fingerprint) : slot
    const earlier = holder.fingerprints[held] === EMPTY ? undefined : holder.offsets[held]
    newer.fingerprints[slot] = fingerprint
    newer.offsets[slot] = offset
    if (isNew) newer.size++
    return earlier
  }

  #forgetOlder(): void {
    this.#onForget?.()
    const emptied = this.#older
    emptied.fingerprints.fill(EMPTY)
    emptied.size = 0
    this.#older = this.#newer
    this.#newer = emptied
  }
}
