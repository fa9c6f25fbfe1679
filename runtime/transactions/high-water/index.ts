// Is it a repeat? A change is dropped only when that very change is known to be applied.
//
// The source's marks say which transactions have had their turn. For a topic that each of them waited for, that is all
// there is to know. Any other topic has a gap, and in it a row is judged by what was applied from its own partition, or
// by the identities of the topic's latest rows. Where neither tells, the answer is that nobody knows.
import type { TopicPartition } from '../../../sdk/index.ts'
import type { Front } from '../buffers/partition.ts'
import { Trait, type Mark, type Marked } from '../marks/mark.ts'
import { NO_POSITION, type LogPosition } from '../sources/source.ts'
import { identityOf, isAmongRecent, printOf, remember } from './identities.ts'
import { MAX_TIES, SourceHighWater } from './source-marks.ts'
import { bounds, highest, inStream, reaches } from './state.ts'
import type { Bound, Gap, LastRow, PartitionMarks, SourceMarks, TopicMarks } from './state.ts'

// All of it must fit in a checkpoint.
const MAX_GAP_TABLES = 24
const MAX_RECENT_EVENTS = 12
const MAX_STREAMS = 4

/** A resend keeps its source time, so it is never later than the latest applied. This allows for coarse clocks. */
const CLEARLY_LATER_MS = 10_000

export type Standing =
  /** Its transaction has not had its turn. */
  | 'new'
  | 'repeat'
  /** Its transaction has had its turn without it. */
  | 'late'
  /** Later transactions went first, since a timer said that there was no such one. */
  | 'overtaken'
  /** It has an old position, and is newer than anything that has been applied. */
  | 'rewound'
  | 'unknown'

export interface MarksState {
  readonly source: SourceMarks | undefined
  readonly partitions: ReadonlyMap<TopicPartition, PartitionMarks>
  readonly topics: ReadonlyMap<string, TopicMarks>
}

/** Why a topic's rows of one transaction may not all have been there. */
export interface Doubt {
  /** Absent if it concerns all. */
  readonly tables?: readonly string[]
  readonly writer?: Gap['writer']
  /** Whether whoever read the topic before this connector may have applied some. */
  readonly isInherited?: boolean
}

export type Doubts = readonly (readonly [topic: string, doubt: Doubt])[]

interface Topic {
  readonly marks: TopicMarks
  readonly partitions: PartitionMarks[]
  /** The topic's own marks are stored with that one, which another task may have. */
  hasFirstPartition: boolean
}

const higher = (a: bigint, b: bigint): bigint => (a > b ? a : b)

/** The further of two bounds in each stream. */
function furthest(all: readonly Bound[]): Bound[] {
  const result: Bound[] = []
  for (const { stream, commit, ids } of all) {
    const known = inStream(result, stream)
    if (known && known.commit > commit) continue
    const tied = known?.commit === commit ? known.ids : []
    const bound = { stream, commit, ids: [...new Set([...ids, ...tied])].slice(0, MAX_TIES) }
    result[known ? result.indexOf(known) : result.length] = bound
  }
  return result.slice(-MAX_STREAMS)
}

/** Positive if the row lies beyond the last that was applied from its partition. `undefined` if that does not tell. */
function compareToLast(mark: Mark, last: LastRow | undefined): number | undefined {
  if (!last) return 1
  const tie = last.ids.indexOf(mark.id)
  if (tie > 0) return -1
  if (tie < 0) {
    if (mark.commit !== last.commit) return mark.commit > last.commit ? 1 : -1
    return last.ids.length < MAX_TIES ? 1 : undefined
  }
  if (!last.isOpen || mark.place < last.place) return -1
  if (mark.place > last.place) return 1
  return mark.start === last.start && mark.start !== '' ? mark.order - last.order || -1 : undefined
}

export class HighWaterMarks {
  readonly source: SourceHighWater
  readonly #partitions: ReadonlyMap<TopicPartition, PartitionMarks>
  readonly #topics = new Map<string, Topic>()
  /** Without a transaction topic, other tasks may have some of a topic's partitions. */
  readonly #hasWholeTopics: boolean
  #hasEndlessGap: boolean

  /** It goes on to change what it is given. */
  constructor({ source, partitions, topics }: MarksState, hasWholeTopics: boolean) {
    this.source = new SourceHighWater(source)
    this.#partitions = partitions
    this.#hasWholeTopics = hasWholeTopics
    for (const [{ topic, partition }, marks] of partitions) {
      if (!this.#topics.has(topic))
        this.#topics.set(topic, { marks: topics.get(topic) ?? {}, partitions: [], hasFirstPartition: false })
      this.#topic(topic).partitions.push(marks)
      this.#topic(topic).hasFirstPartition ||= partition === 0
    }
    this.#hasEndlessGap = [...topics.values()].some(({ gap }) => gap?.isEndless)
  }

  of(origin: TopicPartition): PartitionMarks {
    return this.#partitions.get(origin) as PartitionMarks
  }

  ofTopic(topic: string): TopicMarks {
    return this.#topic(topic).marks
  }

  /** Whether every copy of a row lands in one partition, where first copies then lie in the order of the log. */
  keepsPartition(topic: string, hasKey: boolean): boolean {
    if (!this.#hasWholeTopics) return hasKey
    const { marks, partitions } = this.#topic(topic)
    return (hasKey || partitions.length === 1) && (marks.gap?.partitions ?? partitions.length) === partitions.length
  }

  standingOf(row: Marked): Standing {
    const { mark, origin } = row
    const isCovered = this.source.covers(mark)
    const { gap } = this.ofTopic(origin.topic)
    if (!isCovered && (!gap || this.source.isPast(mark))) return 'new'
    const last = inStream(this.of(origin).rows, mark.stream)
    const assumed = isCovered || !this.#hasWholeTopics ? this.source.assumedAt(mark) : undefined
    // A resent row with no key can lie in another partition. Where it may be one, its END tells.
    const isTold = mark.hasKey || !assumed?.isJoined || !this.#hasWholeTopics
    if (assumed && isTold) {
      const order = compareToLast(mark, last)
      if (order === undefined ? gap && !isAmongRecent(mark, gap) : order > 0) return 'overtaken'
    }
    // One start sends nothing twice, so this is a replica that commits out of order, and positions prove nothing.
    const isSameStart = mark.source.isNumbered && last?.start === mark.start && mark.start !== ''
    if (isCovered && isSameStart && mark.place > last.place && mark.commit < last.commit) return 'unknown'
    const isApplied = gap ? this.#isApplied(row, gap, last, isCovered) : true
    if (isApplied === undefined) return 'unknown'
    if (!isApplied) return isCovered ? 'late' : 'new'
    return this.isNewerThanAll(origin.topic, mark) ? 'rewound' : 'repeat'
  }

  /** Whether a row says nothing of the others of its transaction, since only some of them may be applied. */
  isInGap({ mark, origin }: Front): boolean {
    const { gap } = this.ofTopic(origin.topic)
    return gap !== undefined && isInRange(gap, mark, this.source.covers(mark))
  }

  isNewerThanAll(topic: string, mark: Mark): boolean {
    if (mark.time <= this.source.time + CLEARLY_LATER_MS) return false
    const time = this.#lastRows(topic).reduce((latest, last) => Math.max(latest, last.time), this.source.time)
    return time > 0 && mark.time > time + CLEARLY_LATER_MS
  }

  /** An END has one partition, by its key, and first copies lie there in the order of the log. */
  standingOfEnd({ mark, origin }: Marked): Extract<Standing, 'new' | 'repeat' | 'overtaken'> {
    const { end, rows } = this.of(origin)
    const last = end && end.stream !== mark.stream ? inStream(rows, mark.stream) : end
    const isBeyond = (): boolean => !last || mark.commit > last.commit
    if (this.source.assumedAt(mark) && mark.tables.length > 0 && isBeyond()) return 'overtaken'
    return this.source.covers(mark) || (mark.commit === NO_POSITION && mark.id === end?.ids[0]) ? 'repeat' : 'new'
  }

  /** @param isInOrder Whether the topic's events come in the order of the log, or a later one makes up for them. */
  hasAppliedEvent({ mark, origin }: Marked, isInOrder: boolean): boolean {
    const { events } = this.ofTopic(origin.topic)
    if (events?.ids.includes(identityOf(mark))) return true
    // One statement can make several events, so at the last position only their identities tell.
    return isInOrder && events?.stream === mark.stream && mark.commit < events.commit
  }

  /** Whether a row that lies further on in the log has been applied from the topic. */
  hasLaterRow(topic: string, { stream, commit, id }: Pick<Mark, 'stream' | 'commit' | 'id'>): boolean {
    return this.#lastRows(topic).some((it) => it.stream === stream && it.commit > commit && !it.ids.includes(id))
  }

  /** The same, but for rows that were applied with no transaction topic, and so in no order anyway. */
  isOvertaken(topic: string, mark: Mark): boolean {
    const unordered = this.ofTopic(topic).gap?.unordered ?? NO_POSITION
    return this.hasLaterRow(topic, { stream: mark.stream, commit: higher(mark.commit, unordered), id: mark.id })
  }

  hasLaterTruncate(topic: string, { stream, commit }: Mark): boolean {
    const { truncated } = this.ofTopic(topic)
    return truncated?.stream === stream && truncated.commit > commit
  }

  /** Whether rows of this transaction, or of a later one, were applied from the partition ahead of their END. */
  wentAhead(origin: TopicPartition, id: string, position: Mark | undefined): boolean {
    return this.of(origin).rows.some((last) => {
      if (!last.isOpen || last.ids.includes(id)) return last.isOpen
      if (position) return last.stream === position.stream && last.commit >= position.commit
      return this.isAheadOfSource(origin)
    })
  }

  /** Whether rows were applied from the partition whose END has not had its turn. */
  isAheadOfSource(origin: TopicPartition): boolean {
    const covered = this.source.bounds
    return this.of(origin).rows.some(
      ({ stream, commit, ids: [id = ''] }) => !bounds(inStream(covered, stream), { commit, id }),
    )
  }

  /** Whether the numbers that a transaction skips may be those of transactions which were applied without their END. */
  skipsUnended(position: Mark): boolean {
    if (!this.source.skipsTo(position)) return false
    const top = inStream(this.source.bounds, position.stream)?.commit ?? NO_POSITION
    const isBeyond = ({ marks: { gap } }: Topic): boolean =>
      gap !== undefined && (inStream(gap.through, position.stream)?.commit ?? NO_POSITION) > top
    return [...this.#topics.values()].some(isBeyond)
  }

  /** The topic has been left out of transactions, so only what was applied from it counts. */
  leaveBehind(topic: string, isCatchingUp: boolean): void {
    const rows = this.#lastRows(topic)
    const marks = this.ofTopic(topic)
    if (!marks.gap) {
      // Only a row that went in its whole transaction vouches for the rows before it in other partitions.
      const from = this.#topic(topic).hasFirstPartition ? furthest(rows.filter(({ isOpen }) => !isOpen)) : []
      marks.gap = this.#newGap(topic, from)
      if (isCatchingUp) marks.gap.forgotten = highest([...marks.gap.forgotten, ...rows.filter(({ isOpen }) => isOpen)])
    }
    const through = furthest([...marks.gap.through, ...rows, ...this.source.bounds])
    const unordered = rows.reduce((high, { commit }) => higher(high, commit), NO_POSITION)
    Object.assign(marks.gap, { through, unordered, tables: undefined, writer: undefined, isCatchingUp })
    if (this.source.endsUnplaced) this.#leaveOpen(marks.gap)
  }

  noteLevel(topic: string): void {
    const { gap } = this.ofTopic(topic)
    if (gap) gap.isCatchingUp = false
  }

  /** Call it before the transaction's rows are noted. */
  doubt(topic: string, { stream, commit, id }: Mark, { tables, writer, isInherited }: Doubt): void {
    const marks = this.ofTopic(topic)
    const gap = (marks.gap ??= { ...this.#newGap(topic, this.source.bounds), tables: [], writer })
    if (commit === NO_POSITION) this.#leaveOpen(gap)
    else gap.through = furthest([...gap.through, { stream, commit, ids: [id] }])
    const named = gap.tables && tables && [...new Set([...gap.tables, ...tables.map((table) => printOf(table))])]
    gap.tables = named && named.length <= MAX_GAP_TABLES ? named : undefined
    gap.writer = gap.writer?.start === writer?.start ? writer : undefined
    if (isInherited) gap.inherited = highest([...gap.inherited, { stream, commit }])
  }

  /** Everything of the topic within the bound has been applied. */
  settle(topic: string, proven: Bound): void {
    const marks = this.ofTopic(topic)
    const { gap } = marks
    if (!gap) return
    gap.from = furthest([...gap.from, proven])
    // Until the source's marks have passed a transaction that was applied without its END, only the gap knows of it.
    const isOpen = ({ stream, commit, ids: [id = ''] }: Bound): boolean =>
      [gap.from, this.source.bounds].some((all) => !bounds(inStream(all, stream), { commit, id }))
    if (!gap.isCatchingUp && !gap.isEndless && !gap.through.some(isOpen)) delete marks.gap
  }

  /** @param row The last of one transaction's rows in a partition. */
  noteRow({ mark, origin }: Marked, isOpen: boolean): void {
    const { rows } = this.of(origin)
    const { stream, commit, id, place, order, time } = mark
    let { start } = mark
    const last = inStream(rows, stream)
    if (!last) {
      if (rows.push({ stream, commit, ids: [id], place, order, start, time, isOpen }) > MAX_STREAMS) rows.shift()
      return
    }
    if (last.ids[0] === id) {
      last.isOpen = isOpen
      if (place < last.place) return
      // Two starts' numbers at one place cannot be compared.
      if (place === last.place && start !== last.start) start = ''
    } else if (commit > last.commit) {
      last.ids = [id]
    } else if (commit === last.commit && !last.ids.includes(id)) {
      last.ids = [id, ...last.ids.slice(0, MAX_TIES - 1)]
    } else {
      return
    }
    last.commit = commit
    last.place = place
    last.order = order
    last.start = start
    last.isOpen = isOpen
    if (time > last.time) last.time = time
  }

  /** Whether `noteIdentities` has a use for a row of the topic. */
  needsIdentity(topic: string, { hasKey, table }: Mark, isOpen: boolean): boolean {
    const { gap } = this.ofTopic(topic)
    if (!gap || (gap.tables && !gap.tables.includes(printOf(table)))) return false
    return isOpen || !this.keepsPartition(topic, hasKey)
  }

  /** @param omittedTo The position of the last of any earlier rows that are too many to remember. */
  noteIdentities(topic: string, rows: readonly Mark[], omittedTo?: LogPosition): void {
    const { gap } = this.ofTopic(topic)
    if (gap) remember(gap, rows, omittedTo)
  }

  noteEnd({ origin, timestamp }: Marked, { stream, commit, id }: Mark): void {
    this.of(origin).end = { stream, commit, ids: [id], timestamp }
    if (!this.#hasEndlessGap || commit === NO_POSITION) return
    // In a keyed topic, an END with no position can have had its turn before that of an earlier transaction.
    const mayBeLater = ({ end }: PartitionMarks): boolean =>
      end?.commit === NO_POSITION && (end.timestamp ?? 0) >= (timestamp ?? Infinity)
    if ([...this.#partitions.values()].some(mayBeLater)) return
    this.#hasEndlessGap = false
    for (const { marks } of this.#topics.values()) {
      if (!marks.gap?.isEndless) continue
      marks.gap.through = furthest([...marks.gap.through, ...this.source.bounds])
      marks.gap.isEndless = false
    }
  }

  noteTruncate({ origin, mark: { stream, commit } }: Marked): void {
    this.ofTopic(origin.topic).truncated = { stream, commit }
  }

  noteEvent(event: Marked): void {
    const { mark, origin } = event
    const marks = this.ofTopic(origin.topic)
    const commit = marks.events?.stream === mark.stream ? higher(marks.events.commit, mark.commit) : mark.commit
    const ids = [identityOf(mark), ...(marks.events?.ids ?? [])].slice(0, MAX_RECENT_EVENTS)
    marks.events = { stream: mark.stream, commit, ids }
    if (mark.trait === Trait.truncate) this.noteTruncate(event)
    this.source.noteEvent(mark)
  }

  #leaveOpen(gap: Gap): void {
    gap.isEndless = this.#hasEndlessGap = true
  }

  #topic(name: string): Topic {
    return this.#topics.get(name) as Topic
  }

  #lastRows(topic: string): LastRow[] {
    return this.#topic(topic).partitions.flatMap(({ rows }) => rows)
  }

  #newGap(topic: string, from: Bound[]): Gap {
    return {
      from,
      through: [],
      isEndless: false,
      tables: undefined,
      partitions: this.#topic(topic).partitions.length,
      writer: undefined,
      recent: [],
      newest: [],
      halfway: [],
      // Transactions at the very position of `from` may be applied though it has no room to name them.
      forgotten: highest(from.filter(({ ids }) => ids.length >= MAX_TIES)),
      inherited: [],
      unordered: NO_POSITION,
      isCatchingUp: false,
    }
  }

  /** @param isNamed Whether a later transaction of the same start proves that the earlier ones were whole. */
  #isBeforeTail(topic: string, { id, stream, commit, place }: Mark, isNamed: boolean): boolean {
    const through = inStream(this.ofTopic(topic).gap?.through ?? [], stream)
    if (through?.ids[0] !== id) return isNamed && through !== undefined && commit < through.commit
    return this.#lastRows(topic).some((last) => last.ids[0] === id && place < last.place)
  }

  /** `undefined` if nothing that is remembered tells. */
  #isApplied(row: Marked, gap: Gap, last: LastRow | undefined, isCovered: boolean): boolean | undefined {
    const { mark, origin } = row
    const { stream } = mark
    if (!isInRange(gap, mark, isCovered) || gap.tables?.includes(printOf(mark.table)) === false) return isCovered
    if (bounds(inStream(gap.from, stream), mark)) return true
    if (gap.writer && this.#isBeforeTail(origin.topic, mark, gap.writer.start !== '')) return true

    const order = this.keepsPartition(origin.topic, mark.hasKey) ? compareToLast(mark, last) : undefined
    const isApplied = order === undefined ? isAmongRecent(mark, gap) : order < 0
    // Applying it again would do no harm to a row that has a key.
    return isApplied === false && !mark.hasKey && reaches(gap.inherited, mark) ? undefined : isApplied
  }
}

function isInRange(gap: Gap, mark: Mark, isCovered: boolean): boolean {
  const through = inStream(gap.through, mark.stream)
  return bounds(through, mark) || (isCovered && (gap.isEndless || mark.commit === through?.commit))
}
