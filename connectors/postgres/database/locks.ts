// Advisory locks. All last for one transaction, so they also work through a pooler that shares sessions.
import type { Statement } from './statement.ts'

/** The first of a lock's two numbers, which keeps ours apart from those of other programs. */
const OWNER_LOCKS = 0x50_65_6e_30
const DDL_LOCKS = 0x50_65_6e_31

function ownerKey(fence: string): string {
  return `(${fence} % 2147483648)::int4`
}

/** An owner holds this while it writes, which is how a successor finds its session. */
export function lockAsOwner(fence: string): Statement {
  return {
    sql: `SELECT pg_advisory_xact_lock_shared(${OWNER_LOCKS}, ${ownerKey('$1::int8')})`,
    values: [fence],
    isReused: true,
  }
}

/** SQL for the sessions that are writing under a fence, itself given as SQL. */
export function sessionsOfOwner(fence: string): string {
  return `SELECT pid FROM pg_locks
    WHERE locktype = 'advisory' AND classid = ${OWNER_LOCKS} AND objid = ${ownerKey(fence)}::oid AND objsubid = 2
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`
}

/** Two sessions that create the same thing at once collide, even with IF NOT EXISTS. */
export function lockForDdl(name: string): Statement {
  return { sql: `SELECT pg_advisory_xact_lock(${DDL_LOCKS}, hashtext($1))`, values: [name] }
}

/** Gives one row, with the table if there is one and the sessions in the way, if the owner waits for a lock. */
export function findBlockers(fence: string): Statement {
  return {
    sql: `SELECT waiting.relation::regclass::text, array_to_string(pg_blocking_pids(waiting.pid), ', ')
      FROM pg_locks waiting WHERE NOT granted AND pid IN (${sessionsOfOwner('$1::int8')})`,
    values: [fence],
  }
}
