// A change that needs a stored row, and finds none.
import { BadRecordError } from '../../../sdk/index.ts'
import type { ServerError } from '../database/statement.ts'
import { quote, quoteTable } from '../names.ts'
import type { RowTarget } from '../target.ts'

/** SQL has no RAISE, but a subquery of two rows fails, and only if it is reached. */
export const RAISE_MISSING_ROW = '(SELECT true UNION ALL SELECT true)'

/** The same error from inside a trigger says where it arose. */
export function isMissingRow({ code, where }: ServerError): boolean {
  return code === '21000' && where === undefined
}

export function missingRow({ table, unavailable, mayHaveMoved }: RowTarget): BadRecordError {
  const name = quoteTable(table)
  if (unavailable) {
    const columns = unavailable.map(quote).join(', ')
    return new BadRecordError(`The source sent no value for ${columns}, and ${name} has no row that holds one`, {
      hint:
        "Copy the row from the source, and restart the task. REPLICA IDENTITY FULL on the source's table has every " +
        'value sent, and transaction.topic keeps the values of a row whose key changes.',
    })
  }
  if (mayHaveMoved) {
    return new BadRecordError(`An update finds no row of ${name}, whose key is not its source's and may have changed`, {
      hint: "Give the table its source's key. Or set REPLICA IDENTITY FULL on the source, and take a new snapshot.",
    })
  }
  return new BadRecordError(`${name} has no row like the one that the source has changed, so the two differ`, {
    hint: "Find how the table's rows differ from the source's, and mend them. Then restart the task.",
  })
}
