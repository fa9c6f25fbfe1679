import { lostEnd } from './backlog.ts'
import type { Front } from './backlog.ts'
import { compareCommits, compareToTransaction, hasPosition } from './commit-order.ts'
import { Completion, rowsSoFar } from './completion.ts'
import type { Rows } from './completion.ts'
import { ArrayUnit } from './draft.ts'
import type { Draft } from './draft.ts'
import { Gathering } from './gathering.ts'
import { Head } from './head.ts'
import type { Commit } from './history.ts'
import { KeyedOrder } from './keyed-order.ts'
import type { Event } from './lane.ts'
import type { LooseRecords } from './loose-records.ts'
import { NO_POSITION } from './mark.ts'
import type { Parts } from './parts.ts'
import { Predecessors } from './predecessors.ts'
import { nameRecord } from './resends.ts'
import { waitToRead } from './wait.ts'
import type { Wait } from './wait.ts'

/** What a step gives when it got somewhere, so that the next may be tried. */
const MOVED = 'moved'
type Outcome = Wait | typeof MOVED

/** Gives each transaction its turn, in commit order, and fits in what must come between them. */
export class Turns {
  readonly #parts: Parts
  readonly #loose: LooseRecords
  readonly #completion: Completion
  readonly #predecessors: Predecessors
  readonly #keyed: KeyedOrder | undefined
  #head: Head | undefined
  /** The END whose turn it is, if it stands behind later ones in its partition. */
  #hiddenEnd: Event | undefined

  constructor(parts: Parts, loose: LooseRecords) {
    this.#parts = parts
    this.#loose = loose
    this.#completion = new Completion(parts)
    this.#predecessors = new Predecessors(parts)
    this.#keyed = parts.layout.isKeyed ? new KeyedOrder(parts) : undefined
  }

  /** Adds to the draft until it is full or its turn is over, or until something has to be waited for. */
  fill(draft: Draft): Wait | undefined {
    const { backlog } = this.#parts
    backlog.fileNew()
    let outcome: Outcome = this.#loose.flowAll(draft) ?? MOVED
    while (outcome === MOVED && !draft.isFull && !draft.isTurnOver) {
      outcome = this.#step(draft)
      if (outcome === MOVED) continue
      // Resends that were dropped on the way may have been all that was in front of a loose record.
      const steps = draft.steps.length
      const solo = this.#loose.nextSolo()
      outcome =
        this.#loose.flowAll(draft) ?? (draft.steps.length > steps || this.#loose.nextSolo() !== solo ? MOVED : outcome)
    }
    this.#parts.markers.sweep((id) => id === this.#head?.rows.id || backlog.rowOf(id) !== undefined)
    return outcome === MOVED ? undefined : outcome
  }

  #step(draft: Draft): Outcome {
    const { backlog, history, snapshot, resends } = this.#parts
    const head = this.#nextHead()
    if (snapshot.isOpen) {
      const isStreaming = head !== undefined || this.#loose.nextSolo() !== undefined || backlog.earliest() !== undefined
      return snapshot.close(draft, isStreaming) ?? MOVED
    }
    if (!head) return this.#stepIdle(draft)

    const { rows } = head
    const bytes = rows.bytes
    const isGathered = backlog.gather(rows, bytes + draft.allowance)
    draft.allowance -= rows.bytes - bytes + head.end.size
    if (!isGathered) return MOVED

    const before = this.#stepBefore(head, draft)
    if (before) return before
    if (resends.isSkipped(rows.id) || (this.#keyed && !head.position)) return this.#passOver(head, draft)

    const verdict = this.#completion.judge(head, draft)
    if (verdict.is === 'waiting') return verdict.wait
    if (verdict.is === 'resent') this.#dropHead()
    if (verdict.is === 'resent' || verdict.is === 'undecided') return MOVED

    if (history.hasAppliedEnd(head.end)) return this.#finish(head, false, draft)

    const order = this.#keyed?.judge(head) ?? 'proven'
    if (typeof order !== 'string') return order
    const inside = this.#flowInside(rows, draft)
    if (inside) return inside
    if (this.#keyed) resends.refuseIfLate(head.end)
    if (verdict.is === 'remainder') this.#reportRemainder(rows, draft)
    this.#addUnit(rows, verdict.rows, head.end.mark.time, draft)
    return this.#finish(head, order === 'assumed', draft)
  }

  #nextHead(): Head | undefined {
    const { lanes } = this.#parts
    const head = this.#head
    const only = lanes.markers[0]
    if (head && !this.#keyed) return head
    const end = this.#keyed ? (this.#hiddenEnd ?? this.#keyed.nextEnd(head)) : only && this.#parts.markers.nextEnd(only)
    if (head && end?.origin === head.end.origin && end.offset === head.end.offset) {
      head.begins = this.#parts.markers.beginsOf(end.mark.id, head.begins)
      return head
    }
    this.#dropHead()
    if (end) this.#head = new Head(lanes.of(end.origin), end, this.#parts.markers.beginsOf(end.mark.id))
    return this.#head
  }

  #dropHead(): void {
    if (this.#head) this.#parts.backlog.restore(this.#head.rows)
    this.#head = undefined
  }

  /** Sees to whatever may lie between the last commit and the head. `undefined` once nothing does. */
  #stepBefore(head: Head, draft: Draft): Outcome | undefined {
    const { history } = this.#parts
    const { position } = head
    const solo = this.#loose.nextSolo()
    const dueSolo = solo && position && compareToTransaction(solo.mark, position) <= 0 ? solo : undefined
    if (dueSolo && history.leadsTo(dueSolo.mark)) return this.#loose.releaseSolo(draft, dueSolo) ?? MOVED

    const isChained = this.#predecessors.isChained(head)
    const wait = this.#predecessors.awaitAll(head, isChained)
    if (wait) return wait

    const orphan = isChained ? undefined : this.#predecessors.orphanBefore(head)
    if (dueSolo && (!orphan || compareCommits(dueSolo.mark, orphan.mark) <= 0)) {
      return this.#loose.releaseSolo(draft, dueSolo) ?? MOVED
    }
    return orphan && this.#stepOrphan(orphan, head, draft)
  }

  /** For the rows of a transaction that lies before the head and has no END. */
  #stepOrphan(orphan: Front, head: Head, draft: Draft): Outcome {
    const { alignment, resends, lanes } = this.#parts
    const { id } = orphan.mark
    const hasBegin = this.#parts.markers.beginsOf(id).length > 0
    if (!resends.isSkipped(id) && (!alignment.lacksMarkers || (hasBegin && !this.#keyed))) {
      if (!this.#keyed) throw lostEnd(orphan)
      // Its first END is passed over as a resend if its rows died with the source's producer. The second comes later.
      this.#hiddenEnd = hasPosition(head.end.mark) ? undefined : this.#parts.markers.findEnd(id)
      if (this.#hiddenEnd) return MOVED
      return { lanes: lanes.markers, reason: `the END of transaction ${id}, which comes before ${head.rows.id}` }
    }
    const wait = this.#predecessors.awaitRestOf(orphan, head)
    if (wait) return wait
    this.#dropHead()
    const rows = this.#releaseOrphan(id, draft)
    if (rows?.furthest) this.#commit({ mark: rows.furthest, time: rows.latestTime, isOrderAssumed: false }, draft)
    return MOVED
  }

  #releaseOrphan(id: string, draft: Draft): Gathering | undefined {
    const { backlog, resends } = this.#parts
    const rows = new Gathering(id, undefined)
    backlog.gather(rows, Infinity)
    draft.allowance -= rows.bytes
    if (this.#flowInside(rows, draft)) {
      backlog.restore(rows)
      draft.close()
      return undefined
    }
    if (resends.isSkipped(id)) {
      this.#reportSkipped(rows, draft)
    } else {
      this.#reportRemainder(rows, draft)
      this.#addUnit(rows, rowsSoFar(rows, [], undefined), 0, draft)
    }
    rows.letGo()
    return rows
  }

  /** With no END in sight. */
  #stepIdle(draft: Draft): Outcome {
    const { alignment, backlog, history, horizon, lanes, layout } = this.#parts
    const solo = this.#loose.nextSolo()
    const row = backlog.earliest()
    if (solo && (!row || compareCommits(solo.mark, row.mark) <= 0)) {
      const behind = history.leadsTo(solo.mark) ? [] : horizon.behind(lanes.data, solo, 'quiet')
      return (
        waitToRead(behind, `for what may come before ${nameRecord(solo)}`) ??
        this.#loose.releaseSolo(draft, solo) ??
        MOVED
      )
    }
    const topics = layout.isAssigned(layout.transactionTopic) ? [] : [layout.transactionTopic]
    if (!row) return { lanes: lanes.markers.length > 0 ? lanes.markers : lanes.data }
    const { id } = row.mark
    const wait = { lanes: lanes.markers, topics, reason: `the END of transaction ${id} in ${layout.transactionTopic}` }
    if (!alignment.lacksMarkers || this.#parts.markers.beginsOf(id).length > 0) return wait

    // Its markers are gone, and the source is idle. The watermark stays, in case more of it comes after all.
    const open = lanes.data.filter((lane) => !lane.segments.some(({ front }) => front && front.id !== id))
    const behind = horizon.unproven([...new Set([...open, ...lanes.markers])], row, 'quiet')
    if (behind.length > 0) return { ...wait, lanes: behind }
    const isFirst = draft.units.length === 0
    const rows = isFirst ? this.#releaseOrphan(id, draft) : undefined
    if (rows) alignment.noteReleasedEarly(rows.strands.map(({ segment }) => segment.lane))
    // Only the offsets remember this unit, so it must be the last of its release.
    draft.close()
    return MOVED
  }

  /** Leaves the head out: the operator said so, or it is an END in a keyed topic whose rows were all resends. */
  #passOver(head: Head, draft: Draft): Outcome {
    const order = this.#keyed?.judge(head) ?? 'proven'
    if (typeof order !== 'string') return order
    if (this.#parts.resends.isSkipped(head.rows.id)) this.#reportSkipped(head.rows, draft)
    return this.#finish(head, order === 'assumed', draft)
  }

  /** Loose records that lie among a transaction's rows go before it: its changes are the newer. */
  #flowInside(rows: Gathering, draft: Draft): Outcome | undefined {
    const { snapshot } = this.#parts
    if (this.#loose.isEmpty) return undefined
    for (const { segment, last } of rows.strands) {
      const wait = this.#loose.flow(draft, segment.lane, last.offset)
      if (wait) return wait
    }
    return draft.isFull || snapshot.isOpen ? MOVED : undefined
  }

  #addUnit({ id, count, bytes }: Gathering, rows: Rows, committedAt: number, draft: Draft): void {
    if (count === 0) return
    const transaction = { id, committedAt: committedAt > 0 ? committedAt : null }
    draft.add(typeof rows === 'function' ? { transaction, pieces: rows } : new ArrayUnit(transaction, rows), bytes)
  }

  #finish(head: Head, isOrderAssumed: boolean, draft: Draft): Outcome {
    const { alignment, history } = this.#parts
    const { end, rows, position } = head
    this.#head = this.#hiddenEnd = undefined
    this.#parts.markers.finish(head)
    rows.letGo()
    alignment.noteApplied(head)
    if (position && !history.hasAppliedEnd(end)) {
      const time = Math.max(end.mark.time, rows.latestTime)
      const address = this.#keyed || position === end.mark ? undefined : end
      // Naming no predecessor is a weak proof, so an earlier transaction that turns up must not pass for a resend.
      const claimsToBeFirst = this.#keyed !== undefined && history.isEmpty && rows.furthest?.commit === NO_POSITION
      this.#commit({ mark: position, time, isOrderAssumed: isOrderAssumed || claimsToBeFirst, end: address }, draft)
    }
    if (position && isOrderAssumed && rows.count > 0) {
      draft.report(
        'commit_order_assumed',
        `Transaction ${rows.id} was taken to be the next as other partitions stayed idle`,
      )
    }
    if (this.#loose.isEmpty) return MOVED
    for (const { segment } of rows.strands) this.#loose.flow(draft, segment.lane)
    return MOVED
  }

  #commit({ mark, time, isOrderAssumed, end }: Commit, draft: Draft): void {
    const step = { units: draft.units.length, mark, time, isOrderAssumed, end }
    this.#parts.history.record(step)
    draft.steps.push(step)
  }

  #reportRemainder({ id, count }: Gathering, draft: Draft): void {
    if (count === 0) {
      draft.report(
        'transactions_before_start',
        `Transaction ${id} lies before the offsets that the connector started at`,
      )
      return
    }
    draft.report(
      'rows_before_first_whole_transaction',
      `The connector started in mid-stream: of transaction ${id}, only the rows after its offsets are applied`,
      count,
    )
  }

  #reportSkipped({ id, count }: Gathering, draft: Draft): void {
    draft.report(
      'transactions_skipped',
      `Transaction ${id}, with ${count} rows here, was skipped as transaction.skip asks`,
    )
  }
}
