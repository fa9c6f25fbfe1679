// What a mirror or a history keeps in the copy beside its checkpoint.
import type { Statement } from '../database/statement.ts'

/** The first of an advisory lock's two numbers. */
const MARK_LOCKS = 0x50_65_6e_32

/**
 * - `plan`: a `Plan`, by the position in the source's log from which it holds, until its change has been applied.
 * - `mark`: by its id, `last` if nothing was applied after it in its commit.
 * - `fault`: by its position, that an operator has seen it.
 * - `verified`: a `TableVerification`, by the source table's oid.
 * - `clock`: the history's `Clock`, with no key.
 * - `history`: a `Tracked` table, by its quoted name.
 */
export type NoteKind = 'plan' | 'mark' | 'fault' | 'verified' | 'clock' | 'history'

export function lockMark(id: string, mode: '' | '_shared' = ''): Statement {
  return { sql: `SELECT pg_advisory_xact_lock${mode}(${MARK_LOCKS}, hashtext($1))`, values: [id] }
}

export class Notes {
  readonly table: string
  readonly connector: string

  constructor(table: string, connector: string) {
    this.table = table
    this.connector = connector
  }

  /** Gives rows of a key, a value and the version of its format. */
  read(kind: NoteKind): Statement {
    return {
      sql: `SELECT key, value, version FROM ${this.table} WHERE connector = $1 AND kind = $2`,
      values: [this.connector, kind],
    }
  }

  write(kind: NoteKind, key: string, value: string): Statement {
    return {
      sql: `INSERT INTO ${this.table} (connector, kind, key, value) VALUES ($1, $2, $3, $4)
        ON CONFLICT (connector, kind, key) DO UPDATE SET value = excluded.value, noted_at = now()`,
      values: [this.connector, kind, key, value],
    }
  }

  /** @param condition SQL, in which `$3` stands for the value. */
  forget(kind: NoteKind, condition: string, value: string): Statement {
    return {
      sql: `DELETE FROM ${this.table} WHERE connector = $1 AND CASE WHEN kind = $2 THEN ${condition} END`,
      values: [this.connector, kind, value],
    }
  }
}
