// Under `delete.mode=soft` a delete is an update that sets `_deleted_at`, and every other change clears that column. So
// the changes of one key fold as they always do, and a row that comes and goes within a batch keeps its values.
import { FatalError } from '../../../sdk/index.ts'
import { columnsOf, NULL_FIELD } from '../copy-text.ts'
import { columnOf, only, type Table } from '../database/catalog.ts'
import type { Statement } from '../database/statement.ts'
import type { Transaction } from '../database/transaction.ts'
import { alterSql, hintWith } from '../hints.ts'
import { literal, quoteTable } from '../names.ts'
import type { Item, RowTarget } from '../target.ts'
import type { Binding } from '../write/binding.ts'
import { manyRows } from '../write/sql.ts'
import type { Step } from '../write/steps.ts'
import { DELETED_AT } from './names.ts'
import { hasKey } from './sql.ts'
import { commitTime, timeText } from './timeline.ts'

/** Tells the column that the sink has added from one of the user's. It is a stored format. */
const COMMENT = 'When the source deleted the row. Written by Penstock under delete.mode=soft.'

export function commentOnMark(table: Table): Statement {
  return { sql: `COMMENT ON COLUMN ${quoteTable(table.root ?? table)}.${DELETED_AT} IS ${literal(COMMENT)}` }
}

/** For `delete.mode=hard`, under which a deleted row would stay for ever, and one that comes back would look deleted. */
export async function refuseMarked(at: Item, table: Table, transaction: Transaction): Promise<void> {
  if (!columnOf(table, DELETED_AT)) return
  const name = quoteTable(table.root ?? table)
  const sql = `SELECT FROM pg_attribute WHERE attrelid = $1::regclass AND col_description(attrelid, attnum) = $2`
  if ((await transaction.flush({ sql, values: [name, COMMENT] })).length === 0) return
  const cure = `DELETE FROM ${name} WHERE ${DELETED_AT} IS NOT NULL; ${alterSql(table, `DROP COLUMN ${DELETED_AT}`)}`
  throw new FatalError(`The table ${name} keeps its deleted rows, but delete.mode is not soft`, {
    hint: hintWith('Set delete.mode=soft, or remove those rows and restart the task.', [['To remove them', cure]]),
    at,
  })
}

/** The clauses of an ALTER TABLE that let a table keep its deleted rows. */
export function softColumns(record: Item, table: Table): string[] {
  if ((record.target as RowTarget).columns.some(({ name }) => name === DELETED_AT)) {
    throw new FatalError(
      `The source of ${quoteTable(table)} has a column ${DELETED_AT}, which delete.mode=soft needs`,
      {
        hint: 'Leave the field out with field.exclude.list, rename it, or set delete.mode=hard.',
        at: record,
      },
    )
  }
  return columnOf(table, DELETED_AT) ? [] : [`ADD COLUMN ${DELETED_AT} timestamptz`]
}

interface Soft {
  readonly binding: Binding
  /** Removes a deleted row from a key to which another row moves. */
  readonly vacating: Binding
}

function softOf(binding: Binding): Soft {
  const { table, target, verb, keyLength, needsStoredRow } = binding
  const columns = [...binding.columns, ...table.columns.filter(({ name }) => name === DELETED_AT)]
  const key = columns.slice(0, keyLength)
  const vacating: Binding = { ...binding, verb: 'delete', columns: key, among: 'deleted', isOrdered: true }
  if (verb === 'delete' || verb === 'truncate') {
    const marking: Binding = {
      ...binding,
      target: { ...target, action: 'update' },
      verb: 'update',
      columns,
      keyLength: binding.columns.length,
      ...(verb === 'delete' && keyLength === 0 && { finder: binding }),
    }
    return { binding: marking, vacating }
  }
  const writing: Binding = {
    ...binding,
    columns,
    coversTable: table.columns.every((column) => column.isGenerated || columns.includes(column)),
    // A deleted row must not lend its values to a new one.
    among: needsStoredRow || verb === 'update' ? 'live' : undefined,
    isOrdered: binding.isOrdered || (needsStoredRow && target.action !== 'update'),
  }
  return { binding: writing, vacating }
}

const softs = new WeakMap<Binding, Soft>()

function addSoftened({ record, binding, data, from }: Step, into: Step[]): void {
  let soft = softs.get(binding)
  if (!soft) softs.set(binding, (soft = softOf(binding)))
  if (binding.verb === 'delete' || binding.verb === 'truncate') {
    const time = timeText((record.transaction && commitTime(record.transaction)) ?? Date.now() * 1000)
    into.push({ record, binding: soft.binding, data: binding.verb === 'truncate' ? time : `${data}\t${time}`, from })
    return
  }
  if (from && binding.keyLength > 0) into.push({ record, binding: soft.vacating, data: record.key, from: undefined })
  into.push({ record, binding: soft.binding, data: `${data}\t${NULL_FIELD}`, from })
}

/** It may give more steps than it gets. */
export async function* softened(chunks: AsyncIterable<readonly Step[]>): AsyncGenerator<readonly Step[]> {
  for await (const steps of chunks) {
    const result: Step[] = []
    for (const step of steps) addSoftened(step, result)
    yield result
  }
}

/** Removes the deleted rows whose keys some lines of COPY text are about to bring back. */
export function vacateKeys(table: Table, names: readonly string[], text: string): Statement[] {
  const key = table.primaryKey.flatMap((name) => columnOf(table, name) ?? [])
  if (key.length === 0 || !columnOf(table, DELETED_AT)) return []
  const arrays = columnsOf(text.split('\n').slice(0, -1), names.length)
  return [
    {
      sql: `DELETE FROM ${only(table)} t USING ${manyRows(key)} s WHERE ${hasKey('t', key)} AND t.${DELETED_AT} IS NOT NULL`,
      values: key.map(({ name }) => arrays[names.indexOf(name)] ?? null),
    },
  ]
}
