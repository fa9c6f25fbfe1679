import { RetriableError, type Checkpoint, type CheckpointEntry, type TopicPartition } from '../../../sdk/index.ts'
import { arrayOf } from '../copy-text.ts'
import type { Connection } from './connection.ts'
import { lockAsOwner, sessionsOfOwner } from './locks.ts'
import { refuseLaterFormat } from './own-tables.ts'
import { hasState, type Row, type Statement } from './statement.ts'
import { COMMIT_DURABLY } from './transaction.ts'

const LOCK_NOT_AVAILABLE = '55P03'
const NOT_NULL_VIOLATION = '23502'
const INSUFFICIENT_PRIVILEGE = '42501'
/** No such table, and no such key: a restore drops the table, and gives it its key only after its rows. */
const HALF_RESTORED = ['42P01', '42P10']
/** Opening the sink creates a table that is missing, which must not get in the way of a restore that is under way. */
const RESTORE_MS = 3000

function keyOf({ topic, partition }: TopicPartition): string {
  return `${partition} ${topic}`
}

function fenced(): Error {
  return new RetriableError('Fenced: another task has claimed these partitions in the checkpoint table')
}

function partitionArrays(partitions: readonly TopicPartition[]): [string, string] {
  return [arrayOf(partitions.map(({ topic }) => topic)), `{${partitions.map(({ partition }) => partition).join()}}`]
}

/**
 * A connector's progress, one row for each partition (G3). A claim stamps its rows with a fence, the id of the claiming
 * transaction, and a write goes through only while they still bear that fence.
 */
export class Checkpoints {
  readonly #connection: Connection
  readonly #table: string
  readonly #connector: string
  readonly #stored = new Map<string, CheckpointEntry>()
  #fence = '0'

  constructor(connection: Connection, table: string, connector: string) {
    this.#connection = connection
    this.#table = table
    this.#connector = connector
  }

  get fence(): string {
    return this.#fence
  }

  /** As of the last commit. */
  get current(): Checkpoint {
    return [...this.#stored.values()]
  }

  async claim(partitions: readonly TopicPartition[], onWait: () => void): Promise<Checkpoint> {
    const values = [this.#connector, ...partitionArrays(partitions)]
    for (;;) {
      await this.#endEarlierOwners(values)
      try {
        return this.#adopt(await this.#raiseFence(values))
      } catch (error) {
        // An earlier owner began another write just after we looked.
        if (!hasState(error, LOCK_NOT_AVAILABLE)) throw error
        onWait()
      }
    }
  }

  /**
   * Goes first in a transaction. If the fence has moved, Postgres itself aborts it, and so frees its locks. A restore
   * leaves the fence as it is, and our session may outlive one, so each row must also hold the state that we left there.
   */
  store(checkpoint: Checkpoint): Statement[] {
    const changed = checkpoint.filter((entry) => this.#stored.get(keyOf(entry))?.state !== entry.state)
    const entries = changed.length > 0 ? changed : checkpoint
    const states = arrayOf(entries.map(({ state }) => state))
    const earlierStates = arrayOf(entries.map((entry) => this.#stored.get(keyOf(entry))?.state ?? null))
    const statement: Statement = {
      sql: `UPDATE ${this.#table} stored
        SET state = entry.state, updated_at = now(), fence = CASE WHEN stored.fence = $6::int8 THEN stored.fence END
        FROM unnest($2::text[], $3::int4[], $4::text[], $5::text[]) entry (topic, partition, state, earlier)
        WHERE stored.connector = $1 AND stored.topic = entry.topic AND stored.partition = entry.partition
          AND (stored.fence <> $6::int8 OR stored.state IS NOT DISTINCT FROM entry.earlier)`,
      values: [this.#connector, ...partitionArrays(entries), states, earlierStates, this.#fence],
      check: ({ count }) => {
        if (count !== entries.length) throw this.#putBack()
      },
      isReused: true,
      explain: ({ code }) => (code === NOT_NULL_VIOLATION ? fenced() : this.#halfRestored(code)),
    }
    return [lockAsOwner(this.#fence), statement]
  }

  committed(checkpoint: Checkpoint): void {
    for (const entry of checkpoint) this.#stored.set(keyOf(entry), entry)
  }

  /** Throws a `RetriableError` unless the table still holds what was last committed. */
  async verify(): Promise<void> {
    const entries = this.current
    const rows = await this.#connection.query({
      sql: `SELECT stored.fence, stored.state = entry.state
        FROM unnest($2::text[], $3::int4[], $4::text[]) entry (topic, partition, state)
        JOIN ${this.#table} stored USING (topic, partition) WHERE connector = $1`,
      values: [this.#connector, ...partitionArrays(entries), arrayOf(entries.map(({ state }) => state))],
      explain: ({ code }) => this.#halfRestored(code),
    })
    if (rows.some(([fence]) => Number(fence) > Number(this.#fence))) throw fenced()
    if (rows.filter(([, isSame]) => isSame === 't').length !== entries.length) throw this.#putBack()
  }

  #putBack(afterMs?: number): Error {
    const message = `The checkpoint in ${this.#table} is not as this task left it, as after a restore`
    return new RetriableError(message, afterMs === undefined ? {} : { afterMs })
  }

  #halfRestored(code: string): Error | undefined {
    return HALF_RESTORED.includes(code) ? this.#putBack(RESTORE_MS) : undefined
  }

  /** A frozen owner would keep its locks for ever: no timeout of the server's fires in the middle of a COPY. */
  async #endEarlierOwners(values: Row): Promise<void> {
    try {
      await this.#connection.query({
        sql: `SELECT pg_terminate_backend(session.pid)
          FROM (
            SELECT DISTINCT fence FROM ${this.#table}
            WHERE connector = $1 AND (topic, partition) IN (SELECT unnest($2::text[]), unnest($3::int4[]))) earlier,
          LATERAL (${sessionsOfOwner('earlier.fence')}) session`,
        values,
      })
    } catch (error) {
      // The session is another user's. The fence holds all the same, once that session lets go.
      if (!hasState(error, INSUFFICIENT_PRIVILEGE)) throw error
    }
  }

  /** One round trip, which is one transaction, so that a claimant cannot freeze while it holds the rows. */
  async #raiseFence(values: Row): Promise<readonly Row[]> {
    const results = await this.#connection.run([
      { sql: `SELECT set_config('lock_timeout', '1s', true), ${COMMIT_DURABLY}` },
      {
        sql: `INSERT INTO ${this.#table} (connector, topic, partition, fence)
          SELECT $1::text, topic, partition, txid_current() FROM unnest($2::text[], $3::int4[]) p (topic, partition)
          ORDER BY topic, partition
          ON CONFLICT (connector, topic, partition) DO UPDATE SET fence = excluded.fence
          RETURNING topic, partition, state, fence, version`,
        values,
        explain: ({ code }) => this.#halfRestored(code),
      },
    ])
    return results.at(-1)?.rows ?? []
  }

  #adopt(rows: readonly Row[]): Checkpoint {
    const checkpoint = rows.flatMap(([topic, partition, state, fence, version]) => {
      refuseLaterFormat(this.#table, version)
      this.#fence = fence ?? this.#fence
      return topic && typeof state === 'string' ? [{ topic, partition: Number(partition), state }] : []
    })
    this.committed(checkpoint)
    return checkpoint
  }
}
