import { hash } from 'node:crypto'
import type { TopicGrowth, TopicPartition } from '../../sdk/index.ts'
import type { KafkaClient, OffsetQuery, StoredRecord, TopicInfo } from '../kafka/index.ts'

const isolation = 'read_uncommitted'
const MOST_FILTER_BYTES = 16 << 20

/** A Bloom filter. With more keys than it was made for, it only says "maybe" more often. */
class KeyFilter {
  readonly #bits: Uint8Array

  constructor(keys: number) {
    this.#bits = new Uint8Array(Math.min(4 * keys, MOST_FILTER_BYTES))
  }

  add(key: Buffer): void {
    for (const bit of this.#bitsOf(key)) (this.#bits[bit >>> 3] as number) |= 1 << (bit & 7)
  }

  mayHave(key: Buffer): boolean {
    return this.#bitsOf(key).every((bit) => (this.#bits[bit >>> 3] as number) & (1 << (bit & 7)))
  }

  #bitsOf(key: Buffer): number[] {
    const digest = hash('sha256', key, 'buffer')
    return Array.from({ length: 8 }, (_, at) => digest.readUInt32LE(4 * at) % (8 * this.#bits.length))
  }
}

/** Records from before the topic last grew, which the connector has not committed. */
interface Backlog extends TopicPartition {
  readonly from: bigint
  readonly to: bigint
}

/** Kafka does not say when a topic grew. That was before its last partition got a record, and before the assignment. */
export function topicGrowth(
  client: Pick<KafkaClient, 'listOffsets' | 'read' | 'committedOffsets'>,
  groupId: string,
  topics: readonly TopicInfo[],
  signal: AbortSignal,
): TopicGrowth {
  const countOf = (topic: string): number => topics.find(({ name }) => name === topic)?.partitionCount ?? 0
  const read = (range: Backlog): AsyncIterable<StoredRecord> => client.read({ ...range, isolation }, signal)
  /** By topic. A backlog only shrinks, so a filter that was made of it stays good. */
  const known = new Map<string, { backlogs: readonly Backlog[]; keys?: KeyFilter }>()

  async function offsetOf(partition: TopicPartition, query: OffsetQuery): Promise<bigint> {
    return (await client.listOffsets([partition], query, signal))[0]?.offset ?? 0n
  }

  async function firstIn(partition: TopicPartition, from: bigint, to: bigint): Promise<StoredRecord | undefined> {
    for await (const record of read({ ...partition, from, to })) return record
    return undefined
  }

  async function settledFrom(origin: TopicPartition): Promise<bigint> {
    const last = { topic: origin.topic, partition: countOf(origin.topic) - 1 }
    if (origin.partition >= last.partition) return 0n
    const first = await firstIn(last, 0n, await offsetOf(last, { at: 'latest', isolation }))
    return offsetOf(origin, { at: first?.timestamp ?? 'latest', isolation })
  }

  /** No key moves down from the first partition, and the last has no records from before the growth. */
  async function wholeBacklogs(topic: string): Promise<Backlog[]> {
    const backlogs: Backlog[] = []
    for (let partition = 1; partition < countOf(topic) - 1; partition++)
      backlogs.push({ topic, partition, from: 0n, to: await settledFrom({ topic, partition }) })
    return backlogs
  }

  async function uncommitted(backlogs: readonly Backlog[]): Promise<Backlog[]> {
    const committed = backlogs.length === 0 ? [] : await client.committedOffsets(groupId, signal)
    const startOf = ({ topic, partition }: Backlog): bigint =>
      committed.find((one) => one.topic === topic && one.partition === partition)?.offset ?? 0n
    return backlogs.map((backlog) => ({ ...backlog, from: startOf(backlog) })).filter(({ from, to }) => from < to)
  }

  async function filterOf(backlogs: readonly Backlog[]): Promise<KeyFilter> {
    const keys = new KeyFilter(backlogs.reduce((sum, { from, to }) => sum + Number(to - from), 0))
    for (const backlog of backlogs) for await (const { key } of read(backlog)) if (key) keys.add(key)
    return keys
  }

  return {
    settledFrom,

    async isSuperseded(...places) {
      const [record, other] = await Promise.all(
        places.map(({ origin, offset }) => firstIn(origin, offset, offset + 1n)),
      )
      if (!record?.key || !other?.key?.equals(record.key)) return false
      return (other.timestamp ?? 0) >= (record.timestamp ?? 0)
    },

    async overtaking({ topic, partition }, offsets) {
      const before = known.get(topic)
      const backlogs = await uncommitted(before?.backlogs ?? (await wholeBacklogs(topic)))
      const higher = backlogs.filter((backlog) => backlog.partition > partition)
      const keys = backlogs.length > 0 && (before?.keys ?? (higher.length > 0 && (await filterOf(backlogs))))
      known.set(topic, { backlogs, ...(keys && { keys }) })
      const [from, last] = [offsets[0], offsets.at(-1)]
      if (!keys || higher.length === 0 || from === undefined || last === undefined) return undefined

      const wanted = new Set(offsets)
      const suspects = new Map<string, Pick<StoredRecord, 'offset' | 'timestamp'>>()
      for await (const { key, offset, timestamp } of read({ topic, partition, from, to: last + 1n }))
        if (key && wanted.has(offset) && keys.mayHave(key)) suspects.set(key.toString('latin1'), { offset, timestamp })
      if (suspects.size === 0) return undefined
      for (const backlog of higher) {
        for await (const { key, timestamp } of read(backlog)) {
          const suspect = key && suspects.get(key.toString('latin1'))
          if (suspect && (suspect.timestamp ?? 0) >= (timestamp ?? 0))
            return { offset: suspect.offset, partition: backlog.partition }
        }
      }
      return undefined
    },
  }
}
