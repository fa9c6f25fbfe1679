// The rows of a COPY share their LSNs. Before 3.7.1, a Postgres source that restarts among such rows goes on at the next
// LSN, and counts only what it sends. So only the start that wrote them can show that they were all, by its next row.
import { inLogOrder, isWrittenBefore, type Start } from './buffers/merge.ts'
import { Trait, type Marked } from './marks/mark.ts'

const PLACES_PER_YIELD = 500

/** One start's rows at one place. */
interface Run {
  readonly start: Start
  readonly first: Marked
  last: Marked
}

function* placesOf(starts: readonly Start[]): Generator<readonly Run[], void> {
  let runs: Run[] = []
  for (const { row, start } of inLogOrder(starts)) {
    if (runs[0] && runs[0].first.mark.place !== row.mark.place) {
      yield runs
      runs = []
    }
    const run = runs.find((it) => it.start === start)
    if (run) run.last = row
    else runs.push({ start, first: row, last: row })
  }
  yield runs
}

const isCopy = ({ first, last }: Run): boolean =>
  last.mark.order > first.mark.order && last.mark.trait !== Trait.takesKey

const leadsTo = ({ last: { mark } }: Run, { first }: Run): boolean =>
  first.mark.start === mark.start && first.mark.order === mark.order + 1

/**
 * The table of a COPY whose rest a restart may have skipped.
 *
 * @param begins Those before the END in question.
 */
export function* cutCopyIn(starts: readonly Start[], begins: readonly Marked[]): Generator<void, string | undefined> {
  const restart = begins.length > 1 ? begins.at(-1) : undefined
  const seen = new Set<Start>()
  let before: readonly Run[] = []
  let places = 0
  for (const runs of placesOf(starts)) {
    const copy = before.find(isCopy)
    const isResumed = ({ start, first }: Run): boolean =>
      !seen.has(start) && (restart !== undefined || first.mark.start !== copy?.last.mark.start)
    const isWhole = before.some((earlier) => runs.some((run) => leadsTo(earlier, run)))
    if (copy && !isWhole && runs.some(isResumed)) return copy.last.mark.table
    for (const { start } of runs) seen.add(start)
    before = runs
    if (++places % PLACES_PER_YIELD === 0) yield
  }
  const isLeftBehind = restart !== undefined && before.every(({ last }) => isWrittenBefore(last, restart))
  return isLeftBehind ? before.find(isCopy)?.last.mark.table : undefined
}
