import type { Layout } from './layout.ts'
import type { Event, Segment, Strand } from './lane.ts'
import { Dialect, NOTHING, Trait } from './mark.ts'
import type { Mark } from './mark.ts'

/** Up to this size a transaction is also kept as one array. A larger one is read from its strands when it is needed. */
const MAX_ARRAY_BYTES = 1024 * 1024

/** From this many tables on, a map finds one faster than a scan. */
const MANY_TABLES = 8

const byOrder = (a: Event, b: Event): number => a.mark.order - b.mark.order

/** The rows of one transaction that have arrived, from every attempt of the source to send it. */
export class Gathering {
  readonly id: string
  readonly strands: Strand[] = []
  count = 0
  bytes = 0
  /** The row with the highest place. */
  furthest: Mark | undefined
  /** The row that was written last. */
  newest: Event | undefined
  latestTime = 0
  hasTruncate = false
  hasKeyChange = false
  /** Whether some rows may be there twice. */
  isTangled = false
  #run = ''
  #unfinishedKeyChanges = 0
  #rows: Event[] | undefined = []
  readonly #tables: readonly string[]
  readonly #expected: readonly number[]
  readonly #seen: number[]
  readonly #tableIndexes: Map<string, number> | undefined
  #strays = 0

  /** @param end Its first END, against which rows are counted. */
  constructor(id: string, end: Mark | undefined) {
    this.id = id
    this.#tables = end?.tables ?? NOTHING
    this.#expected = end?.counts ?? NOTHING
    this.#seen = this.#expected.map(() => 0)
    this.#tableIndexes =
      this.#tables.length < MANY_TABLES ? undefined : new Map(this.#tables.map((table, index) => [table, index]))
  }

  /** Takes the row at the segment's cursor. */
  add(segment: Segment, row: Event): void {
    const { mark } = row
    const strand = segment.strand && this.#continued(segment)
    if (strand) {
      strand.to++
      strand.last = row
    } else {
      this.#open(segment, row)
    }
    this.count++
    this.bytes += row.size
    if (this.bytes > MAX_ARRAY_BYTES) this.#rows = undefined
    this.#rows?.push(row)

    const table = this.#tableIndexes ? (this.#tableIndexes.get(mark.table) ?? -1) : this.#tables.indexOf(mark.table)
    if (table < 0) this.#strays++
    else this.#seen[table] = (this.#seen[table] ?? 0) + 1
    if (!this.furthest || mark.place > this.furthest.place) this.furthest = mark
    if (mark.time > this.latestTime) this.latestTime = mark.time
    if (!this.newest || (row.timestamp ?? 0) > (this.newest.timestamp ?? 0)) this.newest = row
    if (mark.trait !== Trait.none) this.#noteTrait(mark.trait)
  }

  /** The awaited tables that have fewer rows than the first END counts. */
  shortfalls(layout: Layout): { table: string; seen: number; expected: number }[] {
    return this.#tables
      .map((table, index) => ({ table, seen: this.#seen[index] ?? 0, expected: this.#expected[index] ?? 0 }))
      .filter(({ table, seen, expected }) => seen < expected && layout.awaits(table))
  }

  /** Whether it has just the rows that the first END counts, if none of them is there twice. */
  addsUp(layout: Layout): boolean {
    if (this.isTangled || this.#strays > 0 || this.#unfinishedKeyChanges > 0) return false
    for (let index = 0; index < this.#tables.length; index++) {
      const seen = this.#seen[index]
      if (seen !== this.#expected[index] && (seen !== 0 || layout.awaits(this.#tables[index] ?? ''))) return false
    }
    return true
  }

  /** Whether every row is known to come from one run, which sends no row twice. */
  get isOfOneRun(): boolean {
    return !this.isTangled && this.strands.every(({ segment }) => segment.run !== '')
  }

  /** A small transaction's rows in order, unless their numbers show that several runs wrote them. */
  sortedRows(): readonly Event[] | undefined {
    const rows = this.#rows
    if (!rows || this.strands.length < 2) return rows
    if (rows.length > 16) rows.sort(byOrder)
    else sortFew(rows)
    let previous: Mark | undefined
    for (const { mark } of rows) {
      if (previous && !mayFollow(previous, mark)) return undefined
      previous = mark
    }
    return rows
  }

  /** Ends its hold on the rows. */
  letGo(): void {
    for (const { segment } of this.strands) segment.strand = undefined
  }

  #continued(segment: Segment): Strand | undefined {
    if (segment.strand?.to === segment.cursor) return segment.strand
    return this.strands.find((strand) => strand.segment === segment && strand.to === segment.cursor)
  }

  #open(segment: Segment, row: Event): void {
    if (segment.run !== this.#run && segment.run !== '') {
      if (this.#run !== '') this.isTangled = true
      this.#run = segment.run
    }
    const { segments } = segment.lane
    if (segment.strand || (segments.length > 1 && segments.some((other) => other.strand))) this.isTangled = true
    const strand = { segment, from: segment.cursor, to: segment.cursor + 1, first: row, last: row }
    segment.strand ??= strand
    this.strands.push(strand)
  }

  #noteTrait(trait: Trait): void {
    if (trait === Trait.truncate) this.hasTruncate = true
    if (trait === Trait.takesKey) this.#unfinishedKeyChanges--
    if (trait === Trait.leavesKey) {
      this.hasKeyChange = true
      this.#unfinishedKeyChanges++
    }
  }
}

/** Whether one run can have sent these two rows in this order. */
export function mayFollow(previous: Mark, next: Mark): boolean {
  return next.order > previous.order && (next.dialect !== Dialect.postgres || next.place >= previous.place)
}

/** Insertion sort. For a handful of rows, setting up the built-in sort costs more than all the rest of the work. */
function sortFew(rows: Event[]): void {
  for (let index = 1; index < rows.length; index++) {
    for (let at = index; at > 0; at--) {
      const before = rows[at - 1]
      const row = rows[at]
      if (!before || !row || before.mark.order <= row.mark.order) break
      rows[at - 1] = row
      rows[at] = before
    }
  }
}
