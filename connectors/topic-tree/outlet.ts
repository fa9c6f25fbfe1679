import { isUtf8 } from 'node:buffer'
import { faultKind, type PublishProperties, type TopicPublisher, type TopicUpdateContext } from '../../sdk/index.ts'
import type { Broker, OnRefused } from './broker.ts'
import type { TableName } from './paths.ts'
import type { RetainedReader } from './retained.ts'

export const RETAINED_JSON: PublishProperties = Object.freeze({ retain: true, contentType: 'application/json' })

/** What a mapping makes of a change. */
export interface Update extends Pick<TopicUpdateContext, 'path' | 'operation' | 'key' | 'properties'> {
  readonly name: TableName
  readonly value: string | Uint8Array | null
  /** For a row, the version to store with it. For a truncate, the highest that it removes. */
  readonly version?: bigint | undefined
}

/** Where updates go: to the broker as they are, or to the user's publisher. */
export class Outlet {
  readonly broker: Broker
  readonly retained: RetainedReader
  readonly publisher: TopicPublisher | undefined

  constructor(broker: Broker, retained: RetainedReader, publisher: TopicPublisher | undefined) {
    this.broker = broker
    this.retained = retained
    this.publisher = publisher
  }

  /** Gives a promise only if there is something to wait for before the next update. */
  send(update: Update, onRefused: OnRefused): Promise<void> | undefined {
    if (this.publisher) return this.#handOver(this.publisher, update, onRefused)
    const { path, value, operation, properties, version } = update
    if (value !== null) this.broker.publish(path, value, properties, onRefused, version)
    else if (operation === 'truncate') return this.retained.removeChildren(path, onRefused, version)
    else this.broker.remove(path, onRefused)
    return undefined
  }

  async #handOver(publisher: TopicPublisher, update: Update, onRefused: OnRefused): Promise<void> {
    const { name, value, version, ...facts } = update
    const versionAt = (path: string): bigint | undefined => (path === update.path ? version : undefined)
    const removals: Promise<void>[] = []
    const context: TopicUpdateContext = {
      ...facts,
      database: name.database,
      table: name.table,
      publish: (path, payload, properties = update.properties) =>
        this.broker.publish(path, payload, properties, onRefused, update.key === null ? undefined : versionAt(path)),
      remove: (path) => this.broker.remove(path, onRefused),
      removeChildren: (path) => {
        const removal = Promise.all(removals).then(() =>
          this.retained.removeChildren(path, onRefused, update.key === null ? versionAt(path) : undefined),
        )
        removal.catch(() => undefined)
        removals.push(removal)
        return removal
      },
    }
    try {
      await publisher.process(
        value instanceof Uint8Array && isUtf8(value) ? Buffer.from(value).toString() : value,
        context,
      )
    } catch (error) {
      if (faultKind(error) !== 'bad-record') throw error
      onRefused(error as Error)
    }
    await Promise.all(removals)
  }
}
