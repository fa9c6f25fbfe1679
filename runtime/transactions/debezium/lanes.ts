import type { TopicPartition } from '../../../sdk/index.ts'
import type { Lane } from './lane.ts'
import type { Layout } from './layout.ts'

/** A task's partitions, grouped by what they can hold. */
export class Lanes {
  readonly all: readonly Lane[]
  /** All but those of heartbeats. */
  readonly data: readonly Lane[]
  readonly markers: readonly Lane[]
  readonly schemaChanges: readonly Lane[]
  readonly #byOrigin: ReadonlyMap<TopicPartition, Lane>
  readonly #byTopic = new Map<string, Lane[]>()
  readonly #layout: Layout

  constructor(all: readonly Lane[], layout: Layout) {
    this.all = all
    this.data = all.filter(({ origin }) => !origin.topic.startsWith('__debezium-heartbeat.'))
    this.markers = all.filter(({ origin }) => origin.topic === layout.transactionTopic)
    this.schemaChanges = all.filter(({ origin }) => layout.isSchemaTopic(origin.topic))
    this.#byOrigin = new Map(all.map((lane) => [lane.origin, lane]))
    this.#layout = layout
    for (const lane of all) {
      const others = this.#byTopic.get(lane.origin.topic)
      if (others) others.push(lane)
      else this.#byTopic.set(lane.origin.topic, [lane])
    }
  }

  of(origin: TopicPartition): Lane {
    const lane = this.#byOrigin.get(origin)
    if (!lane) throw new RangeError(`${origin.topic}:${origin.partition} is not a partition of this sequencer`)
    return lane
  }

  /** Those in which a table's rows may be. */
  forTable(table: string): readonly Lane[] {
    const topic = this.#layout.topicOf(table)
    if (topic === undefined) return this.data
    return this.#byTopic.get(topic) ?? this.data.filter(({ origin }) => !this.#layout.hasDefaultName(origin.topic))
  }
}
