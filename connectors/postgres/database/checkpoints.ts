import { FatalError, RetriableError, type Checkpoint, type TopicPartition } from '../../../sdk/index.ts'
import { arrayOf } from '../copy-text.ts'
import type { Connection } from './connection.ts'
import { lockAsOwner, sessionsOfOwner } from './locks.ts'
import { FORMAT_VERSION } from './own-tables.ts'
import { hasState, type Row, type Statement } from './statement.ts'

const LOCK_NOT_AVAILABLE = '55P03'
const NOT_NULL_VIOLATION = '23502'
const INSUFFICIENT_PRIVILEGE = '42501'

function keyOf({ topic, partition }: TopicPartition): string {
  return `${partition} ${topic}`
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
  readonly #stored = new Map<string, string>()
  #fence = '0'

  constructor(connection: Connection, table: string, connector: string) {
    this.#connection = connection
    this.#table = table
    this.#connector = connector
  }

  get fence(): string {
    return this.#fence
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
    const changed = checkpoint.filter((entry) => this.#stored.get(keyOf(entry)) !== entry.state)
    const entries = changed.length > 0 ? changed : checkpoint
    const states = arrayOf(entries.map(({ state }) => state))
    const earlierStates = arrayOf(entries.map((entry) => this.#stored.get(keyOf(entry)) ?? null))
    const statement: Statement = {
      sql: `UPDATE ${this.#table} stored
        SET state = entry.state, updated_at = now(), fence = CASE WHEN stored.fence = $6::int8 THEN stored.fence END
        FROM unnest($2::text[], $3::int4[], $4::text[], $5::text[]) entry (topic, partition, state, earlier)
        WHERE stored.connector = $1 AND stored.topic = entry.topic AND stored.partition = entry.partition
          AND (stored.fence <> $6::int8 OR stored.state IS NOT DISTINCT FROM entry.earlier)`,
      values: [this.#connector, ...partitionArrays(entries), states, earlierStates, this.#fence],
      check: ({ count }) => {
        if (count === entries.length) return
        throw new RetriableError(`The checkpoint in ${this.#table} is not as this task left it, as after a restore`)
      },
      isReused: true,
      explain: ({ code }) =>
        code === NOT_NULL_VIOLATION
          ? new RetriableError('Fenced: another task has claimed these partitions in the checkpoint table')
          : undefined,
    }
    return [lockAsOwner(this.#fence), statement]
  }

  committed(checkpoint: Checkpoint): void {
    for (const entry of checkpoint) this.#stored.set(keyOf(entry), entry.state)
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
      { sql: `SELECT set_config('lock_timeout', '1s', true)` },
      {
        sql: `INSERT INTO ${this.#table} (connector, topic, partition, fence)
          SELECT $1::text, topic, partition, txid_current() FROM unnest($2::text[], $3::int4[]) p (topic, partition)
          ORDER BY topic, partition
          ON CONFLICT (connector, topic, partition) DO UPDATE SET fence = excluded.fence
          RETURNING topic, partition, state, fence, version`,
        values,
      },
    ])
    return results.at(-1)?.rows ?? []
  }

  #adopt(rows: readonly Row[]): Checkpoint {
    const checkpoint = rows.flatMap(([topic, partition, state, fence, version]) => {
      if (Number(version) > FORMAT_VERSION) {
        throw new FatalError(`${this.#table} has rows in format ${String(version)}, which this release cannot read`, {
          hint: 'Run the release that wrote them, or a later one.',
        })
      }
      this.#fence = fence ?? this.#fence
      return topic && typeof state === 'string' ? [{ topic, partition: Number(partition), state }] : []
    })
    this.committed(checkpoint)
    return checkpoint
  }
}
