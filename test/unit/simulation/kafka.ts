import type { Entry } from '../../../runtime/cluster/backend.ts'
import type { CommittedOffset, OutgoingRecord, StoredRecord } from '../../../runtime/kafka/index.ts'
import type { TopicPartition } from '../../../sdk/index.ts'
import { Coordinator } from './coordinator.ts'
import type { Server } from './network.ts'
import type { World } from './world.ts'

export interface KafkaListener {
  onAppend(record: StoredRecord): void
  onCommit(offset: CommittedOffset): void
}

const journal = () => ({ entries: [] as Entry[], followers: new Set<() => void>() })

/** A broker that forgets nothing that it has acknowledged. */
export class ModelKafka implements Server {
  readonly name = 'Kafka'
  isDown = false
  lossRate = 0
  stallRate = 0
  readonly journals = { configs: journal(), statuses: journal() }
  readonly topics = new Map<string, StoredRecord[][]>()
  readonly #groups = new Map<string, Coordinator>()
  readonly #world: World
  readonly #listener: KafkaListener

  constructor(world: World, listener: KafkaListener) {
    this.#world = world
    this.#listener = listener
  }

  createTopic(name: string, partitions: number) {
    if (this.topics.has(name)) return
    this.topics.set(
      name,
      Array.from({ length: partitions }, () => []),
    )
  }

  metadata(names: readonly string[] | null) {
    const found = [...this.topics].filter(([name]) => names?.includes(name) ?? true)
    return { topics: new Map(found.map(([name, logs]) => [name, { name, id: name, internal: false, leaders: logs }])) }
  }

  logOf({ topic, partition }: TopicPartition) {
    return this.topics.get(topic)![partition]
  }

  append({ partition = 0, headers = [], ...content }: OutgoingRecord) {
    const log = this.logOf({ topic: content.topic, partition })
    const record = { ...content, partition, headers, offset: BigInt(log.length) } as StoredRecord
    log.push(record)
    this.#listener.onAppend(record)
    return record
  }

  note(topic: 'configs' | 'statuses', added: readonly Entry[]) {
    const { entries, followers } = this.journals[topic]
    entries.push(...added)
    for (const follow of followers) follow()
  }

  group(id: string) {
    const group = this.#groups.get(id) ?? new Coordinator(this.#world, (offset) => this.#listener.onCommit(offset))
    this.#groups.set(id, group)
    return group
  }
}
