import type { ChangeApplier, Columns, Notebook, RowStore, RowWrite, StoredRow } from '../../sdk/index.ts'
import { asBuffer, binaryOf, bytesOf, CellType, decodeCells, NO_BYTES, type Binary, type Cell } from './client/cells.ts'
import type { Store, TableName } from './client/store.ts'
import type { Target } from './destinations.ts'
import { RowEffect } from './row-effect.ts'
import type { WriteClock } from './write-clock.ts'
import type { Item, Writer } from './writer.ts'

/** Stands for a null among values in base64. A record has such values, and no stored row does. */
const NULL = '-'

/** The page that lists the columns which a table's changes have had. */
export const columnsPage = (table: TableName): string => JSON.stringify({ columns: table })

/** An entry of that page. No column has this name, which has no family. */
const HAS_POSITIONS = 'positions'

interface KnownTable {
  readonly isByClock: boolean
  /** Each as `family:qualifier`. */
  readonly columns: Set<Binary>
}

/** A field's name, for a cell in the configured family. Any other has a zero byte before its family. */
function nameOf({ family, qualifier }: Cell, target: Target): string {
  return family === target.family ? bytesOf(qualifier).toString() : `\0${family}:${qualifier}`
}

function columnOf(name: string, target: Target): Pick<Cell, 'family' | 'qualifier'> {
  if (!name.startsWith('\0')) return { family: target.family, qualifier: binaryOf(name) }
  const colon = name.indexOf(':')
  return { family: name.slice(1, colon), qualifier: name.slice(colon + 1) }
}

function columnsIn(cells: readonly Cell[], target: Target): Columns {
  const textOf = ({ type, value }: Cell): string => (type === CellType.put ? asBuffer(value).toString('base64') : NULL)
  return new Map(
    cells.filter(({ type }) => type !== CellType.deleteFamily).map((cell) => [nameOf(cell, target), textOf(cell)]),
  )
}

/**
 * Keeps rows in step with records that may delete. In HBase a delete hides every put up to its version, even one that
 * comes later, and records' timestamps tie and go backwards. So a change has the version that its applier gives it,
 * and a plain record that of a clock which does neither.
 */
export class ColumnWriter implements Writer, RowStore<Item> {
  versions: 'enforced' | 'ignored' = 'enforced'
  readonly #store: Pick<Store, 'mutate' | 'readRows' | 'rowsUpTo'>
  readonly #applier: ChangeApplier<Item>
  readonly #notebook: Notebook
  readonly #wantsClock: (table: TableName) => boolean
  readonly #tables = new Map<TableName, KnownTable>()
  readonly #clock: WriteClock

  constructor(
    store: Pick<Store, 'mutate' | 'readRows' | 'rowsUpTo'>,
    applier: ChangeApplier<Item>,
    notebook: Notebook,
    wantsClock: (table: TableName) => boolean,
    clock: WriteClock,
  ) {
    this.#clock = clock
    this.#wantsClock = wantsClock
    this.#store = store
    this.#applier = applier
    this.#notebook = notebook
  }

  async writeAll(chunks: AsyncIterable<readonly Item[]>): Promise<void> {
    try {
      await this.#applier.apply(chunks, this)
      await this.#applier.commit(this)
    } catch (error) {
      this.#tables.clear()
      throw error
    }
  }

  async write(writes: readonly RowWrite<Item>[]): Promise<void> {
    const effects = new Map<string, RowEffect>()
    const newColumns = new Map<string, Record<string, string>>()
    let time = 0
    for (const { record, key, version, inherited } of writes) {
      const { target } = record
      const { step, table } = target
      const cells = decodeCells(record.data as Uint8Array)
      // Any other change leaves those cells where they are.
      for (const [name, text] of step.action === 'arrive' ? (inherited ?? []) : []) {
        if (text !== NULL)
          cells.push({
            row: key,
            ...columnOf(name, target),
            version: 0,
            type: CellType.put,
            value: Buffer.from(text, 'base64'),
          })
      }
      const isDocument = step.isPartial === false
      const known =
        version === null && !isDocument ? undefined : (this.#tables.get(table) ?? (await this.#learn(table)))
      if (known && (step.table ?? isDocument) && step.action !== 'delete' && step.action !== 'leave') {
        for (const added of addDropped(cells, key, target, known.columns)) {
          newColumns.set(columnsPage(table), { ...newColumns.get(columnsPage(table)), [added]: '' })
        }
      }
      const effect = effects.get(`${table} ${key}`) ?? new RowEffect(table, key)
      effects.set(`${table} ${key}`, effect)
      const own = known?.isByClock ? null : version
      if (own === null) time ||= await this.#clock.next()
      for (const cell of cells)
        effect.apply({ ...cell, version: own ?? (cell.type === CellType.put ? time + 1 : time) }, own === null)
    }
    if (newColumns.size > 0) await this.#notebook.write(newColumns)
    // G5: the store checks that the rows are still ours after this, so no later owner has lower times.
    await this.#store.mutate([...effects.values()].flatMap((effect) => [...effect.mutations()]))
  }

  flush(): Promise<void> {
    return Promise.resolve()
  }

  async read(rows: readonly Pick<RowWrite<Item>, 'record' | 'key'>[]): Promise<(StoredRow | undefined)[]> {
    const found = await this.#store.readRows(rows.map(({ record, key }) => ({ table: record.target.table, row: key })))
    return rows.map(({ record }, at) => {
      const cells = found[at] ?? []
      if (cells.length === 0) return undefined
      const version = cells.reduce((highest, cell) => (cell.version > highest ? BigInt(cell.version) : highest), 0n)
      return { version, columns: columnsIn(cells, record.target) }
    })
  }

  columnsOf({ data, target }: Item): Columns {
    return columnsIn(decodeCells(data as Uint8Array), target)
  }

  async truncate({ target: { table } }: Item, upTo: bigint): Promise<void> {
    const { isByClock } = this.#tables.get(table) ?? (await this.#learn(table))
    const version = isByClock ? BigInt(await this.#clock.next()) : upTo
    for await (const rows of this.#store.rowsUpTo(table, version)) {
      await this.#store.mutate(rows.map((row) => ({ kind: 'delete-row', table, row, version })))
    }
  }

  /** Cells that have positions would hide those with times, so a table never goes back to the clock. */
  async #learn(table: TableName): Promise<KnownTable> {
    const [{ [HAS_POSITIONS]: hasPositions, ...columns } = {}] = await this.#notebook.read([columnsPage(table)])
    const isByClock = hasPositions === undefined && this.#wantsClock(table)
    if (isByClock) this.versions = 'ignored'
    else if (hasPositions === undefined)
      await this.#notebook.write(new Map([[columnsPage(table), { [HAS_POSITIONS]: '' }]]))
    const known = { isByClock, columns: new Set(Object.keys(columns)) }
    this.#tables.set(table, known)
    return known
  }
}

/** Adds a delete for each known column that a whole row no longer has. Gives the row's columns that are new to `known`. */
function addDropped(cells: Cell[], row: Binary, { step, family }: Target, known: Set<Binary>): Binary[] {
  const present = cells
    .filter(({ type }) => type !== CellType.deleteFamily)
    .map((cell) => `${cell.family}:${cell.qualifier}`)
  const added = present.filter((column) => !known.has(column))
  for (const column of added) known.add(column)
  if (step.isPartial || present.length === known.size) return added
  const spared = new Set([...present, ...(step.kept ?? []).map((name) => `${family}:${binaryOf(name)}`)])
  for (const column of known) {
    if (spared.has(column)) continue
    const colon = column.indexOf(':')
    cells.push({
      row,
      family: column.slice(0, colon),
      qualifier: column.slice(colon + 1),
      version: 0,
      type: CellType.deleteColumn,
      value: NO_BYTES,
    })
  }
  return added
}
