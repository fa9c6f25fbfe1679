// Looking up the key of every new row would cost as much as writing it. So where no transaction topic shows which keys
// to look up, the latest new rows are kept in memory, and a delete's old row is compared with them.
import { stampOf, unstamped, type Item, type RowTarget } from '../target.ts'
import type { Step } from '../write/steps.ts'

/** The size of one generation, of which two are kept. */
const MAX_ROWS = 10_000
const MAX_CHARACTERS = 4_000_000

/** By the table's oid, and then by key. */
type Generation = Map<number, Map<string, Item>>

/** Whether a delete follows a create within one source transaction, and yet names another row. */
function namesAnother(deleted: Item, created: Item): boolean {
  const [old, fresh] = [unstamped(deleted.data as string), unstamped(created.data as string)]
  const [oldTarget, newTarget] = [deleted.target as RowTarget, created.target as RowTarget]
  if (old === deleted.key || old === fresh || newTarget.unavailable) return false
  if (oldTarget.upstream?.table !== newTarget.upstream?.table || oldTarget.schema?.id !== newTarget.schema?.id)
    return false
  const [later, earlier] = [stampOf(deleted), stampOf(created)]
  // A resend, or a second attempt at a batch, brings a delete again after the create that followed it.
  const isRepeat = deleted.offset < created.offset || Number(later.position) < Number(earlier.position)
  return later.transaction === earlier.transaction && !isRepeat
}

export class NewRows {
  #young: Generation = new Map()
  #old: Generation = new Map()
  #rows = 0
  #characters = 0

  /** Tells whether the step deletes another row than the one that its transaction has just created under that key. */
  see({ record, binding: { table, target } }: Step): boolean {
    if (target.isStamped && target.action === 'create') {
      this.#add(table.oid, record)
      return false
    }
    if (this.#rows === 0) return false
    const [young, old] = [this.#young.get(table.oid), this.#old.get(table.oid)]
    const created = young?.get(record.key) ?? old?.get(record.key)
    if (!created) return false
    young?.delete(record.key)
    old?.delete(record.key)
    if (!target.isStamped || !namesAnother(record, created)) return false
    // The stop must come again when the batch is cut short of it, and the rest is tried.
    this.#add(table.oid, created)
    return true
  }

  #add(oid: number, record: Item): void {
    if (this.#rows >= MAX_ROWS || this.#characters >= MAX_CHARACTERS) {
      this.#old = this.#young
      this.#young = new Map()
      this.#rows = this.#characters = 0
    }
    let rows = this.#young.get(oid)
    if (!rows) this.#young.set(oid, (rows = new Map<string, Item>()))
    rows.set(record.key, record)
    this.#rows++
    this.#characters += (record.data as string).length
  }
}
