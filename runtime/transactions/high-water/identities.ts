// The latest rows of a gap, remembered one by one where no position accounts for them.
import { perText } from '../../../sdk/index.ts'
import { fingerprintOf } from '../marks/digest.ts'
import type { Mark } from '../marks/mark.ts'
import type { LogPosition } from '../sources/source.ts'
import { highest, reaches, type Gap } from './state.ts'

/** They must fit in a checkpoint. */
export const MAX_RECENT_ROWS = 48

export const printOf = perText((text) => fingerprintOf([text]))
export const identityOf = ({ commit, place, digest }: Mark): string => fingerprintOf([commit, place, digest], 51)

export function remember(gap: Gap, rows: readonly Mark[], omittedTo: LogPosition | undefined): void {
  if (omittedTo) gap.forgotten = highest([...gap.forgotten, omittedTo])
  for (const mark of rows) {
    if (!reaches(gap.newest, mark)) gap.newest = highest([...gap.newest, mark])
    const count = gap.recent.push(`${identityOf(mark)}.${mark.order}.${mark.start && printOf(mark.start).slice(-3)}`)
    if (count === MAX_RECENT_ROWS) {
      gap.recent = gap.recent.slice(MAX_RECENT_ROWS / 2)
      gap.forgotten = highest([...gap.forgotten, ...gap.halfway])
    }
    if (gap.recent.length === MAX_RECENT_ROWS / 2) gap.halfway = gap.newest
  }
}

/** `undefined` if it may be one that was let go, or a twin of one. */
export function isAmongRecent(mark: Mark, gap: Gap): boolean | undefined {
  const mayBeForgotten = reaches(gap.forgotten, mark)
  if (!mayBeForgotten && !reaches(gap.newest, mark)) return false
  const identity = `${identityOf(mark)}.`
  const equals = gap.recent.filter((entry) => entry.startsWith(identity)).map((entry) => entry.split('.'))
  if (equals.length === 0) return mayBeForgotten ? undefined : false
  if (!mark.mayHaveTwin) return true
  const hasNumber = equals.some(([, order]) => Number(order) === mark.order)
  if (mark.start !== '' && equals.every(([, , start]) => start === printOf(mark.start).slice(-3))) return hasNumber
  // Another start may have numbered anew, so among twins its numbers say nothing.
  const hasTwins = equals.some(([, order, start]) => equals.some((other) => other[2] === start && other[1] !== order))
  return hasNumber && !hasTwins ? true : undefined
}
