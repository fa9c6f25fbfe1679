// Joins what several runs of the source sent of one transaction, so that each row is there once.
import type { Event } from './lane.ts'
import { Dialect, Trait } from './mark.ts'
import type { Mark } from './mark.ts'
import type { Run } from './runs.ts'

/** Work that may read millions of rows. It yields now and then, so that the main thread stays responsive. */
export type Work<Result> = Generator<void, Result>

export const ROWS_PER_YIELD = 20_000
const PIECE_BYTES = 1024 * 1024

/** The rows of a run that count: those numbered below `limit`. */
interface Part {
  readonly run: Run
  readonly limit: number
}

/** A transaction with each row once, oldest run first. */
export type Stitched = readonly Part[]

export function* rowsOf(parts: Stitched): Generator<Event, void> {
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

/** How the overlap of two runs with no BEGIN between them is found. */
export interface Overlap {
  readonly hasKeyChange: boolean
  /** Whether places overrule numbers. The earlier run may have numbered anew, and died before it stored an offset. */
  readonly trustsPlaces: boolean
}

/** For two rows at one place. In Postgres the rows of a COPY share theirs, but no two key changes do. */
function isSameRow(one: Mark, other: Mark): boolean {
  return one.trait === other.trait && (one.dialect !== Dialect.postgres || one.trait === Trait.leavesKey)
}

/** These never number anew, and their rows' places need not grow. */
export function goesByNumbers({ dialect }: Mark): boolean {
  return dialect === Dialect.oracle || dialect === Dialect.sqlServer
}

/** Where `run` reaches the row `cut`, with which a later run starts that goes on with its numbers. */
function* findContinuation(run: Run, cut: Mark, { hasKeyChange, trustsPlaces }: Overlap): Work<number> {
  if (!hasKeyChange && goesByNumbers(cut)) return cut.order
  let reachesPlace: Mark | undefined
  let seen = 0
  for (const { mark } of run.rows()) {
    if (++seen % ROWS_PER_YIELD === 0) yield
    if (mark.place === cut.place && mark.order === cut.order) return cut.order
    if (mark.place >= cut.place) reachesPlace ??= mark
    if (!reachesPlace) continue
    if (trustsPlaces && mark.place === cut.place && isSameRow(mark, cut)) return mark.order
    if (trustsPlaces && mark.place > cut.place && mark.order <= cut.order) return reachesPlace.order
    if (mark.order >= cut.order) break
  }
  if (!reachesPlace) return Infinity
  return reachesPlace.place > cut.place ? reachesPlace.order : Math.max(reachesPlace.order, cut.order)
}

/** A run's numbers for the rows at one place. */
interface Numbers {
  /** Of the first row at the place or beyond it. */
  readonly from: number
  /** One past the last row at the place, if there is any. */
  readonly to: number | undefined
  /** Of the first row beyond it. */
  readonly beyond: number
}

function* numbersAt(run: Run, place: bigint): Work<Numbers> {
  let from = Infinity
  let to: number | undefined
  let seen = 0
  for (const { mark } of run.rows()) {
    if (++seen % ROWS_PER_YIELD === 0) yield
    if (mark.place < place) continue
    from = Math.min(from, mark.order)
    if (mark.place > place) return { from, to, beyond: mark.order }
    to = mark.order + 1
  }
  return { from, to, beyond: Infinity }
}

/**
 * Where `run` reaches the row `cut`, with which the later parts start under new numbers.
 *
 * @param continuations The runs that came after it with no BEGIN, and that the later parts replace in full, the latest
 * first. They may have rows of a COPY at that place which it lacks.
 */
function* findRenumbering(run: Run, continuations: readonly Run[], cut: Mark, later: Stitched): Work<number> {
  const own = yield* numbersAt(run, cut.place)
  if (own.to === undefined) return own.from
  let to = own.to
  for (const other of cut.dialect === Dialect.postgres ? continuations.toReversed() : []) {
    const more = yield* numbersAt(other, cut.place)
    // Numbers that do not join on are from another BEGIN, which was lost.
    if (more.to !== undefined && more.from <= to && more.to <= own.beyond) to = Math.max(to, more.to)
  }
  // The later run may have resumed among rows that share one place. Those that it lacks are the first of them.
  return Math.min(own.to, Math.max(own.from, to - (yield* countLeading(rowsOf(later), cut.place))))
}

/** A later run replaces the earlier ones from its first row onwards. */
export function* stitch(runs: readonly Run[], overlap: Overlap): Work<Stitched> {
  let parts: Stitched = []
  let cut: Mark | undefined
  let replaced: Run[] = []
  for (const run of runs.toReversed()) {
    const [first] = run.rows()
    if (!first) continue
    const continuations = replaced.filter(({ begins }) => begins === run.begins)
    let limit = Infinity
    if (cut && run.begins === parts[0]?.run.begins) limit = yield* findContinuation(run, cut, overlap)
    else if (cut) limit = yield* findRenumbering(run, continuations, cut, parts)
    if (first.mark.order >= limit) {
      replaced.push(run)
      continue
    }
    parts = [{ run, limit }, ...parts]
    cut = first.mark
    replaced = []
  }
  return parts
}
