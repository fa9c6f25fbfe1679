// Gives each source transaction its time in the history, and tells one that is read again from a new one.
import type { Provenance, SourceTransaction } from '../../../sdk/index.ts'
import { arrayOf, NULL_FIELD, toField } from '../copy-text.ts'
import type { Statement } from '../database/statement.ts'
import type { Transaction } from '../database/transaction.ts'
import { copyData } from '../write/set-statements.ts'

/** A stored format. Times are microseconds since the epoch. */
export interface Clock {
  /** The time of the last versions. */
  at: number | null
  /** Whether those came outside a transaction, so that more of their kind may share their time. */
  isOutside: boolean
  /** The last transaction that was recorded, and the latest time that the source has given any. */
  lastId: string | null
  latest: number | null
  /** What committed before this was applied without a history. It is `null` until the first transaction shows it. */
  floor: number | null
  /** Whether the offsets were moved, and the last transaction that was recorded has not come again yet. */
  isReplaying: boolean
  /** Whether the connector has written with its history turned off. */
  hasGap: boolean
}

export const NEW_CLOCK: Readonly<Clock> = {
  at: null,
  isOutside: false,
  lastId: null,
  latest: null,
  floor: 0,
  isReplaying: false,
  hasGap: false,
}

/** When versions begin and end, and in which transaction. */
export interface Moment {
  readonly at: string
  readonly id: string | null
  /** The two as fields of a COPY line. */
  readonly fields: string
}

let lastSecond = { number: NaN, text: '' }

export function timeText(microseconds: number | null): string {
  if (microseconds === null) return '-infinity'
  const number = Math.floor(microseconds / 1e6)
  if (number !== lastSecond.number) lastSecond = { number, text: new Date(number * 1000).toISOString().slice(0, -4) }
  return `${lastSecond.text}${String(microseconds - number * 1e6).padStart(6, '0')}Z`
}

export function momentAt(microseconds: number | null, id: string | null = null): Moment {
  const at = timeText(microseconds)
  return { at, id, fields: `${at}\t${id === null ? NULL_FIELD : toField(id)}` }
}

export function commitTime({ committedAt, committedAtUs }: SourceTransaction): number | null {
  return committedAtUs ?? (committedAt === null ? null : committedAt * 1000)
}

/** What an opened sink knows. The sequencer gives it no transaction twice, so only earlier ones can come again. */
export interface Session {
  /** The table that lists the recorded transactions. */
  readonly commits: string
  readonly connector: string
  /** The clock's `latest` when the sink was opened. */
  readonly latest: number
  /** How far back from that the table is sure to reach. */
  readonly reach: number
  readonly isReread?: ((record: Provenance) => boolean) | undefined
}

/** The clock, as one attempt at a batch moves it. */
export class Timeline {
  readonly clock: Clock
  /** Whether a new transaction has come since the sink was opened, which shows that nothing is being read again. */
  isLive: boolean
  /** How many transactions got a later time than the source gave them. */
  delayed = 0
  readonly #session: Session
  readonly #recorded = new WeakSet<SourceTransaction>()
  readonly #reread = new WeakSet<SourceTransaction>()
  #lines: string[] = []

  constructor(session: Session, clock: Clock, isLive: boolean) {
    this.#session = session
    this.clock = { ...clock }
    this.isLive = isLive
  }

  /** Must have seen a transaction before {@link isNew} does. Nearly all are too late to need a question. */
  async lookUp(transaction: Transaction, records: readonly Provenance[]): Promise<void> {
    const { commits, connector, latest, isReread } = this.#session
    for (const record of isReread ? records.filter(isReread) : [])
      if (record.transaction) this.#reread.add(record.transaction)
    const isDoubtful = (source: SourceTransaction | null): source is SourceTransaction =>
      source !== null && (commitTime(source) ?? Infinity) <= latest
    const sources = [...new Set(records.map((record) => record.transaction).filter(isDoubtful))]
    if (sources.length === 0) return
    const rows = await transaction.flush({
      sql: `SELECT (SELECT true FROM ${commits} c WHERE (c.connector, c.committed_at, c.id) = ($1, s.at, s.id))
        FROM unnest($2::timestamptz[], $3::text[]) s (at, id)`,
      values: [connector, arrayOf(sources.map(commitTime).map(timeText)), arrayOf(sources.map(({ id }) => id))],
    })
    for (const [index, source] of sources.entries()) if (rows[index]?.[0] === 't') this.#recorded.add(source)
  }

  /** One that comes without its END, as when its table catches up, has no place in the order of commits. */
  isNew(source: SourceTransaction): boolean {
    const [time, { latest, reach, isReread }, { floor, isReplaying }] = [commitTime(source), this.#session, this.clock]
    if (time === null || (floor === null && this.#reread.has(source))) return false
    if (time > latest) return true
    // One that was skipped the first time is not recorded either.
    const mayBeSkipped = isReplaying && (!isReread || this.#reread.has(source))
    return !this.#recorded.has(source) && time >= Math.max(floor ?? 0, latest - reach) && !mayBeSkipped
  }

  /** For a new transaction. Its time is later than any before it, whatever the source's clock has done. */
  enter(source: SourceTransaction): Moment {
    const { clock } = this
    const time = commitTime(source) ?? 0
    const moment = momentAt(this.#advance(time), source.id)
    const isOnTime = clock.at === time
    if (!isOnTime) this.delayed++
    this.#lines.push(`${isOnTime ? moment.at : timeText(time)}\t${moment.fields}`)
    clock.lastId = source.id
    clock.latest = Math.max(clock.latest ?? time, time)
    clock.floor ??= time
    clock.isReplaying = false
    this.isLive = true
    return moment
  }

  /** For any other transaction. Tells whether it ends a replay. */
  pass(source: SourceTransaction): boolean {
    if (!this.#recorded.has(source)) return false
    this.clock.isReplaying = source.id !== this.clock.lastId
    return !this.clock.isReplaying
  }

  /** Whether a change outside any transaction is known to follow all that is recorded. */
  follows(time: number | null): boolean {
    const { latest } = this.clock
    return latest === null || (time === null ? this.isLive : time + 1000 > latest)
  }

  /**
   * For what happens outside any transaction. With no time of its own it comes just after the last versions.
   *
   * @param mayShare Whether it may have the time of the last versions, as all the rows of one snapshot do.
   */
  outside(time: number | null, mayShare = false): Moment {
    const { clock } = this
    if (!(mayShare && clock.isOutside && (time ?? 0) <= (clock.at ?? 0))) this.#advance(time)
    clock.isOutside = mayShare
    return momentAt(clock.at)
  }

  /** Lists the transactions that were entered since the last call. */
  take(): Statement[] {
    const { commits, connector } = this.#session
    const start = `${toField(connector)}\t`
    const lines = this.#lines.map((line) => start + line)
    this.#lines = []
    const sql = `COPY ${commits} (connector, committed_at, valid_from, id) FROM STDIN`
    return lines.length === 0 ? [] : [{ sql, copy: copyData(lines), isReused: true }]
  }

  /** For a history that is built anew from the topics. */
  restart(): Statement {
    Object.assign(this.clock, NEW_CLOCK)
    return { sql: `DELETE FROM ${this.#session.commits} WHERE connector = $1`, values: [this.#session.connector] }
  }

  #advance(time: number | null): number | null {
    const { clock } = this
    clock.isOutside = false
    return (clock.at = clock.at === null ? time : Math.max(time ?? 0, clock.at + 1))
  }
}
