import { isBadData } from '../database/errors.ts'
import { command, type Statement, type StatementError } from '../database/statement.ts'
import type { Transaction } from '../database/transaction.ts'

/** How many rows are tried in one round trip. A failure costs about as much again. */
export const TRIAL_ROWS = 200

const SAVEPOINT = command('SAVEPOINT trial')
const RELEASE = command('RELEASE trial')
const UNDO: Statement = { sql: 'ROLLBACK TO trial' }

export interface Stumble {
  /** The part that Postgres refused. Those before it are applied, and nothing of it or after it is. */
  readonly part: number
  readonly error: StatementError
}

/** Applies the parts in order, each whole or not at all, until Postgres refuses the data of one. */
export async function tryInOrder(
  transaction: Transaction,
  parts: readonly (readonly Statement[])[],
): Promise<Stumble | undefined> {
  if (parts.length === 0) return undefined
  await transaction.flush()
  try {
    await transaction.runApart([SAVEPOINT, ...parts.flat(), RELEASE])
    return undefined
  } catch (error) {
    if (!isBadData(error)) throw error
    await transaction.runApart([UNDO, RELEASE])
    let [part, statement] = [0, error.index - 1]
    for (const { length } of parts) {
      if (statement < length) break
      statement -= length
      part++
    }
    return (await tryInOrder(transaction, parts.slice(0, part))) ?? { part, error }
  }
}

/** Applies every item that Postgres takes, and tells of the others. */
export async function tryEach<Item>(
  transaction: Transaction,
  items: readonly Item[],
  statementsOf: (item: Item) => readonly Statement[],
  onRefusal: (item: Item, error: StatementError) => unknown,
): Promise<void> {
  for (let start = 0; start < items.length; start += TRIAL_ROWS) {
    const parts = items.slice(start, start + TRIAL_ROWS).map(statementsOf)
    for (let next = 0; ; next++) {
      const stumble = await tryInOrder(transaction, parts.slice(next))
      if (!stumble) break
      next += stumble.part
      await onRefusal(items[start + next] as Item, stumble.error)
    }
  }
}
