import type { Arrival, SpilledPiece, SpillStore } from '../contract.ts'
import { ArrivalList } from './arrival-list.ts'

const PAGE_BYTES = 128 * 1024
const SMALLEST_PAGE_BYTES = 4 * 1024
const PAGE_RECORDS = 2048

interface Page<Mark> {
  readonly log: PagedLog<Mark>
  readonly first: number
  readonly timestamp: number
  end: number
  bytes: number
  records: ArrivalList<Mark> | undefined
  piece: SpilledPiece<Mark> | undefined
}

/** Something that is charged for the memory of its logs. */
export interface Account {
  heldBytes: number
}

/** The pages that are in memory, of all the logs of one sequencer. */
export class PagePool<Mark> {
  heldBytes = 0
  readonly #resident = new Set<Page<Mark>>()
  readonly #store: SpillStore

  constructor(store: SpillStore) {
    this.#store = store
  }

  /** Newer records are needed later, so they go first. */
  spill(maxBytes: number): void {
    if (this.heldBytes <= maxBytes) return
    const newestFirst = [...this.#resident].sort((a, b) => b.timestamp - a.timestamp || b.first - a.first)
    for (const page of newestFirst) {
      if (this.heldBytes <= maxBytes) return
      page.piece ??= this.#store.put(page.records?.slice() ?? [])
      this.evict(page)
    }
  }

  admit(page: Page<Mark>, records: ArrivalList<Mark>): void {
    page.records = records
    this.#resident.add(page)
    this.charge(page, page.bytes)
  }

  evict(page: Page<Mark>): void {
    if (!this.#resident.delete(page)) return
    page.records = undefined
    this.charge(page, -page.bytes)
  }

  charge(page: Page<Mark>, bytes: number): void {
    this.heldBytes += bytes
    page.log.account.heldBytes += bytes
  }
}

/** An append-only list of records, any page of which may be on disk. A spilled page costs one small object (G6). */
export class PagedLog<Mark> {
  /** The index that the next record gets. Trimming renumbers nothing. */
  length = 0
  readonly account: Account
  readonly #pool: PagePool<Mark>
  readonly #pages: Page<Mark>[] = []
  /** Of all its pages, in memory or not. */
  #bytes = 0
  #tail: Page<Mark> | undefined
  #current: Page<Mark> | undefined
  /** The record that was last asked for, which is often asked for again. */
  #latest: Arrival<Mark> | undefined
  #latestIndex = -1

  constructor(pool: PagePool<Mark>, account: Account) {
    this.#pool = pool
    this.account = account
  }

  push(arrival: Arrival<Mark>): void {
    let page = this.#tail
    if (!page || page.piece || this.#isFull(page)) {
      const first = this.length
      const timestamp = arrival.timestamp ?? 0
      page = this.#tail = { log: this, first, timestamp, end: first, bytes: 0, records: undefined, piece: undefined }
      this.#pages.push(page)
      this.#pool.admit(page, new ArrivalList())
    }
    const { size } = arrival
    page.records?.push(arrival)
    page.end = ++this.length
    page.bytes += size
    this.#bytes += size
    this.#pool.charge(page, size)
  }

  /** Quick for neighbouring indexes. Of the spilled pages, only the one last asked for stays in memory. */
  at(index: number): Arrival<Mark> {
    if (index === this.#latestIndex) return this.#latest as Arrival<Mark>
    let page = this.#current
    if (!page || index < page.first || index >= page.end) {
      if (page?.piece) this.#pool.evict(page)
      page = this.#current = this.#pageOf(index)
    }
    if (!page.records && page.piece) this.#pool.admit(page, ArrivalList.of(page.piece.read()))
    if (!page.records) throw new RangeError(`Record ${index} of a log is gone`)
    this.#latestIndex = index
    return (this.#latest = page.records.at(index - page.first))
  }

  /** Walks a range page by page, and leaves spilled pages on disk. */
  *slices(from: number, to: number): Generator<readonly Arrival<Mark>[], void> {
    for (let index = from; index < to;) {
      const page = this.#pageOf(index)
      const records = page.records ?? page.piece?.read() ?? []
      const end = Math.min(to, page.end)
      yield records.slice(index - page.first, end - page.first)
      index = end
    }
  }

  /** Frees the pages that lie wholly before `index`. */
  trim(index: number): void {
    let count = 0
    for (const page of this.#pages) {
      if (page.end > index) break
      this.#pool.evict(page)
      page.piece?.free()
      this.#bytes -= page.bytes
      if (page === this.#tail) this.#tail = undefined
      if (page === this.#current) this.#current = undefined
      count++
    }
    if (count > 0) this.#pages.splice(0, count)
    if (this.#latestIndex < index) [this.#latest, this.#latestIndex] = [undefined, -1]
  }

  /** A page is freed whole, so a short log has small ones: else hundreds of logs would each hold one that is half spent. */
  #isFull({ bytes, first, end }: Page<Mark>): boolean {
    const maxBytes = Math.min(PAGE_BYTES, Math.max(SMALLEST_PAGE_BYTES, this.#bytes / 8))
    return bytes >= maxBytes || end - first >= PAGE_RECORDS
  }

  #pageOf(index: number): Page<Mark> {
    for (let low = 0, high = this.#pages.length - 1; low <= high;) {
      const middle = (low + high) >> 1
      const page = this.#pages[middle]
      if (!page || index < page.first) high = middle - 1
      else if (index >= page.end) low = middle + 1
      else return page
    }
    throw new RangeError(`Record ${index} of a log is gone`)
  }
}

/** A {@link PagedLog} that is consumed from its front. What was consumed stays readable until `trim`. */
export class PagedQueue<Mark> extends PagedLog<Mark> {
  cursor = 0
  #frontIndex = -1
  #frontOffset = 0n

  get isEmpty(): boolean {
    return this.cursor === this.length
  }

  peek(): Arrival<Mark> | undefined {
    return this.cursor < this.length ? this.at(this.cursor) : undefined
  }

  /** Remembered, so that asking again brings no page back from disk. */
  get frontOffset(): bigint | undefined {
    if (this.isEmpty) return undefined
    if (this.#frontIndex !== this.cursor) {
      this.#frontOffset = this.at(this.cursor).offset
      this.#frontIndex = this.cursor
    }
    return this.#frontOffset
  }
}
