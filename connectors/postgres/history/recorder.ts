// Turns the steps of one attempt at a batch into versions, before they are folded.
//
// Most steps say all that their version holds. For the rest the copy is asked, once it has been written through the end of
// their transaction: for the rows of some keys, or, where no step names the rows, for every row that differs.
import { FatalError, type Provenance, type SourceTransaction } from '../../../sdk/index.ts'
import type { Transaction } from '../database/transaction.ts'
import { INCREMENTAL } from '../encode/snapshot-marks.ts'
import { quoteTable } from '../names.ts'
import type { Replica } from '../replica/replica.ts'
import type { Binding } from '../write/binding.ts'
import { needsParents, type Step } from '../write/steps.ts'
import { cascades, Routes, type Route } from './routes.ts'
import { endLeftOut, reconcile } from './sql.ts'
import type { TrackedTables } from './tables.ts'
import { commitTime, momentAt, type Moment, type Timeline } from './timeline.ts'
import { Versions } from './versions.ts'

/** What changes share a moment by: their transaction, or their snapshot's time, which is 0 if it is not known. */
type Occasion = SourceTransaction | number | { readonly truncatedAt: number }

/** Versions are sent once this many steps have gathered. A transaction is cut in two only at the larger number. */
const [AMPLE_STEPS, MAX_STEPS] = [8000, 50_000]
const MAX_CHARACTERS = 8_000_000

function occasionOf({ record, binding: { verb, target }, data }: Step): Occasion {
  if (record.transaction) return record.transaction
  if (verb === 'truncate') return { truncatedAt: Number(data) || 0 }
  return target.snapshot && target.snapshot.id !== INCREMENTAL ? target.snapshot.takenAt : 0
}

const isTransaction = (occasion: Occasion): occasion is SourceTransaction =>
  typeof occasion === 'object' && 'id' in occasion

function refuseUnordered({ record, binding: { target } }: Step): void {
  if (!target.upstream || target.action === 'read' || target.action === 'truncate') return
  throw new FatalError(
    `A change to ${quoteTable(target.table)} names no transaction, so it has no place in the history`,
    {
      hint: 'Set provide.transaction.metadata=true on the source. Leave history.tables unset until the connector is past such changes.',
      at: record,
    },
  )
}

export interface Attempt {
  readonly transaction: Transaction
  readonly timeline: Timeline
  readonly tables: TrackedTables
  /** Whether its records are dead letters. */
  readonly isOutOfTurn: boolean
}

export class Recorder {
  /** How many changes had no place in the order of commits. */
  unplaced = 0
  readonly #attempt: Attempt
  readonly #routes: Routes
  #occasion: Occasion | undefined
  /** It is `null` for changes that are read again, or come out of the order of commits. */
  #moment: Moment | null = null
  /** The moment in which versions were last sent. */
  #resumed: Moment | null = null
  readonly #versions = new Map<string, { readonly name: string; readonly versions: Versions }>()
  /** The oids of the tables that are to be compared with their histories when the moment ends. */
  readonly #stale = new Set<number>()
  #mayBeBehind = true
  #needsCopy = false
  #endsReplay = false
  /** Whether the last step was a snapshot's, of a kind that can only be written all together. */
  #isHeld = false
  #steps = 0
  #characters = 0

  constructor(attempt: Attempt, fitted: Set<string>) {
    this.#attempt = attempt
    this.#routes = new Routes(attempt.tables, fitted)
  }

  /** Must have seen a transaction before the other methods do. */
  prepare(records: readonly Provenance[]): Promise<void> {
    const { timeline, transaction } = this.#attempt
    return timeline.lookUp(transaction, records)
  }

  /**
   * Takes steps from `start` on, and gives the place of the first for which the copy must be written and {@link send} called.
   *
   * @param mayCut Whether that may be inside a transaction.
   */
  async take(steps: readonly Step[], start: number, mayCut: boolean): Promise<number> {
    for (let place = start; place < steps.length; place++) {
      const step = steps[place] as Step
      const { record } = step
      const isHeld = needsParents(step)
      let route = this.#routes.known(step)
      const isStillHeld = isHeld && this.#isHeld
      // The snapshot of a table with no history must not move the clock.
      const keepsMoment = (route === null && !record.transaction) || (isStillHeld && typeof this.#occasion === 'number')
      const occasion = keepsMoment ? this.#occasion : occasionOf(step)
      const isFull = this.#steps >= MAX_STEPS || this.#characters >= MAX_CHARACTERS
      const isInside = isStillHeld || (record.transaction !== null && occasion === this.#occasion)
      if (isInside ? isFull && mayCut && !isHeld : isFull || this.#isDue(occasion, isHeld)) return place
      if (occasion !== undefined) this.enter(occasion)
      if (route === undefined) route = await this.#routes.find(step, (oid) => this.markStale(oid))
      if (route && isFull) this.markStale(route.oid)
      else if (route) this.#record(step, route)
      if (cascades(step)) this.#markChildren()
      this.#isHeld = isHeld
      this.#steps++
      this.#characters += step.data.length
    }
    return steps.length
  }

  /** For when the copy has been written through the last step that was taken. */
  send(): void {
    const { transaction, timeline, tables } = this.#attempt
    for (const { name, versions } of this.#versions.values()) {
      const tracked = tables.all.get(name)
      if (tracked) transaction.add(versions.statements(tracked, this.#moment, this.#resumed))
    }
    transaction.add(timeline.take())
    this.#versions.clear()
    this.#resumed = this.#moment
    this.#needsCopy = false
    this.#steps = this.#characters = 0
  }

  /** Goes on to the changes of another transaction. If the copy has to be asked, it has been written by now. */
  enter(occasion: Occasion): void {
    if (occasion === this.#occasion) return
    this.#conclude()
    this.#occasion = occasion
    this.#moment = isTransaction(occasion) ? this.#momentOf(occasion) : this.#momentOutside(occasion)
  }

  /** The present moment, or for changes that have none, one just after the last versions. */
  now(): Moment {
    return this.#moment ?? this.#attempt.timeline.outside(null)
  }

  /** For a table whose rows change in ways that no step tells. */
  markStale(oid: number): void {
    this.#stale.add(oid)
    if (!this.#moment) this.#mayBeBehind = true
  }

  /** @param pruned The rows that a snapshot has left out were gone by the time that it was taken. */
  finish(pruned: Replica['pruned']): void {
    const { transaction, tables } = this.#attempt
    for (const { table, takenAt } of pruned) {
      const tracked = tables.all.get(quoteTable(table))
      // A truncate that is not recorded yet has removed rows at another time.
      if (tracked && !this.#stale.has(tracked.oid) && !tracked.isBehind) {
        transaction.add(endLeftOut(tracked, momentAt(takenAt * 1000)))
      }
    }
    this.send()
    this.#conclude()
    if (this.#endsReplay) this.#catchUp()
  }

  #isDue(occasion: Occasion | undefined, beginsHeld: boolean): boolean {
    if (this.#steps >= (beginsHeld ? 1 : AMPLE_STEPS)) return true
    if (this.#steps === 0 || occasion === undefined || occasion === this.#occasion) return false
    if (this.#needsCopy || (this.#moment && this.#stale.size > 0)) return true
    return this.#mayBeBehind && isTransaction(occasion) && this.#attempt.timeline.isNew(occasion)
  }

  #momentOf(source: SourceTransaction): Moment | null {
    const { timeline, isOutOfTurn } = this.#attempt
    if (isOutOfTurn && commitTime(source) === null) return timeline.outside(null)
    if (!timeline.isNew(source)) {
      this.#endsReplay = timeline.pass(source)
      return null
    }
    if (this.#mayBeBehind) this.#catchUp()
    return timeline.enter(source)
  }

  #momentOutside(occasion: Exclude<Occasion, SourceTransaction>): Moment | null {
    const { timeline, isOutOfTurn } = this.#attempt
    const isTruncate = typeof occasion === 'object'
    const time = (isTruncate ? occasion.truncatedAt : occasion) * 1000 || null
    if (isOutOfTurn) return timeline.outside(null)
    return timeline.follows(time) || (isTruncate && timeline.isLive) ? timeline.outside(time, !isTruncate) : null
  }

  #record(step: Step, route: Route): void {
    const { binding, record, data, from } = step
    const moment = this.#moment
    if (record.transaction === null) refuseUnordered(step)
    if (moment === null) this.unplaced++
    if (moment === null || route.way === 'compare') {
      this.markStale(route.oid)
      return
    }
    // Only a new transaction, before which every table has caught up, is sure to have a time of its own.
    const way = moment.id === null ? 'read' : route.way
    if (way === 'read' && this.#attempt.tables.all.get(route.name)?.isBehind) return
    const versions = this.#versionsOf(route, binding)
    if (from && moment.id === null) versions.readBack(from.record.key)
    else if (from) versions.end(from.record.key, moment)
    if (way === 'end') versions.end(record.key, moment)
    else if (way === 'begin') versions.begin(record.key, binding, data, moment)
    else if (way === 'read' || from || !versions.amend(record.key, binding, data, moment)) {
      versions.readBack(record.key)
      this.#needsCopy = true
    }
  }

  #versionsOf({ id, name }: Route, { columns, keyLength }: Binding): Versions {
    let entry = this.#versions.get(id)
    if (!entry) this.#versions.set(id, (entry = { name, versions: new Versions(columns.slice(0, keyLength)) }))
    return entry.versions
  }

  #markChildren(): void {
    for (const { oid, hasParents } of this.#attempt.tables.all.values()) if (hasParents) this.markStale(oid)
  }

  #conclude(): void {
    if (this.#stale.size === 0) return
    const { transaction, tables } = this.#attempt
    for (const [name, tracked] of tables.all) {
      if (!this.#stale.has(tracked.oid) || tracked.isBehind) continue
      if (this.#moment) transaction.add(reconcile(tracked, this.#moment))
      else tables.setBehind(name, true)
    }
    this.#stale.clear()
  }

  /** The copy is as the source was after the last commit, so what a history lacks of it is added just after that. */
  #catchUp(): void {
    const { transaction, timeline, tables } = this.#attempt
    let moment: Moment | undefined
    for (const [name, tracked] of tables.all) {
      if (tracked.isBehind) transaction.add(reconcile(tracked, (moment ??= timeline.outside(null))))
      tables.setBehind(name, false)
    }
    this.#mayBeBehind = this.#endsReplay = false
  }
}
