import { FatalError, type Operation } from '../../sdk/index.ts'
import type { Change, Step } from './encoder.ts'
import type { KeptValues } from './kept-values.ts'
import type { Mapping } from './mapping.ts'
import { RETAINED_JSON, type Outlet } from './outlet.ts'
import { TableObject } from './table-object.ts'

/** A topic for each table. It is published once a batch, so it shows whole source transactions. */
export class ObjectMapping implements Mapping {
  readonly #outlet: Outlet
  readonly #kept: KeptValues
  readonly #maxBytes: number
  readonly #statePrefix: string
  readonly #tables = new Map<string, TableObject>()
  readonly #changed = new Map<TableObject, Step>()

  /** @param statePrefix Where the sink keeps objects for itself, when a publisher decides what subscribers get. */
  constructor(outlet: Outlet, kept: KeptValues, maxBytes: number, statePrefix: string) {
    this.#outlet = outlet
    this.#kept = kept
    this.#maxBytes = maxBytes
    this.#statePrefix = outlet.publisher ? statePrefix : ''
  }

  apply(change: Change): Promise<void> | undefined {
    const table = this.#tables.get(change.target.path)
    if (!table || change.target.kept) return this.#applyWithHistory(change)
    this.#store(table, change, change.data as string)
    return undefined
  }

  async endBatch(): Promise<void> {
    const { broker, publisher } = this.#outlet
    const refusals: Error[] = []
    const onRefused = (error: Error): void => void refusals.push(error)
    for (const [table, { name, path, operation }] of this.#changed) {
      if (table.isBehind) continue
      const { userProperties } = table
      const properties = { ...RETAINED_JSON, ...(userProperties && { userProperties }) }
      const value = table.toString()
      await this.#outlet.send(
        { name, path, operation: operation as Operation, key: null, value, properties },
        onRefused,
      )
      if (publisher && refusals.length === 0) broker.publish(this.#statePrefix + path, value, properties, onRefused)
    }
    this.#changed.clear()
    await broker.settled()
    if (refusals[0]) throw refusals[0]
  }

  async #applyWithHistory(change: Change): Promise<void> {
    const { path, kept } = change.target
    const table =
      this.#tables.get(path) ?? new TableObject(path, await this.#outlet.retained.read(this.#statePrefix + path))
    this.#tables.set(path, table)
    this.#store(table, change, kept ? await this.#kept.complete(change, table.row) : (change.data as string))
  }

  #store(table: TableObject, change: Change, row: string): void {
    const { operation, isKeyChange, path } = change.target
    if (isKeyChange) this.#kept.noteMoved(change, table.row(change.key))
    if (operation === 'truncate') table.clear()
    else table.set(change.key, operation === 'delete' ? null : row)
    table.noteApplied(change)
    this.#changed.set(table, change.target)
    if (table.bytes <= this.#maxBytes) return
    throw new FatalError(`The table at ${path} has outgrown object.max.bytes, ${this.#maxBytes}`, {
      hint: 'Use topic.mapping=ROW for a table of this size, or raise object.max.bytes.',
    })
  }
}
