// Has the histories follow what a mirror's instructions do to the copy's tables.
import { arrayOf } from '../copy-text.ts'
import { changesOf, fullName, type Change, type TableDescription } from '../ddl/description.ts'
import type { RefilledRows } from '../ddl/instructions.ts'
import { MIRROR_NAME_FORMAT, naming, type Naming } from '../ddl/naming.ts'
import type { Instruction } from '../ddl/pieces.ts'
import type { Table } from '../database/catalog.ts'
import { quoteTable } from '../names.ts'
import type { Attempt, Recorder } from './recorder.ts'
import { endAll, type Tracked } from './sql.ts'
import { keyless } from './tables.ts'

const NAMES = `SELECT nspname, relname FROM unnest($1::oid[]) WITH ORDINALITY given (oid, place)
  LEFT JOIN pg_class c USING (oid) LEFT JOIN pg_namespace n ON n.oid = relnamespace ORDER BY place`

const parentsOf = (table: TableDescription | null): string => table?.parents.map(({ oid }) => oid).join() ?? ''

export class MirrorHistory {
  readonly #attempt: Attempt
  readonly #recorder: Recorder
  readonly #format: string
  /** Those of a statement whose `end` has not come yet. */
  readonly #changes: Change[] = []
  /** By the source's name, the tables that may get rows by a refill, each as the table whose history they belong in. */
  readonly #refilled = new Map<string, Table>()

  constructor(attempt: Attempt, recorder: Recorder, format: string | null) {
    this.#attempt = attempt
    this.#recorder = recorder
    this.#format = format ?? MIRROR_NAME_FORMAT
  }

  async follow(instruction: Instruction, carryOut: () => Promise<void>): Promise<void> {
    const { target, transaction, data } = instruction
    await this.#recorder.prepare([instruction])
    this.#recorder.enter(transaction ?? 0)
    await carryOut()
    if (target.kind === 'change') this.#changes.push(JSON.parse(data as string) as Change)
    if (target.kind === 'end') await this.#migrate(instruction, naming(this.#format, target.source))
    if (target.kind !== 'rows' || this.#refilled.size === 0) return
    const top = this.#refilled.get(fullName((JSON.parse(data as string) as RefilledRows).table))
    if (top?.primaryKey.length === 0) throw keyless(top, instruction)
    if (top) this.#recorder.markStale(top.oid)
  }

  async #migrate(at: Instruction, nameOf: Naming): Promise<void> {
    const { tables } = this.#attempt
    await this.#followNames()
    for (const { before, after, isRefilled } of changesOf('table', this.#changes.splice(0))) {
      const hasMoved = before !== null && parentsOf(before) !== parentsOf(after)
      for (const parent of hasMoved ? before.parents : []) {
        const table = await tables.describe(nameOf(parent))
        if (table) this.#recorder.markStale((await tables.topOf(table)).oid)
      }
      const table = after && (await tables.describe(nameOf(after)))
      if (!table) continue
      tables.refuseHistory(table, at)
      const own = tables.all.get(quoteTable(table))
      if (own && table.root) this.#close(own)
      if (!tables.isWanted(table, fullName(after))) continue
      const top = await tables.topOf(table)
      const key = top.primaryKey.length > 0 && { key: top.primaryKey }
      const differs = await tables.fit(top, { source: fullName(after), at, ...key })
      if (differs || hasMoved || (isRefilled && before)) this.#recorder.markStale(top.oid)
      if (isRefilled) this.#refilled.set(fullName(after), top)
    }
  }

  /** A table that the source has dropped is moved to a schema of its own, and its history stays where it is. */
  async #followNames(): Promise<void> {
    const { transaction, tables } = this.#attempt
    const all = [...tables.all.values()]
    const places = await transaction.flush({ sql: NAMES, values: [arrayOf(all.map(({ oid }) => String(oid)))] })
    for (const [index, tracked] of all.entries()) {
      const [schema, name] = places[index] ?? []
      if (!schema || !name || schema.startsWith('penstock_dropped_')) this.#close(tracked)
      else if (quoteTable({ schema, name }) !== quoteTable(tracked.table)) await tables.move(tracked, { schema, name })
    }
  }

  #close(tracked: Tracked): void {
    const { transaction, tables } = this.#attempt
    transaction.add([endAll(tracked, this.#recorder.now())])
    tables.all.delete(quoteTable(tracked.table))
  }
}
