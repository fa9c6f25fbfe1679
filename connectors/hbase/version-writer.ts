import { CellRound } from './cell-round.ts'
import type { Store } from './client/store.ts'
import { fingerprintOf, RecentCells } from './recent-cells.ts'
import type { Item, Writer } from './writer.ts'

/** Writes each record as one version of one cell. */
export class VersionWriter implements Writer {
  /** Few enough that their objects die young. */
  readonly chunkRecords = 500
  readonly #store: Pick<Store, 'put'>
  readonly #onCollisions: (count: number) => void
  readonly #recent = new RecentCells()
  #filling: CellRound
  #sent: CellRound
  #sending = Promise.resolve()
  /** Whether the two rounds may share a cell. */
  #mayMeet = false

  constructor(store: Pick<Store, 'put'>, onCollisions: (count: number) => void, roundCells?: number) {
    this.#store = store
    this.#onCollisions = onCollisions
    this.#filling = new CellRound(roundCells)
    this.#sent = new CellRound(roundCells)
  }

  async write(chunks: AsyncIterable<readonly Item[]>): Promise<void> {
    try {
      for await (const items of chunks) {
        for (let next = 0; next < items.length;) {
          next = this.#fill(items, next)
          if (this.#filling.isFull) await this.#send()
        }
      }
      if (!this.#filling.isEmpty) await this.#send()
      await this.#sending
    } finally {
      await Promise.allSettled([this.#sending])
      this.#sending = Promise.resolve()
      this.#mayMeet = false
      this.#filling.clear()
      this.#sent.clear()
    }
  }

  /** Gives the index of the first item that the round had no room for. */
  #fill(items: readonly Item[], start: number): number {
    const round = this.#filling
    let index = start
    for (; index < items.length && !round.isFull; index++) {
      const item = items[index] as Item
      const fingerprint = fingerprintOf(item.target.table, item.data as Uint8Array)
      round.add(item, fingerprint)
      this.#mayMeet ||= this.#sent.mayHave(fingerprint)
    }
    return index
  }

  /** A round is sent while the one before it is under way. Requests overtake each other, so no two may share a cell (G5). */
  async #send(): Promise<void> {
    const [round, earlier, earlierSending] = [this.#filling, this.#sent, this.#sending]
    if (this.#mayMeet) await earlierSending
    this.#mayMeet = false
    this.#sending = this.#store.put(round.takePuts()).then(() => this.#count(round))
    this.#sending.catch(() => undefined)
    await earlierSending
    earlier.clear()
    this.#filling = earlier
    this.#sent = round
  }

  #count(round: CellRound): void {
    const collisions = round.noteWritten(this.#recent)
    if (collisions > 0) this.#onCollisions(collisions)
  }
}
