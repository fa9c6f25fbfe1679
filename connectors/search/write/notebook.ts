import { FatalError, GuardedNotebook, type Notebook, type Page } from '../../../sdk/index.ts'
import { deleteLine, upsertLines } from '../actions.ts'
import { fitId } from '../encode/ids.ts'
import { DeniedError } from '../http/faults.ts'
import { pathOf } from '../names.ts'
import { existsAlready, HIDDEN_INDEX } from './indexes.ts'
import type { Lanes } from './lanes.ts'
import { getSources } from './stored.ts'

const NOTES_INDEX = 'penstock-notes'

const addressOf = (page: string): { index: string; id: string } => ({ index: NOTES_INDEX, id: fitId(page) })

/** A document for each page, in a hidden index. */
class IndexNotebook implements Notebook {
  readonly #lanes: Lanes
  #exists = false

  constructor(lanes: Lanes) {
    this.#lanes = lanes
  }

  async read(ids: readonly string[]): Promise<readonly Page[]> {
    return (await getSources(this.#lanes.api, ids.map(addressOf))).map((source) => (source ?? {}) as Page)
  }

  async write(pages: ReadonlyMap<string, Page | null>): Promise<void> {
    if (!this.#exists && [...pages.values()].some((page) => page !== null)) {
      await this.#lanes.api.attempt(
        'PUT',
        pathOf(NOTES_INDEX),
        HIDDEN_INDEX,
        (r) => existsAlready(r) || r.status === 403,
      )
      this.#exists = true
    }
    await this.#lanes.maintain(
      [...pages].map(([key, page]) => ({
        key,
        data: page ? upsertLines(addressOf(key), JSON.stringify(page)) : deleteLine(addressOf(key), null),
      })),
    )
  }
}

export function indexNotebook(lanes: Lanes): Notebook {
  return new GuardedNotebook(new IndexNotebook(lanes), (error) => {
    if (!(error instanceof DeniedError)) return undefined
    return new FatalError(`Change events need the sink's notes in the index ${NOTES_INDEX}: ${error.message}`, {
      hint: `Grant the user create_index, read and write on the index ${NOTES_INDEX}.`,
    })
  })
}
