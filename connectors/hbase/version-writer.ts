import { CellRound } from './cell-round.ts'
import type { Store } from './client/store.ts'
import type { Collisions } from './collisions.ts'
import { fingerprintOf, RecentCells } from './recent-cells.ts'
import type { Item, Writer } from './writer.ts'

const MOST_HELD = 8000

/** Writes each record as one version of one cell. */
export class VersionWriter implements Writer {
  /** Few enough that their objects die young. */
  readonly chunkRecords = 500
  readonly #store: Pick<Store, 'put'>
  readonly #onOverwrite: () => void
  readonly #collisions: Collisions | undefined
  readonly #recent = new RecentCells(() => this.#collisions?.forgetOlder())
  #filling: CellRound
  #sent: CellRound
  #sending = Promise.resolve()
  /** Whether the two rounds may share a cell. */
  #mayMeet = false

  /** @param collisions Without it, a record replaces an earlier one with the same cell. */
  constructor(store: Pick<Store, 'put'>, onOverwrite: () => void, collisions?: Collisions, roundCells?: number) {
    this.#store = store
    this.#onOverwrite = onOverwrite
    this.#collisions = collisions
    this.#filling = new CellRound(roundCells)
    this.#sent = new CellRound(roundCells)
  }

  async writeAll(chunks: AsyncIterable<readonly Item[]>): Promise<void> {
    try {
      for await (const items of chunks) {
        for (let next = 0; next < items.length;) {
          next = this.#fill(items, next)
          if (this.#filling.isFull) await this.#send()
        }
        if ((this.#collisions?.held ?? 0) >= MOST_HELD) await this.#finish()
      }
      await this.#finish()
    } finally {
      await Promise.allSettled([this.#sending])
      this.#sending = Promise.resolve()
      this.#mayMeet = false
      this.#filling.clear()
      this.#sent.clear()
      this.#collisions?.drop()
    }
  }

  async #finish(): Promise<void> {
    if (!this.#filling.isEmpty) await this.#send()
    await this.#sending
    if (this.#collisions?.held) await this.#collisions.settle()
  }

  /** Gives the index of the first item that the round had no room for. */
  #fill(items: readonly Item[], start: number): number {
    const round = this.#filling
    let index = start
    for (; index < items.length && !round.isFull; index++) {
      const item = items[index] as Item
      const fingerprint = fingerprintOf(item.target.table, item.data as Uint8Array)
      const earlier = this.#recent.replace(fingerprint, item.offset)
      if (this.#collisions?.holds(item, earlier)) continue
      if (earlier !== undefined && earlier !== item.offset) this.#onOverwrite()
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
    this.#sending = this.#store.put(round.takePuts())
    this.#sending.catch(() => undefined)
    await earlierSending
    earlier.clear()
    this.#filling = earlier
    this.#sent = round
  }
}
