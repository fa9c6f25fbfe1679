import { setImmediate as nextTurn } from 'node:timers/promises'

const RECORDS_PER_TURN = 20_000

/**
 * Breaks up a walk over a transaction's records. Spilled pieces are read synchronously, and millions of records in one
 * turn of the event loop would hold up heartbeats until the group dropped the task.
 */
export class Pacer {
  #records = 0

  /** Counts records, and says whether to `rest` now. */
  isDueAfter(records: number): boolean {
    return (this.#records += records) >= RECORDS_PER_TURN
  }

  rest(): Promise<void> {
    this.#records = 0
    return nextTurn()
  }
}
