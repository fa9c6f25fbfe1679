// A schema message may be on any partition, so rows from before a removal can still arrive after it, at any task.
// Removals are therefore kept in an index of their own, where every task looks before it writes.
import { FatalError, isStruct } from '../../../sdk/index.ts'
import { isNotFound, type Api } from '../http/api.ts'
import { pathOf } from '../names.ts'
import { existsAlready, HIDDEN_INDEX } from '../write/indexes.ts'
import { getSources } from '../write/stored.ts'
import { readRow, stampOf, withoutFields, withRow, type RowItem } from './row.ts'
import { isBefore, type Stamp } from './stamp.ts'

const REMOVALS_INDEX = 'penstock-fabric-removals'
const VERSION = 1n

export interface Removal {
  /** `null` if the whole table was dropped. */
  readonly column: string | null
  readonly at: Stamp
}

/** The document for one index, under that index's name. */
interface Entry {
  readonly version: bigint
  readonly removals: readonly Removal[]
}

function removalsIn(source: unknown): readonly Removal[] {
  const { version = VERSION, removals = [] } = (source ?? {}) as Partial<Entry>
  if (version === VERSION) return removals
  throw new FatalError(`${REMOVALS_INDEX} holds an entry of version ${version}`, { hint: 'Upgrade this worker.' })
}

export async function readRemovals(api: Api, indexes: readonly string[]): Promise<Map<string, readonly Removal[]>> {
  const sources = await getSources(
    api,
    indexes.map((id) => ({ index: REMOVALS_INDEX, id })),
  )
  return new Map(indexes.map((index, at) => [index, removalsIn(sources[at])]))
}

/** Of two removals of the same thing, the later is kept. */
export async function noteRemoval(api: Api, index: string, removal: Removal): Promise<void> {
  await api.attempt('PUT', pathOf(REMOVALS_INDEX), HIDDEN_INDEX, existsAlready)
  const path = pathOf(REMOVALS_INDEX, `_doc${pathOf(index)}`)
  while (true) {
    type Stored = { _source: Entry; _seq_no: bigint; _primary_term: bigint }
    const { answer } = await api.attempt<Stored>('GET', path, undefined, isNotFound)
    const known = removalsIn(answer?._source)
    if (known.some(({ column, at }) => column === removal.column && !isBefore(at, removal.at))) return
    const entry = { version: VERSION, removals: [...known.filter(({ column }) => column !== removal.column), removal] }
    const guard = answer ? `if_seq_no=${answer._seq_no}&if_primary_term=${answer._primary_term}` : 'op_type=create'
    const { refusal } = await api.attempt('PUT', `${path}?${guard}`, entry, ({ status }) => status === 409)
    if (!refusal) return
  }
}

export function isDroppedSince(stamp: Stamp, removals: readonly Removal[]): boolean {
  return removals.some(({ column, at }) => column === null && isBefore(stamp, at))
}

/** The row without the columns that were removed after it, or `undefined` if its table was. */
export function afterRemovals(item: RowItem, removals: readonly Removal[]): RowItem | undefined {
  if (removals.length === 0) return item
  const { address, source, former } = readRow(item)
  const stamp = stampOf(source)
  if (isDroppedSince(stamp, removals)) return undefined
  const gone = removals.flatMap(({ column, at }) => (column !== null && isBefore(stamp, at) ? [column] : []))
  if (gone.length === 0) return item
  const kept = isStruct(former) ? withoutFields(former, gone) : former
  return withRow(item, { address, source: withoutFields(source, gone), former: kept })
}
