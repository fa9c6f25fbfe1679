// Where records do not name the run of their source, an insert that is sent again may land in any partition with no step
// back. So each partition keeps the digests of its latest inserts, in a ring of pages.
import { isSameInstant, RESTART_MS, type KeylessMarks } from './keyless-marks.ts'
import { ENTRY } from './pages.ts'
import type { Notebook, Page } from './store.ts'

const ROWS_PER_PAGE = 2048
const MOST_PAGES = 64

/** What a page holds. Places are positions, or times for a source that gives none. */
interface Summary {
  readonly number: number
  rows: number
  lowest: number
  highest: number
  madeUntil: number
}

/** The part of a partition's note that lists its pages, oldest first. It is stored as JSON. */
export interface DigestLog {
  readonly partition: string
  readonly pages: Summary[]
  /** Covers the pages that the ring has lost. */
  forgotten?: Pick<Summary, 'highest' | 'madeUntil'>
  /** The user has let through what was sent up to this time. */
  keptUntil?: number
}

export interface Insert {
  readonly log: DigestLog
  readonly offset: number
  readonly marks: KeylessMarks
  readonly isApplied: boolean
}

/** The first row of a page with each digest. */
type Rows = Map<string, readonly [offset: number, sentAt: number]>

const placeOf = ({ position, madeAt }: KeylessMarks): number => (position < 0 ? madeAt : position)

/** Whether only its digest can show that an insert was sent before. */
export const needsDigest = (marks: KeylessMarks): boolean => marks.run === '' && placeOf(marks) >= 0

/** The digests of one place. */
export class InsertDigests {
  readonly #place: string
  readonly #notebook: Notebook
  #loaded = new Map<string, { readonly number: number; readonly rows: Rows }>()
  readonly #used = new Set<string>()
  readonly #unstored = new Map<string, Rows>()

  constructor(place: string, notebook: Notebook) {
    this.#place = place
    this.#notebook = notebook
  }

  async add(inserts: readonly Insert[]): Promise<void> {
    const logs = new Set(inserts.map(({ log }) => log))
    await this.#load([...logs].flatMap((log) => log.pages.slice(-1).map((page) => [log, page] as const)))
    for (const { log, offset, marks, isApplied } of inserts) {
      if (isApplied) continue
      const page = this.#openPage(log)
      const [id, rows] = [this.#idOf(log, page), this.#rowsOf(log, page)]
      if (!rows.has(marks.digest)) rows.set(marks.digest, [offset, marks.sentAt])
      page.rows = rows.size
      page.lowest = Math.min(page.lowest, placeOf(marks))
      page.highest = Math.max(page.highest, placeOf(marks))
      page.madeUntil = Math.max(page.madeUntil, marks.madeAt)
      this.#unstored.set(id, rows)
    }
  }

  /**
   * - `repeat`: one of the inserts is at another offset too, and the two were not sent as one statement's rows are.
   * - `unknown`: another partition has been read so far ahead that it has forgotten its rows of that time.
   */
  async judge(inserts: readonly Insert[], logs: readonly DigestLog[]): Promise<'repeat' | 'unknown' | undefined> {
    const lowest = inserts.reduce((least, { marks }) => Math.min(least, placeOf(marks)), Infinity)
    const highest = inserts.reduce((most, { marks }) => Math.max(most, placeOf(marks)), -1)
    const keptUntil = Math.max(...logs.map((log) => log.keptUntil ?? -Infinity))
    const near = logs.flatMap((log) =>
      log.pages.filter((page) => page.lowest <= highest && lowest <= page.highest).map((page) => [log, page] as const),
    )
    await this.#load(near)
    for (const [other, page] of near) {
      const rows = this.#rowsOf(other, page)
      for (const { log, offset, marks } of inserts) {
        const [otherOffset, sentAt = NaN] = rows.get(marks.digest) ?? []
        if ((other === log && otherOffset === offset) || Math.max(sentAt, marks.sentAt) <= keptUntil) continue
        if (Math.abs(sentAt - marks.sentAt) >= RESTART_MS || isSameInstant(sentAt, marks.sentAt)) return 'repeat'
      }
    }
    // A source sends everything from some point on again, so within a partition it soon comes to rows that are remembered.
    const isForgotten = ({ log, marks, isApplied }: Insert): boolean =>
      !isApplied &&
      logs.some(
        ({ partition, forgotten }) =>
          forgotten &&
          partition !== log.partition &&
          placeOf(marks) <= forgotten.highest &&
          marks.madeAt <= forgotten.madeUntil,
      )
    return inserts.some(isForgotten) ? 'unknown' : undefined
  }

  /** They must be stored before the notes that list them. */
  takePages(): [id: string, page: Page][] {
    const pages = [...this.#unstored].map(([id, rows]): [string, Page] => [id, { [ENTRY]: JSON.stringify([...rows]) }])
    this.#unstored.clear()
    return pages
  }

  endBatch(): void {
    this.#loaded = new Map([...this.#loaded].filter(([id]) => this.#used.has(id)))
    this.#used.clear()
  }

  #openPage(log: DigestLog): Summary {
    const last = log.pages.at(-1)
    if (last && last.rows < ROWS_PER_PAGE) return last
    const lost = log.pages.length === MOST_PAGES ? log.pages.shift() : undefined
    if (lost) {
      const { highest, madeUntil } = log.forgotten ?? lost
      log.forgotten = { highest: Math.max(highest, lost.highest), madeUntil: Math.max(madeUntil, lost.madeUntil) }
    }
    const page = { number: (last?.number ?? -1) + 1, rows: 0, lowest: Infinity, highest: -1, madeUntil: -1 }
    log.pages.push(page)
    this.#loaded.set(this.#idOf(log, page), { number: page.number, rows: new Map() })
    return page
  }

  #idOf({ partition }: DigestLog, { number }: Summary): string {
    return `{"digests":${JSON.stringify(this.#place)},"of":"${partition}","page":${number % MOST_PAGES}}`
  }

  #rowsOf(log: DigestLog, page: Summary): Rows {
    return this.#loaded.get(this.#idOf(log, page))?.rows as Rows
  }

  async #load(wanted: readonly (readonly [DigestLog, Summary])[]): Promise<void> {
    const missing = wanted.flatMap(([log, page]) => {
      const id = this.#idOf(log, page)
      const known = this.#loaded.get(id)
      this.#used.add(id)
      return known?.number === page.number && known.rows.size >= page.rows ? [] : [{ id, number: page.number }]
    })
    if (missing.length === 0) return
    const pages = await this.#notebook.read(missing.map(({ id }) => id))
    missing.forEach(({ id, number }, at) => {
      this.#loaded.set(id, { number, rows: new Map(JSON.parse(pages[at]?.[ENTRY] ?? '[]') as Iterable<never>) })
    })
  }
}
