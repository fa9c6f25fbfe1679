import type { Batch } from './batch.ts'
import type { Stamp } from './buffers/horizon.ts'
import { isLaterThan, mayRestartBetween, notPast, type Front, type RowFacts } from './buffers/partition.ts'
import { AGAIN, Completion, type Ready } from './completion.ts'
import { advancePast, settleGaps } from './high-water/advance.ts'
import type { Doubts } from './high-water/index.ts'
import { comparePositions, NOTHING, type Mark, type Marked } from './marks/mark.ts'
import { KeyedOrder, placeOf } from './order/keyed.ts'
import type { Outside } from './outside.ts'
import type { Parts } from './parts.ts'
import { lostEnd, overtaken, undecidable } from './refusals.ts'
import { Transaction } from './transaction.ts'
import { nameRecord, waitToRead, type Wait } from './wait.ts'

/** `AGAIN` when a step got somewhere, so that the next may be tried. */
type Outcome = Wait | typeof AGAIN

const NO_ROWS: Ready = { rows: NOTHING, repeats: undefined, doubts: NOTHING, isPart: false }

const isBefore = (event: Mark, position: Mark): boolean =>
  (comparePositions(event, position) ?? event.time - position.time) <= 0

/** Gives each transaction its turn, in commit order, and fits in what must come between them. */
export class Turns {
  readonly completion: Completion
  /** The topics that are behind the transactions which have had their turn. */
  catchingUp: readonly string[]
  readonly #parts: Parts
  readonly #outside: Outside
  readonly #keyed: KeyedOrder | undefined
  /** The transaction of the next END, and one that is being applied without its END. */
  #head: Transaction | undefined
  #unended: Transaction | undefined
  readonly #reportedSkips = new Set<string>()
  #leftBehind: readonly string[] = NOTHING
  #isCleared: ((witness: Stamp) => boolean) | undefined

  constructor(parts: Parts, outside: Outside) {
    const { layout, marks } = parts
    this.#parts = parts
    this.#outside = outside
    this.completion = new Completion(parts)
    this.#keyed = layout.isKeyed ? new KeyedOrder(parts) : undefined
    this.catchingUp = layout.rowTopics.filter((topic) => marks.ofTopic(topic).gap?.isCatchingUp)
  }

  /** Takes effect with the next step, since marks move only within a batch. */
  catchUp(topics: readonly string[]): void {
    this.#leftBehind = topics
  }

  /** Once for each transaction, at its first row or at its END. */
  reportSkip(id: string, batch: Batch): void {
    if (this.#reportedSkips.has(id)) return
    this.#reportedSkips.add(id)
    batch.report('transactions_skipped', `Transaction ${id} was skipped, as transaction.skip asks`)
  }

  /** Adds to the batch until it is full or its turn is over, or until something has to be waited for. */
  fill(batch: Batch): Wait | undefined {
    const outside = this.#outside
    for (const topic of this.#leftBehind) {
      batch.step((marks) => marks.leaveBehind(topic, true))
      this.catchingUp = [...new Set([...this.catchingUp, topic])]
    }
    this.#leftBehind = NOTHING
    this.#parts.backlog.fileNew()
    let outcome: Outcome = outside.flowAll(batch) ?? AGAIN
    while (outcome === AGAIN && !batch.isFull && !batch.isTurnOver) {
      outcome = this.#step(batch)
      if (outcome === AGAIN) continue
      // Repeats that were dropped on the way may have been all that was in front of a record.
      const [steps, event] = [batch.steps.length, outside.nextEvent()]
      outcome =
        outside.flowAll(batch) ?? (batch.steps.length > steps || outside.nextEvent() !== event ? AGAIN : outcome)
    }
    return outcome === AGAIN ? undefined : outcome
  }

  #step(batch: Batch): Outcome {
    const { backlog, layout, midStream, snapshot } = this.#parts
    if (backlog.refusal) throw backlog.refusal
    const head = this.#nextHead()
    if (snapshot.isOpen) {
      const next = head ?? this.#outside.nextEvent() ?? backlog.earliest()
      return snapshot.close(batch, next !== undefined || this.#outside.isBehindSnapshot) ?? AGAIN
    }
    if (layout.transactionTopic === null) return { partitions: [] }
    if (head && !this.#unended && !this.#gather(head, batch)) return AGAIN
    const isBehind = this.#unended ?? (backlog.hasLateRows || this.catchingUp.length > 0 || midStream.lacksMarkers)
    const outcome = isBehind ? this.#stepBehind(head, batch) : undefined
    if (outcome) return outcome
    // Rows that were set aside for a transaction with no END may have hidden some of the head's.
    if (head && isBehind && !this.#gather(head, batch)) return AGAIN
    return head?.end ? this.#stepHead(head, head.end, batch) : this.#stepIdle(batch)
  }

  #nextHead(): Transaction | undefined {
    const { backlog, layout, markers } = this.#parts
    const head = this.#head
    const [only] = layout.markers
    if (head && !this.#keyed) return head
    const end = this.#keyed ? this.#keyed.nextEnd(head) : only && markers.nextEnd(only)
    if (head && end?.origin === head.end?.origin && end?.offset === head.end?.offset) {
      head.begins = markers.beginsOf(head.id, head.begins)
      return head
    }
    if (head ?? end) this.#dropUnended()
    if (head) backlog.restore(head)
    this.#head = end && new Transaction(end.mark, end)
    if (this.#head) this.#head.begins = markers.beginsOf(this.#head.id)
    return this.#head
  }

  #dropUnended(): void {
    if (this.#unended) this.#parts.backlog.restore(this.#unended)
    this.#unended = undefined
  }

  /** Returns whether it has all of its rows that have arrived. */
  #gather(transaction: Transaction, batch: Batch): boolean {
    const { backlog } = this.#parts
    const { bytes } = transaction
    const isGathered = backlog.gather(transaction, bytes + batch.allowance)
    batch.allowance -= transaction.bytes - bytes + (transaction.end?.size ?? 0)
    return isGathered && !backlog.refusal
  }

  #stepHead(head: Transaction, end: Marked, batch: Batch): Outcome {
    const { forced, layout, markers, marks, midStream, skipped } = this.#parts
    const partition = layout.of(end.origin)
    const { id, position } = head
    if (!position && markers.skipResend(partition, end)) {
      this.#head = undefined
      return AGAIN
    }
    if (skipped.has(id)) this.reportSkip(id, batch)
    const ready = skipped.has(id) ? NO_ROWS : this.completion.judge(head, end, batch)
    if (ready === AGAIN) return AGAIN
    if ('partitions' in ready) {
      return (this.completion.hasStalled(head, batch.now) ? this.#stepLost(head, end, batch) : undefined) ?? ready
    }

    const event = this.#outside.nextEvent()
    const due = event && position && isBefore(event.mark, position) ? event : undefined
    if (due && marks.source.leadsTo(due.mark)) return this.#outside.releaseEvent(batch, due) ?? AGAIN
    const mayFollowLost =
      this.#keyed !== undefined || head.begins.length === 0 || markers.unendedBefore(head) !== undefined
    const before = this.#awaitEarlier(head, end) ?? (mayFollowLost ? this.#stepLost(head, end, batch) : undefined)
    if (before) return before
    if (due) return this.#outside.releaseEvent(batch, due) ?? AGAIN
    const order = this.#keyed?.judge(head, end) ?? 'proven'
    if (typeof order !== 'string') return order

    const lastEnd = marks.of(end.origin).end
    if (position && marks.source.mayHaveForgotten(position) && lastEnd && mayRestartBetween(lastEnd, end)) {
      const why = 'more transactions share its position than a checkpoint can name, and the source may have restarted'
      if (!forced.has(id)) throw undecidable(end, why)
    }
    // The transactions before the first END may have had rows in any topic.
    const everywhere = midStream.lacksMarkers ? layout.rowTopics.map((topic) => [topic, {}] as const) : NOTHING
    // Naming no predecessor is a weak proof, so an earlier transaction that turns up must not pass for a repeat.
    const isAssumed =
      order === 'assumed' || (this.#keyed !== undefined && marks.source.isEmpty && head.lastRow?.previous === 0n)
    const inside = this.#apply(head, ready, everywhere, isAssumed, batch)
    if (inside) return inside
    this.#head = undefined
    midStream.noteApplied(head, end)
    markers.finish(partition, end)
    this.#report(head, ready, order === 'assumed', batch)
    return AGAIN
  }

  /** Waits until every partition has been read as far as the transaction calls for. */
  #awaitEarlier(head: Transaction, end: Marked): Wait | undefined {
    const { horizon, layout, markers, marks, midStream } = this.#parts
    const [lastEnd, { newest }] = [head.ends[head.ends.length - 1] ?? end, head]
    // A later start may have written the rows, and what it sent before them.
    const witness = newest && (newest.timestamp ?? 0) > (lastEnd.timestamp ?? Infinity) ? newest : lastEnd
    const purpose = (): string => `for what may come before transaction ${head.id}`
    if (head.begins.length > 1) {
      // No count reveals the rows from before a renumbering, and clocks cannot be trusted across a restart.
      const open = notPast(layout.data, isLaterThan(head.position)).filter(({ origin }) => origin !== end.origin)
      const wait = waitToRead(horizon.unproven(open, witness, 'fresh'), purpose())
      if (wait) return wait
    }
    const row = head.lastRow
    const { source } = end.mark
    const isLinked = marks.source.leadsTo(row ?? end.mark) || (!row && !source.isNumbered && !source.renumbersSilently)
    const isAlone = !this.#keyed && !midStream.lacksMarkers && markers.unendedBefore(head) === undefined
    // A truncate must find the rows of a snapshot that came before it. With no BEGINs, a restart may not show.
    if (isLinked && isAlone && head.begins.length > 0 && !marks.source.isEmpty && head.truncates.length === 0)
      return undefined
    const patience = marks.source.skipsTo(end.mark) ? 'quiet' : 'fresh'
    if (patience === 'fresh' && this.#isCleared?.(witness)) return undefined
    const behind = horizon.behind(layout.data, witness, patience)
    if (behind.length === 0 && patience === 'fresh') this.#isCleared = horizon.shortcut(layout.data, witness.origin)
    return behind.length === 0 ? undefined : waitToRead(behind, purpose())
  }

  /** For rows that lie before the transaction's, although no END has announced them. */
  #stepLost(head: Transaction, end: Marked, batch: Batch): Outcome | undefined {
    const { backlog, forced, layout, markers } = this.#parts
    const position = head.position ?? placeOf(end.mark, this.#parts)
    if (!position) return undefined
    const lost = backlog.earliest(({ mark, timestamp }) => {
      const isUnended = markers.unendedBefore(head, mark.id) !== undefined
      const order = comparePositions(mark, position)
      if (order === undefined || mark.id === head.id) return false
      if (mark.source.isTimed) return isUnended && order <= 0
      if (mark.source.isNumbered) return isUnended || (order < 0 && (timestamp ?? 0) < (end.timestamp ?? 0))
      return order < 0 || (order === 0 && (isUnended || !mark.source.hasTies))
    })
    if (!lost) return undefined
    if (forced.has(lost.mark.id)) return this.#stepUnended(lost, layout.rowTopics, batch)
    if (!this.#keyed) throw lostEnd(lost)
    return {
      partitions: layout.markers,
      reason: `the END of transaction ${lost.mark.id}, which comes before ${head.id}`,
    }
  }

  /** With no END in sight. */
  #stepIdle(batch: Batch): Outcome {
    const { backlog, horizon, layout, marks } = this.#parts
    const event = this.#outside.nextEvent()
    const row = backlog.earliest()
    if (event && (!row || isBefore(event.mark, row.mark))) {
      const behind = marks.source.leadsTo(event.mark) ? [] : horizon.behind(layout.data, event, 'quiet')
      const wait = waitToRead(behind, `for what may come before ${nameRecord(event)}`)
      return wait ?? this.#outside.releaseEvent(batch, event) ?? AGAIN
    }
    if (!row) return { partitions: layout.markers.length > 0 ? layout.markers : layout.data }
    const topic = layout.transactionTopic ?? ''
    const reason = `the END of transaction ${row.mark.id} in ${topic}`
    return { partitions: layout.markers, topics: layout.markers.length > 0 ? [] : [topic], reason }
  }

  /**
   * Sees to the rows whose END has gone by, or lies before the start: those of a table that joined later, and late ones.
   * `undefined` once there are none.
   */
  #stepBehind(head: Transaction | undefined, batch: Batch): Outcome | undefined {
    const { backlog, horizon, layout, markers, marks, midStream } = this.#parts
    const topics = midStream.lacksMarkers ? layout.rowTopics : this.catchingUp
    const last = this.#unended?.lastRow
    // Earlier rows may have arrived since, or its BEGIN.
    const isEarlier = ({ mark }: Front): boolean =>
      mark.id !== last?.id && (comparePositions(mark, last ?? mark) ?? 0) < 0
    if (
      last &&
      (backlog.earliest(isEarlier) ?? backlog.tiedBefore(last) ?? (!head && markers.promisesEnd(last.id, Infinity)))
    )
      this.#dropUnended()
    const position = head?.end && (head.position ?? placeOf(head.end.mark, this.#parts))
    const lacksEnd = ({ mark, origin, timestamp }: Front): boolean => {
      if (!topics.includes(origin.topic) || mark.id === head?.id) return false
      if (!head?.end) return !markers.promisesEnd(mark.id, Infinity)
      const order = position && comparePositions(mark, position)
      if (order !== undefined && (order !== 0 || !mark.source.hasTies)) return order <= 0
      const endedAt = head.end.timestamp ?? 0
      return (timestamp ?? 0) <= endedAt && !markers.promisesEnd(mark.id, endedAt)
    }
    const isDue = (front: Front, isLate: boolean): boolean =>
      (isLate || lacksEnd(front)) && !backlog.tiedBefore(front.mark)
    const first = this.#unended?.ranges[0]?.first ?? backlog.earliest(isDue)
    const event = this.#outside.nextEvent()
    if (event && (first ? isBefore(event.mark, first.mark) : marks.source.isPast(event.mark))) {
      const open = this.completion.notPast(topics, event.mark.stream, isLaterThan(event.mark), event)
      const wait = waitToRead(horizon.unproven(open, event, 'quiet'), `for what may come before ${nameRecord(event)}`)
      return wait ?? this.#outside.releaseEvent(batch, event) ?? AGAIN
    }
    if (first) {
      // An END that is only on its way must be given the time to arrive.
      const isEarly = !head && !marks.source.covers(first.mark)
      const wait =
        isEarly &&
        waitToRead(horizon.unproven(layout.markers, first, 'quiet'), `for the END of transaction ${first.mark.id}`)
      return wait || this.#stepUnended(first, topics, batch)
    }
    if (topics.length === 0 || (!head && this.catchingUp.length === 0)) return undefined

    const isLater = (row: RowFacts): boolean => row.id === head?.id || isLaterThan(position)(row)
    const [any] = layout.all
    const witness = head?.end ?? (any && { origin: any.origin, offset: -1n, timestamp: null })
    const open = witness ? this.completion.notPast(topics, position?.stream ?? '', isLater, witness, head?.end) : []
    const wait = witness && waitToRead(horizon.unproven(open, witness, 'quiet'), 'for rows whose END has gone by')
    if (wait) return { ...wait, partitions: head ? wait.partitions : [...wait.partitions, ...layout.markers] }
    const level = this.catchingUp
    this.catchingUp = NOTHING
    if (level.length > 0) batch.step((applied) => level.forEach((topic) => applied.noteLevel(topic)))
    return undefined
  }

  /** Applies the rows of one transaction without its END, once these topics can have no earlier ones. */
  #stepUnended(first: Front, topics: readonly string[], batch: Batch): Outcome {
    const { forced, horizon, layout, marks } = this.#parts
    const { id } = first.mark
    const transaction = (this.#unended ??= new Transaction(first.mark))
    if (!this.#gather(transaction, batch)) return AGAIN
    const own = new Set(transaction.ranges.map((range) => range.first.origin.topic))
    const witness = transaction.newest ?? first
    const isLater = isLaterThan(transaction.lastRow)
    const open = this.completion.notPast(new Set([...topics, ...own]), first.mark.stream, isLater, witness)
    const wait = waitToRead(horizon.unproven(open, witness, 'quiet'), `for the rest of transaction ${id}`)
    if (wait) return wait
    const ready = this.completion.part(
      transaction,
      [...own].map((topic) => [topic, {}]),
      batch,
    )
    if (ready === AGAIN) return AGAIN

    for (const { first: row } of forced.has(id) ? NOTHING : transaction.ranges) {
      // A row's own changes stay in order as long as they share a partition.
      const isByRow = row.mark.hasKey && !layout.isKeyed && transaction.truncates.length === 0
      if (!isByRow && marks.isOvertaken(row.origin.topic, row.mark)) throw overtaken(row)
    }
    const isLate = marks.source.covers(first.mark)
    const inside = this.#apply(transaction, ready, NOTHING, false, batch)
    if (inside) return inside
    this.#unended = undefined
    if ([...own].every((topic) => this.catchingUp.includes(topic))) return AGAIN
    if (!isLate) this.#report(transaction, ready, false, batch)
    else batch.report('rows_applied_late', `Rows of transaction ${id} were applied after its turn`, transaction.count)
    return AGAIN
  }

  /** Makes a unit of the rows, unless records outside transactions have to go first. */
  #apply(transaction: Transaction, ready: Ready, more: Doubts, isAssumed: boolean, batch: Batch): Outcome | undefined {
    const { forced, marks, snapshot } = this.#parts
    const { id, ranges, count, bytes } = transaction
    const outside = this.#outside
    for (const { segment, first, last } of ranges) {
      if (marks.hasLaterTruncate(first.origin.topic, first.mark) && !forced.has(id)) throw overtaken(first)
      // Those that lie among a transaction's rows go before it: its changes are the newer.
      const wait = outside.isEmpty ? undefined : outside.flow(batch, segment.partition, last.offset)
      if (wait) return wait
    }
    if (!outside.isEmpty && batch.isFull) return AGAIN
    if (snapshot.isOpen) return AGAIN

    const { rows, repeats } = ready
    if (count > 0) {
      const source = transaction.describe()
      if (typeof rows === 'function') batch.add({ transaction: source, pieces: rows }, bytes)
      else batch.addRecords(source, rows, bytes)
    }
    if (repeats) for (const [origin, number] of repeats) batch.omit(origin, 'repeats', number)
    const doubts = more.length === 0 ? ready.doubts : [...ready.doubts, ...more]
    batch.step(advancePast(transaction, doubts, isAssumed, marks), transaction.landmarks())
    settleGaps(transaction, this.#parts, batch)
    transaction.letGo()
    this.completion.finish()
    if (transaction.endsBatch) batch.close()
    for (const { segment, last } of ranges) {
      segment.partition.noteApplied(last)
      if (!outside.isEmpty) outside.flow(batch, segment.partition)
    }
    return undefined
  }

  #report({ id, count }: Transaction, { isPart }: Ready, isAssumed: boolean, batch: Batch): void {
    const { forced } = this.#parts
    if (isAssumed && count > 0) {
      batch.report('commit_order_assumed', `Transaction ${id} was taken to be the next as other partitions stayed idle`)
    }
    if (forced.has(id)) {
      batch.report('transactions_forced', `Transaction ${id} was applied as it is, as transaction.force asks`)
    } else if (isPart && count === 0) {
      batch.report(
        'transactions_before_start',
        `Transaction ${id} lies before the offsets that the connector started at`,
      )
    } else if (isPart) {
      const message = `The connector started in mid-stream: of transaction ${id}, only the rows after its offsets are applied`
      batch.report('rows_before_first_whole_transaction', message, count)
    }
  }
}
