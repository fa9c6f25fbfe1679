import { fromCheckpointEntry } from '../../../runtime/task/offsets/stored-position.ts'
import { partitionKey } from '../../../runtime/task/partition-key.ts'
import { RetriableError, type Checkpoint, type CheckpointEntry, type TopicPartition } from '../../../sdk/index.ts'
import type { Judge, Row } from './judge.ts'
import type { Server } from './network.ts'

/** A store that lets the last write win, and keeps no versions. Sinks name themselves by the id that `connect` gives. */
export class ModelTarget implements Server {
  readonly name = 'The target'
  isDown = false
  lossRate = 0
  stallRate = 0
  /** The name of the change that each key holds. */
  readonly state = new Map<string, string>()
  readonly #judge: Judge
  readonly #checkpoint = new Map<string, CheckpointEntry>()
  /** By partition: the sink that claimed it last, or else the newest that has written to it. */
  readonly #owners = new Map<string, number>()
  #lastId = 0

  constructor(judge: Judge) {
    this.#judge = judge
  }

  connect() {
    return ++this.#lastId
  }

  claim(id: number, partitions: readonly TopicPartition[]) {
    for (const partition of partitions) this.#owners.set(partitionKey(partition), id)
    return partitions.flatMap((partition) => this.#checkpoint.get(partitionKey(partition)) ?? [])
  }

  /** The rows and the checkpoint as one, behind a fence, as in Postgres. */
  commit(id: number, rows: readonly Row[], checkpoint: Checkpoint) {
    if (checkpoint.some((entry) => this.#owners.get(partitionKey(entry)) !== id)) throw new RetriableError('Fenced')
    this.#apply(id, rows)
    for (const entry of checkpoint) {
      this.#checkpoint.set(partitionKey(entry), entry)
      this.#judge.offsetStored({ ...entry, offset: fromCheckpointEntry(entry).offset ?? 0n })
    }
  }

  /** Rows alone. A newer connection ends an older one, as an MQTT broker does for one client id. */
  put(id: number, rows: readonly Row[], partitions: readonly TopicPartition[]) {
    if (partitions.some((partition) => this.#owners.get(partitionKey(partition))! > id)) {
      throw new RetriableError('Taken over')
    }
    this.claim(id, partitions)
    this.#apply(id, rows)
  }

  #apply(id: number, rows: readonly Row[]) {
    this.#judge.written(id, rows)
    for (const { key, name } of rows) this.state.set(key, name)
  }
}
