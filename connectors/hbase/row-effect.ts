import { CellType, encodeCells, type Binary, type Cell } from './client/cells.ts'
import type { Mutation, TableName } from './client/store.ts'
import { EVERY_FAMILY } from './column-cells.ts'

/** The net effect of some cells on one row. They have their versions, so it does not matter which arrive first. */
export class RowEffect {
  readonly #table: TableName
  readonly #row: Binary
  readonly #emptied = new Map<Binary, Cell>()
  readonly #columns = new Map<Binary, Cell>()

  constructor(table: TableName, row: Binary) {
    this.#table = table
    this.#row = row
  }

  /** @param isLatest Whether it replaces the cells so far, even those with a higher version. */
  apply(cell: Cell, isLatest: boolean): void {
    const isOlder = (other: Cell | undefined): boolean =>
      !isLatest && other !== undefined && other.version > cell.version
    if (cell.type !== CellType.deleteFamily) {
      const column = `${cell.family}:${cell.qualifier}`
      if (!isOlder(this.#columns.get(column))) this.#columns.set(column, cell)
      return
    }
    if (!isOlder(this.#emptied.get(cell.family))) this.#emptied.set(cell.family, cell)
    for (const [column, other] of this.#columns) {
      if ((cell.family === EVERY_FAMILY || cell.family === other.family) && !isOlder(other))
        this.#columns.delete(column)
    }
  }

  *mutations(): Generator<Mutation> {
    const [table, row, columns] = [this.#table, this.#row, [...this.#columns.values()]]
    const mutationOf = (kind: 'put' | 'delete', cells: readonly Cell[]): Mutation[] =>
      cells.length === 0 ? [] : [{ kind, table, row, block: encodeCells(cells), cellCount: cells.length }]
    const whole = this.#emptied.get(EVERY_FAMILY)
    if (whole) yield { kind: 'delete-row', table, row, version: whole.version }
    else
      yield* mutationOf('delete', [...this.#emptied.values(), ...columns.filter(({ type }) => type !== CellType.put)])
    yield* mutationOf(
      'put',
      columns.filter(({ type }) => type === CellType.put),
    )
  }
}
