import type { Batch, Columns, RowStore, RowWrite, StoredRow } from '../../sdk/index.ts'
import type { OnRefused } from './broker.ts'
import type { Change } from './encoder.ts'
import { columnsOf, type Mapping, type Wanted } from './mapping.ts'
import { RETAINED_JSON, type Outlet } from './outlet.ts'

/** The tree, for the length of one batch. */
export class TreeStore implements RowStore<Change> {
  readonly versions = 'stored'
  readonly #outlet: Outlet
  readonly #mapping: Mapping
  readonly #batch: Pick<Batch<Change>, 'reject'>
  readonly #descriptions: Map<string, string>
  readonly #refusals = new Map<Change, Error>()

  /** @param descriptions The schemas that are published, by their table's path. */
  constructor(
    outlet: Outlet,
    mapping: Mapping,
    batch: Pick<Batch<Change>, 'reject'>,
    descriptions: Map<string, string>,
  ) {
    this.#outlet = outlet
    this.#mapping = mapping
    this.#batch = batch
    this.#descriptions = descriptions
  }

  async write(writes: readonly RowWrite<Change>[]): Promise<void> {
    for (const write of writes) {
      const onRefused = this.#blaming(write.record)
      const { name, description, step } = write.record.target
      if (description !== undefined && description !== this.#descriptions.get(step.place)) {
        this.#descriptions.set(step.place, description)
        const update = { name, path: `_schema/${step.place}`, key: null, value: description, properties: RETAINED_JSON }
        await this.#outlet.send({ ...update, operation: 'schema' }, onRefused)
      }
      const applying = this.#mapping.apply(write, onRefused)
      if (applying) await applying
    }
    await this.flush()
  }

  async flush(): Promise<void> {
    // G1: nothing counts as written before the broker has acknowledged it.
    await this.#outlet.broker.settled()
    const rejections = Array.from(this.#refusals, ([change, error]) => this.#batch.reject(change, error))
    this.#refusals.clear()
    await Promise.all(rejections)
  }

  read(rows: readonly Wanted[]): Promise<(StoredRow | undefined)[]> {
    return this.#mapping.read(rows)
  }

  columnsOf(change: Change): Columns {
    return columnsOf(change)
  }

  truncate(change: Change, version: bigint): Promise<void> {
    return this.#mapping.truncate(change, version, this.#blaming(change))
  }

  #blaming(change: Change): OnRefused {
    return (error) => void this.#refusals.set(change, error)
  }
}
