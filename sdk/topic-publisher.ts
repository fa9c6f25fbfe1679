import type { Operation } from './changes/index.ts'
import type { ExtensionDefinition, PluginTraits } from './plugin.ts'

/** How a message is published. It always goes with QoS 1, since offsets wait for the broker's acknowledgement. */
export interface PublishProperties {
  readonly retain: boolean
  readonly contentType?: string
  readonly userProperties?: Readonly<Record<string, string>>
}

/** What a publisher knows of an update, and what it can do about it. */
export interface TopicUpdateContext {
  readonly database: string | null
  readonly table: string
  /** Where the sink itself would publish the update. */
  readonly path: string
  readonly properties: PublishProperties
  /** Under the OBJECT mapping, that of the last change that the update holds. `schema` is a table's schema. */
  readonly operation: Operation | 'schema'
  /** The row's key as it stands in a path. `null` if the update is about a whole table. */
  readonly key: string | null
  /** Messages go out in the order of the calls. Nothing need be awaited: the sink waits for every acknowledgement. */
  readonly publish: (path: string, payload: string | Uint8Array, properties?: PublishProperties) => void
  /** Clears a retained topic. */
  readonly remove: (path: string) => void
  /** Clears every retained topic one level below `path`. */
  readonly removeChildren: (path: string) => Promise<void>
}

/** Takes the place of the topic-tree sink's own publishing. It runs on the main thread, one update at a time. */
export interface TopicPublisher {
  /**
   * Offsets move once this has resolved. A `RetriableError` is an outage and a `BadRecordError` a bad record.
   *
   * @param update JSON text, or bytes for a RAW event that is not text. `null` for a row or table that is gone.
   */
  process(update: string | Uint8Array | null, context: TopicUpdateContext): void | Promise<void>
  close?(): void | Promise<void>
}

export const TOPIC_PUBLISHER = 'TopicTreeSink.publisher'

export function defineTopicPublisher<Config>(
  definition: PluginTraits<Config> & { create(config: Config): TopicPublisher | Promise<TopicPublisher> },
): ExtensionDefinition<Config, TopicPublisher> {
  return { ...definition, kind: 'extension', extends: TOPIC_PUBLISHER }
}
