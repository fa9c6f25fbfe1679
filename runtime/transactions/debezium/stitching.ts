import { mayFollow } from './gathering.ts'
import type { Event, Strand } from './lane.ts'
import { Dialect, Trait } from './mark.ts'
import type { Mark } from './mark.ts'
import { asOneRun, isInOnePartition, isWrittenBefore, runsOf } from './runs.ts'
import type { Run } from './runs.ts'

/** Work that may read millions of rows. It yields now and then, so that the main thread stays responsive. */
export type Work<Result> = Generator<void, Result>

const ROWS_PER_YIELD = 20_000
const PIECE_BYTES = 1024 * 1024

/** The rows of a run that count: those numbered below `limit`. */
interface Part {
  readonly run: Run
  readonly limit: number
}

/** A transaction with each row once, oldest run first. */
export type Stitched = readonly Part[]

function* rowsOf(parts: Stitched): Generator<Event, void> {
  for (const { run, limit } of parts) {
    for (const row of run.rows()) {
      if (row.mark.order >= limit) break
      yield row
    }
  }
}

export function* piecesOf(parts: Stitched): Generator<readonly Event[], void> {
  let piece: Event[] = []
  let bytes = 0
  for (const row of rowsOf(parts)) {
    piece.push(row)
    bytes += row.size
    if (bytes < PIECE_BYTES || row.mark.trait === Trait.leavesKey) continue
    yield piece
    piece = []
    bytes = 0
  }
  if (piece.length > 0) yield piece
}

function* countLeading(rows: Iterable<Event>, place: bigint): Work<number> {
  let count = 0
  for (const { mark } of rows) {
    if (mark.place !== place) break
    if (++count % ROWS_PER_YIELD === 0) yield
  }
  return count
}

/** Where `run` reaches the row `cut`, with which a later run starts that goes on with its numbers. */
function* findContinuation(run: Run, cut: Mark, hasKeyChange: boolean): Work<number> {
  // These never number anew, and their rows' places need not grow.
  if (!hasKeyChange && (cut.dialect === Dialect.oracle || cut.dialect === Dialect.sqlServer)) return cut.order
  let limit: number | undefined
  let seen = 0
  for (const { mark } of run.rows()) {
    if (++seen % ROWS_PER_YIELD === 0) yield
    if (mark.place === cut.place && mark.order === cut.order) return cut.order
    if (mark.place >= cut.place) limit ??= mark.place > cut.place ? mark.order : Math.max(mark.order, cut.order)
    if (limit !== undefined && mark.order >= cut.order) break
  }
  return limit ?? Infinity
}

/** Where `run` reaches the row `cut`, with which the later parts start under new numbers. */
function* findRenumbering(run: Run, cut: Mark, later: Stitched): Work<number> {
  let limit = Infinity
  let sharing = 0
  let seen = 0
  for (const { mark } of run.rows()) {
    if (++seen % ROWS_PER_YIELD === 0) yield
    if (mark.place < cut.place) continue
    limit = Math.min(limit, mark.order)
    if (mark.place > cut.place) break
    sharing++
  }
  if (sharing === 0) return limit
  // The later run may have resumed among rows that share one place. Those that it lacks are the first of them.
  return limit + Math.max(0, sharing - (yield* countLeading(rowsOf(later), cut.place)))
}

/** A later run replaces the earlier ones from its first row onwards. */
export function* stitch(runs: readonly Run[], hasKeyChange: boolean): Work<Stitched> {
  let parts: Stitched = []
  let cut: Mark | undefined
  for (const run of runs.toReversed()) {
    const [first] = run.rows()
    if (!first) continue
    let limit = Infinity
    if (cut && run.begins === parts[0]?.run.begins) limit = yield* findContinuation(run, cut, hasKeyChange)
    else if (cut) limit = yield* findRenumbering(run, cut, parts)
    if (first.mark.order >= limit) continue
    parts = [{ run, limit }, ...parts]
    cut = first.mark
  }
  return parts
}

interface Numbered {
  readonly mark: Mark
  readonly run: Run
}

function continuesTable(last: Numbered | undefined, { mark, run }: Numbered, begins: number): boolean {
  if (!last) return mark.tableOrder === 1
  if (last.run === run) return mark.tableOrder === last.mark.tableOrder + 1
  if (begins > 1 && (mark.tableOrder === 1 || last.run.begins < run.begins)) return mark.tableOrder === 1
  // A source that resumes between the halves of a key change gives the number of the second to the next row.
  const reusesNumber = last.mark.trait === Trait.takesKey && mark.tableOrder === last.mark.tableOrder
  return reusesNumber || mark.tableOrder === last.mark.tableOrder + 1
}

function endsTable(last: Numbered | undefined, expected: number, begins: number): boolean {
  if (!last || (begins > 1 && last.run.begins < begins)) return expected === 0
  const { tableOrder, trait } = last.mark
  return tableOrder === expected || (trait === Trait.takesKey && tableOrder === expected + 1)
}

/** Says what keeps the rows from being the whole transaction that `end` closes, or nothing if they are. */
function* findFlaw(parts: Stitched, end: Mark, begins: number, awaits: Awaits): Work<string | undefined> {
  const lastOfTable = new Map<string, Numbered>()
  let previous: Mark | undefined
  let seen = 0
  const halfMissing = (row: Mark): string => `the insert that completes a key change in ${row.table} is missing`
  for (const part of parts) {
    let isFirstOfRun = true
    for (const { mark } of rowsOf([part])) {
      if (++seen % ROWS_PER_YIELD === 0) yield
      const numbered = { mark, run: part.run }
      const isOutOfPlace = previous !== undefined && !isFirstOfRun && !mayFollow(previous, mark)
      isFirstOfRun = false
      if (isOutOfPlace || !continuesTable(lastOfTable.get(mark.table), numbered, begins)) {
        return `rows of ${mark.table} before its number ${mark.tableOrder} are missing`
      }
      if (previous?.trait === Trait.leavesKey && mark.trait !== Trait.takesKey) return halfMissing(previous)
      lastOfTable.set(mark.table, numbered)
      previous = mark
    }
  }
  if (previous?.trait === Trait.leavesKey) return halfMissing(previous)
  const { tables, counts } = end
  const expected = new Map(tables.map((table, index) => [table, counts[index] ?? 0]))
  for (const table of new Set([...tables.filter(awaits), ...lastOfTable.keys()])) {
    const [last, count] = [lastOfTable.get(table), expected.get(table) ?? 0]
    if (!endsTable(last, count, begins)) {
      return `${table} has rows up to number ${last?.mark.tableOrder ?? 0}, but END counts ${count}`
    }
  }
  return undefined
}

/** The runs as they are if each that may have ignored its BEGIN did. One that it repeats in full is left out. */
function withNumbersKept(runs: readonly Run[]): Run[] {
  const starts = runs.flatMap((run) => {
    const [first] = run.rows()
    return first ? [{ run, first: first.mark }] : []
  })
  let begins = 1
  return starts
    .filter(({ run, first }, index) => {
      const later = starts.slice(index + 1)
      return run.begins === 1 || !later.some((it) => it.run.begins === run.begins && it.first.place <= first.place)
    })
    .map(({ run, first }) => {
      if (!run.mayKeepNumbers || first.order === 1) begins = run.begins
      return { ...run, begins }
    })
}

type Awaits = (table: string) => boolean

export interface Attempts {
  readonly strands: readonly Strand[]
  readonly begins: readonly Event[]
  readonly ends: readonly Event[]
  readonly hasKeyChange: boolean
}

/** A way to read the attempts: these runs make up the transaction, and END counts from that many BEGINs on. */
interface Reading {
  readonly runs: readonly Run[]
  readonly begins: number
}

function* readingsFor(end: Event, attempts: Attempts, runs: readonly Run[]): Generator<Reading, void> {
  const begins = Math.max(1, attempts.begins.filter((begin) => !isWrittenBefore(end, begin)).length)
  const started = runs.findLastIndex((run) => !isWrittenBefore(end, run.first)) + 1
  // A run that started after this END can fill its gaps, if it did not number the rows anew.
  const usable = begins > 1 && started > 0 ? started : runs.findLastIndex((run) => run.begins <= begins) + 1
  const single = attempts.begins.length <= 1 && runs.length > 1 ? asOneRun(attempts.strands) : undefined
  for (let count = started; count <= Math.max(started, usable); count++) yield { runs: runs.slice(0, count), begins }
  if (single) yield { runs: [single], begins }

  const last = runs[started - 1]
  if (begins === 1 || !last?.mayKeepNumbers) return
  if (last.begins < begins && !isInOnePartition(attempts.strands, [...attempts.begins, end])) return
  const kept = withNumbersKept(runs.slice(0, started))
  yield { runs: kept, begins: kept.at(-1)?.begins ?? 1 }
}

/**
 * Finds the whole transaction among the source's attempts to send it, or says what is missing. Each END is tried, as
 * the rows of the first may have died with their producer.
 */
export function* findWhole(attempts: Attempts, awaits: Awaits): Work<Stitched | string> {
  const runs = runsOf(attempts.strands, attempts.begins, attempts.ends)
  let flaw: string | undefined
  for (const end of attempts.ends) {
    for (const reading of readingsFor(end, attempts, runs)) {
      const parts = yield* stitch(reading.runs, attempts.hasKeyChange)
      flaw = yield* findFlaw(parts, end.mark, reading.begins, awaits)
      if (flaw === undefined) return parts
    }
  }
  return flaw ?? 'it has no END'
}
