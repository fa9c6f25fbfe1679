import type { Table } from '../database/catalog.ts'

export interface TableOrder {
  /** Oids. The tables of each level have their parents in the levels before it. */
  readonly levels: readonly (readonly number[])[]
  /** The rest: tables that point at themselves or at each other, and those below them. */
  readonly tangled: readonly number[]
}

export function parentsFirst(tables: Iterable<Table>): TableOrder {
  const waiting = new Map([...tables].map((table) => [table.oid, table]))
  const levels: number[][] = []
  for (;;) {
    const ready = [...waiting.values()].filter(({ parents }) => !parents.some((parent) => waiting.has(parent)))
    if (ready.length === 0) return { levels, tangled: [...waiting.keys()] }
    // The same order in every task keeps them from locking each other out.
    levels.push(ready.map(({ oid }) => oid).sort((one, other) => one - other))
    for (const { oid } of ready) waiting.delete(oid)
  }
}
