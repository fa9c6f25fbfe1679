import type { Batch } from '../../../sdk/index.ts'
import { valuesOf } from '../copy-text.ts'
import type { Statement } from '../database/statement.ts'
import { unstamped, type Item, type RowTarget } from '../target.ts'
import type { Binder } from './binder.ts'
import type { Binding } from './binding.ts'
import { needlessFinderTest } from './fabric.ts'
import { BadRecords, type Failure } from './setbacks.ts'
import { move, moveIfThere, oneRow, orFail, together, writes } from './sql.ts'

/** One change to the target. */
export interface Step {
  readonly record: Item
  readonly binding: Binding
  readonly data: string
  /** Set if the row moves: what finds it where it was. */
  readonly from: Step | undefined
}

/** Gives the same steps each time. */
export type Walk = () => AsyncIterable<readonly Step[]>

/** Whether it is a row of a snapshot that may have come before its parents. */
export function needsParents({ record, from }: Step): boolean {
  return record.needsParents === true && record.transaction === null && from === undefined
}

/** Few enough that their objects die young, and that the threads get new work between two chunks. */
const CHUNK_RECORDS = 2000
/** Rejecting records means walking the batch again, so they are collected across chunks. */
const MAX_UNFIT_RECORDS = 20_000

/** Walks a batch, fits each record to its table, and joins the halves of moves. Only the set-wise way takes sparse rows. */
export async function* stepsOf(
  batch: Pick<Batch<Item>, 'chunks'>,
  binder: Binder,
  takesSparse: boolean,
): AsyncGenerator<Step[]> {
  const isFirstWalk = binder.beginWalk()
  let leaving: Step | undefined
  const isNeedless = needlessFinderTest()
  const failures: Failure[] = []
  for await (const records of batch.chunks(CHUNK_RECORDS)) {
    const steps: Step[] = []
    for (let record of records) {
      if (isNeedless(record)) continue
      let target = record.target as RowTarget
      if (target.isSparse && !binder.known(target)) {
        record = await binder.fitSparse(record, takesSparse)
        target = record.target as RowTarget
      }
      const binding = binder.known(target) ?? (await binder.bind(record, isFirstWalk))
      if (binding === 'nothing to do') continue
      if (binding instanceof Error) {
        failures.push({ record, error: binding })
        continue
      }
      if (target.allColumns) binder.noteColumns(binding)
      const isPair =
        target.action === 'arrive' &&
        leaving?.binding.table.oid === binding.table.oid &&
        leaving.record.transaction === record.transaction
      if (isPair && target.unavailable) binder.noteMovedValues(record)
      if (leaving && !isPair) steps.push(leaving)
      const data = target.isStamped ? unstamped(record.data as string) : (record.data as string)
      const step = {
        record,
        binding,
        data: target.hasOldRow ? record.key : data + binding.padding,
        from: isPair ? leaving : undefined,
      }
      leaving = target.action === 'leave' ? step : undefined
      if (!leaving) steps.push(step)
    }
    if (failures.length >= MAX_UNFIT_RECORDS) break
    if (failures.length === 0) yield steps
  }
  if (failures.length > 0) throw new BadRecords(failures)
  if (leaving) yield [leaving]
}

const rowSql = new WeakMap<Binding, string>()

export function rowStatements(binding: Binding, data: string): Statement[] {
  let sql = rowSql.get(binding)
  if (sql === undefined) {
    const write = together(writes(binding, oneRow(binding.columns)))
    rowSql.set(binding, (sql = binding.mustFindRow ? orFail(write) : write))
  }
  return sql === '' ? [] : [{ sql, values: binding.verb === 'truncate' ? [] : valuesOf(data), isReused: true }]
}

/** Like {@link stepStatements}, for where the session's replication role is not known. */
export function inItsRole(step: Step): Statement[] {
  const { role } = step.binding
  return role ? [role, ...stepStatements(step)] : stepStatements(step)
}

/** What applies one step by itself. */
export function stepStatements({ binding, data, from }: Step): Statement[] {
  if (!from) return rowStatements(binding, data)
  const [before, after] = [valuesOf(from.data), valuesOf(data)]
  const changed = from.binding.columns.filter(({ name }, index) => {
    const place = binding.columns[index]?.name === name ? index : binding.columns.findIndex((to) => to.name === name)
    return place >= 0 && before[index] !== after[place]
  })
  const renumbers = changed.some((column) => column.isAlwaysIdentity)
  if (!renumbers && binding.columns.every((column) => column.isAlwaysIdentity)) return rowStatements(binding, data)
  const values = [...before, ...after]
  if (from.binding.mustFindRow && !renumbers)
    return [{ sql: orFail(moveIfThere(from.binding, binding, false)), values, isReused: true }]
  // The target's own cascade may have made this change already, and with no key an insert would double the row.
  const mayBeDone =
    binding.keyLength === 0 &&
    changed.length > 0 &&
    changed.every(({ name }) => binding.table.cascadedColumns.includes(name))
  const sql = mayBeDone ? moveIfThere(from.binding, binding, renumbers) : move(from.binding, binding, renumbers)
  return [{ sql, values, isReused: true }]
}
