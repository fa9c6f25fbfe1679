import { coordinatesOf, type Binary } from './client/cells.ts'
import type { Puts, TableName } from './client/store.ts'
import type { Item } from './writer.ts'

/** A region server spends much less on each cell of a large request. */
const MOST_CELLS = 8000
const MOST_BYTES = 16 * 1024 * 1024
const SLOTS = 2 ** 14
const EMPTY = -1

/**
 * Cells that are sent together, no two with the same coordinates. They are kept as columns, since garbage collections
 * cost by the object. One round is filled again and again.
 */
export class CellRound {
  readonly #fingerprints = new Float64Array(MOST_CELLS)
  /** Places in the columns, hashed by fingerprint. */
  readonly #slots = new Int16Array(SLOTS).fill(EMPTY)
  readonly #mostCells: number
  #tables: TableName[] = []
  #rows: Binary[] = []
  #blocks: Uint8Array[] = []
  #length = 0
  #bytes = 0

  /** @param mostCells No more than the default. */
  constructor(mostCells = MOST_CELLS) {
    this.#mostCells = mostCells
  }

  get isEmpty(): boolean {
    return this.#length === 0
  }

  get isFull(): boolean {
    return this.#length === this.#mostCells || this.#bytes >= MOST_BYTES
  }

  /** The item takes the place of an earlier one for the same cell. */
  add({ target: { table }, key, data }: Item, fingerprint: number): void {
    const block = data as Uint8Array
    let slot = this.#slotFrom(fingerprint, fingerprint)
    // Two fingerprints can be equal by chance.
    while (this.#slots[slot] !== EMPTY && !this.#isSameCell(this.#slots[slot] as number, table, block)) {
      slot = this.#slotFrom(slot + 1, fingerprint)
    }
    let place = this.#slots[slot] as number
    if (place === EMPTY) this.#slots[slot] = place = this.#length++
    this.#fingerprints[place] = fingerprint
    this.#tables[place] = table
    this.#rows[place] = key
    this.#blocks[place] = block
    this.#bytes += block.length
  }

  mayHave(fingerprint: number): boolean {
    return this.#slots[this.#slotFrom(fingerprint, fingerprint)] !== EMPTY
  }

  /** Nothing may be added from now until it is cleared. */
  takePuts(): Puts {
    const puts = { tables: this.#tables, rows: this.#rows, blocks: this.#blocks }
    this.#tables = []
    this.#rows = []
    this.#blocks = []
    return puts
  }

  clear(): void {
    if (this.isEmpty) return
    this.takePuts()
    this.#slots.fill(EMPTY)
    this.#length = this.#bytes = 0
  }

  /** The first slot from `start` on that is empty or has this fingerprint. */
  #slotFrom(start: number, fingerprint: number): number {
    for (let slot = start & (SLOTS - 1); ; slot = (slot + 1) & (SLOTS - 1)) {
      const place = this.#slots[slot] as number
      if (place === EMPTY || this.#fingerprints[place] === fingerprint) return slot
    }
  }

  #isSameCell(place: number, table: TableName, block: Uint8Array): boolean {
    return this.#tables[place] === table && coordinatesOf(this.#blocks[place] as Uint8Array) === coordinatesOf(block)
  }
}
