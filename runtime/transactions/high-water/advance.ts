// How the high-water marks move when a transaction has had its turn.
import type { Advance, Batch } from '../batch.ts'
import { isLaterThan, lastRowsOfOneStart, outlived, type RowRange } from '../buffers/partition.ts'
import { Kind, NOTHING, type Mark, type Marked } from '../marks/mark.ts'
import type { Parts } from '../parts.ts'
import type { Transaction } from '../transaction.ts'
import { MAX_RECENT_ROWS } from './identities.ts'
import type { Doubts, HighWaterMarks } from './index.ts'

function lastMarksOf({ segment, from, to }: RowRange): Mark[] {
  return [...segment.slices(Math.max(from, to - MAX_RECENT_ROWS), to)].flat().map(({ mark }) => mark)
}

/** For the usual transaction, whose one END has its position. One function serves them all. */
function advanceToEnd(marks: HighWaterMarks, landmarks: readonly Marked[]): void {
  let endsAt = landmarks.length - 1
  while ((landmarks[endsAt] as Marked).mark.kind !== Kind.end) endsAt--
  const end = landmarks[endsAt] as Marked
  const position = end.mark
  const leavesHole = !marks.skipsUnended(position)
  for (let at = endsAt + 1; at < landmarks.length; at++) marks.noteRow(landmarks[at] as Marked, false)
  marks.source.advance(position, position.time, false, leavesHole)
  marks.noteEnd(end, position)
}

/** The step reads no record but its landmarks when it is taken again, as the others may be gone by then. */
export function advancePast(
  transaction: Transaction,
  doubts: Doubts,
  isAssumed: boolean,
  now: HighWaterMarks,
): Advance {
  const { ranges, truncates, end } = transaction
  const position = transaction.position ?? end?.mark
  const time = Math.max(end?.mark.time ?? 0, transaction.latestTime)
  const isDoubted = (topic: string): boolean => doubts.length > 0 && doubts.some(([name]) => name === topic)
  const hasGap = ({ first: { origin, mark } }: RowRange): boolean =>
    isDoubted(origin.topic) ||
    (now.ofTopic(origin.topic).gap !== undefined && !now.keepsPartition(origin.topic, mark.hasKey))
  const inGaps = ranges.some(hasGap)
    ? ranges.filter(hasGap).map((range) => ({ range, rows: lastMarksOf(range) }))
    : NOTHING
  const isUsual = doubts.length + inGaps.length + truncates.length === 0 && !isAssumed && transaction.ends.length === 1
  if (isUsual && transaction.stream !== undefined && time === end?.mark.time) return advanceToEnd

  return (marks) => {
    if (!position) return
    const leavesHole = !marks.skipsUnended(position)
    for (const [topic, doubt] of doubts) marks.doubt(topic, position, doubt)
    for (const { last } of ranges) marks.noteRow(last, isDoubted(last.origin.topic))
    for (const { range, rows } of inGaps) {
      const { topic } = range.first.origin
      const needed = rows.filter((row) => marks.needsIdentity(topic, row, isDoubted(topic)))
      const isCut = range.to - range.from > rows.length && marks.needsIdentity(topic, rows[0] as Mark, isDoubted(topic))
      marks.noteIdentities(topic, needed, isCut ? rows[0] : undefined)
    }
    for (const truncate of truncates) marks.noteTruncate(truncate)
    if (!end) return
    marks.source.advance(position, time, isAssumed, leavesHole)
    marks.noteEnd(end, position)
  }
}

/** Narrows the gaps of the transaction's topics by what their partitions have shown since. */
export function settleGaps(transaction: Transaction, { layout, marks }: Parts, batch: Batch): void {
  for (const { first } of transaction.ranges) {
    const { topic } = first.origin
    const { gap } = marks.ofTopic(topic)
    const position = gap && transaction.position
    if (!gap || !position) continue
    const partitions = layout.ofTopic(topic)
    const { stream, commit, id } = position
    const isLifted = gap.writer !== undefined && outlived(partitions, gap.writer)
    const shown = isLifted ? NOTHING : lastRowsOfOneStart(partitions, stream)
    if (!shown) continue
    const reached = shown.reduce((low, row) => (row.commit < low ? row.commit : low), commit)
    const proven = { stream, commit: reached, ids: shown.every(isLaterThan(position)) ? [id] : [] }
    batch.step((applied) => applied.settle(topic, proven))
  }
}
