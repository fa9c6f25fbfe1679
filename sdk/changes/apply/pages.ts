// The notes on single rows. They are few: most last only until the other half of a key change has come.
import { createHash } from 'node:crypto'
import type { TopicPartition } from '../../record.ts'
import type { Columns, Page } from './store.ts'

/** The one entry of such a page. Its name carries the format's version. */
export const ENTRY = 'penstock-1'

export type Digests = readonly (readonly [column: string, digest: string])[]

/** What the half of a key change that comes first leaves for the other. */
export interface Move {
  /** The values of the row that is gone. */
  readonly left?: readonly (readonly [column: string, value: string])[]
  /** What the second half took from the stored row. */
  readonly taken?: { readonly digests: Digests; readonly origin: TopicPartition; readonly tick: string }
}

/** A change that may have overtaken those of its row from another partition. */
export interface Crossing {
  readonly tick: string
  /** The tick of the row that it met. */
  readonly met: string
  /** Of the values that it took from that row. */
  readonly digests: Digests
  /** The tick at which the row was removed, if it was. */
  readonly removed?: string
}

export const digestOf = (value: string): string => createHash('sha256').update(value).digest('base64url').slice(0, 22)

export function digestsOf(columns: Columns): Digests {
  return [...columns].map(([name, value]) => [name, digestOf(value)])
}

/** A column that has another value than it had. */
export function differing(digests: Digests, columns: Columns): string | undefined {
  return digests.find(([name, digest]) => columns.has(name) && digestOf(columns.get(name) ?? '') !== digest)?.[0]
}

/** The pages that one batch reads and writes. */
export class RowPages {
  /** To be stored before the rows are written, since that may destroy what they keep. */
  readonly unstored = new Map<string, Page>()
  /** To be removed once the batch is applied. */
  readonly used = new Set<string>()
  /** The moves whose second half this batch has had. */
  readonly arrived = new Set<string>()
  #pages = new Map<string, Page | undefined>()

  /** Takes the place of those that were loaded before. */
  load(ids: readonly string[], pages: readonly Page[]): void {
    this.#pages = new Map(ids.map((id, at) => [id, this.used.has(id) ? undefined : pages[at]]))
  }

  get(id: string): unknown {
    const text = this.#pages.get(id)?.[ENTRY]
    return text === undefined ? undefined : JSON.parse(text)
  }

  set(id: string, value: Move | Crossing): void {
    const page = { [ENTRY]: JSON.stringify(value) }
    this.used.delete(id)
    this.#pages.set(id, page)
    this.unstored.set(id, page)
  }

  finish(id: string): void {
    this.#pages.delete(id)
    this.used.add(id)
  }
}
