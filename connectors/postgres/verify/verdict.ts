import type { Comparison, Difference } from './comparison.ts'
import type { Table } from './tables.ts'

export interface Verdict {
  readonly source: Table
  readonly copy: Table | undefined
  /** How many rows the source has. */
  readonly rows: number
  readonly counts: Readonly<Record<Difference['kind'], number>>
  /** The first few differences. */
  readonly named: readonly Difference[]
  /** What is wrong apart from rows. */
  readonly flaws: readonly string[]
}

export const differingRows = ({ counts }: Verdict): number => counts.missing + counts.extra + counts.changed

export const isEqual = (verdict: Verdict): boolean => differingRows(verdict) === 0 && verdict.flaws.length === 0

export function lacksTable(source: Table): Verdict {
  const counts = { missing: 0, extra: 0, changed: 0 }
  return { source, copy: undefined, rows: 0, counts, named: [], flaws: ['no such table in the copy'] }
}

/** Counts the differences in the buckets whose sums differ, and names the first `limit` of them. */
export async function judge(
  comparison: Comparison,
  { rows, differing }: { readonly rows: number; readonly differing: readonly number[] },
  limit: number,
): Promise<Verdict> {
  const counts = { missing: 0, extra: 0, changed: 0 }
  const named: Difference[] = []
  for await (const difference of comparison.differences(differing)) {
    counts[difference.kind]++
    if (named.length < limit) named.push(difference)
  }
  const flaws = comparison.missingColumns.map((name) => `no column ${name} in the copy`)
  return { source: comparison.source.table, copy: comparison.copy.table, rows, counts, named, flaws }
}
