import { FatalError, type Notebook, type Operation, type Page, type RowWrite, type StoredRow } from '../../sdk/index.ts'
import type { Change, Step } from './encoder.ts'
import { membersOf, rowOf, versionToStore, type Mapping, type Wanted } from './mapping.ts'
import { RETAINED_JSON, type Outlet } from './outlet.ts'
import { TableObject } from './table-object.ts'

/** The page with the versions of a table's rows, in its entry `rows`. */
const versionsPage = (path: string): string => JSON.stringify({ versions: path })

const PUBLISHED = '{"published":'

/** The page whose being there says that the broker has acknowledged the table's object. */
const publishedPage = (path: string): string => `${PUBLISHED}${JSON.stringify(path)}}`

export const isPublishedPage = (id: string): boolean => id.startsWith(PUBLISHED)

/** A topic for each table. It is published once a batch, so it shows whole source transactions. */
export class ObjectMapping implements Mapping {
  readonly #outlet: Outlet
  readonly #notebook: Notebook
  readonly #maxBytes: number
  readonly #statePrefix: string
  readonly #tables = new Map<string, TableObject>()
  /** The paths of those that have no such page yet. */
  readonly #unpublished = new Set<string>()
  readonly #changed = new Map<TableObject, Step>()

  /** @param statePrefix Where the sink keeps objects for itself, when a publisher decides what subscribers get. */
  constructor(outlet: Outlet, notebook: Notebook, maxBytes: number, statePrefix: string) {
    this.#outlet = outlet
    this.#notebook = notebook
    this.#maxBytes = maxBytes
    this.#statePrefix = outlet.publisher ? statePrefix : ''
  }

  apply(write: RowWrite<Change>): Promise<void> | undefined {
    const table = this.#tables.get(write.record.target.step.place)
    if (!table) return this.#load(write.record).then(() => this.apply(write))
    table.set(write.key, rowOf(write), versionToStore(write))
    this.#noteChanged(table, write.record)
    return undefined
  }

  async read(rows: readonly Wanted[]): Promise<(StoredRow | undefined)[]> {
    const stored: (StoredRow | undefined)[] = []
    for (const { record, key } of rows) {
      const table = await this.#load(record)
      const row = table.row(key)
      stored.push(row === undefined ? undefined : { version: table.versions.get(key) ?? null, columns: membersOf(row) })
    }
    return stored
  }

  async truncate(change: Change, version: bigint): Promise<void> {
    const table = await this.#load(change)
    table.clear(version)
    this.#noteChanged(table, change)
  }

  async endBatch(): Promise<void> {
    const { broker, publisher } = this.#outlet
    const refusals: Error[] = []
    const onRefused = (error: Error): void => void refusals.push(error)
    const pages = new Map<string, Page | null>()
    for (const [table, { name, operation, step }] of this.#changed) {
      if (table.isBehind) continue
      const path = step.place
      if (table.haveVersionsChanged) {
        const rows = JSON.stringify([...table.versions].map(([key, version]) => [key, String(version)]))
        pages.set(versionsPage(path), table.versions.size === 0 ? null : { rows })
        table.haveVersionsChanged = false
      }
      if (this.#unpublished.delete(path)) pages.set(publishedPage(this.#statePrefix + path), { once: '' })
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
    if (pages.size > 0) await this.#notebook.write(pages)
  }

  async #load({ target: { step } }: Change): Promise<TableObject> {
    const known = this.#tables.get(step.place)
    if (known) return known
    const path = this.#statePrefix + step.place
    const retained = (await this.#outlet.retained.read([path])).get(path)
    const [page, published] = await this.#notebook.read([versionsPage(step.place), publishedPage(path)])
    if (published?.once === undefined) this.#unpublished.add(step.place)
    else if (!retained) throw unreadObject(path)
    const versions = (JSON.parse(page?.rows ?? '[]') as [string, string][]).map(
      ([key, text]) => [key, BigInt(text)] as const,
    )
    const table = new TableObject(step.place, retained, new Map(versions))
    this.#tables.set(step.place, table)
    return table
  }

  #noteChanged(table: TableObject, change: Change): void {
    const path = change.target.step.place
    table.noteApplied(change)
    this.#changed.set(table, change.target)
    if (table.bytes <= this.#maxBytes) return
    throw new FatalError(`The table at ${path} has outgrown object.max.bytes, ${this.#maxBytes}`, {
      hint: 'Use topic.mapping=ROW for a table of this size, or raise object.max.bytes.',
    })
  }
}

/** A broker answers a forbidden subscription with silence, and a table that is taken to be empty would lose its rows. */
function unreadObject(path: string): FatalError {
  return new FatalError(`The table at ${path} has been published, but the MQTT broker does not give it back`, {
    hint: "Let the user subscribe to that topic, or raise mqtt.read.wait.ms if the broker is slow. If the topic was cleared, reset the connector's offsets.",
  })
}
