// Groups of rows as statements, in an order that plain foreign keys allow.
import { columnsOf } from '../copy-text.ts'
import type { Statement } from '../database/statement.ts'
import type { Binding } from './binding.ts'
import type { RowGroup } from './change-set.ts'
import type { Guesses } from './guesses.ts'
import { WrongGuess } from './setbacks.ts'
import { sparseRows, sparseWrites } from './sparse.ts'
import { copyInto, indexedRows, manyRows, together, writes } from './sql.ts'
import { rowStatements } from './steps.ts'
import { parentsFirst } from './table-order.ts'

/** Rows that are already in the server, as the SQL of a relation. */
export interface StagedGroup {
  readonly binding: Binding
  readonly relation: string
}

type Group = RowGroup | StagedGroup

/** Up to here, running a prepared statement for each row costs less than planning one for all. */
const MAX_SINGLE_ROWS = 6
/** Below this a guess saves less than its second statement costs. */
export const MIN_GUESSED_ROWS = 200

const UNIQUE_VIOLATION = '23505'

export function copyData(lines: readonly string[]): string {
  return `${lines.join('\n')}\n`
}

function jointly(groups: readonly Group[]): Statement[] {
  const values: string[] = []
  const parts = groups.flatMap((group) => {
    const { binding } = group
    if ('relation' in group) return writes(binding, group.relation)
    if (binding.target.isSparse) {
      const sparse = sparseWrites(binding, values.length + 1)
      if (sparse.length > 0) values.push(sparseRows(binding, group.lines))
      return sparse
    }
    const own = writes(binding, manyRows(binding.columns, values.length))
    if (own.length > 0) values.push(...columnsOf(group.lines, binding.columns.length))
    return own
  })
  return parts.length === 0 ? [] : [{ sql: together(parts), values }]
}

function guessed({ binding, areNew, lines }: RowGroup): Statement | undefined {
  const { table, columns } = binding
  if (areNew) {
    // Only a unique index would tell that the guess was wrong.
    if (!binding.takesOnConflict || !table.takesCopy) return undefined
    const explain: Statement['explain'] = ({ code }) => (code === UNIQUE_VIOLATION ? new WrongGuess(table) : undefined)
    return { sql: copyInto(binding), copy: copyData(lines), explain }
  }
  const [sql] = writes(binding, indexedRows(binding), 'update')
  if (sql === undefined || !binding.takesOnConflict) return undefined
  const check: Statement['check'] = ({ count }) => {
    if (count !== lines.length) throw new WrongGuess(table)
  }
  return { sql, values: columnsOf(lines, columns.length), check }
}

const upsertSql = new WeakMap<Binding, string>()

/** Its plan is the same for any number of rows, so it can be kept. */
function upserted({ binding, lines }: RowGroup): Statement {
  let sql = upsertSql.get(binding)
  if (sql === undefined) upsertSql.set(binding, (sql = together(writes(binding, manyRows(binding.columns)))))
  return { sql, values: columnsOf(lines, binding.columns.length), isReused: true }
}

function isOnConflict(group: Group): group is RowGroup {
  if ('relation' in group || group.binding.target.isSparse) return false
  return group.binding.verb === 'upsert' && group.binding.takesOnConflict
}

/** Whether one statement can write both, as it can a table's created and updated rows. */
function areAlike(one: Binding, other: Binding): boolean {
  const { columns, keyLength, table } = one
  if (table !== other.table || keyLength !== other.keyLength || columns.length !== other.columns.length) return false
  return columns.every((column, index) => column === other.columns[index])
}

/** With hundreds of tables, each has few rows in a batch, and a statement costs as much as a dozen of them. */
function fewer(groups: readonly Group[]): Group[] {
  const isSmall = (group: Group | undefined): group is RowGroup =>
    group !== undefined && isOnConflict(group) && group.lines.length < MIN_GUESSED_ROWS
  const joined: Group[] = []
  for (const group of groups) {
    const last = joined.at(-1)
    if (isSmall(last) && isSmall(group) && areAlike(last.binding, group.binding)) {
      joined[joined.length - 1] = { binding: last.binding, areNew: undefined, lines: last.lines.concat(group.lines) }
    } else joined.push(group)
  }
  return joined
}

function alone(group: Group, guesses: Guesses | null): Statement[] {
  if ('relation' in group || group.binding.target.isSparse) return jointly([group])
  const { binding, lines } = group
  if (lines.length <= MAX_SINGLE_ROWS) return lines.flatMap((line) => rowStatements(binding, line))
  if (binding.verb === 'insert' && binding.table.takesCopy && !binding.needsStoredRow)
    return [{ sql: copyInto(binding), copy: copyData(lines) }]
  const mayGuess =
    binding.verb === 'upsert' &&
    lines.length >= MIN_GUESSED_ROWS &&
    group.areNew !== undefined &&
    guesses?.allows(binding.table)
  const guess = mayGuess ? guessed(group) : undefined
  if (guess) return [guess]
  return isOnConflict(group) ? [upserted(group)] : jointly([group])
}

/** The rows of tangled tables go in one statement, since foreign keys are checked only at a statement's end. */
function inOrder(groups: readonly Group[], guesses: Guesses | null): Statement[][] {
  const byTable = new Map<number, Group[]>()
  for (const group of groups)
    byTable.set(group.binding.table.oid, [...(byTable.get(group.binding.table.oid) ?? []), group])
  const { levels, tangled } = parentsFirst(groups.map(({ binding }) => binding.table))
  const groupsOf = (oids: readonly number[]): Group[] => oids.flatMap((oid) => byTable.get(oid) ?? [])
  return [
    ...levels.map((level) => fewer(groupsOf(level)).flatMap((group) => alone(group, guesses))),
    jointly(groupsOf(tangled)),
  ]
}

export function setStatements(groups: readonly Group[], guesses: Guesses | null): Statement[] {
  const deletes = groups.filter(({ binding }) => binding.verb === 'delete')
  const others = groups.filter(({ binding }) => binding.verb !== 'delete')
  // A delete that nothing can stand in the way of goes first, where it frees its unique values.
  const early = deletes.filter(({ binding }) => !binding.table.hasChildren)
  const late = deletes.filter(({ binding }) => binding.table.hasChildren)
  return [
    ...early.flatMap((group) => alone(group, null)),
    ...inOrder(others, guesses).flat(),
    ...inOrder(late, null).reverse().flat(),
  ]
}
