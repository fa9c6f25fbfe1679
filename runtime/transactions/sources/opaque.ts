// Streams whose ids have no position and whose rows have no commit SCN: Postgres before Debezium 2.0, and generated ones.
import { fieldsNamed, type Slot } from '../../../sdk/index.ts'
import { previousCommit } from './postgres.ts'
import { located, NO_POSITION, wholeNumberIn, type Located, type Source } from './source.ts'

const fieldsOf = fieldsNamed('lsn', 'sequence', 'ts_ms', 'scn')

export const byLsn: Source = {
  parseId: () => undefined,
  locateRow: ({ id }, origin) => locateOpaque(id, origin),
  locateEvent: () => undefined,
  hasEqualRows: () => true,
  hasTies: true,
}

export const byTime: Source = { ...byLsn, isTimed: true }

/** Takes the best that the row offers. Whichever it is must not fall from one transaction to the next. */
export function locateOpaque(id: string, block: Slot): Located {
  const origin = fieldsOf(block)
  const lsn = wholeNumberIn(origin.lsn)
  const previous = previousCommit(origin.sequence)
  const commit = previous === NO_POSITION ? lsn : previous
  if (commit !== undefined) return located(byLsn, id, '', commit, NO_POSITION, lsn)
  return located(byTime, id, 'time', wholeNumberIn(origin.ts_ms) ?? 0n, NO_POSITION, wholeNumberIn(origin.scn))
}
