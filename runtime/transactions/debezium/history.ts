import type { Stamp } from '../buffers/horizon.ts'
import { commitsAfter, comparePositions } from './commit-order.ts'
import { GtidSet } from './gtid-set.ts'
import type { SavedGtidSet } from './gtid-set.ts'
import { copyOf, Dialect, Kind, NO_POSITION, Trait } from './mark.ts'
import type { LogPosition, Mark } from './mark.ts'
import { TiedCommits } from './tied-commits.ts'
import type { SavedTies } from './tied-commits.ts'

// Both limits keep the saved history within what a checkpoint holds.
const SAVED_TIES_BYTES = 1200
const SAVED_DOUBTS_BYTES = 600
const MAX_DOUBTS = 4096

type Address = Pick<Stamp, 'origin' | 'offset'>

type SavedPosition = readonly [dialect: Dialect, stream: string, commit: string]

export interface SavedHistory {
  readonly last?: SavedPosition
  readonly lastId?: string
  readonly time?: number
  readonly gtids?: SavedGtidSet
  readonly threads?: readonly (readonly [thread: string, ...ties: SavedTies])[]
  readonly lastEnd?: readonly [topic: string, partition: number, offset: string]
  readonly solos?: readonly (readonly [trait: Trait, position: SavedPosition])[]
  readonly doubts?: readonly (readonly [after: SavedPosition | null, before: SavedPosition])[]
}

/** One step forward. */
export interface Commit {
  /** The END, a solo event, or a row where no END gives the position. */
  readonly mark: Mark
  /** The latest source time among its records. */
  readonly time: number
  /** Set if only a timer says that nothing was committed between the one before and this. */
  readonly isOrderAssumed: boolean
  /** Where its END is in Kafka, if that has no position in the source's log. */
  readonly end?: Address | undefined
}

/** A stretch of the log that was taken to be empty. */
interface Doubt {
  readonly after: LogPosition | undefined
  readonly before: LogPosition
}

const savePosition = ({ dialect, stream, commit }: LogPosition): SavedPosition => [dialect, stream, String(commit)]
const loadPosition = ([dialect, stream, commit]: SavedPosition): LogPosition => ({
  dialect,
  stream,
  commit: BigInt(commit),
})

/** The watermark: which of the source's transactions have been applied. It is what tells a resend (G3). */
export class History {
  /** The latest source time of anything applied. */
  time: number
  /** The last transaction that had a position. Empty if its END was not seen on Postgres, so that more may come. */
  lastId: string
  #last: LogPosition | undefined
  readonly #gtids: GtidSet
  /** Oracle orders commits per redo thread, and several can share an SCN. */
  readonly #threads = new Map<string, TiedCommits>()
  #lastEnd: Address | undefined
  readonly #solos = new Map<Trait, LogPosition>()
  #doubts: Doubt[]

  constructor(saved: SavedHistory = {}) {
    this.time = saved.time ?? 0
    this.lastId = saved.lastId ?? ''
    this.#last = saved.last && loadPosition(saved.last)
    this.#gtids = new GtidSet(saved.gtids)
    for (const [thread, scn, ids, forgottenAt] of saved.threads ?? []) {
      this.#threads.set(thread, new TiedCommits(BigInt(scn), ids, forgottenAt))
    }
    if (saved.lastEnd) {
      const [topic, partition, offset] = saved.lastEnd
      this.#lastEnd = { origin: { topic, partition }, offset: BigInt(offset) }
    }
    for (const [trait, position] of saved.solos ?? []) this.#solos.set(trait, loadPosition(position))
    this.#doubts = (saved.doubts ?? []).map(([after, before]) => ({
      after: after ? loadPosition(after) : undefined,
      before: loadPosition(before),
    }))
  }

  get isEmpty(): boolean {
    return this.#last === undefined
  }

  /** Whether the transaction of this row or marker has been applied. `false` where the mark cannot tell. */
  covers(mark: Mark): boolean {
    const last = this.#last
    if (!last) return false
    if (mark.dialect === Dialect.gtid) return this.#gtids.has(mark.stream, mark.commit)
    if (mark.dialect === Dialect.oracle) return this.#coversOracle(mark)
    if (mark.dialect === Dialect.postgres && mark.kind === Kind.row) {
      // Where every record of a transaction has the same id, the LSN in its END need not lie beyond its rows.
      return mark.commit < last.commit && (mark.place < last.commit || mark.id === this.lastId)
    }
    return mark.commit !== NO_POSITION && (comparePositions(mark, last) ?? 1) <= 0
  }

  /** Whether this very END was applied before a restart, which holds also when its id has been forgotten. */
  hasAppliedEnd({ origin, offset }: Address): boolean {
    const last = this.#lastEnd
    return last?.origin.topic === origin.topic && last.origin.partition === origin.partition && offset <= last.offset
  }

  /** Whether the records prove that nothing lies between the last commit and this row, END or solo event. */
  leadsTo(mark: Mark): boolean {
    if (mark.dialect === Dialect.gtid) return this.#gtids.highest(mark.stream) === mark.commit - 1n
    if (mark.dialect !== Dialect.postgres || mark.kind !== Kind.row) return false
    return mark.commit === (this.#last?.commit ?? NO_POSITION)
  }

  /** Whether GTIDs were used up before this one, by something that has no markers. */
  skipsTo(mark: Mark): boolean {
    return mark.dialect === Dialect.gtid && (this.#gtids.highest(mark.stream) ?? mark.commit) < mark.commit - 1n
  }

  /** Whether a solo event is a resend. Each sort has a watermark of its own, so that a late one is not taken for that. */
  hasApplied(solo: Mark): boolean {
    const last = this.#solos.get(solo.trait)
    if (!last) return false
    const order = comparePositions(solo, last)
    if (order === undefined) return this.covers(solo)
    // One statement can make several schema changes.
    if (solo.trait === Trait.schemaChange) return order < 0
    const isInGap = solo.dialect === Dialect.gtid && this.isPast(solo) && !this.covers(solo)
    return order <= 0 && !isInGap
  }

  /** Whether something later than this has been applied. */
  isPast(mark: Mark): boolean {
    if (mark.dialect === Dialect.gtid) return mark.commit < (this.#gtids.highest(mark.stream) ?? 0n)
    return this.#last !== undefined && (comparePositions(mark, this.#last) ?? 0) < 0
  }

  /** Whether this commit lies in a stretch that was passed as empty, so that it is late and no resend. */
  wasPassedOver(mark: Mark): boolean {
    for (let index = this.#doubts.length - 1; index >= 0; index--) {
      const doubt = this.#doubts[index]
      const order = doubt && comparePositions(mark, doubt.before)
      if (!doubt || order === undefined) continue
      if (order >= 0) return false
      if (!doubt.after || (comparePositions(mark, doubt.after) ?? 0) > 0) return true
    }
    return false
  }

  record({ mark, time, isOrderAssumed, end }: Commit): void {
    this.#lastEnd = end ?? this.#lastEnd
    if (time > this.time) this.time = time
    if (mark.kind === Kind.solo) {
      this.#solos.set(mark.trait, mark)
      const isKnownServer = mark.dialect === Dialect.gtid && this.#gtids.highest(mark.stream) !== undefined
      if (isKnownServer) this.#gtids.add(mark.stream, mark.commit)
      return
    }
    if (isOrderAssumed) this.#doubt(mark)
    if (mark.dialect === Dialect.gtid) this.#gtids.add(mark.stream, mark.commit)
    if (mark.dialect === Dialect.oracle) this.#recordOracle(mark)
    const lacksCommit = mark.dialect === Dialect.postgres && mark.kind === Kind.row
    this.#last = lacksCommit ? { ...copyOf(mark), commit: commitsAfter(mark) + 1n } : mark
    this.lastId = lacksCommit ? '' : mark.id
  }

  save(): SavedHistory {
    const end = this.#lastEnd
    const gtids = this.#gtids.save()
    const threads = [...this.#threads].map(
      ([thread, ties]) => [thread, ...ties.save(SAVED_TIES_BYTES / this.#threads.size)] as const,
    )
    const solos = [...this.#solos].map(([trait, position]) => [trait, savePosition(position)] as const)
    return {
      time: this.time,
      ...(this.#last && { last: savePosition(this.#last), lastId: this.lastId }),
      ...(gtids.length > 0 && { gtids }),
      ...(threads.length > 0 && { threads }),
      ...(end && { lastEnd: [end.origin.topic, end.origin.partition, String(end.offset)] }),
      ...(solos.length > 0 && { solos }),
      ...(this.#doubts.length > 0 && { doubts: this.#recentDoubts() }),
    }
  }

  #doubt(before: Mark): void {
    const alone = (position: LogPosition): LogPosition => loadPosition(savePosition(position))
    this.#doubts.push({ after: this.#last && alone(this.#last), before: alone(before) })
    if (this.#doubts.length > 2 * MAX_DOUBTS) this.#doubts = this.#doubts.slice(-MAX_DOUBTS)
  }

  #recentDoubts(): NonNullable<SavedHistory['doubts']> {
    let bytes = 0
    return this.#doubts
      .slice(-40)
      .map(({ after, before }) => [after ? savePosition(after) : null, savePosition(before)] as const)
      .reverse()
      .filter((doubt) => (bytes += JSON.stringify(doubt).length + 1) <= SAVED_DOUBTS_BYTES)
      .reverse()
  }

  #coversOracle(mark: Mark): boolean {
    if (mark.commit === NO_POSITION) {
      for (const ties of this.#threads.values()) if (ties.has(mark.id)) return true
      return false
    }
    return this.#threads.get(mark.stream)?.covers(mark) ?? false
  }

  #recordOracle(mark: Mark): void {
    const { stream, commit } = mark
    let ties = this.#threads.get(stream)
    if (ties?.position !== commit) this.#threads.set(stream, (ties = new TiedCommits(commit)))
    ties.add(mark)
  }
}
