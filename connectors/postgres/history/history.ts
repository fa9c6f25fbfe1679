import type { Batch, SinkContext } from '../../../sdk/index.ts'
import type { Connection } from '../database/connection.ts'
import { ensureOwnTable, ownTable, refuseLaterFormat } from '../database/own-tables.ts'
import type { Transaction } from '../database/transaction.ts'
import { parseTableName } from '../names.ts'
import type { HistoryOptions } from '../options.ts'
import type { Replica } from '../replica/replica.ts'
import { rereadTest } from '../replica/rewinds.ts'
import type { Walk } from '../write/steps.ts'
import { MirrorHistory } from './mirror.ts'
import { Recorder, type Attempt } from './recorder.ts'
import { Retention } from './retention.ts'
import type { Tracked } from './sql.ts'
import { startHistories } from './start.ts'
import { applyInStretches } from './stretches.ts'
import { LaterVersions, TrackedTables, writtenTables, type TableParts } from './tables.ts'
import { NEW_CLOCK, Timeline, type Clock, type Session } from './timeline.ts'

/** The recorded transactions are listed for at least this long, however short the retention is. */
const SHORTEST_REACH_MS = 24 * 3_600_000

export interface HistoryParts extends TableParts {
  readonly connection: Connection
  readonly context: SinkContext
}

/** The history's share of one attempt at a batch. */
export interface Recording {
  readonly mirror: MirrorHistory
  /** Has the steps applied, and writes their versions. `mayCut` is whether a source transaction may be applied in parts. */
  apply(walk: Walk, apply: (stretch: Walk) => Promise<void>, mayCut: boolean): Promise<void>
  finish(pruned: Replica['pruned']): void
  committed(): void
}

/** Keeps the history tables, in the transactions that write the copy. What it holds is as of the last commit. */
export class History {
  readonly #parts: HistoryParts
  readonly #retention: Retention | null
  #session: Session
  #clock: Clock = NEW_CLOCK
  #tables: ReadonlyMap<string, Tracked> = new Map()
  #fitted: ReadonlySet<string> = new Set()
  #isLive = false
  #hasStarted = false

  private constructor(parts: HistoryParts, { retentionMs }: HistoryOptions) {
    const commits = ownTable('commits', parseTableName(parts.options.checkpointTable))
    const reach = Math.max(retentionMs ?? Infinity, SHORTEST_REACH_MS) * 1000
    this.#parts = parts
    this.#retention = retentionMs === null ? null : new Retention(parts.connection, retentionMs)
    this.#session = { commits, connector: parts.context.connector, latest: -Infinity, reach }
  }

  static for(parts: HistoryParts): History | null {
    return parts.options.history ? new History(parts, parts.options.history) : null
  }

  /** Whether a transaction with no records would have something to do. */
  get hasQuietWork(): boolean {
    return !this.#hasStarted
  }

  /** For once the partitions are claimed, and the tables' states are read. */
  async load(): Promise<void> {
    const { connection, notes, states, options } = this.#parts
    const place = parseTableName(options.checkpointTable)
    await ensureOwnTable(connection, 'commits', place)
    // The clock is noted with every checkpoint, so a checkpoint that is newer was written with no history.
    const [[json, version, hasGap] = []] = await connection.query({
      sql: `SELECT n.value, n.version, c.last > coalesce(n.noted_at, '-infinity')
        FROM (SELECT max(updated_at) AS last FROM ${ownTable('checkpoints', place)} WHERE connector = $1 AND state IS NOT NULL) c
        LEFT JOIN ${notes.table} n ON (n.connector, n.kind) = ($1, 'clock')`,
      values: [notes.connector],
    })
    refuseLaterFormat(notes.table, version)
    this.#clock = json ? (JSON.parse(json) as Clock) : NEW_CLOCK
    if (hasGap === 't') {
      const written = writtenTables(states)
      const wasReset = written.length > 0 && written.every(([, { oid }]) => oid === null)
      this.#clock = { ...this.#clock, hasGap: true, isOutside: false, floor: null, isReplaying: wasReset }
    }
    this.#session = { ...this.#session, latest: this.#clock.latest ?? -Infinity }
    const rows = await connection.query(notes.read('history'))
    this.#tables = new Map(rows.map(([name, value]) => [name ?? '', JSON.parse(value ?? '') as Tracked]))
  }

  async removeExpired(): Promise<void> {
    if (this.#hasStarted) await this.#retention?.takeTurn(this.#tables, this.#session, this.#clock.latest)
  }

  /** For an attempt that failed. */
  learnFrom(error: unknown): void {
    if (!(error instanceof LaterVersions)) return
    const { through } = error
    this.#clock = { ...this.#clock, at: through, isOutside: false, latest: through, floor: through + 1 }
    this.#session = { ...this.#session, latest: through }
  }

  async begin(transaction: Transaction, { isOutOfTurn = false, offsetChanges }: Batch<unknown>): Promise<Recording> {
    const { notes, options, states, context } = this.#parts
    const timeline = new Timeline({ ...this.#session, isReread: rereadTest(states) }, this.#clock, this.#isLive)
    const tables = new TrackedTables(transaction, this.#parts, this.#tables, this.#clock)
    const attempt: Attempt = { transaction, timeline, tables, isOutOfTurn }
    const fitted = new Set(this.#fitted)
    // A sink that no task has opened writes only to change the offsets.
    if (context.topics && !this.#hasStarted) await startHistories(attempt, this.#parts)
    if (!context.topics || offsetChanges) timeline.clock.isReplaying = true
    const recorder = new Recorder(attempt, fitted)
    return {
      mirror: new MirrorHistory(attempt, recorder, options.tableNameFormat),
      apply: (walk, apply, mayCut) => applyInStretches(walk, apply, { recorder, transaction, mayCut }),
      finish: (pruned) => {
        recorder.finish(pruned)
        transaction.add([
          ...tables.save(),
          { ...notes.write('clock', '', JSON.stringify(timeline.clock)), isReused: true },
        ])
      },
      committed: () => {
        this.#clock = timeline.clock
        this.#isLive = timeline.isLive
        this.#tables = tables.all
        this.#fitted = fitted
        this.#hasStarted = true
        for (const sql of tables.news) context.log.info({ sql }, 'Changed a history table')
        if (timeline.delayed > 0) context.count('history_times_moved', timeline.delayed)
        if (recorder.unplaced > 0) context.count('history_changes_out_of_order', recorder.unplaced)
      },
    }
  }
}
