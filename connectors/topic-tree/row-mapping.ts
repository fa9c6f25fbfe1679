import type { Operation, PublishProperties, RowWrite, StoredRow } from '../../sdk/index.ts'
import { RETAINED, type OnRefused } from './broker.ts'
import type { Change } from './encoder.ts'
import { membersOf, rowOf, versionToStore, type Mapping, type Wanted } from './mapping.ts'
import { RETAINED_JSON, type Outlet, type Update } from './outlet.ts'
import { versionOf } from './publish-packet.ts'

const PASSING = Object.freeze({ retain: false })

const pathOf = ({ record, key }: Wanted): string => `${record.target.step.place}/${key}`

function updateFor(write: RowWrite<Change>, value: Update['value'], properties: PublishProperties): Update {
  const { name, operation } = write.record.target
  const version = versionToStore(write)
  return { name, path: pathOf(write), operation: operation as Operation, key: write.key, value, properties, version }
}

/** A topic for each row, which gets every change. */
export class RowMapping implements Mapping {
  readonly #outlet: Outlet
  readonly #isRaw: boolean

  /** @param isRaw Whether the topics hold events as they were received. Live subscribers then see a delete too. */
  constructor(outlet: Outlet, isRaw: boolean) {
    this.#outlet = outlet
    this.#isRaw = isRaw
  }

  apply(write: RowWrite<Change>, onRefused: OnRefused): Promise<void> | undefined {
    if (!this.#isRaw) return this.#outlet.send(updateFor(write, rowOf(write), RETAINED_JSON), onRefused)
    if (write.record.target.operation === 'delete') return this.#deleteRaw(write, onRefused)
    return this.#outlet.send(updateFor(write, write.record.data, RETAINED), onRefused)
  }

  async read(rows: readonly Wanted[]): Promise<(StoredRow | undefined)[]> {
    const found = await this.#outlet.retained.read(rows.map(pathOf))
    return rows.map((row) => {
      const packet = found.get(pathOf(row))
      return (
        packet && {
          version: versionOf(packet),
          columns: this.#isRaw ? new Map() : membersOf(packet.payload.toString()),
        }
      )
    })
  }

  async truncate({ target: { name, step } }: Change, version: bigint, onRefused: OnRefused): Promise<void> {
    const update = { name, path: step.place, key: null, value: null, properties: RETAINED_JSON, version }
    await this.#outlet.send({ ...update, operation: 'truncate' }, onRefused)
  }

  endBatch(): Promise<void> {
    return Promise.resolve()
  }

  async #deleteRaw(write: RowWrite<Change>, onRefused: OnRefused): Promise<void> {
    await this.#outlet.send(updateFor(write, write.record.data, PASSING), onRefused)
    await this.#outlet.send(updateFor(write, null, RETAINED), onRefused)
  }
}
