// Inside a source transaction two rows may share a key for a moment, as in `UPDATE t SET id = id + 1`. No table can
// follow that step by step, so a row that comes to a key that is taken waits here until the other has left it.
import { FatalError, type Batch } from '../../../sdk/index.ts'
import { columnsOf } from '../copy-text.ts'
import type { Transaction } from '../database/transaction.ts'
import { defersKeys } from '../encode/upstream.ts'
import { quoteTable } from '../names.ts'
import { keyPlace, type Item, type RowTarget } from '../target.ts'
import type { Binding } from './binding.ts'
import { StartOver } from './setbacks.ts'
import { storedRows } from './sql.ts'
import type { Step } from './steps.ts'

type Steps = AsyncIterable<readonly Step[]>

/** One table's keys that may be shared. */
interface Keys {
  /** Whether the table has a row with each, as of the steps so far. */
  readonly isTaken: Map<string, boolean>
  /** The rows that wait for theirs. */
  readonly waiting: Map<string, Step>
}

/** A transaction's new keys are remembered up to here. Past it, any key that it deletes may be one of them. */
const MAX_CREATED_KEYS = 50_000

/** Gives a test for the records of one walk, in order, of whether two rows may share the record's key. */
function sharingTest(): (record: Item) => boolean {
  const created = new Set<string>()
  let source: Item['transaction'] = null
  return ({ target, key, transaction }) => {
    if (!('table' in target) || target.key.length === 0) return false
    const { action } = target
    if (action === 'arrive') return true
    if (transaction === null || action === 'update') return false
    if (transaction !== source && created.size > 0) created.clear()
    source = transaction
    const isFull = created.size >= MAX_CREATED_KEYS
    // Keys of different tables are not told apart, which at worst costs a look-up.
    if (action === 'create' && !isFull) created.add(key)
    return target.hasOldRow === true && (isFull || created.has(key))
  }
}

function tooCrowded({ record, binding }: Step): FatalError {
  return new FatalError(
    `Two rows of ${quoteTable(binding.table)} share a key, and it is unclear which one a change means`,
    {
      hint: "If the table has a row that the source's lacks, delete it. Otherwise take a new snapshot, and skip this transaction.",
      at: record,
    },
  )
}

/** Gives the step as it stands once the row has left its key, and the row that waited for that key. */
function leave(step: Step, { isTaken, waiting }: Keys): [rest: Step | undefined, next: Step | undefined] {
  const leaving = step.from ?? step
  const { key, data } = leaving.record
  const next = waiting.get(key)
  waiting.delete(key)
  // It is the waiting row that moves on, and the stored one stays.
  if (next?.record.data === data) return [step.from && { ...step, from: undefined }, undefined]
  if (isTaken.has(key)) isTaken.set(key, next !== undefined)
  return [step, next]
}

function arrive(step: Step, { isTaken, waiting }: Keys): Step | undefined {
  const { action, upstream } = step.binding.target
  const { key } = step.record
  if (waiting.has(key)) throw tooCrowded(step)
  const mayJoin = action === 'create' && (step.binding.table.hasDeferrableKey || defersKeys(upstream))
  if (isTaken.get(key) && (action === 'arrive' || mayJoin)) {
    waiting.set(key, { ...step, from: undefined })
    return step.from
  }
  if (isTaken.has(key)) isTaken.set(key, true)
  return step
}

/** Whether the connector has applied the record before an operator moved its offsets back. */
type RereadTest = ((record: Item) => boolean) | undefined

function reordered(step: Step, keys: Keys, isReread: RereadTest): Step[] {
  const { verb, target } = step.binding
  const { key } = step.record
  const waiter = target.isBlind && keys.waiting.get(key)
  // The source's key cannot be deferred, so the stored row is from a later time, as in a replay.
  if (waiter && waiter.binding.target.action === 'create' && keys.waiting.delete(key)) return [waiter, step]
  const { from } = step
  const movesValues = from && target.unavailable && target.upstream?.connector === 'postgresql'
  if (movesValues && from.record.key !== key && keys.isTaken.get(key)) {
    // Postgres leaves no value out where a key can be deferred, so this stored row is from a later time too.
    keys.isTaken.set(key, false)
    return [{ ...from, record: { ...from.record, key, data: key }, data: key }, ...reordered(step, keys, isReread)]
  }
  const isDelete = verb === 'delete'
  const [rest, next] = step.from || isDelete ? leave(step, keys) : [step]
  // The first time, no third row came to this key. So the stored one is from a later time, and the waiting one replaces it.
  const settled = !isDelete && isReread?.(step.record) ? keys.waiting.get(key) : undefined
  if (settled) keys.waiting.delete(key)
  return [settled, rest && !isDelete ? arrive(rest, keys) : rest, next].filter((each) => each !== undefined)
}

/** One walk over a batch. */
class Walk {
  readonly #lookUp: (binding: Binding) => Promise<ReadonlyMap<string, boolean> | undefined>
  readonly #byPlace = new Map<string, Keys | undefined>()
  readonly #byBinding = new Map<Binding, Keys | undefined>()
  /** The tables that may have rows waiting. */
  readonly #busy = new Set<Keys>()
  readonly #emptied = new Set<number>()

  constructor(lookUp: (binding: Binding) => Promise<ReadonlyMap<string, boolean> | undefined>) {
    this.#lookUp = lookUp
  }

  async *through(chunks: Steps, isReread: RereadTest): Steps {
    let source: Item['transaction'] = null
    for await (const steps of chunks) {
      const result: Step[] = []
      for (const step of steps) {
        const { binding, record } = step
        if (source === null || record.transaction !== source) this.#release(result)
        source = record.transaction
        if (binding.verb === 'truncate') this.#empty(binding)
        const keys = this.#byBinding.has(binding) ? this.#byBinding.get(binding) : await this.#keysOf(binding)
        if (keys) this.#busy.add(keys)
        result.push(...(keys ? reordered(step, keys, isReread) : [step]))
      }
      yield result
    }
    yield this.#release([])
  }

  /** The source's keys are unique when it commits, so a row that still waits by then replaces one that is stale. */
  #release(into: Step[]): Step[] {
    for (const { waiting } of this.#busy) {
      for (const step of waiting.values()) into.push(step)
      waiting.clear()
    }
    this.#busy.clear()
    return into
  }

  #empty({ table }: Binding): void {
    this.#emptied.add(table.oid)
    for (const [binding, keys] of this.#byBinding) {
      if (!keys || binding.table.oid !== table.oid) continue
      keys.waiting.clear()
      for (const key of keys.isTaken.keys()) keys.isTaken.set(key, false)
    }
  }

  async #keysOf(binding: Binding): Promise<Keys | undefined> {
    const place = keyPlace(binding.target)
    if (!this.#byPlace.has(place)) {
      const atStart = await this.#lookUp(binding)
      const isEmpty = this.#emptied.has(binding.table.oid)
      const isTaken = new Map([...(atStart ?? [])].map(([key, isStored]) => [key, isStored && !isEmpty]))
      this.#byPlace.set(place, atStart && { isTaken, waiting: new Map() })
    }
    this.#byBinding.set(binding, this.#byPlace.get(place))
    return this.#byPlace.get(place)
  }
}

export class KeyShifts {
  /** Finding the keys takes a walk of its own, so it is done only while batch after batch has some. */
  #areExpected = false

  /** Gives what turns the steps of a walk over the batch into ones that never need a key twice. */
  async plan(
    batch: Pick<Batch<Item>, 'chunks'>,
    transaction: Transaction,
    isReread: RereadTest,
  ): Promise<(chunks: Steps) => Steps> {
    const suspects = this.#areExpected ? await this.#suspects(batch) : new Map<string, Set<string>>()
    this.#areExpected = suspects.size > 0
    if (!this.#areExpected) return (chunks) => this.#watch(chunks)
    const atStart = new Map<string, Map<string, boolean>>()
    // It is first asked before any row of the table is written, and later walks get the same answer.
    const lookUp = async (binding: Binding): Promise<Map<string, boolean> | undefined> => {
      const place = keyPlace(binding.target)
      const keys = [...(suspects.get(place) ?? [])]
      if (keys.length > 0 && !atStart.has(place)) {
        const rows = await transaction.flush({ sql: storedRows(binding), values: columnsOf(keys, binding.keyLength) })
        atStart.set(place, new Map(keys.map((key, index) => [key, Boolean(rows[index]?.[0])])))
      }
      return atStart.get(place)
    }
    return (chunks) => new Walk(lookUp).through(chunks, isReread)
  }

  async *#watch(chunks: Steps): Steps {
    const mayShare = sharingTest()
    for await (const steps of chunks) {
      this.#areExpected = steps.some(({ record }) => mayShare(record))
      if (this.#areExpected) throw new StartOver()
      yield steps
    }
  }

  async #suspects(batch: Pick<Batch<Item>, 'chunks'>): Promise<Map<string, Set<string>>> {
    const suspects = new Map<string, Set<string>>()
    const mayShare = sharingTest()
    for await (const records of batch.chunks()) {
      for (const record of records) {
        if (!mayShare(record)) continue
        const [place, { key }] = [keyPlace(record.target as RowTarget), record]
        suspects.set(place, (suspects.get(place) ?? new Set<string>()).add(key))
      }
    }
    return suspects
  }
}
