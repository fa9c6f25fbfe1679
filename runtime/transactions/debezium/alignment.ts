import type { TopicPartition } from '../../../sdk/index.ts'
import type { Horizon } from '../buffers/horizon.ts'
import type { Head } from './head.ts'
import type { Lane } from './lane.ts'
import type { Lanes } from './lanes.ts'
import { waitToRead } from './wait.ts'
import type { Wait } from './wait.ts'

/**
 * A start in mid-stream: retention cut the topics, or another consumer's offsets were taken over. Each partition
 * then starts at a different transaction, and those in between lack rows that will never come. What is left of them
 * is applied, as the rest may be in the target already (G1). Nothing that began after the start is excused.
 */
export class Alignment {
  #isUnderWay: boolean
  readonly #lanes: Lanes
  readonly #horizon: Horizon<Lane>

  constructor(lanes: Lanes, horizon: Horizon<Lane>) {
    this.#lanes = lanes
    this.#horizon = horizon
    this.#isUnderWay = lanes.data.some((lane) => lane.isCut)
    if (this.#isUnderWay && lanes.markers.some((lane) => lane.alignUntil === undefined)) horizon.ask()
  }

  /** Whether rows may belong to transactions whose markers lie before the start. */
  get lacksMarkers(): boolean {
    return this.#isUnderWay && this.#lanes.markers.some((lane) => lane.isCut)
  }

  noteEnds(ends: ReadonlyMap<TopicPartition, bigint>): void {
    if (!this.#isUnderWay) return
    for (const lane of this.#lanes.markers) lane.alignUntil ??= ends.get(lane.origin)
  }

  /** Some of a transaction's rows have gone ahead of its END, so that END will not add up. */
  noteReleasedEarly(lanes: readonly Lane[]): void {
    for (const lane of lanes) lane.isCut = true
  }

  noteApplied(head: Head): void {
    if (!this.#isUnderWay) return
    const isAligned = this.#beganAfterStart(head)
    head.lane.isCut = false
    for (const { segment } of head.rows.strands) segment.lane.isCut = false
    if (!isAligned) return
    this.#isUnderWay = false
    for (const lane of this.#lanes.all) {
      lane.isCut = false
      lane.alignUntil = undefined
    }
  }

  /** Whether the rows that the head lacks of these tables lie before the start, or what it takes to know. */
  excuses(head: Head, tables: readonly string[]): Wait | boolean {
    if (!this.#isUnderWay || this.#beganAfterStart(head)) return false
    const candidates = tables.map((table) => this.#lanes.forTable(table))
    if (tables.length === 0 || !candidates.every((lanes) => lanes.some((lane) => startsAfterBegin(lane, head)))) {
      return false
    }
    if (head.lane.alignUntil === undefined) return { lanes: [], reason: 'the end offsets of the transaction topic' }
    const open = [...new Set(candidates.flat())].filter((lane) => lane !== head.lane && !lane.isAhead)
    const purpose = `to see what is left of transaction ${head.rows.id}, which began before the start`
    return waitToRead(this.#horizon.unproven(open, head.end, 'quiet'), purpose) ?? true
  }

  #beganAfterStart({ begins, end, lane }: Head): boolean {
    // Once a sole partition has shown an END, a BEGIN can only be missing because the stream has none.
    const begin = begins[0] ?? (lane.isCut || this.#lanes.markers.length > 1 ? undefined : end)
    const until = begin && this.#lanes.of(begin.origin).alignUntil
    return begin !== undefined && until !== undefined && begin.offset >= until
  }
}

/** A partition that has a transaction's BEGIN before any of its rows has lost none of them. */
function startsAfterBegin(lane: Lane, { begins, rows }: Head): boolean {
  const begin = begins.find(({ origin }) => origin === lane.origin)
  if (!lane.isCut || !begin) return lane.isCut
  return rows.strands.some(({ first }) => first.origin === lane.origin && first.offset < begin.offset)
}
