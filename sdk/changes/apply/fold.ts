// Works out, from the stored rows, the changes that cannot be written blind. It is pure.
import { FatalError } from '../../faults.ts'
import { tableLabel } from '../source-table.ts'
import { differing, digestsOf, type Crossing, type Move, type RowPages } from './pages.ts'
import type { Columns, RowWrite, StepRecord, StoredRow } from './store.ts'
import type { TimedChange } from './timed-change.ts'
import { isFromPartition, tickOf } from './versions.ts'

/** Postgres never leaves out a value that is shorter than this. */
const LEAST_LARGE_VALUE = 24

export const ORDER_HINT =
  "Set transaction.topic, so that changes are applied in the source's order, or REPLICA IDENTITY FULL on the source's table."

/** It also names the page with the row's {@link Crossing}. */
export const rowId = (place: string, key: string): string => JSON.stringify([place, key])

/** The page on which the halves of a key change meet. */
export function movePage({ step, key, formerKey, position }: TimedChange): string {
  return JSON.stringify([step.place, (step.action === 'leave' ? key : formerKey) ?? null, position])
}

export function describeRow({ step, key }: TimedChange): string {
  return `the row ${key.slice(0, 200)} of ${step.table ? tableLabel(step.table) : step.place}`
}

function outOfOrder(change: TimedChange, column: string): FatalError {
  return new FatalError(
    `The key of ${describeRow(change)} has moved to another partition, and a later change from there may have been given an outdated ${column}`,
    { hint: `${ORDER_HINT} Then fill the target anew.` },
  )
}

const tickOfRow = (row: StoredRow | undefined): bigint => tickOf(row?.version ?? null) ?? 0n

/** Plays changes over the rows and pages that they touch. */
export class Fold<Item extends StepRecord> {
  readonly writes: RowWrite<Item>[] = []
  /** The last change of each row that is left without some of its values. */
  readonly incomplete = new Map<string, { readonly change: TimedChange<Item>; readonly columns: readonly string[] }>()
  superseded = 0
  readonly #rows: Map<string, StoredRow | undefined>
  readonly #pages: RowPages
  readonly #columnsOf: (record: Item) => Columns

  /** @param rows By {@link rowId}. Changes of other rows are passed on as they are. */
  constructor(rows: Map<string, StoredRow | undefined>, pages: RowPages, columnsOf: (record: Item) => Columns) {
    this.#rows = rows
    this.#pages = pages
    this.#columnsOf = columnsOf
  }

  apply(change: TimedChange<Item>): void {
    const { step, tick } = change
    const id = rowId(step.place, change.key)
    if (!this.#rows.has(id)) return void this.writes.push(change)
    const stored = this.#rows.get(id)
    const crossing = this.#pages.get(id) as Crossing | undefined
    const isOutdated = tickOfRow(stored) > tick || BigInt(crossing?.removed ?? 0) > tick
    const isRemoval = step.action === 'delete' || step.action === 'leave'
    if (step.action === 'leave') this.#leave(change, isOutdated ? undefined : stored)
    const left = step.action === 'arrive' ? this.#takeLeft(change) : undefined
    if (isOutdated) {
      if (crossing && !isRemoval) this.#requireUnused(change, crossing, left)
      this.superseded++
    } else if (isRemoval) {
      this.#remove(id, change, stored, crossing)
    } else {
      this.#put(id, change, stored, left, crossing)
    }
  }

  #put(
    id: string,
    change: TimedChange<Item>,
    stored: StoredRow | undefined,
    left: Columns | undefined,
    crossing: Crossing | undefined,
  ): void {
    const { record, version, tick, step, isApplied } = change
    // A first attempt that took its values from another partition's change may have died before that was written.
    const isRepeat = isApplied || (change.isRepeat && crossing?.tick !== `${tick}`)
    const own = this.#columnsOf(record)
    const former = step.action === 'arrive' ? (left ?? this.#formerRow(change)) : undefined
    // A row is at its new key only if the move has been made, and what is at the former key may then be another row.
    const base = isRepeat && stored ? stored.columns : new Map([...(stored?.columns ?? []), ...(former ?? [])])
    const wanted = new Set([...(step.kept ?? []), ...(step.isPartial ? base.keys() : [])])
    const inherited = new Map([...base].filter(([name]) => wanted.has(name) && !own.has(name)))
    const lacking = [...wanted].filter((name) => !base.has(name))
    const isAhead = step.action === 'arrive' && !left && !isApplied
    // A later change has removed the row, and is about to come again.
    if (lacking.length > 0 && isRepeat && !isAhead && base.size === 0) {
      this.superseded++
      return
    }

    if (lacking.length > 0 && (!isRepeat || isAhead)) this.incomplete.set(id, { change, columns: lacking })
    else this.incomplete.delete(id)
    if (isAhead) {
      const { topic, partition } = record.origin
      this.#pages.set(movePage(change), {
        taken: { digests: digestsOf(inherited), origin: { topic, partition }, tick: `${tick}` },
      })
      this.#pages.arrived.add(movePage(change))
    } else if (step.action !== 'arrive' && inherited.size > 0 && this.#crosses(change, stored)) {
      this.#noteCrossing(id, change, { tick: `${tick}`, met: `${tickOfRow(stored)}`, digests: digestsOf(inherited) })
    }
    this.#rows.set(id, { version, columns: new Map([...own, ...inherited]) })
    if (wanted.size > 0) change.inherited = inherited
    this.writes.push(change)
  }

  #remove(id: string, change: TimedChange<Item>, stored: StoredRow | undefined, crossing: Crossing | undefined): void {
    const removed = `${change.tick}`
    if (this.#crosses(change, stored) && crossing?.removed !== removed) {
      const moved = change.step.action === 'leave' ? [...(stored?.columns ?? [])] : []
      const digests = digestsOf(new Map(moved.filter(([, value]) => value.length >= LEAST_LARGE_VALUE)))
      this.#noteCrossing(id, change, { tick: removed, met: `${tickOfRow(stored)}`, digests, removed })
    } else if (crossing && crossing.removed === undefined) {
      this.#noteCrossing(id, change, { ...crossing, removed })
    }
    this.#rows.set(id, undefined)
    this.incomplete.delete(id)
    this.writes.push(change)
  }

  /** Whether the row that the change meets may lack changes which another partition has yet to bring. */
  #crosses({ mayCross, isApplied, record }: TimedChange<Item>, met: StoredRow | undefined): boolean {
    return mayCross && !isApplied && !(met && isFromPartition(met.version, record.origin))
  }

  #noteCrossing(id: string, change: TimedChange<Item>, crossing: Crossing): void {
    this.#pages.set(id, crossing)
    change.versions?.noteOvertaking(change.record.origin, change.tick)
  }

  /** A change that comes too late does no harm, unless one that overtook it should have had its values. */
  #requireUnused(change: TimedChange<Item>, { met, tick, digests }: Crossing, left: Columns | undefined): void {
    if (change.isApplied || change.tick <= BigInt(met) || change.tick >= BigInt(tick)) return
    const column = differing(digests, new Map([...(left ?? []), ...this.#columnsOf(change.record)]))
    if (column !== undefined) throw outOfOrder(change, column)
  }

  /** The first half has yet to come from its partition. It will check what is taken here. */
  #formerRow({ step, formerKey, tick }: TimedChange<Item>): Columns | undefined {
    const row = formerKey === undefined ? undefined : this.#rows.get(rowId(step.place, formerKey))
    return tickOfRow(row) <= tick ? row?.columns : undefined
  }

  #leave(change: TimedChange<Item>, stored: StoredRow | undefined): void {
    const id = movePage(change)
    const { left, taken } = (this.#pages.get(id) ?? {}) as Move
    if (left) return
    // With the row gone or replaced, nothing shows that what was taken from it was its last state.
    const unchecked = change.isRepeat ? undefined : taken?.digests[0]?.[0]
    const column = stored ? differing(taken?.digests ?? [], stored.columns) : unchecked
    if (column !== undefined) throw outOfOrder(change, column)
    const hasArrived =
      taken && (this.#pages.arrived.has(id) || change.versions?.hasApplied(taken.origin, BigInt(taken.tick)))
    if (hasArrived) this.#pages.finish(id)
    else if (stored || !change.isRepeat) this.#pages.set(id, { left: [...(stored?.columns ?? [])] })
  }

  #takeLeft(change: TimedChange<Item>): Columns | undefined {
    const id = movePage(change)
    const { left } = (this.#pages.get(id) ?? {}) as Move
    if (!left) return undefined
    if (!change.step.kept && !change.step.isPartial) this.#pages.unstored.delete(id)
    this.#pages.finish(id)
    return new Map(left)
  }
}
