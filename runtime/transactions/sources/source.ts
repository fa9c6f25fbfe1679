import type { Slot, Value } from '../../../sdk/index.ts'

/** For a marker whose id says nothing of its place in the log. Its rows then do. */
export const NO_POSITION = -1n

/** A point in a source's log. */
export interface LogPosition {
  /** Positions can be compared only within one stream: a server's GTIDs, a redo thread, a database's LSNs. */
  readonly stream: string
  /** Where the transaction committed. If a row does not say, it is the earliest that this can be. */
  readonly commit: bigint
}

export interface Located extends LogPosition {
  readonly source: Source
  /** The transaction, spelled alike on BEGIN, rows and END. */
  readonly id: string
  /** The commit just before this one, if the record says: 0 for none. */
  readonly previous: bigint
  /** A row's own place in the log. It never falls within a transaction, and neighbours can share it. */
  readonly place: bigint
}

/** All that is particular to one kind of database. `origin` is a change event's `source` block. */
export interface Source {
  /** Markers do not name their connector, so the spelling of an id has to. `undefined` if it is another source's. */
  parseId(id: string): Located | undefined
  locateRow(transaction: Located, origin: Slot): Located
  /** For a change that has no transaction. `undefined` if the block is another source's. */
  locateEvent(origin: Slot): LogPosition | undefined
  /** Completes an END's position from the tables that it counts. */
  locateEnd?(transaction: Located, tables: readonly string[]): Located
  /** The name under which END counts a row's table, if that is not `schema.table` or else `database.table`. */
  tableOf?(origin: Slot): string
  /** Brings a name in END's `data_collections` to that form. */
  countedAs?(collection: string): string
  /** What else in the block tells two rows at one place apart. */
  detailOf?(origin: Slot): Value | undefined
  /** Whether two equal changes can have one place, so that only a count tells them from a change and its repeat. */
  hasEqualRows?(isRowKeyed: boolean, origin: Slot): boolean
  /** Set if the release that wrote the row cannot send a transaction whole across a restart. */
  riskOf?(origin: Slot): Risk | undefined
  /** Whether the release that wrote the row, if it restarts among rows with one place, goes on after the last of them. */
  skipsRest?(origin: Slot): boolean
  /** Several transactions can have one commit position. */
  readonly hasTies?: boolean
  /** Commits are numbered without holes, but a replica can commit them out of order, and DDL uses numbers up. */
  readonly isNumbered?: boolean
  /** After a restart it can count a transaction's rows from 1 again without writing another BEGIN. */
  readonly renumbersSilently?: boolean
  /** Its truncates are statements of their own, whatever transaction they name. */
  readonly truncatesAlone?: boolean
  /** Its positions are only times, which tell a repeat but give no order across partitions. */
  readonly isTimed?: boolean
  /** What else may be behind a transaction that has rows and no END. */
  readonly noEndCause?: string
}

export interface Risk {
  /** As `transaction.accept.risks` lists it. */
  readonly name: string
  readonly problem: string
  readonly cure: string
}

export function located(
  source: Source,
  id: string,
  stream: string,
  commit: bigint,
  previous = NO_POSITION,
  place = 0n,
): Located {
  return { source, id, stream, commit, previous, place }
}

/** Converters give whole numbers as numbers, and Oracle's connector as text. */
export function wholeNumberIn(slot: Slot): bigint | undefined {
  if (!slot.isText) return slot.whole()
  return /^\d{1,19}$/.test(slot.text()) ? BigInt(slot.text()) : undefined
}

/** Whether a release such as `3.1.3.Final` is older than `least`. One that cannot be read is not. */
export function isOlder(version: string, least: readonly number[]): boolean {
  const parts = /^(\d+)\.(\d+)\.(\d+)/.exec(version)?.slice(1) ?? []
  return (parts.map((part, index) => Number(part) - (least[index] ?? 0)).find((step) => step !== 0) ?? 0) < 0
}
