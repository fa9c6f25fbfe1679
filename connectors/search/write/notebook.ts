import { FatalError, type Notebook, type Page } from '../../../sdk/index.ts'
import { deleteLine, upsertLines } from '../actions.ts'
import { fitId } from '../encode/ids.ts'
import { DeniedError } from '../http/faults.ts'
import { pathOf } from '../names.ts'
import { existsAlready, HIDDEN_INDEX } from './indexes.ts'
import type { Lanes } from './lanes.ts'
import { getSources } from './stored.ts'

export const NOTES_INDEX = 'penstock-notes'

const addressOf = (page: string): { index: string; id: string } => ({ index: NOTES_INDEX, id: fitId(page) })

/**
 * A document for each page, in a hidden index. Plain records add no notes, and so need no right to it. After any refusal
 * the pages read as empty, and adding to them fails the task.
 */
export class IndexNotebook implements Notebook {
  readonly #lanes: Lanes
  #exists = false
  #denial: DeniedError | undefined

  constructor(lanes: Lanes) {
    this.#lanes = lanes
  }

  async read(ids: readonly string[]): Promise<readonly Page[]> {
    const sources = await this.#unlessDenied(() => getSources(this.#lanes.api, ids.map(addressOf)))
    return ids.map((_, at) => (sources?.[at] ?? {}) as Page)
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
    await this.#unlessDenied(store)
    if (!this.#denial || !adds) return
    throw new FatalError(`Change events need the sink's notes in the index ${NOTES_INDEX}: ${this.#denial.message}`, {
      hint: `Grant the user create_index, read and write on the index ${NOTES_INDEX}.`,
    })
  }

  async #unlessDenied<T>(use: () => Promise<T>): Promise<T | undefined> {
    try {
      return this.#denial ? undefined : await use()
    } catch (error) {
      if (!(error instanceof DeniedError)) throw error
      this.#denial = error
      return undefined
    }
  }
}
