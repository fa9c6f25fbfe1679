import { FatalError } from '../../../sdk/index.ts'
import type { Statement } from '../database/statement.ts'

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

  /** For a table that has just been created, and so belongs to nobody. */
  forget(target: string): Statement {
    this.confirmed.delete(target)
    return { sql: `DELETE FROM ${this.#table} WHERE connector = $1 AND target = $2`, values: [this.#connector, target] }
  }

  lookUp(target: string): Statement {
    return {
      sql: `SELECT source FROM ${this.#table} WHERE connector = $1 AND target = $2`,
      values: [this.#connector, target],
      isReused: true,
    }
  }

  confirm(target: string, source: string): Statement[] {
    return [
      {
        sql: `INSERT INTO ${this.#table} (connector, target, source) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
        values: [this.#connector, target, source],
        isReused: true,
      },
      {
        ...this.lookUp(target),
        check: ({ rows }) => {
          const first = rows[0]?.[0] ?? source
          if (first === source) return
          throw new FatalError(`Both the ${first} and the ${source} would be written to ${target}`, {
            hint:
              'Set a format for table names that keeps them apart, or one that merges them on purpose. ' +
              `If the source was only renamed, delete the table's row from ${this.#table}.`,
          })
        },
      },
    ]
  }
}
