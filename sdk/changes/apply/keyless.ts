// A row with no key is named after its offset, so one that the source sends again would be there twice. Each partition
// notes which stretches of the source's output it has brought. Two that may share a row stop the task, in whichever
// order and by whichever tasks they are read. A replay adds nothing to a stretch, so it never does.
import { FatalError } from '../../faults.ts'
import { tableLabel, type SourceTable } from '../source-table.ts'
import { readMarks, type KeylessMarks } from './keyless-marks.ts'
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
  /** A snapshot's first and last rows are stretches of their own, since two snapshots can have one id. */
  readonly edge: string
  readonly sentAt: number
  offsets: [first: number, last: number]
  positions: [lowest: number, highest: number]
  earliest: Moment
  latest: Moment
  /** Of the row at the last offset. */
  last: Pick<KeylessMarks, 'position' | 'progress' | 'transaction' | 'ordinal'>
  /** The highest of its rows'. */
  topTick: string
  /** The user has let through the stretches that began up to this time. */
  keptUntil?: number
}

const isUpTo = (one: Moment, other: Moment): boolean => one[0] < other[0] || (one[0] === other[0] && one[1] <= other[1])

/** Shows a restart that the name of the run does not. */
function goesBack({ last }: Stretch, { position, progress, transaction, ordinal }: KeylessMarks): boolean {
  if (progress >= 0 && progress < last.progress) return true
  if (transaction === '' || transaction !== last.transaction) return false
  return ordinal >= 0 ? ordinal <= last.ordinal : progress >= 0 && position < last.position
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
  if (one.isSnapshot && other.isSnapshot) return one.id !== other.id || (one.edge !== '' && one.edge === other.edge)
  if (one.isSnapshot) return precedes(other, one, sharePartition)
  if (other.isSnapshot) return precedes(one, other, sharePartition)
  return (sharePartition || one.id !== other.id) && overlap(one, other)
}

/** Watches the rows with no key of one place. */
export class KeylessRows {
  readonly #place: string
  readonly #versions: Versions
  readonly #isSequenced: boolean
  readonly #keepsRepeats: boolean
  /** Those that the batch has had rows of, each with its partition's list. */
  readonly #touched = new Map<Stretch, readonly Stretch[]>()
  #named: { readonly table: SourceTable; readonly label: string } | undefined

  constructor(place: string, versions: Versions, isSequenced: boolean, keepsRepeats: boolean) {
    this.#place = place
    this.#versions = versions
    this.#isSequenced = isSequenced
    this.#keepsRepeats = keepsRepeats
  }

  note(change: TimedChange, text: string): void {
    const marks = readMarks(text)
    const { position, progress, transaction, ordinal } = marks
    const list = this.#versions.stretchesOf(change.record.origin)
    const offset = Number(change.record.offset)
    const stretch = this.#stretchOf(list, change, marks, offset)
    const { offsets, positions } = stretch
    const moment: Moment = [change.time, position]
    if (offset > offsets[1]) stretch.last = { position, progress, transaction, ordinal }
    stretch.offsets = [Math.min(offsets[0], offset), Math.max(offsets[1], offset)]
    stretch.positions = [Math.min(positions[0], position), Math.max(positions[1], position)]
    if (isUpTo(moment, stretch.earliest)) stretch.earliest = moment
    if (isUpTo(stretch.latest, moment)) stretch.latest = moment
    if (change.tick > BigInt(stretch.topTick)) stretch.topTick = `${change.tick}`
    this.#touched.set(stretch, list)
  }

  /** Throws if the batch may have brought a row that another offset brings too. */
  requireOnce(): void {
    const all = this.#versions.stretches
    const live = all.filter(({ topTick }) => BigInt(topTick) >= this.#versions.truncated)
    for (const [one, list] of this.#touched) {
      if (!live.includes(one)) continue
      const others = live.filter((other) => other !== one && other.source === one.source)
      if (this.#keepsRepeats) one.keptUntil = others.reduce((time, { sentAt }) => Math.max(time, sentAt), one.sentAt)
      const keptUntil = all.reduce(
        (time, other) => (other.source === one.source ? Math.max(time, other.keptUntil ?? time) : time),
        -Infinity,
      )
      for (const other of others) {
        const hasSnapshot = one.isSnapshot || other.isSnapshot
        if (Math.max(one.sentAt, other.sentAt) <= keptUntil || (this.#isSequenced && !hasSnapshot)) continue
        if (mayShareRows(one, other, list.includes(other))) throw this.#refusal(one.source, hasSnapshot)
      }
    }
  }

  endBatch(): void {
    this.#touched.clear()
  }

  #stretchOf(list: Stretch[], { step, time }: TimedChange, marks: KeylessMarks, offset: number): Stretch {
    const table = step.table as SourceTable
    if (this.#named?.table !== table) this.#named = { table, label: tableLabel(table) }
    const source = this.#named.label
    const { position, run, sentAt, progress, transaction, ordinal } = marks
    const isSnapshot = step.action === 'snapshot'
    const [id, edge] = isSnapshot ? [`${run} ${position} ${transaction}`, marks.edge] : [run, '']
    const alike = list.filter((one) => one.id === id && one.edge === edge && one.source === source)
    const known = alike.findLast(({ offsets }) => offsets[0] <= offset) ?? alike[0]
    if (known) {
      const hasRestarted = !isSnapshot && offset > known.offsets[1] && goesBack(known, marks)
      if (edge === '' ? !hasRestarted : known.offsets[0] === offset) return known
    }
    const own = list.filter((one) => one.source === source)
    if (own.length >= MOST_STRETCHES) list.splice(list.indexOf(own[0] as Stretch), 1)
    const stretch: Stretch = {
      ...{ source, isSnapshot, id, edge, sentAt, topTick: '0', last: { position, progress, transaction, ordinal } },
      offsets: [offset, offset],
      positions: [position, position],
      earliest: [time, position],
      latest: [time, position],
    }
    list.push(stretch)
    return stretch
  }

  #refusal(source: string, isSnapshot: boolean): FatalError {
    const place = this.#place
    const withKey = "give the table a primary key, or name one in Debezium's message.key.columns"
    if (isSnapshot) {
      return new FatalError(`A snapshot would double the rows of ${source}, which has no key, in ${place}`, {
        hint: `If the snapshot is of the whole table, remove the earlier rows from ${place}. Then, or if it brings only rows that are not there, set keyless.repeats=keep until it has passed. So that a snapshot replaces rows, ${withKey}.`,
      })
    }
    return new FatalError(
      `The source seems to have sent inserts into ${source} again. It has no key, so they would be in ${place} twice`,
      {
        hint: `Set transaction.topic, which leaves out what is sent again, or ${withKey}. Then fill ${place} anew. To go on with rows that may be doubled, set keyless.repeats=keep.`,
      },
    )
  }
}
