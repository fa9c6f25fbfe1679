import type { TopicPartition } from '../../../sdk/index.ts'
import type { Horizon } from '../buffers/horizon.ts'
import type { PartitionBuffer } from '../buffers/partition.ts'
import type { HighWaterMarks } from '../high-water/index.ts'
import type { Marked } from '../marks/mark.ts'
import type { Transaction } from '../transaction.ts'
import { waitToRead, type Wait } from '../wait.ts'
import type { Layout } from './layout.ts'

/**
 * A start in mid-stream: retention cut the topics, or they were read up to here without transactions. Each partition
 * then starts at a different transaction, and those in between lack rows that will never come. What is left of them
 * is applied, as the rest may be in the target already (G1). Nothing that began after the start is excused.
 */
export class MidStream {
  #isUnderWay: boolean
  readonly #layout: Layout
  readonly #horizon: Horizon<PartitionBuffer>
  readonly #marks: HighWaterMarks

  constructor(layout: Layout, horizon: Horizon<PartitionBuffer>, marks: HighWaterMarks) {
    this.#layout = layout
    this.#horizon = horizon
    this.#marks = marks
    this.#isUnderWay = layout.data.some((partition) => partition.isCut)
    if (this.#isUnderWay && layout.markers.some((partition) => partition.alignUntil === undefined)) horizon.ask()
  }

  /** Whether rows may belong to transactions whose markers lie before the start. */
  get lacksMarkers(): boolean {
    return this.#isUnderWay && this.#layout.markers.some((partition) => partition.isCut)
  }

  noteEnds(ends: ReadonlyMap<TopicPartition, bigint>): void {
    if (!this.#isUnderWay) return
    for (const partition of this.#layout.markers) partition.alignUntil ??= ends.get(partition.origin)
  }

  noteApplied(transaction: Transaction, end: Marked): void {
    if (!this.#isUnderWay) return
    const isAligned = this.#beganAfterStart(transaction, end)
    this.#layout.of(end.origin).isCut = false
    for (const { segment } of transaction.ranges) segment.partition.isCut = false
    // In a keyed topic, a later transaction may have been written, and read, before this one began.
    if (!isAligned || (this.#layout.isKeyed && this.#layout.all.some(({ isCut, isAhead }) => isCut && isAhead))) return
    this.#isUnderWay = false
    for (const partition of this.#layout.all) {
      partition.isCut = false
      partition.alignUntil = undefined
    }
  }

  /**
   * Whether the rows that a transaction lacks of these tables lie before the start, or what it takes to know.
   * @param lacksEach Whether it is known to lack rows of each, and not just of one of them.
   */
  excuses(transaction: Transaction, end: Marked, tables: readonly string[], lacksEach: boolean): Wait | boolean {
    const layout = this.#layout
    const { id, position } = transaction
    const mayBeCut = this.#isUnderWay && !this.#beganAfterStart(transaction, end)
    const isExcused = (partition: PartitionBuffer): boolean =>
      (mayBeCut && startsAfterBegin(partition, transaction)) || this.#marks.wentAhead(partition.origin, id, position)
    const candidates = tables.map((table) => layout.topicsFor(table).flatMap((topic) => layout.ofTopic(topic)))
    const excused = candidates.filter((partitions) => partitions.some(isExcused))
    if (excused.length === 0 || (lacksEach && excused.length < tables.length)) return false
    if (mayBeCut && layout.of(end.origin).alignUntil === undefined) {
      return { partitions: [], reason: 'the end offsets of the transaction topic' }
    }
    const open = [...new Set(candidates.flat())].filter(({ origin, isAhead }) => origin !== end.origin && !isAhead)
    const purpose = `to see what is left of transaction ${id}, which began before the start`
    return waitToRead(this.#horizon.unproven(open, end, 'quiet'), purpose) ?? true
  }

  #beganAfterStart({ begins }: Transaction, end: Marked): boolean {
    const layout = this.#layout
    // Once a sole partition has shown an END, a BEGIN can only be missing because the stream has none.
    const begin = begins[0] ?? (layout.of(end.origin).isCut || layout.isKeyed ? undefined : end)
    const until = begin && layout.of(begin.origin).alignUntil
    return begin !== undefined && until !== undefined && begin.offset >= until
  }
}

/** A partition that has a transaction's BEGIN before any of its rows has lost none of them. */
function startsAfterBegin(partition: PartitionBuffer, { begins, ranges }: Transaction): boolean {
  const begin = begins.find(({ origin }) => origin === partition.origin)
  if (!partition.isCut || !begin) return partition.isCut
  return ranges.some(({ first }) => first.origin === partition.origin && first.offset < begin.offset)
}
