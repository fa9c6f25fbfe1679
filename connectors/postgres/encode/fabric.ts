// K2View Fabric's changes. All instances of a table share one table here, and the column `iid` tells them apart.
import { BadRecordError, BuiltSlots, readFabricChanges } from '../../../sdk/index.ts'
import type { IndexedEncoder, IndexedRecord, Output, PlanLookup, RowChange, TableChange } from '../../../sdk/index.ts'
import type { Options } from '../options.ts'
import type { FabricRole, Plan, RowTarget, Shape } from '../target.ts'
import { columnFinder, makeCell, type Cell } from './cells.ts'
import { isWanted } from './fields.ts'
import { RowLayout, type TableTraits } from './row-layout.ts'
import { nameTable } from './table-name.ts'

const INSTANCE = 'iid'
const MAX_LAYOUTS = 5000
const FABRIC_TIME = /^(\d{4})\/(\d\d)\/(\d\d) (\d\d:\d\d:\d\d):(\d{3})$/

type Change = RowChange | TableChange

/** Fabric puts a colon before the milliseconds, which Postgres does not read. */
function readingFabricTimes(cell: Cell): Cell {
  if (!/^(date|timestamp|timestamptz)$/.test(cell.column.type.name)) return cell
  const write: Cell['write'] = (value) =>
    cell.write(typeof value === 'string' ? value.replace(FABRIC_TIME, '$1-$2-$3 $4.$5') : value)
  return { ...cell, write }
}

class FabricEncoder {
  readonly #options: Options
  readonly #plan: PlanLookup<Shape, Plan>
  readonly #layouts = new Map<string, RowLayout>()
  readonly #before = new BuiltSlots()
  readonly #after = new BuiltSlots()

  constructor(options: Options, plan: PlanLookup<Shape, Plan>) {
    this.#options = { ...options, tableNameFormat: options.tableNameFormat ?? '${source.db}_${source.table}' }
    this.#plan = plan
  }

  /** Nothing is dropped or removed: a schema message has no place in the order of the instances' changes. */
  table(change: TableChange, record: IndexedRecord, output: Output<RowTarget>): void {
    if (change.columns.length === 0 || !this.#options.addsColumns) return
    const names = change.columns.map(({ name }) => name)
    const { traits, cells } = this.#compile(change, record, names, [])
    const columns = cells.map((cell) => cell.column)
    output.push({ target: { action: 'alter', ...traits, columns, key: [] }, key: '', data: '' })
  }

  row(change: RowChange, record: IndexedRecord, output: Output<RowTarget>): void {
    const { operation, instance: { id, key } = { id: '', key: [] } } = change
    const before = this.#before.of(null, { ...change.before, [INSTANCE]: id })
    const after = change.after && this.#after.of(null, { ...change.after, [INSTANCE]: id })
    if (!after && !this.#options.deletes) return
    if (operation === 'truncate') {
      this.#layout(change, record, [], [INSTANCE], 'purge').finder('delete', before, record, output)
      return
    }
    const names = Object.keys(change.after ?? change.before ?? {})
    const isRepublished = operation === 'read' && key.length === 0
    const layout = this.#layout(
      change,
      record,
      names,
      key.length > 0 ? [INSTANCE, ...key] : [],
      isRepublished ? 'republish' : 'change',
    )
    // With no key, a row that is published again takes the place of one that is alike.
    const earlier = isRepublished ? after : operation === 'update' && change.before ? before : null
    if (!after) {
      layout.finder('delete', before, record, output)
    } else if (earlier && (!layout.hasKey || layout.hasMoved(earlier, after, record, output))) {
      layout.finder('leave', earlier, record, output)
      layout.row('arrive', after, record, output)
    } else if (operation === 'update' && !layout.hasKey) {
      throw new BadRecordError('An UPDATE of a table with no key must bring oldValues')
    } else {
      layout.row(operation === 'create' ? 'create' : 'update', after, record, output)
    }
  }

  #layout(
    change: Change,
    record: IndexedRecord,
    names: readonly string[],
    key: readonly string[],
    role: FabricRole,
  ): RowLayout {
    const label = JSON.stringify([record.topic, change.database, change.table, role, names, key])
    let layout = this.#layouts.get(label)
    if (!layout) {
      const { traits, cells } = this.#compile(change, record, names, key)
      layout = new RowLayout(
        { ...traits, fabric: role },
        { hasParents: false, hasDeferrableKey: false, sourceMayDefer: false },
        cells,
        () => false,
      )
      if (this.#layouts.size >= MAX_LAYOUTS) this.#layouts.clear()
      this.#layouts.set(label, layout)
    }
    return layout
  }

  /** A new column is text, since in Fabric's SQLite any column may hold any value. One that exists keeps its type. */
  #compile(
    { source }: Change,
    { topic }: IndexedRecord,
    given: readonly string[],
    key: readonly string[],
  ): { traits: TableTraits; cells: Cell[] } {
    const options = this.#options
    if (given.some((name) => name.toLowerCase() === INSTANCE)) {
      throw new BadRecordError(`A column is named ${INSTANCE}, and the sink needs that name for the instance`)
    }
    const names = [...new Set([INSTANCE, ...key, ...given.filter((name) => isWanted(name, topic, options))])]
    const named = nameTable({ topic, source }, options)
    const table = { ...named.shape.table, name: named.shape.table.name.toLowerCase() }
    const first = this.#plan({ table })
    const lacking = names.filter((name) => !columnFinder(first, names, options)(name))
    const plan = lacking.length === 0 ? first : this.#plan({ table, lacking })
    const columnOf = columnFinder(plan, names, options)
    const cells = names.map((name) => {
      const request = {
        table: plan.table,
        field: { name, schema: null },
        isKey: key.includes(name),
        planned: columnOf(name),
        sample: '',
      }
      return readingFabricTimes(makeCell(request, null, options))
    })
    return { traits: { table: plan.table, primaryKey: null, source: named.source }, cells }
  }
}

export function fabricEncoder(options: Options, plan: PlanLookup<Shape, Plan>): IndexedEncoder<RowTarget> {
  const encoder = new FabricEncoder(options, plan)
  return (record, output) => {
    for (const change of readFabricChanges(record.build())) {
      if ('columns' in change) encoder.table(change, record, output)
      else encoder.row(change, record, output)
    }
  }
}
