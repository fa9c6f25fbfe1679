import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import kafkajs, { type TopicMessages } from 'kafkajs'
import type pg from 'pg'
import { dropDatabase, withConnection } from '../services/database.ts'
import { bankConfigs, bankSetup, whenReadable } from './bank-course.ts'
import { tuned, type Worker } from './contenders.ts'
import type { Lab } from './lab.ts'
import { newDatabase } from './postgres-course.ts'
import type { Settings } from './settings.ts'
import type { WireRecord } from './stream.ts'
import { bankTables, bankTopics, transfers, type Transfer } from './streams/bank.ts'
import { DebeziumWriter } from './streams/debezium.ts'
import { createTopics } from './topics.ts'

/** A bank connector that gets one transfer at a time. */
export interface QuietConnector {
  name: string
  /** After a pause: the milliseconds from handing a transfer to Kafka to reading all of it in Postgres. */
  timeTransfer: () => Promise<number>
}

export const pauseMs = 20
const accounts = 1000
const giveUpMs = 120_000

export async function withQuietConnector<T>(
  lab: Lab,
  worker: Worker,
  settings: Settings,
  work: (connector: QuietConnector) => Promise<T>,
): Promise<T> {
  const name = `quiet_${randomUUID().slice(0, 8)}`
  const database = await newDatabase(lab, bankSetup(accounts, false))
  await createTopics(lab.admin, bankTopics(name, 'separate'))
  await worker.api.create(name, tuned(worker, bankConfigs(database, name, 'separate')[worker.name], settings))
  const producer = lab.kafka.producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner })
  await producer.connect()
  const writer = new DebeziumWriter(name, 'separate', bankTables)
  const source = transfers(accounts, Infinity)

  const timeTransfer = async (reader: pg.Client): Promise<number> => {
    const transfer = source.next().value as Transfer
    const topicMessages = byTopic(writer.transaction(transfer.changes, Date.now()))
    await sleep(pauseMs)
    const sent = performance.now()
    const [readable] = await Promise.all([
      timeOfFirstRow(reader, whenReadable([transfer])),
      producer.sendBatch({ topicMessages }),
    ])
    if (readable === undefined) throw new Error((await worker.api.failure(name)) ?? 'A transfer never arrived')
    return readable - sent
  }
  const result = await withConnection(database.url, (reader) =>
    work({ name, timeTransfer: () => timeTransfer(reader) }),
  ).finally(() => producer.disconnect())
  await worker.api.remove(name)
  await dropDatabase(lab.postgres, database.name)
  return result
}

function byTopic(records: readonly WireRecord[]): TopicMessages[] {
  return [...new Set(records.map(({ topic }) => topic))].map((topic) => ({
    topic,
    messages: records
      .filter((record) => record.topic === topic)
      .map(({ key, value, headers }) => ({ key, value, headers: Object.fromEntries(headers) })),
  }))
}

async function timeOfFirstRow(reader: pg.Client, query: string): Promise<number | undefined> {
  const deadline = performance.now() + giveUpMs
  while (performance.now() < deadline) {
    if ((await reader.query(query)).rows.length > 0) return performance.now()
    await sleep(1)
  }
  return undefined
}
