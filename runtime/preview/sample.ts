import type { Logger, TopicPartition } from '../../sdk/index.ts'
import type { Connector } from '../config/connector.ts'
import { createKafkaClient, type KafkaClient, type OffsetRange, type StoredRecord } from '../kafka/index.ts'
import { invalid } from '../worker/documents.ts'

/** A sample ends early once it holds this much. */
const MAX_SAMPLE_BYTES = 16 * 1024 * 1024

/** Commit markers, aborted records and compaction leave gaps, so a stretch of offsets may hold fewer records. */
const LOOK_BACK_FACTORS = [1n, 10n, 1000n]

const sizeOf = ({ key, value, headers }: StoredRecord): number =>
  headers.reduce((sum, header) => sum + (header.value?.length ?? 0), (key?.length ?? 0) + (value?.length ?? 0))

/** The first partition of every topic comes before any second one, so that a small sample shows many topics. */
async function rangesOf(client: KafkaClient, connector: Connector, signal: AbortSignal): Promise<OffsetRange[]> {
  const { subscription, isDataTopic, consumer } = connector
  const existing = await client.topics(typeof subscription === 'function' ? 'all' : subscription, signal)
  const topics = existing.filter(({ name, internal }) => !internal && isDataTopic(name))
  if (topics.length === 0) throw invalid("None of the connector's topics exists, so there is nothing to sample")
  const partitions = topics.flatMap(({ name, partitionCount }) =>
    Array.from({ length: partitionCount }, (_, partition): TopicPartition => ({ topic: name, partition })),
  )
  const isolation = consumer['isolation.level']
  const starts = await client.listOffsets(partitions, { at: 'earliest' }, signal)
  const ends = await client.listOffsets(partitions, { at: 'latest', isolation }, signal)
  const seen = new Map<string, number>()
  return ends
    .map(({ topic, partition, offset }, index) => ({
      topic,
      partition,
      from: starts[index]?.offset ?? 0n,
      to: offset,
      isolation,
    }))
    .filter(({ from, to }) => from < to)
    .map((range) => ({ range, turn: seen.set(range.topic, (seen.get(range.topic) ?? 0) + 1).get(range.topic) ?? 0 }))
    .sort((one, other) => one.turn - other.turn)
    .map(({ range }) => range)
}

async function lastRecords(
  client: KafkaClient,
  range: OffsetRange,
  room: { readonly count: number; readonly bytes: number },
  signal: AbortSignal,
): Promise<StoredRecord[]> {
  let kept: StoredRecord[] = []
  for (const factor of LOOK_BACK_FACTORS) {
    const wanted = range.to - BigInt(room.count) * factor
    let bytes = 0
    let isFull = false
    kept = []
    for await (const record of client.read({ ...range, from: wanted > range.from ? wanted : range.from }, signal)) {
      kept.push(record)
      bytes += sizeOf(record)
      while (kept.length > room.count || (kept.length > 1 && bytes > room.bytes)) {
        bytes -= sizeOf(kept.shift() ?? record)
        isFull = true
      }
    }
    if (isFull || kept.length === room.count || wanted <= range.from) break
  }
  return kept
}

/** Reads the newest records of a connector's data topics, shared evenly. It joins no group and commits nothing. */
export async function sampleTopics(
  connector: Connector,
  limit: number,
  log: Logger,
  signal: AbortSignal,
): Promise<StoredRecord[]> {
  const client = createKafkaClient(connector.clients.consumer, log)
  try {
    const ranges = (await rangesOf(client, connector, signal)).slice(0, limit)
    // Short partitions go first, and leave what they cannot fill to the longer ones.
    ranges.sort((one, other) => Number(one.to - one.from - (other.to - other.from)))
    const sample: StoredRecord[] = []
    for (const [index, range] of ranges.entries()) {
      const bytes = sample.reduce((left, record) => left - sizeOf(record), MAX_SAMPLE_BYTES)
      if (bytes <= 0) break
      const count = Math.floor((limit - sample.length) / (ranges.length - index))
      sample.push(...(await lastRecords(client, range, { count, bytes }, signal)))
    }
    return sample.sort((one, other) => one.topic.localeCompare(other.topic) || one.partition - other.partition)
  } finally {
    client.close()
  }
}
