import type { Connection } from '../database/connection.ts'
import type { Statement } from '../database/statement.ts'
import { historyTable, type Tracked } from './sql.ts'
import { timeText, type Session } from './timeline.ts'

/** Each step is a transaction of its own. */
const ROWS_AT_ONCE = 5000
/** While there is much to remove, the sink spends the first of these times on it, and then writes for the second. */
const [TURN_MS, PAUSE_MS] = [200, 800]
const LONGEST_PAUSE_MS = 60_000

function removal(table: string, condition: string, order: string, ...values: string[]): Statement {
  const some = `SELECT ctid FROM ${table} WHERE ${condition} ORDER BY ${order} LIMIT ${ROWS_AT_ONCE}`
  return { sql: `DELETE FROM ${table} WHERE ctid = ANY (ARRAY(${some}))`, values }
}

/** Removes the versions that ended long ago, a few at a time between two writes. */
export class Retention {
  readonly #connection: Connection
  readonly #retentionMs: number
  /** The quoted names of the tables that this round has not finished with. */
  #waiting: string[] = []
  #dueAt = 0

  constructor(connection: Connection, retentionMs: number) {
    this.#connection = connection
    this.#retentionMs = retentionMs
  }

  /** @param latest The time of the last transaction that is recorded. */
  async takeTurn(tables: ReadonlyMap<string, Tracked>, session: Session, latest: number | null): Promise<void> {
    if (Date.now() < this.#dueAt) return
    const { commits, connector, reach } = session
    const endsAt = Date.now() + TURN_MS
    const statementFor = (name: string): Statement | undefined => {
      const tracked = tables.get(name)
      if (tracked) {
        const cutOff = timeText(Math.max(0, Date.now() - this.#retentionMs) * 1000)
        return removal(historyTable(tracked), '_valid_to < $1', '_valid_to', cutOff)
      }
      if (name !== commits || latest === null) return undefined
      const cutOff = timeText(Math.max(0, latest - reach))
      return removal(commits, 'connector = $1 AND committed_at < $2', 'committed_at', connector, cutOff)
    }
    if (this.#waiting.length === 0) this.#waiting = [...tables.keys(), commits]
    while (this.#waiting.length > 0 && Date.now() < endsAt) {
      const name = this.#waiting.shift() as string
      const statement = statementFor(name)
      const [result] = statement ? await this.#connection.run([statement]) : []
      if (result?.count === ROWS_AT_ONCE) this.#waiting.push(name)
    }
    const pause = this.#waiting.length > 0 ? 0 : Math.min(LONGEST_PAUSE_MS, this.#retentionMs / 10)
    this.#dueAt = Date.now() + Math.max(PAUSE_MS, pause)
  }
}
