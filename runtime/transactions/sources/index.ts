import type { Slot } from '../../../sdk/index.ts'
import { binlog, mariadb, mysql } from './mysql.ts'
import { byLsn, byTime } from './opaque.ts'
import { OLD_ORACLE, oracle } from './oracle.ts'
import { postgres } from './postgres.ts'
import type { Located, LogPosition, Source } from './source.ts'
import { sqlServer } from './sqlserver.ts'

export { MESSAGES } from './postgres.ts'

/** The databases that Debezium captures, in the order in which they are offered an id. */
export const SOURCES: readonly Source[] = [postgres, sqlServer, mysql, mariadb, binlog, oracle, byLsn, byTime]

export const RISKS = [OLD_ORACLE.name]

export function parseTransactionId(id: string): Located | undefined {
  for (let index = 0; index < SOURCES.length; index++) {
    const transaction = (SOURCES[index] as Source).parseId(id)
    if (transaction) return transaction
  }
  return undefined
}

/** Where a change outside any transaction lies, if its `source` block says. */
export function locateEvent(origin: Slot): (LogPosition & { readonly source: Source }) | undefined {
  for (const source of SOURCES) {
    const position = source.locateEvent(origin)
    if (position) return { source, stream: position.stream, commit: position.commit }
  }
  return undefined
}
