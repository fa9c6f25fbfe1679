import { Dialect, Kind, NO_POSITION } from './mark.ts'
import type { LogPosition, Mark } from './mark.ts'

/** Negative if `a` is the earlier. `undefined` if they are not counted on one scale, as GTIDs of two servers. */
export function comparePositions(a: LogPosition, b: LogPosition): number | undefined {
  if (a.dialect !== b.dialect) return undefined
  if (a.stream !== b.stream && a.dialect !== Dialect.oracle) {
    if (a.dialect === Dialect.gtid) return undefined
    // A binlog's number outgrows its padding.
    return a.stream.length - b.stream.length || (a.stream < b.stream ? -1 : 1)
  }
  return a.commit < b.commit ? -1 : a.commit > b.commit ? 1 : 0
}

/** For two rows, or two ENDs. It falls back on the source's clock where positions say nothing. */
export function compareCommits(a: Mark, b: Mark): number {
  return comparePositions(a, b) ?? a.time - b.time
}

/** A Postgres row does not name its own commit, which lies beyond both the row and the commit before. */
export function commitsAfter(row: Mark): bigint {
  return row.commit > row.place ? row.commit : row.place
}

export function hasPosition(mark: Mark): boolean {
  return mark.commit !== NO_POSITION || (mark.dialect === Dialect.postgres && mark.kind === Kind.row)
}

/** Orders a row or a solo event against a transaction, given by its END or, for Oracle, by one of its rows. */
export function compareToTransaction(event: Mark, transaction: Mark): number {
  if (event.dialect !== Dialect.postgres || transaction.kind !== Kind.end) return compareCommits(event, transaction)
  return commitsAfter(event) < transaction.commit ? -1 : 1
}
