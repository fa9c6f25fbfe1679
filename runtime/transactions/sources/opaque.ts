// Streams whose ids have no position and whose rows have no commit SCN: Postgres before Debezium 2.0, and generated ones.
import type { Struct } from '../../../sdk/index.ts'
import { previousCommit } from './postgres.ts'
import { located, NO_POSITION, textOf, wholeNumberOf, type Located, type Source } from './source.ts'

export const byLsn: Source = {
  parseId: () => undefined,
  locateRow: ({ id }, origin) => locateOpaque(id, origin),
  locateEvent: () => undefined,
  hasEqualRows: () => true,
  hasTies: true,
}

export const byTime: Source = { ...byLsn, isTimed: true }

/** Takes the best that the row offers. Whichever it is must not fall from one transaction to the next. */
export function locateOpaque(id: string, origin: Struct): Located {
  const lsn = wholeNumberOf(origin.lsn)
  const previous = previousCommit(textOf(origin.sequence))
  const commit = previous === NO_POSITION ? lsn : previous
  if (commit !== undefined) return located(byLsn, id, '', commit, NO_POSITION, lsn)
  return located(byTime, id, 'time', wholeNumberOf(origin.ts_ms) ?? 0n, NO_POSITION, wholeNumberOf(origin.scn))
}
