import { setTimeout as sleep } from 'node:timers/promises'
import { CellType, decodeCells, encodeCells, type Binary, type Cell } from './client/cells.ts'
import type { Mutation, Store, TableName } from './client/store.ts'
import { EVERY_FAMILY } from './column-cells.ts'
import type { Item, Writer } from './writer.ts'

/** The net effect of some records on one row. */
class RowEffect {
  readonly #table: TableName
  readonly #row: Binary
  readonly #emptied = new Map<Binary, Cell>()
  readonly #columns = new Map<Binary, Cell>()

  constructor(table: TableName, row: Binary) {
    this.#table = table
    this.#row = row
  }

  apply(cell: Cell): void {
    if (cell.type !== CellType.deleteFamily) {
      this.#columns.set(`${cell.family}:${cell.qualifier}`, cell)
      return
    }
    this.#emptied.set(cell.family, cell)
    for (const [column, { family }] of this.#columns) {
      if (cell.family === EVERY_FAMILY || cell.family === family) this.#columns.delete(column)
    }
  }

  /** Deletes take `version` and puts the next one, so it does not matter which arrive first. */
  *mutations(version: number): Generator<Mutation> {
    const [table, row, columns] = [this.#table, this.#row, [...this.#columns.values()]]
    const stamped = (kind: 'put' | 'delete', cells: readonly Cell[], at: number): Mutation[] => {
      const block = encodeCells(cells.map((cell) => ({ ...cell, version: at })))
      return cells.length === 0 ? [] : [{ kind, table, row, block, cellCount: cells.length }]
    }
    const puts = columns.filter(({ type }) => type === CellType.put)
    const deletes = [...this.#emptied.values(), ...columns.filter(({ type }) => type !== CellType.put)]
    if (this.#emptied.has(EVERY_FAMILY)) yield { kind: 'delete-row', table, row, version }
    else yield* stamped('delete', deletes, version)
    yield* stamped('put', puts, version + 1)
  }
}

/**
 * Keeps rows in step with records that may delete. In HBase a delete hides every put up to its version, even one that
 * comes later. Records' timestamps tie and go backwards, so versions come from a clock that does neither.
 */
export class ColumnWriter implements Writer {
  readonly #store: Pick<Store, 'mutate'>
  #lastVersion = 0

  constructor(store: Pick<Store, 'mutate'>) {
    this.#store = store
  }

  async write(chunks: AsyncIterable<readonly Item[]>): Promise<void> {
    for await (const items of chunks) await this.#writeChunk(items)
  }

  async #writeChunk(items: readonly Item[]): Promise<void> {
    const effects = new Map<string, RowEffect>()
    for (const { target, key, data } of items) {
      const id = `${target.table} ${key}`
      const effect = effects.get(id) ?? new RowEffect(target.table, key)
      effects.set(id, effect)
      for (const cell of decodeCells(data as Uint8Array)) effect.apply(cell)
    }
    // Versions must not run ahead of the clock, from which the next owner of these rows starts.
    if (Date.now() <= this.#lastVersion) await sleep(2)
    const version = Math.max(Date.now(), this.#lastVersion + 1)
    this.#lastVersion = version + 1
    // G5: the store checks that the rows are still ours after this, so no later owner has lower versions.
    await this.#store.mutate([...effects.values()].flatMap((effect) => [...effect.mutations(version)]))
  }
}
