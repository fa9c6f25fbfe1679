// Canal and Maxwell send DDL as a statement's text, which no sink runs.
import { BadRecordError } from '../../faults.ts'
import type { SinkRecord } from '../../record.ts'
import { isStruct, type Struct } from '../../value.ts'
import { textOf } from './message.ts'

/** What renames, converts, fills or removes rows with no message for them. A word in a name or a comment matches too. */
const CHANGES_ROWS =
  /\b(RENAME\s+(?!INDEX|KEY)|(CHANGE|MODIFY)\s|(DROP|TRUNCATE|EXCHANGE)\s+PARTITION|PRIMARY\s+KEY|NOT\s+NULL|AS\s*\()|\bDEFAULT\s+(?!NULL|CHAR|COLLATE)/i

/** A temporary table may bear the name of a real one. */
function dropsTables({ type, sql }: Struct): boolean {
  return (type === 'ERASE' || type === 'table-drop') && !/\bDROP\W+(\d+\s+)?TEMPORARY\b/i.test(textOf(sql) ?? '')
}

/** Whether it is Canal's message for the drop of one table. Of several, Canal names only the first. */
export function erasesOneTable(message: Struct): boolean {
  const { type, table, sql } = message
  return type === 'ERASE' && textOf(table) !== null && dropsTables(message) && !textOf(sql)?.includes(',')
}

/** For a record in which a `ChangeReader` finds no change. Throws if its statement may have changed rows all the same. */
export function refuseHiddenChange({ value }: Pick<SinkRecord, 'value'>): void {
  if (!isStruct(value) || typeof value.sql !== 'string') return
  const { type, sql, table } = value
  const isAlteration = type === 'ALTER' || type === 'RENAME' || type === 'table-alter'
  if (isAlteration ? !CHANGES_ROWS.test(sql) : !dropsTables(value)) return
  const name = textOf(table) ?? ''
  throw new BadRecordError(`The source has altered the table ${name} in a way that its rows do not show: ${sql}`, {
    hint: "Make the same change to the copy, and then move the connector's offset past this record.",
  })
}
