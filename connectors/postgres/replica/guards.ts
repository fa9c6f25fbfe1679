import { FatalError, type Provenance } from '../../../sdk/index.ts'
import { only, type Table } from '../database/catalog.ts'
import type { Transaction } from '../database/transaction.ts'
import { hintWith } from '../hints.ts'
import { quote, quoteTable } from '../names.ts'
import type { TableStates } from './table-states.ts'

export function vanished(table: string, at: Provenance): FatalError {
  return new FatalError(`The table ${table} is gone, and with it the rows that this connector has written there`, {
    hint: "Restore it, or create it and take a new snapshot of it. Or reset the connector's offsets, to fill it from its topic.",
    at,
  })
}

/** For a table that has another oid than it had. After a restore it has its rows, and is older than its state. */
export async function refuseEmptyStandIn(
  transaction: Transaction,
  states: TableStates,
  table: Table,
  at: Provenance,
): Promise<void> {
  const name = quoteTable(table)
  if (table.kind === 'other' || !(await states.predates(transaction, table))) return
  if ((await transaction.flush({ sql: `SELECT FROM ${only(table)} LIMIT 1` })).length > 0) return
  throw new FatalError(`The table ${name} was made anew, and lacks the rows that this connector has written there`, {
    hint: hintWith("Restore them, or reset the connector's offsets to fill it from its topic.", [
      ['If it is to stay empty, or a new snapshot will fill it', states.forgetting(name)],
    ]),
    at,
  })
}

/** Stops at a table that would lose writes without an error. */
export function refuseUnsafe(table: Table, user: string): void {
  if (table.hidesRows) {
    throw new FatalError(`Row-level security on ${quoteTable(table)} would hide rows from updates and deletes`, {
      hint: hintWith("Exempt the connector's user, then restart the task.", [
        ['To exempt the user', `ALTER ROLE ${quote(user)} BYPASSRLS`],
        ['To turn it off for everyone', `ALTER TABLE ${quoteTable(table)} DISABLE ROW LEVEL SECURITY`],
      ]),
    })
  }
  if (table.unlogged !== null) {
    throw new FatalError(`The table ${table.unlogged} is unlogged, so a crash would empty it and keep the checkpoint`, {
      hint: hintWith('Have it logged, then restart the task.', [
        ['To log it', `ALTER TABLE ${table.unlogged} SET LOGGED`],
      ]),
    })
  }
}
