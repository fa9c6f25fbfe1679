const FIRST_SLOTS = 1024
/** Two halves of a fingerprint, and the partition plus one. */
const WIDTH = 3

/** The partition that first brought each key. A Map would keep every key of a batch alive, and is several times slower. */
export class KeyPartitions {
  #table = new Int32Array(WIDTH * FIRST_SLOTS)
  #size = 0

  /** Notes the key if it is new, and gives its partition. */
  claim(key: string, partition: number): number {
    let low = 0x811c9dc5 | 0
    let high = key.length
    for (let at = 0; at < key.length; at++) {
      const code = key.charCodeAt(at)
      low = Math.imul(low ^ code, 0x01000193)
      high = Math.imul(high + code, 0x9e3779b1)
      high ^= high >>> 15
    }
    const table = this.#table
    const at = placeOf(table, low, high)
    if (table[at + 2] !== 0) return (table[at + 2] as number) - 1
    table[at] = low
    table[at + 1] = high
    table[at + 2] = partition + 1
    if (2 * WIDTH * ++this.#size > table.length) this.#grow()
    return partition
  }

  #grow(): void {
    const [old, table] = [this.#table, new Int32Array(4 * this.#table.length)]
    for (let from = 0; from < old.length; from += WIDTH) {
      if (old[from + 2] === 0) continue
      const to = placeOf(table, old[from] as number, old[from + 1] as number)
      for (let part = 0; part < WIDTH; part++) table[to + part] = old[from + part] as number
    }
    this.#table = table
  }
}

/** Of the slot that has the fingerprint, or else of the empty one that would. */
function placeOf(table: Int32Array, low: number, high: number): number {
  const mask = table.length / WIDTH - 1
  for (let slot = high & mask; ; slot = (slot + 1) & mask) {
    const at = WIDTH * slot
    if (table[at + 2] === 0 || (table[at] === low && table[at + 1] === high)) return at
  }
}
