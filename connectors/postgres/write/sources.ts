import { FatalError } from '../../../sdk/index.ts'
import type { Connection } from '../database/connection.ts'
import { hasState, type Statement } from '../database/statement.ts'
import { hintWith } from '../hints.ts'
import { literal } from '../names.ts'

/** Remembers, in the target, which source each table was named after, so that no second one is merged into it. */
export class Sources {
  readonly #table: string
  readonly #connector: string
  /** By the quoted name of the target table. */
  readonly confirmed = new Map<string, string>()

  constructor(table: string, connector: string) {
    this.#table = table
    this.#connector = connector
  }

  /** The table that each source has been written to. Before the first claim there may be nothing to read. */
  async targets(connection: Connection): Promise<Map<string, string>> {
    try {
      const sql = `SELECT source, target FROM ${this.#table} WHERE connector = $1`
      const rows = await connection.query({ sql, values: [this.#connector] })
      return new Map(rows as [string, string][])
    } catch (error) {
      if (hasState(error, '42P01', '3F000')) return new Map()
      throw error
    }
  }

  /** For a table that has just been created, and so belongs to nobody. */
  forget(target: string): Statement {
    this.confirmed.delete(target)
    return { sql: `DELETE FROM ${this.#table} WHERE target = $1`, values: [target] }
  }

  lookUp(target: string): Statement {
    return {
      sql: `SELECT source FROM ${this.#table} WHERE connector = $1 AND target = $2`,
      values: [this.#connector, target],
      isReused: true,
    }
  }

  /** Another connector's table counts too, if both were named after tables of the source. */
  confirm(target: string, source: string): Statement[] {
    const values = [this.#connector, target, source]
    return [
      {
        sql: `INSERT INTO ${this.#table} (connector, target, source) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
        values,
        isReused: true,
      },
      {
        sql: `SELECT source FROM ${this.#table}
          WHERE target = $2 AND source <> $3 AND (connector = $1 OR source LIKE 'table %' AND $3 LIKE 'table %')`,
        values,
        isReused: true,
        check: ({ rows }) => {
          const other = rows[0]?.[0]
          if (other) throw this.#clash(target, other, source)
        },
      },
    ]
  }

  #clash(target: string, first: string, second: string): FatalError {
    const advice = second.startsWith('shard ')
      ? "Add that key field to the table, as a text column of its primary key. If the shards share no keys, name the key's fields in the config instead."
      : 'Set a format for table names that keeps them apart, or one that merges them on purpose.'
    return new FatalError(`Both the ${first} and the ${second} would be written to ${target}`, {
      hint: hintWith(advice, [
        ['If the source was only renamed', `DELETE FROM ${this.#table} WHERE target = ${literal(target)}`],
      ]),
    })
  }
}
