// What the high-water marks consist of. It is plain data, and checkpoint.ts stores it as it is.
import type { LogPosition } from '../sources/source.ts'

/** Stands for the transactions before `commit`, and for those that it names. */
export interface Bound extends LogPosition {
  /** The latest first. */
  readonly ids: readonly string[]
}

/** The last transaction that was applied from one stream of the source's log. */
export interface Top {
  readonly stream: string
  commit: bigint
  id: string
  /** Where commits are numbered: stretches below `commit` that have not come. */
  holes?: Stretch[]
}

/** The commits strictly between two. */
export interface Stretch {
  readonly after: bigint
  readonly before: bigint
}

/** In the keyed layout: a stretch in which only a timer says that nothing was committed. */
export interface Assumed extends Stretch {
  readonly stream: string
  /** Whether it stands for several, and so takes in the applied transactions between them. */
  readonly isJoined?: boolean
}

export interface SourceMarks {
  /** The least recently used first. */
  tops: Top[]
  /** Where transactions can share a position, the ids of the latest, oldest first. */
  ids: string[]
  /** The position at which ids were last let go. */
  forgotten?: bigint
  assumed: Assumed[]
  /** The latest source time of anything applied. */
  time: number
}

/** The furthest row that was applied from one partition. `ids` are its transaction and those at the same position. */
export interface LastRow {
  readonly stream: string
  commit: bigint
  ids: string[]
  place: bigint
  order: number
  start: string
  time: number
  /** Whether its transaction was applied with no proof that it was whole. */
  isOpen: boolean
}

export interface PartitionMarks {
  readonly rows: LastRow[]
  /** The last END that had its turn, and its Kafka timestamp. */
  end?: Bound & { readonly timestamp: number | null }
}

/**
 * A stretch of the log whose transactions have had their turn with no proof that a topic's rows were all there: before
 * the table joined, or when only a timer said so. In it, a row is a repeat only if that very row is known to be applied.
 */
export interface Gap {
  /** What lies before it, and is proven. */
  from: Bound[]
  through: Bound[]
  /** Whether it goes on past `through`, over ENDs with no position, until a transaction has one again. */
  isEndless: boolean
  /** Fingerprints of the tables that it concerns, if not all. */
  tables: string[] | undefined
  /** If the topic has more partitions now, a key no longer leads to the same one. */
  readonly partitions: number
  /** Set while every doubt is whether one start of the source lived to write an END, the last at this Kafka timestamp.
   * If it did not, only that transaction's last rows can be missing. */
  writer: { readonly start: string; readonly timestamp: number } | undefined
  /** The latest rows that their partition's mark does not account for, as `identity.number.start`. */
  recent: string[]
  /** The highest positions among all of those rows, among their older half, and among those that were let go. */
  newest: LogPosition[]
  halfway: LogPosition[]
  forgotten: LogPosition[]
  /** Up to these positions, rows may have been applied by whoever read the topic before this connector. */
  inherited: LogPosition[]
  /** The furthest row that had been applied when the topic was left behind. */
  unordered: bigint
  isCatchingUp: boolean
}

export interface TopicMarks {
  gap?: Gap
  /** The position after the last event outside a transaction, and fingerprints of the latest. */
  events?: Bound
  truncated?: LogPosition
}

export const inStream = <Item extends { readonly stream: string }>(
  items: readonly Item[],
  stream: string,
): Item | undefined => (items[0]?.stream === stream ? items[0] : items.find((item) => item.stream === stream))

export const reaches = (positions: readonly LogPosition[], { stream, commit }: LogPosition): boolean =>
  positions.some((it) => it.stream === stream && it.commit >= commit)

/** The highest position in each stream. */
export function highest(all: readonly LogPosition[]): LogPosition[] {
  const result: LogPosition[] = []
  for (const { stream, commit } of all) {
    const known = inStream(result, stream)
    if (!known || known.commit < commit) result[known ? result.indexOf(known) : result.length] = { stream, commit }
  }
  return result
}

export function bounds(bound: Bound | undefined, { commit, id }: { commit: bigint; id: string }): boolean {
  return bound !== undefined && (commit < bound.commit || bound.ids.includes(id))
}
