import { headerText, type SinkRecord, type Struct, type Value } from '../../../sdk/index.ts'
import type { SnapshotMark } from '../target.ts'

/** By Debezium's `source.snapshot`. A table of one row has only one of its two marks. */
const EDGES = new Map<Value | undefined, SnapshotMark['edge']>([
  ['true', null],
  [true, null],
  ['incremental', null],
  ['first', 'first'],
  ['first_in_data_collection', 'first'],
  ['last_in_data_collection', 'last'],
  ['last', 'end'],
])

/** Every row of one snapshot bears the same place in its source's log. */
const PLACE_FIELDS = ['lsn', 'txId', 'file', 'pos', 'scn', 'commit_lsn']

export const INCREMENTAL = 'incremental'

function placeOf(source: Struct): string {
  const parts = PLACE_FIELDS.map((name) => source[name])
  return parts
    .filter((part) => typeof part === 'string' || typeof part === 'bigint' || typeof part === 'number')
    .join(' ')
}

/** Reads which snapshot a row belongs to, and gives the same object for row after row. */
export class SnapshotMarks {
  #last: { readonly source: Struct; readonly mark: SnapshotMark } | undefined

  of(source: Struct, record: SinkRecord): SnapshotMark | undefined {
    const earlier = this.#last
    if (earlier && this.#isLike(earlier.source, source)) return earlier.mark
    const edge = EDGES.get(source.snapshot)
    if (edge === undefined) return undefined
    const mark = {
      id: source.snapshot === INCREMENTAL ? INCREMENTAL : placeOf(source),
      run: headerText(record.headers, '__debezium.context.runId') ?? null,
      takenAt: Number(source.ts_ms ?? 0),
      edge,
    }
    this.#last = { source, mark }
    return mark
  }

  #isLike(one: Struct, other: Struct): boolean {
    if (one.snapshot !== other.snapshot) return false
    return one.snapshot === INCREMENTAL || PLACE_FIELDS.every((name) => one[name] === other[name])
  }
}
