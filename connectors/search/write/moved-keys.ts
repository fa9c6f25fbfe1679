import { FatalError, type Batch, type RowStore, type TopicGrowth, type TopicPartition } from '../../../sdk/index.ts'
import { DeniedError } from '../http/faults.ts'
import { offsetOfVersion, offsetVersion, partitionOfVersion } from '../offset-version.ts'
import type { DocumentItem, Item } from '../target.ts'
import { KeyPartitions } from './key-partitions.ts'

const MOST_DOUBTS = 10_000
/** One quiet check may be a pause in the middle of a replay. */
const QUIET_CHECKS = 2

interface Placed {
  readonly record: Pick<Item, 'origin' | 'offset' | 'key'>
  readonly index: string
}

interface Doubt extends Placed {
  /** The document's. */
  readonly version: bigint
}

const nameOf = ({ topic, partition }: TopicPartition): string => `${topic}:${partition}`
const idOf = ({ origin, key }: Doubt['record'], index: string): string => `${nameOf(origin)}:${index}:${key}`

/** Offsets say nothing across partitions or topics. This stops a task whose plain records may be lost for that reason. */
export class MovedKeys {
  readonly #trustsPartitions: boolean
  /** When the server refuses a record in a replay, the one that wrote the document must come later in its partition. */
  readonly #doubts = new Map<string, Doubt>()
  /** Where each key of the batch came from, by index. */
  readonly #origins = new Map<string, KeyPartitions>()
  readonly #growth: TopicGrowth | undefined
  readonly #settledFrom = new WeakMap<TopicPartition, bigint>()
  /** The batch's tombstones, by partition. */
  readonly #tombstones = new Map<string, Placed[]>()
  #quietChecks = 0

  /** @param trustsPartitions Whether the user has said that a higher partition has the newer records. */
  constructor(trustsPartitions: boolean, growth: TopicGrowth | undefined) {
    this.#growth = growth
    this.#trustsPartitions = trustsPartitions
  }

  beginBatch(): void {
    this.#origins.clear()
    this.#tombstones.clear()
    this.#quietChecks = 0
  }

  /** Throws if two partitions bring one key at once, since the order of reading then says nothing. */
  admit(records: readonly DocumentItem[]): void {
    if (this.#trustsPartitions) return
    let place: string | undefined
    let partitions: KeyPartitions | undefined
    for (const record of records) {
      const { step } = record.target
      if (step.table) continue
      // A tombstone may follow a change event, which has a position.
      if (step.action === 'delete') {
        this.#noteTombstone(record)
        continue
      }
      if (step.place !== place || !partitions) {
        partitions = this.#origins.get((place = step.place)) ?? new KeyPartitions()
        this.#origins.set(place, partitions)
      }
      const first = partitions.claim(record.key, record.origin.partition)
      if (first !== record.origin.partition) throw movedKey(placed(record), first)
    }
  }

  /**
   * Throws if a record would replace a newer one from a lower partition, which the server would let it do. Only the
   * records from before the topic last grew can, so only their documents are read.
   */
  async requireNewest(records: readonly DocumentItem[], store: Pick<RowStore<DocumentItem>, 'read'>): Promise<void> {
    const growth = this.#growth
    if (this.#trustsPartitions || !growth) return
    const early: DocumentItem[] = []
    let origin: TopicPartition | undefined
    let settled = 0n
    for (const record of records) {
      if (record.origin.partition === 0 || record.target.step.table) continue
      if (record.origin !== origin) {
        origin = record.origin
        settled = this.#settledFrom.get(origin) ?? (await growth.settledFrom(origin))
        this.#settledFrom.set(origin, settled)
      }
      if (record.offset < settled) early.push(record)
    }
    const documents = await store.read(early.map((record) => ({ record, key: record.key }))).catch((error: unknown) => {
      // A user who may only write can do without.
      if (error instanceof DeniedError) return []
      throw error
    })
    for (const [at, record] of early.entries()) {
      const version = documents[at]?.version ?? null
      if (version === null || partitionOfVersion(version) >= record.origin.partition) continue
      const writer = { topic: record.origin.topic, partition: partitionOfVersion(version) }
      if (await growth.isSuperseded(record, { origin: writer, offset: offsetOfVersion(version) }))
        throw movedKey(placed(record), writer.partition)
    }
  }

  /**
   * Throws if one of the batch's deletes came before an older record of its key, which would bring the document back.
   * @param hasPositions Whether an index holds change events, whose order does not depend on partitions.
   */
  async requireLastingDeletes(hasPositions: (index: string) => boolean): Promise<void> {
    for (const all of this.#tombstones.values()) {
      const plain = all.filter(({ index }) => !hasPositions(index))
      const offsets = plain.map(({ record }) => record.offset).sort((one, other) => Number(one - other))
      const found = plain[0] && (await this.#growth?.overtaking(plain[0].record.origin, offsets))
      const early = found && plain.find(({ record }) => record.offset === found.offset)
      if (early) throw movedKey(early, found.partition)
    }
    this.#tombstones.clear()
  }

  #noteTombstone(item: DocumentItem): void {
    const known = this.#tombstones.get(nameOf(item.origin)) ?? []
    if (known.push(placed(item)) === 1) this.#tombstones.set(nameOf(item.origin), known)
  }

  /** @param refusal What the server said. */
  noteConflict(refused: DocumentItem, refusal: string): void {
    const text = /current version \[(\d+)\]/.exec(refusal)?.[1]
    if (text === undefined) return
    const doubt = { ...placed(refused), version: BigInt(text) }
    const writer = partitionOfVersion(doubt.version)
    if (writer !== partitionOfVersion(offsetVersion(refused))) {
      if (!this.#trustsPartitions) throw movedKey(doubt, writer)
    } else if (this.#doubts.size < MOST_DOUBTS) {
      this.#doubts.set(idOf(doubt.record, doubt.index), doubt)
    }
  }

  async endBatch(batch: Batch<Item>): Promise<void> {
    this.#origins.clear()
    if (this.#doubts.size === 0) return
    const read = new Set<string>()
    for await (const records of batch.chunks()) {
      for (const record of records) {
        const version = offsetVersion(record)
        read.add(`${nameOf(record.origin)}:${version}`)
        const id = record.target.kind === 'document' ? idOf(record, record.target.step.place) : ''
        if (version >= (this.#doubts.get(id)?.version ?? Infinity)) this.#doubts.delete(id)
      }
    }
    const certain = [...this.#doubts.values()].find(({ record, version }) =>
      read.has(`${nameOf(record.origin)}:${version}`),
    )
    if (certain) throw foreignDocument(certain)
  }

  whenQuiet(): void {
    const [doubt] = this.#doubts.values()
    if (doubt && ++this.#quietChecks >= QUIET_CHECKS) throw foreignDocument(doubt)
  }
}

function placed({ origin, offset, key, target }: DocumentItem): Placed {
  return { record: { origin, offset, key }, index: target.step.place }
}

function movedKey({ record: { key, origin }, index }: Placed, other: number): FatalError {
  return new FatalError(
    `The key ${key.slice(0, 200)} has moved to another partition: ${origin.topic} has it in partitions ${other} and ${origin.partition}, and nothing tells which record is the newer one for ${index}`,
    {
      hint: 'If the number of partitions was multiplied, as from 1 to 3 or from 4 to 8, set version.source=partition. Otherwise set version.source=none, and have the latest record of each key sent again.',
    },
  )
}

function foreignDocument({ record, index }: Doubt): FatalError {
  const place = `offset ${record.offset} of ${nameOf(record.origin)}`
  return new FatalError(
    `${index} refused the record at ${place} as older than the document ${record.key.slice(0, 200)}, which that partition did not write. The topic was made anew, or something else writes the same ids`,
    { hint: `Set version.source=none, stop the connector, and set its offset back to ${place}.` },
  )
}
