import type { TargetTally } from '../../sdk/host/unit-batch.ts'
import type { Encoded, SinkDefinition } from '../../sdk/index.ts'

/** A sink may make a table for each day or customer. Beyond this many, the one that has been still longest is forgotten. */
const MAX_TABLES = 1000

export interface TableCount {
  readonly table: string
  readonly rows: number
  readonly lastChangeAt: number
}

/** How many rows a task has applied to each table of its target, and when it last did. */
export class TableCounts {
  readonly #tables = new Map<string, TableCount>()

  get all(): TableCount[] {
    return [...this.#tables.values()]
  }

  /** Once for each durable batch. A sink with no `rowOf` has no tables to show. */
  note(targets: readonly TargetTally[], sink: Pick<SinkDefinition, 'rowOf'>, now: number): void {
    for (const { sample, records } of targets) {
      const table = tableOf(sample as Encoded, sink)
      if (table === undefined) continue
      const rows = (this.#tables.get(table)?.rows ?? 0) + records
      this.#tables.delete(table)
      this.#tables.set(table, { table, rows, lastChangeAt: now })
    }
    for (const table of this.#tables.keys()) {
      if (this.#tables.size <= MAX_TABLES) break
      this.#tables.delete(table)
    }
  }
}

/** Without SQL's quotes. A figure for people must not fail a write that has succeeded. */
function tableOf(sample: Encoded, sink: Pick<SinkDefinition, 'rowOf'>): string | undefined {
  try {
    return sink.rowOf?.(sample)?.table.replace(/"((?:[^"]|"")*)"/g, (_, name: string) => name.replaceAll('""', '"'))
  } catch {
    return undefined
  }
}
