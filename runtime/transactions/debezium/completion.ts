import type { Draft } from './draft.ts'
import type { Gathering } from './gathering.ts'
import type { Head } from './head.ts'
import type { Event } from './lane.ts'
import type { Parts } from './parts.ts'
import { asOneRun, runsOf } from './runs.ts'
import { piecesOf, stitch } from './stitching.ts'
import type { Stitched, Work } from './stitching.ts'
import { listOf } from './wait.ts'
import type { Wait } from './wait.ts'
import { findWhole } from './wholeness.ts'

/** How long a transaction waits for the partitions that are behind, before it looks in those that are ahead. */
const STALL_MS = 250

/** A larger transaction is not searched again for every batch that arrives. */
const CHEAP_TO_SEARCH = 10_000

/** A transaction's rows in order: an array, or a walk over pieces that may be on disk. */
export type Rows = readonly Event[] | (() => Iterable<readonly Event[]>)

export type Verdict =
  | { readonly is: 'whole' | 'remainder'; readonly rows: Rows }
  | { readonly is: 'waiting'; readonly wait: Wait }
  /** More of the head was found, or time ran out: ask again. */
  | { readonly is: 'undecided' }
  | { readonly is: 'resent' }

const UNDECIDED: Verdict = { is: 'undecided' }

function walk(parts: Stitched): Rows {
  return () => piecesOf(parts)
}

function finish<Result>(work: Work<Result>): Result {
  for (;;) {
    const step = work.next()
    if (step.done) return step.value
  }
}

/** Whatever has arrived of a transaction, each row once, whether or not that is all of it. */
export function rowsSoFar(rows: Gathering, begins: readonly Event[], end: Event | undefined): Rows {
  const sorted = rows.isTangled || begins.length > 1 ? undefined : rows.sortedRows()
  if (sorted) return sorted
  const single = rows.isTangled ? undefined : asOneRun(rows.strands)
  const runs = single ? [single] : runsOf(rows.strands, begins, end ? [end] : [])
  return walk(finish(stitch(runs, { hasKeyChange: rows.hasKeyChange, trustsPlaces: false })))
}

/** Decides whether the head is whole (G4), and says what is missing if not (G7). */
export class Completion {
  readonly #parts: Parts

  constructor(parts: Parts) {
    this.#parts = parts
  }

  judge(head: Head, draft: Draft): Verdict {
    const { layout, markers } = this.#parts
    if (layout.isKeyed && head.rows.isTangled) {
      // A second BEGIN may lie behind the ENDs of another partition.
      markers.searchAhead(head, draft, head.lastEnd.timestamp ?? Infinity)
      if (draft.isFull) return UNDECIDED
    }
    const { rows, begins, ends } = head
    const addsUp = rows.addsUp(layout)
    if (addsUp && begins.length <= 1) {
      const sorted = rows.sortedRows()
      if (sorted) return { is: 'whole', rows: sorted }
      if (rows.isOfOneRun) return { is: 'whole', rows: rowsSoFar(rows, begins, head.end) }
    }

    const stalledAt = head.changedAt(draft.now) + STALL_MS
    const isStalled = draft.now >= stalledAt
    const mayBeWhole = ends.length > 1 || rows.shortfalls(layout).length === 0
    if (mayBeWhole && (addsUp || isStalled || rows.count <= CHEAP_TO_SEARCH)) {
      const outcome = this.#search(head)
      if (outcome === undefined) draft.close()
      if (outcome === undefined) return UNDECIDED
      if (typeof outcome !== 'string') return { is: 'whole', rows: walk(outcome) }
    }
    return this.#judgeIncomplete(head, draft, isStalled ? undefined : stalledAt)
  }

  #search(head: Head): Stitched | string | undefined {
    const { rows, begins, ends } = head
    const { layout } = this.#parts
    const attempts = { strands: rows.strands, begins, ends, hasKeyChange: rows.hasKeyChange }
    head.judgement ??= findWhole(attempts, (table) => layout.awaits(table))
    if (typeof head.judgement === 'string' || !('next' in head.judgement)) return head.judgement
    const step = head.judgement.next()
    if (!step.done) return undefined
    return (head.judgement = step.value)
  }

  #judgeIncomplete(head: Head, draft: Draft, stallsAt: number | undefined): Verdict {
    const { alignment, lanes, layout, markers } = this.#parts
    const shortfalls = head.rows.shortfalls(layout)
    const missing = shortfalls.map(({ table }) => table)
    const tables = missing.length > 0 ? missing : head.end.mark.tables.filter((table) => layout.awaits(table))

    const excuse = alignment.excuses(head, tables)
    if (excuse === true) return { is: 'remainder', rows: rowsSoFar(head.rows, head.begins, head.end) }
    if (excuse) return { is: 'waiting', wait: excuse }

    if (stallsAt === undefined) {
      const { begins, ends, hasStalled } = head
      head.hasStalled = true
      if (markers.searchAhead(head, draft) === 'resent') return { is: 'resent' }
      if (!hasStalled || head.begins !== begins || head.ends !== ends || draft.isFull) return UNDECIDED
    }

    // Resent rows can lie behind any number of later ones. That is rare, so partitions that are ahead are read last.
    const candidates = [...new Set(tables.flatMap((table) => lanes.forTable(table)))]
    const counts = shortfalls.map(({ table, seen, expected }) => `${expected - seen} of ${expected} in ${table}`)
    const flaw = typeof head.judgement === 'string' ? head.judgement : 'its rows do not match its END'
    const topics = missing.flatMap((table) => layout.topicOf(table) ?? []).filter((it) => !layout.isAssigned(it))
    const unended = markers.unendedBefore(head)
    const reason =
      `the rest of transaction ${head.rows.id}: ${counts.length > 0 ? `rows are missing, ${listOf(counts)}` : flaw}` +
      (topics.length > 0 ? `; no topic ${listOf(topics)} has been found` : '') +
      (unended === undefined ? '' : `; transaction ${unended} began before it and has no END`)
    const wait =
      stallsAt === undefined
        ? { lanes: [...new Set([...candidates, ...lanes.markers])], reason, topics }
        : { lanes: candidates.filter((lane) => !lane.isAhead), reason, topics, wakeAt: stallsAt }
    return { is: 'waiting', wait }
  }
}
