import type { Batch, SinkContext } from '../../../sdk/index.ts'
import { arrayOf } from '../copy-text.ts'
import type { Row, Statement } from '../database/statement.ts'
import { CHECK_CONSTRAINTS, DEFER_CONSTRAINTS, type Transaction } from '../database/transaction.ts'
import type { OutboxOptions } from '../options.ts'
import type { EventTarget, Item } from '../target.ts'
import { BadRecords, type Failure } from '../write/setbacks.ts'
import { tryEach } from '../write/trial.ts'
import { parseScripts, type ScriptStatement } from './script.ts'

const PURGE_EVERY_MS = 10 * 60_000

/** Runs each event's statements, all or none, and once for each id. */
export class Outbox {
  readonly #scripts: ReadonlyMap<string, readonly ScriptStatement[]>
  readonly #retentionMs: number
  readonly #table: string
  readonly #context: SinkContext
  #purgeAt = 0

  constructor({ statements, idRetentionMs }: OutboxOptions, table: string, context: SinkContext) {
    this.#scripts = parseScripts(statements)
    this.#retentionMs = idRetentionMs
    this.#table = table
    this.#context = context
  }

  /**
   * Gives the number of events that had been applied before. Throws {@link BadRecords} if there are any, after which
   * the transaction must be rolled back.
   */
  async apply(batch: Batch<Item>, transaction: Transaction): Promise<number> {
    let repeats = 0
    const failures: Failure[] = []
    for await (const records of batch.chunks()) {
      if (records.length === 0) continue
      const newIds = await this.#recordIds(records, transaction)
      const events = records.filter((record) => newIds.delete(record.key))
      repeats += records.length - events.length
      await tryEach(
        transaction,
        events,
        (event) => this.#statementsOf(event),
        (record, error) => failures.push({ record, error }),
      )
    }
    if (failures.length > 0) throw new BadRecords(failures)
    transaction.add(this.#purge())
    return repeats
  }

  async #recordIds(records: readonly Item[], transaction: Transaction): Promise<Set<string | null | undefined>> {
    const rows = await transaction.flush({
      sql: `INSERT INTO ${this.#table} (connector, id) SELECT $1::text, unnest($2::text[]) ON CONFLICT DO NOTHING RETURNING id`,
      values: [this.#context.connector, arrayOf(records.map(({ key }) => key))],
      isReused: true,
    })
    return new Set(rows.map(([id]) => id))
  }

  #statementsOf({ target, data }: Item): Statement[] {
    const values = JSON.parse(data as string) as Row[]
    const script = this.#scripts.get((target as EventTarget).type) ?? []
    const statements = script.map(({ sql }, index) => ({ sql, values: values[index] ?? [], isReused: true }))
    return [...statements, CHECK_CONSTRAINTS, DEFER_CONSTRAINTS]
  }

  /** Not at the start, so that a resend that has waited in the topic through a long stop still finds its id. */
  #purge(): Statement[] {
    if (this.#retentionMs < 0 || Date.now() < this.#purgeAt) return []
    const isFirst = this.#purgeAt === 0
    this.#purgeAt = Date.now() + Math.min(PURGE_EVERY_MS, this.#retentionMs)
    if (isFirst) return []
    return [
      {
        sql: `DELETE FROM ${this.#table} WHERE ctid = ANY (ARRAY(
          SELECT ctid FROM ${this.#table} WHERE connector = $1 AND extract(epoch FROM now() - applied_at) * 1000 > $2
          FOR UPDATE SKIP LOCKED))`,
        values: [this.#context.connector, String(this.#retentionMs)],
      },
    ]
  }
}
