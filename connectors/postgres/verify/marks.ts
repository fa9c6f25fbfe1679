// Reads the source and the copy at one point of the stream.
//
// A mark is a row of `penstock.log`. The sink ends its batch with it, notes it in the same commit, and then waits a moment
// for whoever holds the mark's advisory lock. So the copy's snapshot is that of the mark. The source's is that of the mark
// for a table that is locked against writers while the mark and the snapshot are made, which takes two round trips.
import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { FatalError } from '../../../sdk/index.ts'
import type { Statement } from '../database/statement.ts'
import { fullName } from '../ddl/description.ts'
import { lockMark } from '../ddl/notes.ts'
import { Session, SessionError, type Connect } from './session.ts'
import { treeOf, type Table } from './tables.ts'

const POLL_MS = 25
const OUTAGE_PAUSE_MS = 500
const [SHORTEST_LOCK_WAIT_MS, LONGEST_LOCK_WAIT_MS] = [50, 1600]
const LOCK_NOT_AVAILABLE = '55P03'
const DEADLOCK = '40P01'
/** A lock timeout that fires just as its lock is granted can be reported as this. */
const QUERY_CANCELED = '57014'
const SERIALIZATION_FAILURE = '40001'

/** The source's end of a pipeline that `penstock setup` has made. */
export interface Upstream {
  readonly source: Connect
  readonly prefix: string
  readonly signal: AbortSignal
  /** Is called again and again during a wait, with the time at which that began. It may throw to give up. */
  onWait(reason: string, since: number): void | Promise<void>
}

export interface Mirror extends Upstream {
  readonly copy: Connect
  readonly connector: string
  /** The quoted names of the sink's own tables. */
  readonly checkpoints: string
  readonly notes: string
}

export interface Sessions {
  readonly source: Session
  readonly copy: Session
}

const writersOf = (table: Table): string => `
  SELECT virtualtransaction, pid FROM pg_locks
  WHERE relation IN (${treeOf(table)}) AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
    AND mode NOT IN ('AccessShareLock', 'RowShareLock', 'ShareLock')`

/**
 * Begins a transaction with statements that shut out the table's writers. They would queue behind a request that waits,
 * so it is made only when no transaction that is in its way has lasted long, and is soon withdrawn.
 */
export async function beginExclusively(
  upstream: Upstream,
  session: Session,
  table: Table,
  ...statements: Statement[]
): Promise<void> {
  const since = Date.now()
  for (let waitMs = SHORTEST_LOCK_WAIT_MS; ; waitMs = Math.min(2 * waitMs, LONGEST_LOCK_WAIT_MS)) {
    const earlier = new Set((await session.run(writersOf(table))).map(([transaction]) => transaction))
    if (earlier.size > 0) await sleep(waitMs, undefined, { signal: upstream.signal })
    const lasting = (await session.run(writersOf(table))).filter(([transaction]) => earlier.has(transaction))
    try {
      if (lasting.length === 0) {
        const limits = `SELECT set_config('lock_timeout', '${waitMs}', true), set_config('statement_timeout', '0', true),
          set_config('idle_in_transaction_session_timeout', '10s', true)`
        await session.run('BEGIN ISOLATION LEVEL READ COMMITTED', limits, ...statements)
        return
      }
    } catch (error) {
      if (
        !(error instanceof SessionError) ||
        ![LOCK_NOT_AVAILABLE, DEADLOCK, QUERY_CANCELED].includes(error.state ?? '')
      )
        throw error
      await session.run('ROLLBACK')
    }
    const holder = lasting[0]?.[1] ? `, such as that of the session with pid ${lasting[0][1]}` : ''
    await upstream.onWait(`a pause between long transactions on ${fullName(table)}${holder}`, since)
  }
}

export const markStatement = ({ prefix }: Upstream, id: string, table: Table | null): Statement => ({
  sql: 'SELECT penstock.mark($1, $2, $3::oid)',
  values: [prefix, id, table && String(table.oid)],
})

/** Leaves the session in a snapshot that holds the mark, and tells whether nothing has been applied after it. */
async function awaitMark(
  mirror: Mirror,
  copy: Session,
  id: string,
  access: 'READ ONLY' | 'READ WRITE',
): Promise<boolean> {
  const since = Date.now()
  for (let names: string[] = []; ;) {
    if (names.length === 0) names = await copy.qualified(mirror.notes, mirror.checkpoints)
    if (names.length > 0) {
      await copy.begin(access)
      const [found] = await copy.run({
        sql: `SELECT value = 'last' AND noted_at >= ALL (SELECT updated_at FROM ${String(names[1])} WHERE connector = $1)
          FROM ${String(names[0])} WHERE connector = $1 AND kind = 'mark' AND key = $2`,
        values: [mirror.connector, id],
      })
      if (found) return found[0] === 't'
      await copy.run('ROLLBACK')
    }
    await mirror.onWait(`the connector ${mirror.connector} to catch up`, since)
    await sleep(POLL_MS, undefined, { signal: mirror.signal })
  }
}

/** Keeps the sink from writing until the session's transaction ends. Fails if it has written since the snapshot. */
async function holdSink({ checkpoints, connector }: Mirror, copy: Session): Promise<boolean> {
  const [name] = await copy.qualified(checkpoints)
  try {
    await copy.run({ sql: `SELECT FROM ${String(name)} WHERE connector = $1 FOR UPDATE`, values: [connector] })
    return true
  } catch (error) {
    if (error instanceof SessionError && [SERIALIZATION_FAILURE, DEADLOCK].includes(error.state ?? '')) return false
    throw error
  }
}

export interface Point {
  /** The table for which the two snapshots must be of exactly one point. For the others the copy's may be a little later. */
  readonly exactFor: Table | null
  /** Whether the sink is to stay at that point until the work is done, so that the work may write to the copy. */
  readonly holdsSink?: boolean
}

async function tryPoint(mirror: Mirror, { source, copy }: Sessions, { exactFor, holdsSink }: Point): Promise<boolean> {
  const id = randomUUID()
  return Session.use(mirror.copy, 'copy', mirror.signal, async (gate) => {
    if (exactFor) await gate.run('BEGIN', `SET LOCAL idle_in_transaction_session_timeout = 0`, lockMark(id))
    await Session.use(mirror.source, 'source', mirror.signal, async (marker) => {
      const mark = markStatement(mirror, id, exactFor)
      await (exactFor ? beginExclusively(mirror, marker, exactFor, mark) : marker.run('BEGIN', mark))
      await source.begin()
      await marker.run('COMMIT')
    })
    const isExact = await awaitMark(mirror, copy, id, holdsSink ? 'READ WRITE' : 'READ ONLY')
    return exactFor === null || (isExact && (!holdsSink || (await holdSink(mirror, copy))))
  })
}

/** The slot has the publication's name, unless the user has given it another. */
const SLOT = `
  SELECT FROM pg_replication_slots, penstock.pipelines
  WHERE name = $1 AND database = current_database() AND confirmed_flush_lsn IS NOT NULL
    AND (slot_name = publication OR slot_name !~ '^penstock_')`

/** Nothing that the source commits before then is ever sent. */
async function untilSlotExists(upstream: Upstream, source: Session): Promise<void> {
  const since = Date.now()
  while ((await source.select(SLOT, upstream.prefix)).length === 0) {
    await upstream.onWait('Debezium to make its slot', since)
    await sleep(POLL_MS, undefined, { signal: upstream.signal })
  }
}

const MAX_TRIES = 20

/** Begins a transaction in each session. The copy's holds all that the source's does. */
export async function beginAtOnePoint(mirror: Mirror, sessions: Sessions, point: Point): Promise<void> {
  for (let tries = 1; tries <= MAX_TRIES; tries++) {
    await Promise.all([sessions.source.reset(), sessions.copy.reset()])
    await untilSlotExists(mirror, sessions.source)
    try {
      if (await tryPoint(mirror, sessions, point)) return
    } catch (error) {
      // A try has two connections of its own, and the source ends the one that holds a lock if this process stalls.
      if (!(error instanceof SessionError && error.isOutage) || tries === MAX_TRIES) throw error
      await sleep(OUTAGE_PAUSE_MS, undefined, { signal: mirror.signal })
    }
  }
  throw new FatalError(
    `The connector ${mirror.connector} went past each of ${MAX_TRIES} marks before the copy could be read`,
  )
}
