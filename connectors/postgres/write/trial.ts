import { isBadData } from '../database/errors.ts'
import { command, type Statement, type StatementError } from '../database/statement.ts'
import type { Transaction } from '../database/transaction.ts'

/** The most rows that are tried in one round trip. */
export const TRIAL_ROWS = 200

const SAVEPOINT = command('SAVEPOINT trial')
const RELEASE = command('RELEASE trial')
const UNDO: Statement = { sql: 'ROLLBACK TO trial' }

export interface Stumble {
  /** The part that Postgres refused. Those before it are applied, and nothing of it or after it is. */
  readonly part: number
  readonly error: StatementError
}

/**
 * How many parts to try next. Those behind a refused one are sent in vain, so the number follows how far the last trial
 * got. Then each part is sent a few times at most, however many are refused.
 */
export function nextTrialSize(size: number, stumble: Stumble | undefined): number {
  return stumble ? stumble.part + 1 : Math.min(2 * size, TRIAL_ROWS)
}

/** Applies the parts in order, each whole or not at all, until Postgres refuses the data of one. */
export async function tryInOrder(
  transaction: Transaction,
  parts: readonly (readonly Statement[])[],
): Promise<Stumble | undefined> {
  if (parts.length === 0) return undefined
  const waiting = await transaction.countWaiting()
  transaction.add([SAVEPOINT, ...parts.flat(), RELEASE])
  try {
    await transaction.flush()
    return undefined
  } catch (error) {
    if (!isBadData(error) || error.index < waiting) throw error
    // These travel with whatever is sent next, so a refusal costs one round trip.
    transaction.add([UNDO, RELEASE])
    let [part, statement] = [0, error.index - waiting - 1]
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
  for (let next = 0, size = TRIAL_ROWS; next < items.length;) {
    const stumble = await tryInOrder(transaction, items.slice(next, next + size).map(statementsOf))
    if (stumble) await onRefusal(items[next + stumble.part] as Item, stumble.error)
    next += stumble ? stumble.part + 1 : size
    size = nextTrialSize(size, stumble)
  }
}
