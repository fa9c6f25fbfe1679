import { MemoryNotebook, type Logger, type Notebook, type Page } from '../../../sdk/index.ts'
import { deleteLine, upsertLines } from '../actions.ts'
import { fitId } from '../encode/ids.ts'
import { DeniedError } from '../http/faults.ts'
import { pathOf } from '../names.ts'
import { existsAlready, HIDDEN_INDEX } from './indexes.ts'
import type { Lanes } from './lanes.ts'
import { getSources } from './stored.ts'

export const NOTES_INDEX = 'penstock-notes'

const addressOf = (page: string): { index: string; id: string } => ({ index: NOTES_INDEX, id: fitId(page) })

/** A document for each page, in a hidden index. A user with no rights on that has the pages in memory. */
export class IndexNotebook implements Notebook {
  readonly #lanes: Lanes
  readonly #log: Logger
  #exists = false
  #memory: MemoryNotebook | undefined
  #hasWarned = false

  constructor(lanes: Lanes, log: Logger) {
    this.#lanes = lanes
    this.#log = log
  }

  read(ids: readonly string[]): Promise<readonly Page[]> {
    return this.#unlessDenied(
      async () => (await getSources(this.#lanes.api, ids.map(addressOf))).map((source) => (source ?? {}) as Page),
      (memory) => memory.read(ids),
    )
  }

  async write(pages: ReadonlyMap<string, Page | null>): Promise<void> {
    const adds = [...pages.values()].some((page) => page !== null)
    const writes = [...pages].map(([key, page]) => ({
      key,
      data: page ? upsertLines(addressOf(key), JSON.stringify(page)) : deleteLine(addressOf(key), null),
    }))
    const store = async (): Promise<void> => {
      if (adds && !this.#exists) {
        await this.#lanes.api.attempt(
          'PUT',
          pathOf(NOTES_INDEX),
          HIDDEN_INDEX,
          (r) => existsAlready(r) || r.status === 403,
        )
        this.#exists = true
      }
      await this.#lanes.maintain(writes)
    }
    await this.#unlessDenied(store, (memory) => memory.write(pages))
    if (!this.#memory || !adds || this.#hasWarned) return
    this.#hasWarned = true
    this.#log.warn(
      `Not allowed to use the index ${NOTES_INDEX}, so notes on the tables last only until the task restarts`,
    )
  }

  async #unlessDenied<T>(use: () => Promise<T>, instead: (memory: MemoryNotebook) => Promise<T>): Promise<T> {
    try {
      if (!this.#memory) return await use()
    } catch (error) {
      if (!(error instanceof DeniedError)) throw error
    }
    return instead((this.#memory ??= new MemoryNotebook()))
  }
}
