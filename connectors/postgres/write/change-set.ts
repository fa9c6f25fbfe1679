import type { Binding } from './binding.ts'
import type { Step } from './steps.ts'

/** Rows that one statement can apply. */
export interface RowGroup {
  readonly binding: Binding
  /** Whether, by their changes, the table does not have these rows yet. `undefined` if it has some. */
  readonly areNew: boolean | undefined
  readonly lines: string[]
}

interface NetRow {
  binding: Binding
  data: string
  readonly isNew: boolean
}

interface TableChanges {
  readonly keyNames: string
  readonly appends: boolean
  /** By key, or for rows that are only appended, by their place. */
  readonly rows: Map<string | number, NetRow>
}

// From here on, larger statements save Postgres next to nothing, and a larger set only keeps it waiting.
const AMPLE_ROWS = 8000
const AMPLE_ROWS_PER_TABLE = 200

const MAX_ROWS = 50_000
const MAX_CHARACTERS = 8_000_000

function positionsIn(outer: Binding, inner: Binding): number[] | undefined {
  const positions = inner.columns.map(({ name }) => outer.columns.findIndex((column) => column.name === name))
  return positions.includes(-1) ? undefined : positions
}

const positionCache = new WeakMap<Binding, WeakMap<Binding, readonly number[] | undefined>>()

/** Where each column of `inner` stands in `outer`, if all of them do. */
function positions(outer: Binding, inner: Binding): readonly number[] | undefined {
  let known = positionCache.get(outer)
  if (!known) positionCache.set(outer, (known = new WeakMap()))
  if (!known.has(inner)) known.set(inner, positionsIn(outer, inner))
  return known.get(inner)
}

function replaces(later: Binding, earlier: Binding): boolean {
  if (later === earlier || later.verb === 'delete') return true
  if (earlier.verb === 'delete') return later.verb === 'upsert' && later.coversTable
  // The update that marks a row as deleted does not bring it into being.
  return (later.verb !== 'update' || earlier.verb === 'update') && positions(later, earlier) !== undefined
}

/** Folds a later change into a row, if one change can stand for both. */
function fold(row: NetRow, { binding, data, record }: Step): boolean {
  if (binding.verb !== 'delete' && (binding.target.isSparse === true || row.binding.target.isSparse === true)) {
    // Of two values for one column, the later counts.
    if (binding === row.binding) row.data += data.slice(record.key.length)
    return binding === row.binding
  }
  if (replaces(binding, row.binding)) {
    row.binding = binding
    row.data = data
    return true
  }
  const places = row.binding.verb === 'delete' ? undefined : positions(row.binding, binding)
  if (!places) return false
  const fields = row.data.split('\t')
  data.split('\t').forEach((field, index) => (fields[places[index] ?? 0] = field))
  row.data = fields.join('\t')
  return true
}

/** The net effect of a run of changes: at most one for each key, in no order. */
export class ChangeSet {
  readonly #tables = new Map<number, TableChanges>()
  #count = 0
  #rows = 0
  #characters = 0

  get isEmpty(): boolean {
    return this.#count === 0
  }

  get isFull(): boolean {
    return this.#count >= MAX_ROWS || this.#characters >= MAX_CHARACTERS
  }

  get isAmple(): boolean {
    return this.#rows >= AMPLE_ROWS && this.#rows >= AMPLE_ROWS_PER_TABLE * this.#tables.size
  }

  /** Tells whether it could. If not, the set must be applied before this step. */
  add(step: Step): boolean {
    const { binding, data } = step
    const appends = binding.verb === 'insert'
    let changes = this.#tables.get(binding.table.oid)
    if (!changes)
      this.#tables.set(binding.table.oid, (changes = { keyNames: binding.keyNames, appends, rows: new Map() }))
    if (changes.appends !== appends || changes.keyNames !== binding.keyNames) return false
    const key = appends ? this.#count : step.record.key
    const row = changes.rows.get(key)
    if (row) {
      if (!fold(row, step)) return false
    } else {
      this.#rows++
      changes.rows.set(key, { binding, data, isNew: binding.verb !== 'delete' && binding.target.action !== 'update' })
    }
    this.#count++
    this.#characters += data.length
    return true
  }

  /** Empties the set. */
  take(): RowGroup[] {
    const groups: RowGroup[] = []
    for (const { rows, appends } of this.#tables.values()) {
      const [added, changed] = [new Map<Binding, RowGroup>(), new Map<Binding, RowGroup>()]
      let group: RowGroup | undefined
      for (const { binding, data, isNew } of rows.values()) {
        const areNew = appends || (isNew && binding.verb !== 'delete')
        if (group?.binding !== binding || group.areNew !== areNew) {
          const index = areNew ? added : changed
          group = index.get(binding)
          if (!group) index.set(binding, (group = { binding, areNew, lines: [] }))
        }
        group.lines.push(data)
      }
      // An update is more likely to free a unique value for a new row than the other way round.
      groups.push(...changed.values(), ...added.values())
    }
    this.#tables.clear()
    this.#count = 0
    this.#rows = 0
    this.#characters = 0
    return groups
  }
}
