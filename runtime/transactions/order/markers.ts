// The BEGINs and ENDs of the transaction topic. In the separate and mixed layouts it has one partition, and that is
// all there is to the order: the next transaction is the one with the first END that has not had its turn.
import type { Batch } from '../batch.ts'
import { isWrittenBefore } from '../buffers/merge.ts'
import type { PartitionBuffer } from '../buffers/partition.ts'
import type { HighWaterMarks } from '../high-water/index.ts'
import { Kind, NOTHING, type Marked } from '../marks/mark.ts'
import { overtaken } from '../refusals.ts'
import { NO_POSITION } from '../sources/source.ts'
import type { Transaction } from '../transaction.ts'

function withMarker(known: readonly Marked[], marker: Marked): readonly Marked[] {
  if (known.some(({ origin, offset }) => origin === marker.origin && offset === marker.offset)) return known
  return [...known, marker].sort((a, b) => Number(isWrittenBefore(b, a)) - Number(isWrittenBefore(a, b)))
}

export class Markers {
  readonly #partitions: readonly PartitionBuffer[]
  readonly #marks: HighWaterMarks
  readonly #isNamed: (id: string) => boolean
  /** How far each partition has been searched for more markers of one transaction. */
  #search: { readonly transaction: Transaction; readonly reached: Map<PartitionBuffer, number> } | undefined

  /** @param isNamed Whether the operator has said what to do with a transaction. */
  constructor(partitions: readonly PartitionBuffer[], marks: HighWaterMarks, isNamed: (id: string) => boolean) {
    this.#partitions = partitions
    this.#marks = marks
    this.#isNamed = isNamed
  }

  /** Roughly how many transactions they stand for. */
  get transactions(): number {
    const held = this.#partitions.reduce((sum, it) => sum + it.markers.length - it.markers.cursor + it.begins.length, 0)
    return Math.ceil(held / 2)
  }

  add(partition: PartitionBuffer, marker: Marked): void {
    const { kind, commit } = marker.mark
    // Where only its id tells that an END is a repeat, the ids of those before it may have been forgotten.
    if (kind === Kind.end && commit === NO_POSITION && this.#marks.standingOfEnd(marker) === 'repeat') {
      partition.resentBefore = marker.offset
    }
    partition.markers.push(marker)
  }

  /** A partition's first END that has not had its turn. */
  nextEnd(partition: PartitionBuffer): Marked | undefined {
    const { markers } = partition
    for (let marker = markers.peek(); marker; marker = markers.peek()) {
      const { mark } = marker
      if (mark.kind === Kind.begin) {
        partition.begins.push(marker)
      } else {
        const standing = this.#marks.standingOfEnd(marker)
        if (standing === 'overtaken' && !this.#isNamed(mark.id)) throw overtaken(marker)
        if (standing === 'new' || (standing === 'overtaken' && !this.#marks.source.covers(mark))) return marker
        for (const other of this.#partitions) other.begins = other.begins.filter((it) => it.mark.id !== mark.id)
      }
      markers.cursor++
    }
    return undefined
  }

  /** Moves past a stretch that the source has sent again, if this END lies in one. What is new in it comes once more. */
  skipResend(partition: PartitionBuffer, end: Marked): boolean {
    const { markers, resentBefore } = partition
    if (end.offset >= resentBefore) return false
    while ((markers.frontOffset ?? resentBefore) < resentBefore) markers.cursor++
    return true
  }

  beginsOf(id: string, known: readonly Marked[] = NOTHING): readonly Marked[] {
    const [first] = this.#partitions
    if (first && this.#partitions.length === 1 && known.length === 0)
      return first.begins.filter((it) => it.mark.id === id)
    return this.#partitions.flatMap(({ begins }) => begins.filter((it) => it.mark.id === id)).reduce(withMarker, known)
  }

  /** A transaction, or the one named, that began before this one and has not ended. One partition can show that. */
  unendedBefore({ id: own, begins, end }: Transaction, id?: string): string | undefined {
    const [only] = this.#partitions
    if (!only || !end || this.#partitions.length > 1 || only.begins.every(({ mark }) => mark.id === own))
      return undefined
    const beganAt = (begins.findLast(({ offset }) => offset < end.offset) ?? end).offset
    const isOpen = ({ mark, offset }: Marked): boolean => offset < beganAt && mark.id !== own
    return only.begins.find((begin) => isOpen(begin) && (id === undefined || begin.mark.id === id))?.mark.id
  }

  /** Whether the markers written by a given time promise a transaction its END. Among several partitions no BEGIN does. */
  promisesEnd(id: string, writtenUntil: number): boolean {
    const promises = ({ mark }: Marked): boolean =>
      mark.id === id && (mark.kind === Kind.end || this.#partitions.length === 1)
    return this.#partitions.some(({ markers, begins }) => {
      for (let index = markers.cursor; index < markers.length; index++) {
        const marker = markers.at(index)
        if (promises(marker)) return true
        if ((marker.timestamp ?? Infinity) > writtenUntil) break
      }
      return begins.some(promises)
    })
  }

  /** Searches the held markers for those of later starts that sent the transaction. Returns whether it found any. */
  searchAhead(transaction: Transaction, batch: Batch): boolean {
    if (this.#search?.transaction !== transaction) this.#search = { transaction, reached: new Map() }
    const { reached } = this.#search
    const { id, stream, begins, ends } = transaction
    for (const partition of this.#partitions) {
      const { markers } = partition
      let index = Math.max(reached.get(partition) ?? 0, markers.cursor)
      for (; index < markers.length && !batch.isFull; index++) {
        const marker = markers.at(index)
        const { mark } = marker
        batch.allowance -= marker.size
        if (mark.id !== id) continue
        if (mark.kind === Kind.begin) transaction.begins = withMarker(transaction.begins, marker)
        else if (mark.commit === NO_POSITION || mark.stream === (stream ?? mark.stream)) {
          transaction.ends = withMarker(transaction.ends, marker)
        }
      }
      reached.set(partition, index)
    }
    return transaction.begins !== begins || transaction.ends !== ends
  }

  /** Moves past the transaction's first END. Whatever began before that is over. */
  finish(partition: PartitionBuffer, end: Marked): void {
    this.#search = undefined
    partition.markers.cursor++
    if (this.#partitions.length === 1) {
      partition.begins = []
      return
    }
    const isOpen = (begin: Marked): boolean => begin.mark.id !== end.mark.id && !isWrittenBefore(begin, end)
    for (const other of this.#partitions) if (other.begins.length > 0) other.begins = other.begins.filter(isOpen)
  }
}
