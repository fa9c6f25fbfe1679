import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { pathOf } from '../../api/overview.ts'
import { beginExclusively, markStatement, type Upstream } from '../../connectors/postgres/verify/marks.ts'
import type { Session } from '../../connectors/postgres/verify/session.ts'
import { treeOf, type Table } from '../../connectors/postgres/verify/tables.ts'
import { QUICK_BYTES } from '../setup/source-functions.ts'
import { unlessUnanswered, type SinkConnector } from './sink-connector.ts'

const POLL_MS = 200
const MARK_EVERY_POLLS = 25

export async function isQuickToRefill(source: Session, table: Table): Promise<boolean> {
  const [[bytes] = []] = await source.run(`SELECT sum(pg_table_size(oid)) FROM (${treeOf(table)}) tree`)
  return Number(bytes) <= QUICK_BYTES
}

/** Has the source send the table's description and all of its rows, in one transaction. */
export async function refill(upstream: Upstream, source: Session, table: Table): Promise<void> {
  const values = [upstream.prefix, String(table.oid)]
  await beginExclusively(
    upstream,
    source,
    table,
    { sql: 'SELECT penstock.resync($1, $2::oid)', values },
    { sql: 'COMMIT' },
  )
}

/**
 * Waits until the sink has applied a transaction that commits later than all that the source has committed by now. Tells
 * whether it had by the deadline.
 */
export async function untilLevel(
  upstream: Upstream,
  source: Session,
  sink: SinkConnector,
  deadline: number = Infinity,
): Promise<boolean> {
  const [[now] = []] = await source.run('SELECT ceil(extract(epoch FROM clock_timestamp()) * 1000)')
  await source.run('SELECT pg_sleep(0.002)')
  const since = Date.now()
  for (let polls = 0; Date.now() < deadline; polls++) {
    // A task that starts anew has forgotten its last transaction.
    if (polls % MARK_EVERY_POLLS === 0) await source.run(markStatement(upstream, randomUUID(), null))
    await sleep(POLL_MS)
    const committedAt = await sink.client
      .call<{ last_transaction: { committed_at: string | null } | null }>('GET', `${pathOf(sink.name)}/progress`)
      .then(
        (progress) => progress.last_transaction?.committed_at,
        (error: unknown) => void unlessUnanswered(error),
      )
    if (Date.parse(committedAt ?? '') >= Number(now)) return true
    await upstream.onWait(`the connector ${sink.name} to catch up`, since)
  }
  return false
}
