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

/** Applies each part that Postgres takes, in one round trip however many it refuses. Gives the error of each of those. */
async function tryApart(
  transaction: Transaction,
  parts: readonly (readonly Statement[])[],
): Promise<(StatementError | undefined)[]> {
  transaction.add([SAVEPOINT])
  // A part that is taken moves the savepoint behind itself, so the next one's undo finds nothing to undo.
  const errors = await transaction.runEach(parts.map((part) => [UNDO, ...part, RELEASE, SAVEPOINT]))
  transaction.add([UNDO, RELEASE])
  return errors.map((error) => {
    if (error && !isBadData(error)) throw error
    return error
  })
}

/**
 * Applies every item that Postgres takes, and tells of the others.
 *
 * @param isFinal Whether `onRefusal` only notes that item, so that later ones need not wait for it.
 */
export async function tryEach<Item>(
  transaction: Transaction,
  items: readonly Item[],
  statementsOf: (item: Item) => readonly Statement[],
  onRefusal: (item: Item, error: StatementError) => unknown,
  isFinal: (item: Item) => boolean = () => true,
): Promise<void> {
  for (let next = 0, size = TRIAL_ROWS; next < items.length;) {
    const stumble = await tryInOrder(transaction, items.slice(next, next + size).map(statementsOf))
    if (stumble) await onRefusal(items[next + stumble.part] as Item, stumble.error)
    next += stumble ? stumble.part + 1 : size
    size = nextTrialSize(size, stumble)
    if (!stumble) continue
    // Bad records come in crowds.
    const crowd: Item[] = []
    while (crowd.length < TRIAL_ROWS && next < items.length && isFinal(items[next] as Item))
      crowd.push(items[next++] as Item)
    if (crowd.length === 0) continue
    for (const [index, error] of (await tryApart(transaction, crowd.map(statementsOf))).entries()) {
      if (error) await onRefusal(crowd[index] as Item, error)
    }
  }
}
