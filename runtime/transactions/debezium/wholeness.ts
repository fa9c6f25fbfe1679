// Searches the source's attempts to send a transaction for a way to join them that its END confirms.
import { mayFollow } from './gathering.ts'
import type { Event, Strand } from './lane.ts'
import { Dialect, Trait } from './mark.ts'
import type { Mark } from './mark.ts'
import { asOneRun, isInOnePartition, isWrittenBefore, runsOf } from './runs.ts'
import type { Run } from './runs.ts'
import { goesByNumbers, ROWS_PER_YIELD, rowsOf, stitch } from './stitching.ts'
import type { Overlap, Stitched, Work } from './stitching.ts'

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
  if (last.begins < begins) yield { runs: kept, begins }
}

/** In a compressed binlog the places of rows repeat, so there numbers get a turn when places have led nowhere. */
function* trials({ ends, hasKeyChange }: Attempts, runs: number): Generator<{ end: Event; overlap: Overlap }, void> {
  for (const trustsPlaces of [true, false]) {
    for (const end of ends) {
      const placesTell = runs > 1 && !goesByNumbers(end.mark)
      const isWorthIt = trustsPlaces ? placesTell : !placesTell || end.mark.dialect !== Dialect.postgres
      if (isWorthIt) yield { end, overlap: { hasKeyChange, trustsPlaces } }
    }
  }
}

/**
 * Finds the whole transaction among the source's attempts to send it, or says what is missing. Each END is tried, as
 * the rows of the first may have died with their producer.
 */
export function* findWhole(attempts: Attempts, awaits: Awaits): Work<Stitched | string> {
  const runs = runsOf(attempts.strands, attempts.begins, attempts.ends)
  let flaw: string | undefined
  for (const { end, overlap } of trials(attempts, runs.length)) {
    for (const reading of readingsFor(end, attempts, runs)) {
      const parts = yield* stitch(reading.runs, overlap)
      flaw = yield* findFlaw(parts, end.mark, reading.begins, awaits)
      if (flaw === undefined) return parts
    }
  }
  return flaw ?? 'it has no END'
}
