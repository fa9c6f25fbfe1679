import { fieldsNamed, headerText, perSlot, type IndexedRecord, type Slot, type Value } from '../../../sdk/index.ts'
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

const originOf = fieldsNamed('snapshot', 'ts_ms')
const placeSlotsOf = perSlot((source) => PLACE_FIELDS.map((name) => source.field(name)))

const isPart = (part: Value): part is string | bigint | number => ['string', 'bigint', 'number'].includes(typeof part)

/** Reads which snapshot a row belongs to, and gives the same object for row after row. */
export class SnapshotMarks {
  #last: { readonly snapshot: Value; readonly place: readonly Value[]; readonly mark: SnapshotMark } | undefined

  of(source: Slot, record: IndexedRecord): SnapshotMark | undefined {
    const earlier = this.#last
    const origin = originOf(source)
    const slots = placeSlotsOf(source)
    const snapshot = origin.snapshot.value()
    const isLike =
      earlier?.snapshot === snapshot &&
      (snapshot === INCREMENTAL || slots.every((slot, index) => slot.value() === earlier.place[index]))
    if (isLike) return earlier.mark
    const edge = EDGES.get(snapshot)
    if (edge === undefined) return undefined
    const place = slots.map((slot) => slot.value())
    const mark = {
      id: snapshot === INCREMENTAL ? INCREMENTAL : place.filter(isPart).join(' '),
      run: headerText(record.headers, '__debezium.context.runId') ?? null,
      takenAt: Number(origin.ts_ms.value() ?? 0),
      edge,
    }
    this.#last = { snapshot, place, mark }
    return mark
  }
}
