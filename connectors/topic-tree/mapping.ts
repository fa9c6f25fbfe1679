import type { Columns, RowWrite, StoredRow } from '../../sdk/index.ts'
import type { OnRefused } from './broker.ts'
import type { Change } from './encoder.ts'
import { joinMembers, splitMembers } from './json-members.ts'

export type Wanted = Pick<RowWrite<Change>, 'record' | 'key'>

/** One way to lay tables out as topics. It lives no longer than its connection. */
export interface Mapping {
  /** Gives a promise only if there is something to wait for before the next change. */
  apply(write: RowWrite<Change>, onRefused: OnRefused): Promise<void> | undefined
  read(rows: readonly Wanted[]): Promise<(StoredRow | undefined)[]>
  /** Removes the table's rows, but for those with a higher version. */
  truncate(change: Change, version: bigint, onRefused: OnRefused): Promise<void>
  /** Sends what was held back for the end of the batch. Throws a `BadRecordError` for a refusal with no one cause. */
  endBatch(): Promise<void>
}

export function membersOf(row: string): Map<string, string> {
  try {
    return splitMembers(row)
  } catch {
    // Someone else's message stands in the row's place.
    return new Map()
  }
}

/** The values that a change has. */
export function columnsOf({ data, target }: Change): Columns {
  const columns = membersOf(data as string)
  for (const column of target.step.kept ?? []) columns.delete(column)
  return columns
}

/** The JSON of the whole row, or `null` for a delete. */
export function rowOf({ record: { data, target }, inherited }: RowWrite<Change>): string | null {
  if (target.operation === 'delete') return null
  if (!inherited) return data as string
  const row = splitMembers(data as string)
  for (const column of target.step.kept ?? []) if (!inherited.has(column)) row.delete(column)
  for (const [column, value] of inherited) row.set(column, value)
  return joinMembers(row)
}

/** A version costs the broker time, so a row has one only where order alone would not bring its values back. */
export function versionToStore(write: RowWrite<Change>): bigint | undefined {
  return write.mayCross || write.inherited ? (write.version ?? undefined) : undefined
}
