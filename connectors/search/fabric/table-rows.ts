import { deleteLine, readAction } from '../actions.ts'
import type { RowStep } from '../target.ts'
import type { Lanes } from '../write/lanes.ts'
import type { RecordWrite } from '../write/records.ts'
import { scan } from '../write/stored.ts'
import { KeylessRows } from './keyless.ts'
import type { RowItem } from './row.ts'
import { INSTANCE_FIELD } from './stamp.ts'

interface Instance {
  /** The offset of its last DELETE_TABLES. */
  readonly purgedAt: bigint | undefined
  /** What follows that. */
  readonly items: RowItem[]
  keyless?: KeylessRows
}

export interface RowWrites {
  readonly first: RecordWrite[]
  /** To be sent once the first are applied. */
  readonly second: RecordWrite[]
}

const INSTANCES_PER_QUERY = 10_000
const KEYED: ReadonlySet<RowStep> = new Set(['put', 'merge', 'delete'])

function directWrites(record: RowItem): RecordWrite[] {
  const { target, key, data, offset } = record
  if (target.step !== 'merge' && target.step !== 'delete') return [{ record, key, data }]
  const {
    address,
    line,
    rest: [source = '', former],
  } = readAction(data)
  const deleting = (id: string | null): RecordWrite => {
    return { record, key, data: deleteLine({ ...address, id }, [offset, 'external']) }
  }
  if (former === undefined) return [deleting(address.id)]
  const formerId = JSON.parse(former) as string
  const merge = { record, key, data: `${line}${source}\n`, merge: { formerId } }
  return formerId === address.id ? [merge] : [merge, deleting(formerId)]
}

/** A run of changes to one table. However many instances they concern, the index is refreshed and searched once. */
export class TableRows {
  readonly #index: string
  readonly #instances = new Map<string, Instance>()

  constructor(index: string) {
    this.#index = index
  }

  add(item: RowItem): void {
    const known = this.#instances.get(item.key)
    if (item.target.step === 'purge') this.#instances.set(item.key, { purgedAt: item.offset, items: [] })
    else if (known) known.items.push(item)
    else this.#instances.set(item.key, { purgedAt: undefined, items: [item] })
  }

  /** Carries out the purges, and adds to `writes` whatever else is to be done. */
  async resolve(lanes: Lanes, startOf: (item: RowItem) => bigint, writes: RowWrites): Promise<void> {
    const sought: string[] = []
    for (const [iid, instance] of this.#instances) {
      const { purgedAt, items } = instance
      // After a purge in its own transaction, a republished row has nothing to stand for.
      const needsSearch = (item: RowItem): boolean =>
        item.target.step === 'republish'
          ? purgedAt === undefined || purgedAt < startOf(item)
          : item.target.step === 'replace' || item.target.step === 'remove'
      if (items.some(needsSearch))
        instance.keyless = new KeylessRows(items.filter(({ target }) => !KEYED.has(target.step)))
      if (instance.keyless || purgedAt !== undefined) sought.push(iid)
    }
    for (let at = 0; at < sought.length; at += INSTANCES_PER_QUERY) {
      await this.#search(lanes, sought.slice(at, at + INSTANCES_PER_QUERY))
    }
    for (const { items, keyless } of this.#instances.values()) {
      for (const item of items) if (!keyless || KEYED.has(item.target.step)) writes.first.push(...directWrites(item))
      const { puts = [], deletes = [] } = keyless?.apply(startOf) ?? {}
      for (const put of puts) writes.first.push(put)
      for (const removal of deletes) writes.second.push(removal)
    }
  }

  /** A purge deletes only what is older than itself, so replaying it spares the rows that were republished after it. */
  async #search(lanes: Lanes, iids: readonly string[]): Promise<void> {
    // An index that the server made by itself has the exact text in a subfield.
    const should = [INSTANCE_FIELD, `${INSTANCE_FIELD}.keyword`].map((field) => ({ terms: { [field]: iids } }))
    const needsColumns = iids.some((iid) => this.#instances.get(iid)?.keyless)
    for await (const hits of scan(lanes.api, this.#index, { bool: { should } }, needsColumns || [INSTANCE_FIELD])) {
      const deletes = []
      for (const hit of hits) {
        const { purgedAt = -1n, keyless } = this.#instances.get(hit.source[INSTANCE_FIELD] as string) ?? {}
        if (hit.version >= purgedAt) keyless?.offer(hit)
        else deletes.push({ key: hit.address.id, data: deleteLine(hit.address, [purgedAt, 'external']) })
      }
      await lanes.maintain(deletes)
    }
  }
}
