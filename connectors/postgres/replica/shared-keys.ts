// With no transaction topic, changes come one by one. A row that moves to a key that is taken is then a repeat, or has
// joined another row there. Only a delete of that key by the same source transaction shows which, and it may come in a
// later batch, so such keys are stored until their transaction has passed.
import { FatalError } from '../../../sdk/index.ts'
import type { Transaction } from '../database/transaction.ts'
import { quoteTable } from '../names.ts'
import { stampOf, type Item, type RowTarget } from '../target.ts'
import type { Step } from '../write/steps.ts'
import { NewRows } from './new-rows.ts'
import type { SharedKeysOf, TableStates } from './table-states.ts'

const MAX_RECENT_MOVES = 10_000

interface Suspects {
  readonly table: string
  readonly source: string
  readonly partition: string
  transaction: string
  keys: Set<string>
  isChanged: boolean
}

export class SharedKeys {
  readonly #states: TableStates
  readonly #newRows = new NewRows()
  readonly #suspects = new Map<string, Suspects>()
  /** The offsets of the moves that found their keys free. Forgetting one can only cause a needless stop. */
  readonly #recent = new Map<string, bigint>()
  #unsaved: Suspects | undefined

  constructor(states: TableStates) {
    this.#states = states
  }

  /** Whether a stop rests on memory alone. An empty batch stores it, so that it comes again after a restart. */
  get hasUnsavedStop(): boolean {
    return this.#unsaved !== undefined
  }

  begin(): void {
    this.#suspects.clear()
    if (this.#unsaved) this.#suspects.set('', this.#unsaved)
    this.#unsaved = undefined
  }

  /** For a stamped row that comes to a new key. */
  arrive(record: Item, isTaken: boolean): void {
    const { transaction, position } = stampOf(record)
    const suspects = this.#suspectsOf(record, transaction)
    const move = [suspects.source, suspects.partition, transaction, position, record.key].join('\0')
    if (!isTaken) {
      if (this.#recent.size >= MAX_RECENT_MOVES) this.#recent.clear()
      if (position !== '') this.#recent.set(move, record.offset)
    } else if ((this.#recent.get(move) ?? record.offset) >= record.offset) {
      suspects.keys.add(record.key)
      suspects.isChanged = true
    }
  }

  /** For every step, in order. Stops at a delete that would remove the wrong one of two rows. */
  see(step: Step): void {
    const { record, binding } = step
    const isOfAnother = this.#newRows.see(step)
    if (!binding.target.isStamped || binding.verb !== 'delete') return
    const suspects = this.#suspectsOf(record, stampOf(record).transaction)
    const { table, keys } = suspects
    if (isOfAnother) this.#unsaved = { ...suspects, keys: keys.add(record.key), isChanged: true }
    if (!keys.has(record.key)) return
    throw new FatalError(`Two rows of ${table} shared a key within a source transaction, as when keys shift or swap`, {
      hint:
        'Following that needs transaction.topic on the sink, and provide.transaction.metadata=true on the source. Set ' +
        "both, move the connector's offsets past this transaction, and take a new snapshot with snapshot.scope=whole.",
      at: record,
    })
  }

  async save(transaction: Transaction): Promise<void> {
    for (const { table, source, partition, isChanged, ...now } of this.#suspects.values()) {
      if (!isChanged) continue
      const stored = (await this.#states.lock(transaction, table))?.sources[source]?.sharedKeys ?? {}
      const entries: [string, SharedKeysOf][] = Object.entries(stored).filter(([other]) => other !== partition)
      if (now.keys.size > 0) entries.push([partition, { transaction: now.transaction, keys: [...now.keys] }])
      this.#states.setSource(table, source, { sharedKeys: Object.fromEntries(entries) })
    }
  }

  /** A partition has one transaction's changes after another's. */
  #suspectsOf({ target, origin }: Item, transaction: string): Suspects {
    const { table: name, upstream } = target as RowTarget
    const [table, source, partition] = [quoteTable(name), upstream?.table ?? '', `${origin.topic} ${origin.partition}`]
    const place = `${table}\0${source}\0${partition}`
    let suspects = this.#suspects.get(place)
    if (!suspects) {
      const stored = this.#states.get(table)?.sources[source]?.sharedKeys?.[partition]
      suspects = { table, source, partition, transaction, ...stored, keys: new Set(stored?.keys), isChanged: false }
      this.#suspects.set(place, suspects)
    }
    if (suspects.transaction !== transaction) {
      suspects.isChanged ||= suspects.keys.size > 0
      suspects.transaction = transaction
      suspects.keys.clear()
    }
    return suspects
  }
}
