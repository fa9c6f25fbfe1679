// Waits for what assemble.ts asks for, and says what is missing (G7).
import { assemble, assemblePart, assembleQuickly, Proof, type Assembled, type Work } from './assemble.ts'
import type { Batch } from './batch.ts'
import type { Stamp } from './buffers/horizon.ts'
import {
  isLaterThan,
  lastRowsOfOneStart,
  notPast,
  outlived,
  type PartitionBuffer,
  type RowFacts,
} from './buffers/partition.ts'
import type { Doubt, Doubts } from './high-water/index.ts'
import { NOTHING, type Marked } from './marks/mark.ts'
import type { Parts } from './parts.ts'
import { cutShort, neverWhole, uncountable } from './refusals.ts'
import type { Transaction } from './transaction.ts'
import { listOf, namePartitions, waitToRead, type Wait } from './wait.ts'

/** How long a transaction waits for the partitions that are behind, before it looks in those that are ahead. */
const STALL_MS = 250
/** How long it waits for rows that no working source will send, in case this one does. */
const HOPELESS_MS = 30_000
/** A larger transaction is not walked again for every batch that arrives. */
const CHEAP_TO_WALK = 10_000
/** What even the smallest walk counts for in a batch. Otherwise a backlog of them would hold the main thread for seconds. */
const WALK_BYTES = 8 * 1024

export interface Ready extends Pick<Assembled, 'rows' | 'repeats'> {
  readonly doubts: Doubts
  /** Whether rows are known to be missing. */
  readonly isPart: boolean
}

/** More was found, or the batch has had its share of work: ask again. */
export const AGAIN = 'again'

interface Attempt {
  readonly transaction: Transaction
  /** How many of its records had arrived, and when the last did. */
  readonly size: number
  readonly changedAt: number
  whole?: Work<Assembled | string> | Assembled | string
  part?: Work<Assembled> | Assembled
}

const isWork = <Result>(work: Work<Result> | Result): work is Work<Result> =>
  typeof work === 'object' && work !== null && 'next' in work

/** Goes on with work for a while. Gives its result, or the work itself if there is more to do. */
function resume<Result>(work: Work<Result> | Result, batch: Batch): Work<Result> | Result {
  if (!isWork(work)) return work
  const step = work.next()
  if (!step.done) batch.close()
  return step.done ? step.value : work
}

export class Completion {
  readonly #parts: Parts
  #attempt: Attempt | undefined
  /** Tables that transactions do not wait for, and that have rows all the same. */
  readonly unlistedTables = new Set<string>()

  constructor(parts: Parts) {
    this.#parts = parts
  }

  /** Whether the transaction has waited in vain, so that its rows may be hidden behind those of one with no END. */
  hasStalled(transaction: Transaction, now: number): boolean {
    return this.#attempt?.transaction === transaction && now >= this.#attempt.changedAt + STALL_MS
  }

  /** Forgets the transaction, which may be large. */
  finish(): void {
    this.#attempt = undefined
  }

  judge(transaction: Transaction, end: Marked, batch: Batch): Ready | Wait | typeof AGAIN {
    const { forced, layout } = this.#parts
    const isForced = forced.has(transaction.id)
    let whole: Assembled | string | undefined = assembleQuickly(transaction, layout)
    if (!whole) {
      const attempt = this.#attemptAt(transaction, batch.now)
      const isWorthIt = transaction.count <= CHEAP_TO_WALK || this.hasStalled(transaction, batch.now)
      const mayBeWhole =
        transaction.ends.length > 1 || !transaction.shortfalls().some(({ table }) => layout.awaits(table))
      if (isWorthIt && mayBeWhole) {
        batch.allowance -= WALK_BYTES
        attempt.whole = resume(attempt.whole ?? assemble(transaction, layout), batch)
        if (isWork(attempt.whole)) return AGAIN
        whole = attempt.whole
      }
    }
    if (typeof whole !== 'object') return this.#judgeIncomplete(transaction, end, whole, batch)
    if (whole.undecided !== undefined && !isForced) throw uncountable(transaction.id, whole.undecided)
    const { rows, repeats, proof, lacking, cutCopy } = whole
    if (proof === Proof.counts && lacking.length === 0 && cutCopy === undefined)
      return { rows, repeats, doubts: NOTHING, isPart: false }

    const doubts = this.#prove(transaction, end, isForced ? (Math.min(proof, Proof.quiet) as Proof) : proof)
    if ('partitions' in doubts) {
      if (proof !== Proof.laterRows) return doubts
      return this.#parts.markers.searchAhead(transaction, batch) || batch.isFull ? AGAIN : doubts
    }
    if (cutCopy !== undefined && !isForced) throw cutShort(transaction.id, cutCopy)
    const more = this.#awaitUnlisted(transaction, end, lacking)
    return 'partitions' in more ? more : { rows, repeats, doubts: [...doubts, ...more], isPart: false }
  }

  /** What there is of a transaction that is applied whether or not it is whole. */
  part(transaction: Transaction, doubts: Doubts, batch: Batch): Ready | typeof AGAIN {
    const attempt = this.#attemptAt(transaction, batch.now)
    const part = (attempt.part = resume(attempt.part ?? assemblePart(transaction), batch))
    if (isWork(part)) return AGAIN
    const { rows, repeats, undecided } = part
    if (undecided !== undefined && !this.#parts.forced.has(transaction.id)) throw uncountable(transaction.id, undecided)
    return { rows, repeats, doubts, isPart: true }
  }

  /**
   * The partitions of these topics that may still get rows from before those that `isLater` accepts.
   *
   * @param end A record of the start in question, which has no such rows behind it in its own partition.
   */
  notPast(
    topics: Iterable<string>,
    stream: string,
    isLater: (row: RowFacts) => boolean,
    witness: Stamp,
    end?: Marked,
  ): PartitionBuffer[] {
    const { horizon, layout, marks } = this.#parts
    const open: PartitionBuffer[] = []
    for (const topic of topics) {
      const partitions = layout.ofTopic(topic)
      const behind = notPast(partitions, isLater)
      if (partitions.every(({ segments }) => segments.every(({ last }) => marks.keepsPartition(topic, last.hasKey)))) {
        open.push(...behind.filter(({ origin }) => origin !== end?.origin))
      } else if (!lastRowsOfOneStart(partitions, stream)?.every(isLater)) {
        // A row that one start never wrote can lie anywhere among those of the next.
        open.push(...(horizon.unproven(behind, witness, 'quiet').length > 0 ? behind : partitions))
      }
    }
    return open
  }

  #attemptAt(transaction: Transaction, now: number): Attempt {
    const size = transaction.count + transaction.begins.length + transaction.ends.length
    if (this.#attempt?.transaction === transaction && this.#attempt.size === size) return this.#attempt
    return (this.#attempt = { transaction, size, changedAt: now })
  }

  #prove(transaction: Transaction, end: Marked, proof: Proof): Doubts | Wait {
    const { horizon, layout } = this.#parts
    const { id, position, ranges, ends, begins } = transaction
    if (proof === Proof.counts) return NOTHING
    const lastEnd = ends.at(-1) ?? end
    const topics = new Set(ranges.map(({ first }) => first.origin.topic))
    const start = transaction.isOfOneStart && begins.length <= 1 ? ranges[0]?.segment.start : undefined
    const writer =
      start === undefined || lastEnd.timestamp === null ? undefined : { start, timestamp: lastEnd.timestamp }
    if (writer && [...topics].some((topic) => outlived(layout.ofTopic(topic), writer))) return NOTHING

    const open = this.notPast(topics, position?.stream ?? '', isLaterThan(position), lastEnd, end)
    // Where a transaction's id is its key, it lies in one partition.
    const isTogether =
      layout.isKeyed && [...begins, ...ranges.map(({ first }) => first)].every((it) => it.origin === end.origin)
    if (open.length > 0 && proof === Proof.laterRows && !isTogether) {
      const reason =
        `the rest of transaction ${id}, or a later row in ${namePartitions(open)}: the source restarted in it and ` +
        `began to count anew, so the rows from before may add up to its END by chance`
      return { partitions: [...open, ...layout.markers], reason }
    }
    const purpose = `to be sure that no restart of the source has cut transaction ${id}`
    const doubted = new Set(open.map(({ origin }) => origin.topic))
    return waitToRead(horizon.unproven(open, lastEnd, 'quiet'), purpose) ?? [...doubted].map((it) => [it, { writer }])
  }

  /** A table that is not waited for still goes with its transaction, as far as its rows are in Kafka by then. */
  #awaitUnlisted({ id, position }: Transaction, end: Marked, tables: readonly string[]): Doubts | Wait {
    const { horizon, layout } = this.#parts
    const doubts: [string, Doubt][] = []
    for (const table of layout.hasTableList ? tables : NOTHING) {
      const topics = layout.topicsFor(table)
      const isExpected = layout.topicOf(table) !== undefined || this.unlistedTables.has(table)
      const open = isExpected
        ? this.notPast(topics, position?.stream ?? '', isLaterThan(position), end, end)
        : topics.flatMap((topic) => layout.ofTopic(topic))
      const behind = isExpected ? horizon.unproven(open, end, 'quiet') : horizon.behind(open, end, 'fresh')
      const wait = waitToRead(behind, `for rows of ${table} in transaction ${id}`)
      if (wait) return wait
      for (const topic of topics) doubts.push([topic, { tables: [table] }])
    }
    return doubts
  }

  #judgeIncomplete(
    transaction: Transaction,
    end: Marked,
    flaw: string | undefined,
    batch: Batch,
  ): Ready | Wait | typeof AGAIN {
    const { forced, horizon, layout, markers, marks, midStream } = this.#parts
    const { id, position } = transaction
    const shortfalls = transaction.shortfalls().filter(({ table }) => layout.awaits(table))
    const missing = shortfalls.map(({ table }) => table)
    const named = new Set([...end.mark.tables, ...transaction.ranges.map(({ first }) => first.mark.table)])
    const tables = missing.length > 0 ? missing : [...named].filter((table) => layout.awaits(table))
    const inSight = missing.length > 0 ? NOTHING : transaction.ranges.map(({ first }) => first.origin.topic)
    const topics = [...new Set([...tables.flatMap((table) => layout.topicsFor(table)), ...inSight])]
    const candidates = topics.flatMap((topic) => layout.ofTopic(topic))

    const excuse = forced.has(id)
      ? (waitToRead(horizon.unproven(candidates, end, 'fresh'), `for the rows of transaction ${id}`) ?? true)
      : midStream.excuses(transaction, end, tables, missing.length > 0)
    if (excuse === true) {
      const all = [...new Set([...topics, ...end.mark.tables.flatMap((table) => layout.topicsFor(table))])]
      const isInherited = (topic: string): boolean => layout.ofTopic(topic).some(({ isCut }) => isCut)
      return this.part(
        transaction,
        all.map((topic) => [topic, { isInherited: isInherited(topic) }]),
        batch,
      )
    }
    if (excuse) return excuse

    const { changedAt } = this.#attemptAt(transaction, batch.now)
    const hasStalled = this.hasStalled(transaction, batch.now)
    if (hasStalled && (markers.searchAhead(transaction, batch) || batch.isFull)) return AGAIN

    const counts = shortfalls.map(({ table, seen, expected }) => `${expected - seen} of ${expected} in ${table}`)
    const absent = missing
      .flatMap((table) => layout.topicOf(table) ?? [])
      .filter((it) => layout.ofTopic(it).length === 0)
    const unread = missing.filter(
      (table) => layout.topicOf(table) === undefined && layout.topicsFor(table).length === 0,
    )
    const unended = markers.unendedBefore(transaction)
    const what =
      (counts.length > 0 ? `rows are missing, ${listOf(counts)}` : (flaw ?? 'its rows do not match its END')) +
      (absent.length > 0 ? `; no topic ${listOf(absent)} has been found` : '') +
      (unread.length > 0 ? `; the connector reads no topic that can have ${listOf(unread)}` : '') +
      (unended === undefined ? '' : `; transaction ${unended} began before it and has no END`)
    const reason = `the rest of transaction ${id}: ${what}`
    // Resent rows can lie behind any number of later ones. That is rare, so partitions that are ahead are read last.
    if (!hasStalled) {
      return {
        partitions: candidates.filter((it) => !it.isAhead),
        reason,
        topics: absent,
        wakeAt: changedAt + STALL_MS,
      }
    }
    const wait = { partitions: [...new Set([...candidates, ...layout.markers])], reason, topics: absent }
    if (absent.length + unread.length > 0 || candidates.length === 0) return wait
    const hasHoles = candidates.some(({ hasHole }) => hasHole)
    const isLater = position ? isLaterThan(position) : (row: RowFacts) => row.id !== id && marks.source.isBehind(row)
    const stream = (position ?? candidates[0]?.segments.at(-1))?.stream ?? ''
    const hasMovedOn = this.notPast(topics, stream, isLater, end, end).length === 0
    if (!hasHoles && !hasMovedOn) return wait
    if (batch.now < changedAt + HOPELESS_MS) return { ...wait, wakeAt: changedAt + HOPELESS_MS }
    if (horizon.unproven(wait.partitions, end, 'fresh').length > 0) return wait
    throw neverWhole(id, what, hasHoles)
  }
}
