// A version is a tick of its table's clock, and the partition that the change came from. The clock follows the source's
// position, and never goes back within a partition: there the offset decides, also after the source was replaced.
import type { Provenance } from '../../batch.ts'
import { FatalError } from '../../faults.ts'
import type { TopicPartition } from '../../record.ts'
import type { SourceTable } from '../source-table.ts'
import type { DigestLog } from './keyless-digests.ts'
import type { Stretch } from './keyless.ts'
import type { Page } from './store.ts'
import type { TimedChange } from './timed-change.ts'

/** Above the offsets and the milliseconds that earlier releases wrote as versions. */
const FIRST_VERSION = 1n << 44n
/** Leaves room for changes that tie. */
const TICKS_PER_POSITION = 16n
/** A prime, so that a key which moves when partitions are doubled gets another tag. */
const PARTITION_TAGS = 61
const TAGS = BigInt(PARTITION_TAGS)
/** No clock steps back by this much, so a change that is this much later than a truncate is from another log. */
export const MOST_CLOCK_STEP_MS = 60_000

export function versionOf(tick: bigint, partition: number): bigint {
  return FIRST_VERSION + tick * TAGS + BigInt(partition % PARTITION_TAGS)
}

/** The version that a change usually gets, for an encoder that writes it ahead. */
export function usualVersion(position: bigint | null, { origin, offset }: Omit<Provenance, 'transaction'>): bigint {
  return versionOf((position ?? offset) * TICKS_PER_POSITION, origin.partition)
}

/** `null` for a version that no applier gave. */
export function tickOf(version: bigint | null): bigint | null {
  return version === null || version < FIRST_VERSION ? null : (version - FIRST_VERSION) / TAGS
}

export function isFromPartition(version: bigint | null, { partition }: TopicPartition): boolean {
  if (version === null || version < FIRST_VERSION) return partition === 0
  return Number((version - FIRST_VERSION) % TAGS) === partition % PARTITION_TAGS
}

interface Clock {
  tick: bigint
  /** The highest position so far. */
  position: number
  /** When the source made the change at that position. An earlier one at a lower position is being sent again. */
  positionTime: number
}

/** What one partition has done to one place. */
interface Note extends Clock {
  table: SourceTable | null
  /** The last record that is applied, and the latest time up to it. */
  offset: bigint
  time: number
  /** How far an unfinished replay has come. Its clock must not go back either, when it is taken up again. */
  replayedOffset: bigint
  replayedTick: bigint
  /** Changes up to this tick may have been applied. */
  begun: bigint
  /** The last truncate, and its time. */
  truncated: bigint
  truncatedTime: number
  /** Changes before this tick may have been overtaken by a change of their row from this partition. */
  overtaken: bigint
  /** Of its rows with no key. */
  stretches?: Stretch[]
  digests?: DigestLog
  /** Whether the place had rows when the partition's first row with no key came. */
  hadRows?: boolean
  /** Those of its last row that showed them. */
  columns?: string | undefined
}

const BLANK: Readonly<Note> = {
  ...{ tick: 0n, position: -1, positionTime: 0, table: null, offset: -1n, time: 0 },
  ...{ replayedOffset: -1n, replayedTick: 0n, begun: 0n, truncated: 0n, truncatedTime: 0, overtaken: 0n },
}

function noteText(note: Note): string {
  return JSON.stringify({ penstock: 1, ...note }, (_, value: unknown) =>
    typeof value === 'bigint' ? `${value}` : value,
  )
}

function readNote(text: string, place: string): Note {
  const isBigint = (name: string): boolean => typeof BLANK[name as keyof Note] === 'bigint'
  const revive = (name: string, value: unknown): unknown => (isBigint(name) ? BigInt(value as string) : value)
  const { penstock, ...note } = JSON.parse(text, revive) as Note & { penstock: number }
  if (penstock === 1) return note
  throw new FatalError(`The notes on ${place} are in format ${penstock}`, { hint: 'Upgrade this worker.' })
}

/** A partition that this session reads. */
interface Reading {
  readonly note: Note
  readonly clock: Clock
  offset: bigint
  time: number
  /** Whether it has passed the records that were applied before. */
  isNew: boolean
  /** The tick of the snapshot that it is in, which all of that snapshot's rows share. */
  snapshotTick: bigint
  columns: string | undefined
}

const nameOf = ({ topic, partition }: TopicPartition): string => `${topic}:${partition}`
const higher = (one: bigint, other: bigint): bigint => (one > other ? one : other)

/** Gives the changes of one place their versions. A replay gives none a higher one than it had. */
export class Versions {
  /** Of the last truncate, from whichever partition. */
  truncated = 0n
  /** No change from this tick on has been overtaken. */
  overtaken = 0n
  readonly #place: string
  readonly #notes = new Map<string, Note>()
  readonly #stored = new Map<string, string>()
  readonly #readings = new Map<string, Reading>()
  /** Set if all partitions' changes come in the source's order. */
  readonly #sharedClock: Clock | undefined
  #truncatedTime = 0
  #noted = 0n
  /** Spares each record the making of its partition's name. */
  readonly #byOrigin = new WeakMap<TopicPartition, Reading>()

  constructor(place: string, page: Page, isSequenced: boolean) {
    this.#place = place
    this.#sharedClock = isSequenced ? { tick: 0n, position: -1, positionTime: 0 } : undefined
    this.learn(page)
  }

  /** How many partitions have written to the place. */
  get partitions(): number {
    return this.#notes.size
  }

  /** Each table that has been written here, with a topic that brought it. */
  get tables(): { readonly table: SourceTable; readonly topic: string }[] {
    return [...this.#notes].flatMap(([name, { table }]) => (table ? [{ table, topic: name.replace(/:\d+$/, '') }] : []))
  }

  /** Of all partitions. */
  get stretches(): Stretch[] {
    return [...this.#notes.values()].flatMap(({ stretches }) => stretches ?? [])
  }

  /** The list is part of the partition's note, and is changed in place. */
  stretchesOf(origin: TopicPartition): Stretch[] {
    return (this.#readingOf(origin).note.stretches ??= [])
  }

  get digestLogs(): DigestLog[] {
    return [...this.#notes.values()].flatMap(({ digests }) => digests ?? [])
  }

  /** It is part of the partition's note too. */
  digestLogOf(origin: TopicPartition): DigestLog {
    return (this.#readingOf(origin).note.digests ??= { partition: nameOf(origin), pages: [] })
  }

  /** `undefined` until someone has looked. A task that saw rows may have seen those of one that saw none. */
  get hadRows(): boolean | undefined {
    const findings = [...this.#notes.values()].flatMap(({ hadRows }) => hadRows ?? [])
    return findings.length === 0 ? undefined : findings.every(Boolean)
  }

  noteHadRows(origin: TopicPartition, hadRows: boolean): void {
    this.#readingOf(origin).note.hadRows = hadRows
  }

  /** No change so far has a later tick. */
  get highWater(): bigint {
    const noted = [...this.#notes.values()].map(({ tick, begun }) => higher(tick, begun))
    return [...noted, ...[...this.#readings.values()].map(({ clock }) => clock.tick)].reduce(higher, 0n)
  }

  /** Takes in the notes of the partitions that other tasks read. */
  learn(page: Page): void {
    for (const [name, text] of Object.entries(page)) {
      if (this.#readings.has(name)) continue
      this.#notes.set(name, readNote(text, this.#place))
      this.#stored.set(name, text)
    }
    this.#summarize()
  }

  noteTable(origin: TopicPartition, table: SourceTable): void {
    this.#readingOf(origin).note.table = table
  }

  /** The change must be the next of its partition. */
  time(change: TimedChange): void {
    const { record, step, position, time } = change
    const reading = this.#readingOf(record.origin)
    const { clock, note } = reading
    // A topic that was made anew has low offsets, but later times.
    if (!reading.isNew && (record.offset > note.offset || time > note.time)) this.#passApplied(reading)
    if (record.offset > note.replayedOffset && clock.tick < note.replayedTick) clock.tick = note.replayedTick
    if (record.offset > reading.offset) reading.offset = record.offset
    if (time > reading.time) reading.time = time

    const usual = step.table ? (position === null ? record.offset : BigInt(position)) * TICKS_PER_POSITION : 0n
    let tick = usual
    const hasGoneBack = position !== null && position < clock.position
    const isResent = hasGoneBack && time < clock.positionTime
    if (!isResent) {
      const isTied = step.action === 'snapshot' && reading.snapshotTick === clock.tick
      if (tick <= clock.tick) tick = isTied ? clock.tick : clock.tick + 1n
      if (reading.isNew) tick = this.#afterOthers(tick, change)
      clock.tick = tick
      reading.snapshotTick = step.action === 'snapshot' ? tick : -1n
      if (position !== null && position > clock.position) {
        clock.position = position
        // A transaction that was open during a snapshot has earlier positions, and may have an earlier time.
        clock.positionTime = step.action === 'snapshot' ? 0 : time
      }
    }
    change.versions = this
    change.tick = tick
    change.isUsual = tick === usual
    change.isApplied = isResent || !reading.isNew
    change.isRepeat = change.isApplied || tick <= note.begun
    change.hasGoneBack = hasGoneBack
    if (step.columns === undefined || step.columns === reading.columns || change.isApplied) return
    const isEarlier = (other: Note): boolean => other.columns !== undefined && other.tick < tick
    change.formerColumns = reading.columns ?? [...this.#notes.values()].find(isEarlier)?.columns
    reading.columns = step.columns
  }

  hasApplied(origin: TopicPartition, tick: bigint): boolean {
    return (this.#notes.get(nameOf(origin))?.tick ?? 0n) >= tick
  }

  noteBegun(origin: TopicPartition, tick: bigint): void {
    const { note } = this.#readingOf(origin)
    note.begun = higher(note.begun, tick)
  }

  noteOvertaking(origin: TopicPartition, tick: bigint): void {
    const { note } = this.#readingOf(origin)
    note.overtaken = higher(note.overtaken, tick)
    this.#summarize()
  }

  noteTruncate(origin: TopicPartition, tick: bigint, time: number): void {
    const { note } = this.#readingOf(origin)
    if (tick > note.truncated) Object.assign(note, { truncated: tick, truncatedTime: time })
    this.#summarize()
  }

  /** The highest version that the last truncate covers. */
  get truncatedVersion(): bigint {
    return versionOf(this.truncated, PARTITION_TAGS - 1)
  }

  /** Every record that was timed is now applied. */
  noteApplied(): void {
    for (const { note, clock, offset, time, isNew, columns } of this.#readings.values()) {
      if (isNew) Object.assign(note, clock, { offset, time, columns })
      if (offset >= note.offset) Object.assign(note, { replayedOffset: -1n, replayedTick: 0n })
      else if (offset > note.replayedOffset) Object.assign(note, { replayedOffset: offset, replayedTick: clock.tick })
    }
    this.#summarize()
  }

  /** The entries that have changed since they were last taken. */
  takeChanges(): Page | undefined {
    const texts = [...this.#readings].map(([name, { note }]) => [name, noteText(note)] as const)
    const changed = texts.filter(([name, text]) => this.#stored.get(name) !== text)
    for (const [name, text] of changed) this.#stored.set(name, text)
    return changed.length === 0 ? undefined : Object.fromEntries(changed)
  }

  #afterOthers(tick: bigint, { step: { table, action }, position, time }: TimedChange): bigint {
    if (position !== null) {
      const isFromAnotherLog = tick <= this.truncated && time > this.#truncatedTime + MOST_CLOCK_STEP_MS
      return isFromAnotherLog ? this.truncated + 1n : tick
    }
    // A tombstone only follows its own partition's changes.
    if (!table && action === 'delete') return tick
    // With no position, what is read later is newer.
    const clocks = action === 'truncate' ? [...this.#readings.values()].map(({ clock }) => clock.tick) : []
    const least = clocks.reduce(higher, this.#noted)
    return tick > least ? tick : least + 1n
  }

  #passApplied(reading: Reading): void {
    const { clock } = reading
    reading.isNew = true
    for (const note of this.#sharedClock ? this.#notes.values() : [reading.note]) {
      clock.tick = higher(clock.tick, note.tick)
      if (note.position <= clock.position) continue
      clock.position = note.position
      clock.positionTime = note.positionTime
    }
  }

  #readingOf(origin: TopicPartition): Reading {
    const known = this.#byOrigin.get(origin)
    if (known) return known
    const name = nameOf(origin)
    let reading = this.#readings.get(name)
    if (!reading) {
      const note = this.#notes.get(name) ?? { ...BLANK }
      const clock = this.#sharedClock ?? { tick: 0n, position: -1, positionTime: 0 }
      reading = { note, clock, offset: -1n, time: note.time, isNew: false, snapshotTick: -1n, columns: note.columns }
      this.#notes.set(name, note)
      this.#readings.set(name, reading)
    }
    this.#byOrigin.set(origin, reading)
    return reading
  }

  #summarize(): void {
    for (const note of this.#notes.values()) {
      if (note.truncated > this.truncated) [this.truncated, this.#truncatedTime] = [note.truncated, note.truncatedTime]
      this.overtaken = higher(this.overtaken, note.overtaken)
      this.#noted = higher(this.#noted, higher(note.tick, note.truncated))
    }
  }
}
