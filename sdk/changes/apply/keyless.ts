// A row with no key is named after its offset, so one that the source sends again would be there twice. Each partition
// notes which stretches of the source's output it has brought. Two that may share a row stop the task, in whichever
// order and by whichever tasks they are read. A replay adds nothing to a stretch, so it never does.
import { FatalError } from '../../faults.ts'
import { tableLabel, type SourceTable } from '../source-table.ts'
import { InsertDigests, needsDigest, type Insert } from './keyless-digests.ts'
import { isSameInstant, readMarks, RESTART_MS, type KeylessMarks } from './keyless-marks.ts'
import type { Notebook, Page } from './store.ts'
import type { TimedChange } from './timed-change.ts'
import { MOST_CLOCK_STEP_MS, type Versions } from './versions.ts'

/** For each table and partition. The oldest go first. */
const MOST_STRETCHES = 32

type Moment = readonly [time: number, position: number]

/** One partition's rows of one snapshot, or its inserts from one run of the source. It is stored as JSON. */
export interface Stretch {
  readonly source: string
  readonly isSnapshot: boolean
  /** Names the snapshot or the run. */
  readonly id: string
  /** A snapshot's edges are stretches of their own, since two snapshots can have one id. */
  readonly edge: string
  readonly sentAt: number
  readonly firstDigest: string
  offsets: [first: number, last: number]
  positions: [lowest: number, highest: number]
  earliest: Moment
  latest: Moment
  /** Of the row at the last offset. */
  last: KeylessMarks
  /** The highest of its rows'. */
  topTick: string
  /** The user has let through the stretches that began up to this time. */
  keptUntil?: number
}

const isUpTo = (one: Moment, other: Moment): boolean => one[0] < other[0] || (one[0] === other[0] && one[1] <= other[1])

/** Shows a restart, or a message that was sent twice, where the name of the run does not. */
function goesBack({ last }: Stretch, marks: KeylessMarks): boolean {
  const { position, progress, transaction, ordinal } = marks
  if (marks.digest === last.digest && isSameInstant(marks.sentAt, last.sentAt)) return true
  if (progress >= 0 && progress < last.progress) return true
  if (transaction === '' || transaction !== last.transaction) return false
  return ordinal >= 0 ? ordinal <= last.ordinal : progress >= 0 && position < last.position
}

/** A snapshot that nothing names shows its start only by a long pause, or by a short one before its first row. */
function startsAnew({ last, firstDigest }: Stretch, { run, position, sentAt, digest }: KeylessMarks): boolean {
  return (
    run === '' && position < 0 && sentAt - last.sentAt >= (digest === firstDigest ? RESTART_MS : MOST_CLOCK_STEP_MS)
  )
}

/** Positions and commit times each go back between concurrent transactions, but a row that is in both lies within both. */
function overlap(one: Stretch, other: Stretch): boolean {
  const reaches = (a: Stretch, b: Stretch): boolean => isUpTo(a.earliest, b.latest) && a.positions[0] <= b.positions[1]
  return reaches(one, other) && reaches(other, one)
}

/** An insert that follows a snapshot may have a lower position and an earlier commit time, but is not sent earlier. */
function precedes(inserts: Stretch, snapshot: Stretch, sharePartition: boolean): boolean {
  if (sharePartition && inserts.offsets[0] < snapshot.offsets[1]) return true
  const lead = snapshot.sentAt - inserts.sentAt
  return lead > MOST_CLOCK_STEP_MS || (lead > 0 && inserts.positions[0] <= snapshot.positions[1])
}

function mayShareRows(one: Stretch, other: Stretch, sharePartition: boolean): boolean {
  if (one.isSnapshot && other.isSnapshot)
    return one.id !== other.id || (one.edge === other.edge && (one.edge !== '' || sharePartition))
  if (one.isSnapshot) return precedes(other, one, sharePartition)
  if (other.isSnapshot) return precedes(one, other, sharePartition)
  return (sharePartition || one.id !== other.id) && overlap(one, other)
}

const WITH_KEY = "give the table a primary key, or name one in Debezium's message.key.columns"

export interface KeylessOptions {
  readonly notebook: Notebook
  /** Whether the runtime leaves out the inserts that are sent again. */
  readonly isSequenced: boolean
  readonly keepsRepeats: boolean
}

/** Watches the rows with no key of one place. */
export class KeylessRows {
  readonly #place: string
  readonly #versions: Versions
  readonly #options: KeylessOptions
  readonly #digests: InsertDigests
  /** Those that the batch has had rows of, each with its partition's list. */
  readonly #touched = new Map<Stretch, readonly Stretch[]>()
  /** The batch's inserts that are known by their digests, by their table. */
  readonly #inserts = new Map<string, Insert[]>()
  #named: { readonly table: SourceTable; readonly label: string } | undefined

  constructor(place: string, versions: Versions, options: KeylessOptions) {
    this.#place = place
    this.#versions = versions
    this.#options = options
    this.#digests = new InsertDigests(place, options.notebook)
  }

  /**
   * Notes the changes, and throws if one may bring a row that another offset brings too.
   *
   * @param isStored Whether the target has the very row of a change, as it does in a replay.
   */
  async admit<Change extends TimedChange>(
    changes: readonly Change[],
    isStored: (change: Change) => Promise<boolean>,
  ): Promise<void> {
    const first = this.#mayMeetUnnotedRows() ? changes.find(({ step }) => step.action === 'snapshot') : undefined
    if (first && !(await isStored(first))) throw this.#snapshotRefusal(this.#labelOf(first))
    const fresh = new Map<string, Insert[]>()
    for (const change of changes) {
      const marks = readMarks(change.marks as string)
      const { source, isSnapshot } = this.#note(change, marks)
      if (isSnapshot || this.#options.isSequenced || !needsDigest(marks)) continue
      const { record, isApplied } = change
      const insert = { log: this.#versions.digestLogOf(record.origin), offset: Number(record.offset), marks, isApplied }
      for (const lists of [fresh, this.#inserts]) {
        if (!lists.get(source)?.push(insert)) lists.set(source, [insert])
      }
    }
    for (const inserts of fresh.values()) await this.#digests.add(inserts)
    await this.requireOnce(fresh)
  }

  /** With no argument it looks at the whole batch again, for when other tasks' notes have been read. */
  async requireOnce(inserts: ReadonlyMap<string, readonly Insert[]> = this.#inserts): Promise<void> {
    this.#requireApartStretches()
    for (const [source, some] of inserts) {
      if (this.#options.keepsRepeats) {
        for (const { log, marks } of some) log.keptUntil = Math.max(log.keptUntil ?? 0, marks.sentAt)
        continue
      }
      const finding = await this.#digests.judge(some, this.#versions.digestLogs)
      if (finding) throw this.#insertRefusal(source, finding)
    }
  }

  /** They must be stored before the place's notes. */
  takePages(): [id: string, page: Page][] {
    return this.#digests.takePages()
  }

  endBatch(): void {
    this.#touched.clear()
    this.#inserts.clear()
    this.#digests.endBatch()
  }

  /** Rows from before the notes began are in no stretch. */
  #mayMeetUnnotedRows(): boolean {
    const { hadRows, truncated, stretches } = this.#versions
    const hasSnapshot = stretches.some(({ isSnapshot, edge }) => isSnapshot && edge !== 'start')
    return hadRows === true && truncated === 0n && !hasSnapshot && !this.#options.keepsRepeats
  }

  #note(change: TimedChange, marks: KeylessMarks): Stretch {
    const { position, madeAt } = marks
    const list = this.#versions.stretchesOf(change.record.origin)
    const offset = Number(change.record.offset)
    const stretch = this.#stretchOf(list, change, marks, offset)
    const { offsets, positions } = stretch
    const moment: Moment = [madeAt, position]
    if (offset > offsets[1]) stretch.last = marks
    stretch.offsets = [Math.min(offsets[0], offset), Math.max(offsets[1], offset)]
    stretch.positions = [Math.min(positions[0], position), Math.max(positions[1], position)]
    if (isUpTo(moment, stretch.earliest)) stretch.earliest = moment
    if (isUpTo(stretch.latest, moment)) stretch.latest = moment
    if (change.tick > BigInt(stretch.topTick)) stretch.topTick = `${change.tick}`
    this.#touched.set(stretch, list)
    return stretch
  }

  #requireApartStretches(): void {
    const { keepsRepeats, isSequenced } = this.#options
    const all = this.#versions.stretches
    const live = all.filter(({ topTick }) => BigInt(topTick) >= this.#versions.truncated)
    for (const [one, list] of this.#touched) {
      const own = live.filter((other) => other.source === one.source)
      const starts = own.filter(({ edge }) => edge === 'start')
      if (!own.includes(one) || starts.length === own.length) continue
      if (keepsRepeats) one.keptUntil = Math.max(...own.map(({ sentAt }) => sentAt))
      const keptUntil = all.reduce(
        (time, other) => (other.source === one.source ? Math.max(time, other.keptUntil ?? time) : time),
        -Infinity,
      )
      // They may both have been read before any row.
      if (starts.length > 1 && starts.some(({ sentAt }) => sentAt > keptUntil)) throw this.#snapshotRefusal(one.source)
      for (const other of own) {
        const hasSnapshot = one.isSnapshot || other.isSnapshot
        if (other === one || Math.max(one.sentAt, other.sentAt) <= keptUntil || (isSequenced && !hasSnapshot)) continue
        if (!mayShareRows(one, other, list.includes(other))) continue
        throw hasSnapshot ? this.#snapshotRefusal(one.source) : this.#insertRefusal(one.source, 'repeat')
      }
    }
  }

  #labelOf({ step }: TimedChange): string {
    const table = step.table as SourceTable
    if (this.#named?.table !== table) this.#named = { table, label: tableLabel(table) }
    return this.#named.label
  }

  #stretchOf(list: Stretch[], change: TimedChange, marks: KeylessMarks, offset: number): Stretch {
    const source = this.#labelOf(change)
    const { position, madeAt, run, sentAt, transaction, digest } = marks
    const isSnapshot = change.step.action === 'snapshot' || change.step.action === 'start'
    const [id, edge] = isSnapshot ? [`${run} ${position} ${transaction}`, marks.edge] : [run, '']
    const alike = list.filter((one) => one.id === id && one.edge === edge && one.source === source)
    const known = alike.findLast(({ offsets }) => offsets[0] <= offset) ?? alike[0]
    if (known) {
      const hasRestarted = offset > known.offsets[1] && (isSnapshot ? startsAnew : goesBack)(known, marks)
      if (edge === '' ? !hasRestarted : known.offsets[0] === offset) return known
    }
    const own = list.filter((one) => one.source === source)
    if (own.length >= MOST_STRETCHES) list.splice(list.indexOf(own[0] as Stretch), 1)
    const stretch: Stretch = {
      ...{ source, isSnapshot, id, edge, sentAt, firstDigest: digest, topTick: '0', last: marks },
      offsets: [offset, offset],
      positions: [position, position],
      earliest: [madeAt, position],
      latest: [madeAt, position],
    }
    list.push(stretch)
    return stretch
  }

  #snapshotRefusal(source: string): FatalError {
    const place = this.#place
    return new FatalError(`A snapshot would double the rows of ${source}, which has no key, in ${place}`, {
      hint: `If the snapshot is of the whole table, remove the earlier rows from ${place}. Then, or if it brings only rows that are not there, set keyless.repeats=keep until it has ended. So that a snapshot replaces rows, ${WITH_KEY}.`,
    })
  }

  #insertRefusal(source: string, finding: 'repeat' | 'unknown'): FatalError {
    const place = this.#place
    const cause =
      finding === 'repeat'
        ? `The source seems to have sent inserts into ${source} again`
        : `One partition lags too far to show whether the source has sent inserts into ${source} again`
    return new FatalError(`${cause}. It has no key, so they would be in ${place} twice`, {
      hint: `Set transaction.topic, which drops what is sent again, or ${WITH_KEY}. Then fill ${place} anew. To go on with rows that may be doubled, set keyless.repeats=keep.`,
    })
  }
}
