import { randomBytes } from 'node:crypto'
import kafkajs, { type Admin, type Producer } from 'kafkajs'
import RequestQueue from 'kafkajs/src/network/requestQueue/index.js'
import type { Test } from 'tap'
import { sharedKafka } from './services.ts'
import { until } from './wait.ts'

// Left alone, each connection of kafkajs sets a 1 ms timer for ever after its first reply.
const { scheduleCheckPendingRequests } = RequestQueue.prototype
RequestQueue.prototype.scheduleCheckPendingRequests = function () {
  if (this.pending.length > 0) scheduleCheckPendingRequests.call(this)
}

type Bytes = string | Buffer | null

export interface RawRecord {
  key?: Bytes
  value: Bytes
  /** 0 unless given. */
  partition?: number
  timestamp?: number | string
  headers?: Record<string, string | Buffer | (string | Buffer)[] | undefined>
}

export interface ReadRecord {
  partition: number
  offset: bigint
  timestamp: number
  key: Buffer | null
  value: Buffer | null
  headers: Record<string, Buffer | Buffer[] | undefined>
}

/** A name for a topic, group, connector or database that no other test uses. */
export const uniqueName = (prefix = 'test') => `${prefix}_${randomBytes(5).toString('hex')}`

const requestBytes = 500_000

/** A test's own view of a broker, through plain kafkajs, so that it does not depend on the code under test. */
export class TestKafka {
  readonly bootstrap: string
  readonly client: kafkajs.Kafka
  readonly admin: Admin
  readonly producer: Producer

  constructor(bootstrap: string) {
    this.bootstrap = bootstrap
    this.client = new kafkajs.Kafka({
      brokers: [bootstrap],
      logLevel: kafkajs.logLevel.NOTHING,
      connectionTimeout: 30_000,
      requestTimeout: 60_000,
      retry: { initialRetryTime: 50, maxRetryTime: 2000, retries: 20 },
    })
    this.admin = this.client.admin()
    this.producer = this.client.producer({
      allowAutoTopicCreation: false,
      createPartitioner: kafkajs.Partitioners.DefaultPartitioner,
    })
  }

  /** Creates a topic under a unique name, and returns the name. */
  async topic(partitions = 1, config: Record<string, string> = {}): Promise<string> {
    const name = uniqueName('topic')
    await this.createTopics({ [name]: partitions }, config)
    return name
  }

  /** Creates topics, given as partition counts by name, and waits until each partition takes requests. */
  async createTopics(partitions: Record<string, number>, config: Record<string, string> = {}): Promise<void> {
    const configEntries = Object.entries(config).map(([name, value]) => ({ name, value }))
    const topics = Object.entries(partitions).map(([topic, numPartitions]) => ({ topic, numPartitions, configEntries }))
    await this.admin.createTopics({ topics, waitForLeaders: false, timeout: 60_000 })
    for (const { topic } of topics) await until(() => this.admin.fetchTopicOffsets(topic), `the leaders of ${topic}`)
  }

  /** Appends records, in order within each partition. */
  async produce(topic: string, records: readonly RawRecord[]): Promise<void> {
    let messages: kafkajs.Message[] = []
    let bytes = 0
    for (const [index, { partition = 0, timestamp, ...record }] of records.entries()) {
      messages.push({ ...record, partition, ...(timestamp !== undefined && { timestamp: String(timestamp) }) })
      bytes += 200 + (record.key?.length ?? 0) + (record.value?.length ?? 0)
      const next = records[index + 1]
      if (next && bytes + (next.value?.length ?? 0) < requestBytes) continue
      await this.#sendByPartition(topic, messages)
      messages = []
      bytes = 0
    }
  }

  /** When kafkajs retries a send, it silently drops a partition whose new leader has already answered for another. */
  async #sendByPartition(topic: string, all: readonly kafkajs.Message[]): Promise<void> {
    const partitions = [...new Set(all.map(({ partition }) => partition))]
    const shares = partitions.map((wanted) => all.filter(({ partition }) => partition === wanted))
    await Promise.all(shares.map((messages) => this.producer.send({ topic, messages })))
  }

  /** All that the topic holds now, by partition and offset. Records of aborted Kafka transactions are left out. */
  async read(topic: string): Promise<ReadRecord[]> {
    const filled = (await this.admin.fetchTopicOffsets(topic)).filter(({ low, high }) => low !== high)
    const unread = new Map(filled.map(({ partition, high }) => [partition, BigInt(high) - 1n]))
    const records: ReadRecord[] = []
    if (unread.size === 0) return records
    const consumer = this.client.consumer({ groupId: uniqueName('reader'), maxWaitTimeInMs: 50 })
    consumer.on(consumer.events.END_BATCH_PROCESS, ({ payload: { partition, lastOffset } }) => {
      if (BigInt(lastOffset) >= (unread.get(partition) ?? 0n)) unread.delete(partition)
    })
    try {
      await consumer.subscribe({ topic, fromBeginning: true })
      await consumer.run({
        autoCommit: false,
        async eachMessage({ partition, message: { offset, timestamp, key, value, headers = {} } }) {
          const position = { partition, offset: BigInt(offset), timestamp: Number(timestamp) }
          records.push({ ...position, key, value, headers: headers as ReadRecord['headers'] })
        },
      })
      await until(() => unread.size === 0, `the end of ${topic}`)
    } finally {
      await consumer.disconnect()
    }
    return records.sort((a, b) => a.partition - b.partition)
  }

  /** How many records of these topics lie beyond what the group has committed. */
  async lag(groupId: string, topics: readonly string[]): Promise<number> {
    let lag = 0
    for (const { topic, partitions } of await this.admin.fetchOffsets({ groupId, topics: [...topics] })) {
      for (const { partition, low, high } of await this.admin.fetchTopicOffsets(topic)) {
        const committed = partitions.find((entry) => entry.partition === partition)?.offset
        lag += Number(high) - Math.max(Number(low), Number(committed ?? -1))
      }
    }
    return lag
  }
}

/** Connects to the shared Kafka, or to another, until the test ends. */
export async function connectKafka(t: Test, bootstrap = sharedKafka().bootstrap): Promise<TestKafka> {
  const kafka = new TestKafka(bootstrap)
  t.teardown(() => Promise.all([kafka.admin.disconnect(), kafka.producer.disconnect()]))
  await Promise.all([kafka.admin.connect(), kafka.producer.connect()])
  return kafka
}
