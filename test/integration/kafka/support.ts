import type { Test } from 'tap'
import {
  createKafkaClient,
  type ClientProperties,
  type ConsumerAssignment,
  type ConsumerGroupOptions,
  type FetcherOptions,
  type Isolation,
  type KafkaClient,
  type LostPosition,
  type Chunk,
  type StoredRecord,
} from '../../../runtime/kafka/index.ts'
import { openChunk } from '../../../runtime/kafka/records/index.ts'
import { uniqueName } from '../../support/kafka.ts'
import { sharedKafka } from '../../support/services.ts'

export const signal = new AbortController().signal
const ignore = () => undefined
export const silent = { debug: ignore, info: ignore, warn: ignore, error: ignore }

/** A client of the shared Kafka, unless `properties` names another, that is patient enough for a busy machine. */
export function connect(t: Test, properties: ClientProperties = {}): KafkaClient {
  const bootstrap = properties['bootstrap.servers'] ?? sharedKafka().bootstrap
  const patience = { 'default.api.timeout.ms': '90000', 'request.timeout.ms': '30000', 'metadata.max.age.ms': '200' }
  const client = createKafkaClient({ ...patience, ...properties, 'bootstrap.servers': bootstrap }, silent)
  t.teardown(() => client.close())
  return client
}

export async function newTopic(client: KafkaClient, partitions = 1, configs = {}, name = uniqueName('kafka')) {
  await client.createTopic({ name, partitions, replicationFactor: -1, configs }, signal)
  return name
}

export function write(client: KafkaClient, topic: string, values: readonly string[], partition = 0) {
  const records = values.map((value) => ({ topic, partition, key: null, value: Buffer.from(value) }))
  return client.produce(records, signal)
}

export async function readAll(client: KafkaClient, topic: string, isolation: Isolation = 'read_committed', from = 0n) {
  const records: StoredRecord[] = []
  const range = { topic, partition: 0, from, to: 2n ** 62n, isolation }
  for await (const record of client.read(range, signal)) records.push(record)
  return records
}

export const texts = (records: readonly StoredRecord[]) => records.map(({ value }) => String(value))
export const numbers = (count: number, from = 0) => Array.from({ length: count }, (_, index) => String(from + index))

export async function valuesOf(chunks: readonly Chunk[]) {
  const values: string[] = []
  for (const chunk of chunks) {
    const reader = await openChunk(chunk)
    while (reader.nextBatch()) while (reader.nextRecord()) values.push(String(reader.value))
  }
  return values
}

/** A fetcher that notes what it is told. */
export function watchFetcher(client: KafkaClient, options: Partial<FetcherOptions> = {}) {
  const seen = {
    chunks: [] as Chunk[],
    lost: [] as LostPosition[],
    waits: [] as (string | null)[],
    failures: [] as Error[],
    idle: new Map<number, number>(),
  }
  const fetcher = client.fetcher({
    isolation: 'read_committed',
    onIdle: ({ partition }) => seen.idle.set(partition, (seen.idle.get(partition) ?? 0) + 1),
    onPositionLost: (lost) => seen.lost.push(lost),
    onWaiting: (reason) => seen.waits.push(reason),
    onFailed: (error) => seen.failures.push(error),
    ...options,
    onChunk(chunk) {
      seen.chunks.push(chunk)
      options.onChunk?.(chunk)
    },
  })
  const chunksOf = (partition: number) => seen.chunks.filter((chunk) => chunk.partition === partition)
  const reached = (offset: number, partition = 0) => (chunksOf(partition).at(-1)?.nextOffset ?? 0n) >= offset
  return { fetcher, ...seen, chunksOf, reached }
}

export const timing = { sessionTimeoutMs: 20_000, heartbeatIntervalMs: 100, rebalanceTimeoutMs: 60_000 }

/** A consumer that notes what it is told. */
export function watchConsumer(
  client: KafkaClient,
  options: Pick<ConsumerGroupOptions, 'groupId' | 'subscription'> & Partial<ConsumerGroupOptions>,
) {
  const state = {
    assignment: null as ConsumerAssignment | null,
    events: [] as string[],
    waits: [] as (string | null)[],
    failure: null as Error | null,
  }
  const group = client.joinConsumerGroup({
    ...timing,
    spread: 'balanced',
    ...options,
    onAssigned(assignment) {
      state.assignment = assignment
      state.events.push('assigned')
    },
    async onRevoke(lost) {
      state.events.push('revoke')
      await options.onRevoke?.(lost)
      state.assignment = null
    },
    onLost() {
      state.assignment = null
      state.events.push('lost')
    },
    onFailed: (error) => (state.failure = error),
    onWaiting: (reason) => state.waits.push(reason),
  })
  const held = () => state.assignment?.partitions.map(({ topic, partition }) => `${topic}-${partition}`)
  return Object.assign(state, { group, held })
}
