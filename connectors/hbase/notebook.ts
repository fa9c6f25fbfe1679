import { createHash } from 'node:crypto'
import { FatalError, GuardedNotebook, type Notebook, type Page } from '../../sdk/index.ts'
import { asBuffer, binaryOf, bytesOf, CellType, encodeCells, SERVER_TIME, type Binary } from './client/cells.ts'
import { DeniedError } from './client/faults.ts'
import type { Mutation, Store, TableName } from './client/store.ts'
import { HBASE_DEFAULTS, type Tables } from './tables.ts'

const FAMILY = 'n'
const LONGEST_ID = 1000

function rowOf(id: string): Binary {
  return binaryOf(id.length <= LONGEST_ID ? id : `sha256:${createHash('sha256').update(id).digest('hex')}`)
}

/** A row for each page, and a column for each entry. */
class TableNotebook implements Notebook {
  readonly #store: Store
  readonly #tables: Tables
  readonly #table: TableName

  constructor(store: Store, tables: Tables, table: TableName) {
    this.#store = store
    this.#tables = tables
    this.#table = table
  }

  async read(ids: readonly string[]): Promise<readonly Page[]> {
    if (!(await this.#exists())) return ids.map(() => ({}))
    const rows = await this.#store.readRows(ids.map((id) => ({ table: this.#table, row: rowOf(id) })))
    return rows.map((cells) =>
      Object.fromEntries(
        cells.map(({ qualifier, value }) => [bytesOf(qualifier).toString(), asBuffer(value).toString()]),
      ),
    )
  }

  async write(pages: ReadonlyMap<string, Page | null>): Promise<void> {
    if (!(await this.#exists())) {
      if ([...pages.values()].every((page) => page === null)) return
      if (!this.#tables.mayCreate) throw new DeniedError('auto.create.tables is false')
      await this.#tables.ensure({ table: this.#table, families: [FAMILY] }, HBASE_DEFAULTS)
    }
    await this.#store.mutate(await this.#mutations(pages))
  }

  async #mutations(pages: ReadonlyMap<string, Page | null>): Promise<Mutation[]> {
    const table = this.#table
    const puts = [...pages].flatMap(([id, page]): Mutation[] => {
      const cell = { row: rowOf(id), family: FAMILY, version: SERVER_TIME, type: CellType.put }
      const cells = Object.entries(page ?? {}).map(([name, text]) => ({
        ...cell,
        qualifier: binaryOf(name),
        value: Buffer.from(text),
      }))
      return page ? [{ kind: 'put', table, row: cell.row, block: encodeCells(cells), cellCount: cells.length }] : []
    })
    // A delete at the cells' own version hides nothing that is written later, whatever this worker's clock says.
    const removed = [...pages].flatMap(([id, page]) => (page ? [] : [{ table, row: rowOf(id) }]))
    const deletes = (await this.#store.readRows(removed)).flatMap((cells): Mutation[] => {
      const version = Math.max(...cells.map((cell) => Number(cell.version)))
      return cells[0] ? [{ kind: 'delete-row', table, row: cells[0].row, version }] : []
    })
    return [...puts, ...deletes]
  }

  #exists(): Promise<boolean> {
    return this.#tables.ensure({ table: this.#table, families: [] }, HBASE_DEFAULTS)
  }
}

export function tableNotebook(store: Store, tables: Tables, table: TableName): Notebook {
  return new GuardedNotebook(new TableNotebook(store, tables, table), (error) => {
    if (!(error instanceof DeniedError)) return undefined
    return new FatalError(`Change events need the sink's notes in the table ${table}: ${error.message}`, {
      hint: `In the HBase shell, run create '${table}', '${FAMILY}' if it is missing, after create_namespace if that is too, and grant '<user>', 'RW', '${table}'. Or set notes.table to a table of its own that the user may read and write.`,
    })
  })
}
