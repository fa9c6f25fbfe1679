import type { SourceTransaction } from '../../sdk/index.ts'
import { mayRestartBetween, type RowRange, type Segment } from './buffers/partition.ts'
import { NOTHING, Trait, type Mark, type Marked } from './marks/mark.ts'
import { NO_POSITION } from './sources/source.ts'

/** Up to this size a transaction is also kept as one array. A larger one is read from its ranges when it is needed. */
const MAX_ARRAY_BYTES = 1024 * 1024

/** From this many tables on, a map finds one faster than a scan. */
const MANY_TABLES = 8

export interface Shortfall {
  readonly table: string
  readonly seen: number
  readonly expected: number
}

/** What has arrived of one source transaction, from every start of the source that sent it: markers and row ranges. */
export class Transaction {
  readonly id: string
  /** Its first END. There is none for rows that are applied outside their transaction's turn. */
  readonly end: Marked | undefined
  readonly stream: string | undefined
  readonly ranges: RowRange[] = []
  begins: readonly Marked[] = NOTHING
  ends: readonly Marked[]
  count = 0
  bytes = 0
  latestTime = 0
  /** The row that was written last. */
  newest: Marked | undefined
  truncates: readonly Marked[] = NOTHING
  hasKeyChange = false
  endsBatch = false
  /** Whether a partition has rows of it in several segments. */
  #stepsBack = false
  #openKeyChanges = 0
  #rows: Marked[] | undefined = []
  readonly #tables: readonly string[]
  readonly #expected: readonly number[]
  readonly #seen: number[]
  readonly #tableIndexes: Map<string, number> | undefined
  #strays = 0

  /** @param first Its END, or else a row. */
  constructor(first: Mark, end?: Marked) {
    this.id = first.id
    this.stream = first.commit === NO_POSITION ? undefined : first.stream
    this.end = end
    this.ends = end ? [end] : NOTHING
    this.#tables = first.tables
    this.#expected = first.counts
    this.#seen = this.#expected.map(() => 0)
    this.#tableIndexes =
      this.#tables.length < MANY_TABLES ? undefined : new Map(this.#tables.map((table, index) => [table, index]))
  }

  /** Its row that lies furthest in the log. */
  get lastRow(): Mark | undefined {
    let furthest: Mark | undefined
    for (const { last } of this.ranges) if (!furthest || last.mark.place > furthest.place) furthest = last.mark
    return furthest
  }

  /** What has its commit position: the END, or where that has none a row, if there is one. */
  get position(): Mark | undefined {
    return this.end && this.stream !== undefined ? this.end.mark : this.lastRow
  }

  /** Whether nothing suggests that the source restarted while it wrote these rows, so that none is there twice. */
  get isOfOneStart(): boolean {
    if (this.#stepsBack) return false
    const name = this.ranges[0]?.segment.start
    if (name !== '' && this.ranges.every(({ segment }) => segment.start === name)) return true
    const { newest } = this
    const names = new Set(this.ranges.map(({ segment }) => segment.start).filter((start) => start !== ''))
    return names.size <= 1 && !this.ranges.some(({ first }) => newest && mayRestartBetween(first, newest))
  }

  /** Takes the row at the segment's cursor. */
  add(segment: Segment, row: Marked): void {
    const { mark } = row
    const range = segment.range && this.#continued(segment)
    if (range) {
      range.to++
      range.last = row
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
    if (mark.time > this.latestTime) this.latestTime = mark.time
    if (!this.newest || (row.timestamp ?? 0) > (this.newest.timestamp ?? 0)) this.newest = row
    if (row.endsBatch) this.endsBatch = true
    if (mark.trait !== Trait.none) this.#noteTrait(row)
  }

  /** The tables that have fewer copies of rows than the first END counts rows. */
  shortfalls(): readonly Shortfall[] {
    if (this.#seen.every((seen, index) => seen >= (this.#expected[index] as number))) return NOTHING
    return this.#tables
      .map((table, index) => ({ table, seen: this.#seen[index] ?? 0, expected: this.#expected[index] ?? 0 }))
      .filter(({ seen, expected }) => seen < expected)
  }

  /** Whether it has no more copies than the first END counts rows, and both halves of each key change. */
  get fitsItsEnd(): boolean {
    if (this.#strays > 0 || this.#openKeyChanges > 0) return false
    return this.#seen.every((seen, index) => seen <= (this.#expected[index] as number))
  }

  /** A small transaction's rows, by their numbers. */
  sortedRows(): readonly Marked[] | undefined {
    const rows = this.#rows
    if (!rows || this.ranges.length < 2) return rows
    return rows.length > 16 ? rows.sort((a, b) => a.mark.order - b.mark.order) : sortFew(rows)
  }

  /** What a restart must not pass before it is applied. The last row of each range comes after the ENDs. */
  landmarks(): Marked[] {
    const landmarks = this.begins.slice()
    for (const { first, last } of this.ranges) if (first !== last) landmarks.push(first)
    for (const end of this.ends) landmarks.push(end)
    for (const { last } of this.ranges) landmarks.push(last)
    return landmarks
  }

  /** What a sink is told of it. */
  describe(): SourceTransaction {
    const { id, end, newest } = this
    const committedAt = end && end.mark.time > 0 ? end.mark.time : null
    const micros = newest?.mark.time === committedAt ? newest.mark.micros : -1
    return committedAt === null || micros < 0
      ? { id, committedAt }
      : { id, committedAt, committedAtUs: committedAt * 1000 + micros }
  }

  /** Ends its hold on the rows. */
  letGo(): void {
    for (const { segment } of this.ranges) segment.range = undefined
  }

  #continued(segment: Segment): RowRange | undefined {
    if (segment.range?.to === segment.cursor) return segment.range
    return this.ranges.findLast((range) => range.segment === segment && range.to === segment.cursor)
  }

  #open(segment: Segment, row: Marked): void {
    const { segments } = segment.partition
    if (segment.range || (segments.length > 1 && segments.some((other) => other.range))) this.#stepsBack = true
    const range = { segment, from: segment.cursor, to: segment.cursor + 1, first: row, last: row }
    segment.range ??= range
    this.ranges.push(range)
  }

  #noteTrait(row: Marked): void {
    const { trait } = row.mark
    if (trait === Trait.truncate) this.truncates = [...this.truncates, row]
    if (trait === Trait.takesKey) this.#openKeyChanges--
    if (trait === Trait.leavesKey) {
      this.hasKeyChange = true
      this.#openKeyChanges++
    }
  }
}

/** Insertion sort. For a handful of rows, setting up the built-in sort costs more than all the rest of the work. */
function sortFew(rows: Marked[]): Marked[] {
  for (let index = 1; index < rows.length; index++) {
    for (let at = index; at > 0; at--) {
      const before = rows[at - 1]
      const row = rows[at]
      if (!before || !row || before.mark.order <= row.mark.order) break
      rows[at - 1] = row
      rows[at] = before
    }
  }
  return rows
}
