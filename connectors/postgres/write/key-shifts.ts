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

/** Whether the connector has applied the record before an operator moved its offsets back. */
type RereadTest = ((record: Item) => boolean) | undefined

/** One table's keys that may be shared. */
interface Keys {
  /** Whether the table has a row with each, as of the steps so far. */
  readonly isTaken: Map<string, boolean>
  /** The rows that wait for theirs, each followed by the updates of that key which came after it. */
  readonly waiting: Map<string, Step[]>
  readonly isReread: RereadTest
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

const isUpdate = ({ binding }: Step): boolean => binding.target.action === 'update'

/** Ends the wait of a key's first rows, which replace the stored one, and of the updates before the next row. */
function admit(key: string, { waiting }: Keys, rows: 0 | 1): Step[] {
  const steps = waiting.get(key) ?? []
  const next = steps.findIndex((step, place) => place >= rows && !isUpdate(step))
  if (next < 0) waiting.delete(key)
  return next < 0 ? steps : steps.splice(0, next)
}

function arrive(step: Step, { isTaken, waiting }: Keys): Step[] {
  const { action, upstream } = step.binding.target
  const { key } = step.record
  const mayJoin = action === 'create' && (step.binding.table.hasDeferrableKey || defersKeys(upstream))
  const waiters = waiting.get(key)
  if (waiters || (isTaken.get(key) && (action === 'arrive' || mayJoin))) {
    waiting.set(key, [...(waiters ?? []), { ...step, from: undefined }])
    return step.from ? [step.from] : []
  }
  if (isTaken.has(key)) isTaken.set(key, true)
  return [step]
}

/** For a delete or a move. Its old row tells which of the rows at that key it means. */
function leave(step: Step, keys: Keys): Step[] {
  const { key, data } = (step.from ?? step).record
  const waiters = keys.waiting.get(key) ?? []
  const place = waiters.findLastIndex(({ record }) => record.data === data)
  const leaving = waiters[place]
  if (leaving && isUpdate(leaving)) {
    // An update does not say which row it changed. If it got through once, the stored row is from a later time.
    if (!keys.isReread?.(step.record)) throw tooCrowded(leaving)
    return [...admit(key, keys, 1), ...leave(step, keys)]
  }
  if (leaving) {
    waiters.splice(place, 1)
    return [...admit(key, keys, 0), ...(step.from ? arrive({ ...step, from: undefined }, keys) : [])]
  }
  const next = admit(key, keys, 1)
  if (keys.isTaken.has(key)) keys.isTaken.set(key, next.length > 0)
  return [...(step.from ? arrive(step, keys) : [step]), ...next]
}

/** Gives what removes the rows from a later time, as in a replay, where a step shows that its key cannot be deferred. */
function clearTheWay({ binding: { target }, record: { key }, from }: Step, keys: Keys): Step[] {
  if (target.isBlind) return keys.waiting.get(key)?.[0]?.binding.target.action === 'create' ? admit(key, keys, 1) : []
  // Postgres leaves no value out where a key can be deferred.
  if (!from || !target.unavailable || target.upstream?.connector !== 'postgresql') return []
  const moving = admit(from.record.key, keys, 1)
  if (from.record.key === key || !keys.isTaken.get(key)) return moving
  keys.isTaken.set(key, false)
  return [...moving, { ...from, record: { ...from.record, key, data: key }, data: key }]
}

function reordered(step: Step, keys: Keys): Step[] {
  const isLeaving = step.from !== undefined || step.binding.verb === 'delete'
  return [...clearTheWay(step, keys), ...(isLeaving ? leave : arrive)(step, keys)]
}

/** One walk over a batch. */
class Walk {
  readonly #lookUp: (binding: Binding) => Promise<ReadonlyMap<string, boolean> | undefined>
  readonly #isReread: RereadTest
  readonly #byPlace = new Map<string, Keys | undefined>()
  readonly #byBinding = new Map<Binding, Keys | undefined>()
  /** The tables that may have rows waiting. */
  readonly #busy = new Set<Keys>()
  readonly #emptied = new Set<number>()

  constructor(lookUp: (binding: Binding) => Promise<ReadonlyMap<string, boolean> | undefined>, isReread: RereadTest) {
    this.#lookUp = lookUp
    this.#isReread = isReread
  }

  async *through(chunks: Steps): Steps {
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
        result.push(...(keys ? reordered(step, keys) : [step]))
      }
      yield result
    }
    yield this.#release([])
  }

  /** The source's keys are unique when it commits, so a row that still waits by then replaces one that is stale. */
  #release(into: Step[]): Step[] {
    for (const { waiting } of this.#busy) {
      for (const steps of waiting.values()) {
        const [, second] = steps.filter((step) => !isUpdate(step))
        if (second) throw tooCrowded(second)
        into.push(...steps)
      }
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
      this.#byPlace.set(place, atStart && { isTaken, waiting: new Map(), isReread: this.#isReread })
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
    return (chunks) => new Walk(lookUp, isReread).through(chunks)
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
