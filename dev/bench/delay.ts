import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import kafkajs, { type Producer, type TopicMessages } from 'kafkajs'
import type pg from 'pg'
import { dropDatabase, withConnection } from '../services/database.ts'
import { step } from '../services/progress.ts'
import { bankConfigs, bankSetup, whenReadable } from './bank-course.ts'
import { withWorkers, type Worker, type WorkerName } from './contenders.ts'
import type { Lab } from './lab.ts'
import { percentileCells, percentileHeadings } from './percentiles.ts'
import { newDatabase } from './postgres-course.ts'
import type { Settings } from './settings.ts'
import type { WireRecord } from './stream.ts'
import { bankTables, bankTopics, transfers } from './streams/bank.ts'
import { DebeziumWriter } from './streams/debezium.ts'
import { table } from './tables.ts'
import { createTopics } from './topics.ts'

const accounts = 1000
const idleMs = 20
const giveUpMs = 120_000

export async function measureIdleDelay(lab: Lab, settings: Settings): Promise<string> {
  const producer = lab.kafka.producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner })
  await producer.connect()
  const delays: Partial<Record<WorkerName, number[]>> = {}
  await withWorkers(lab, { name: 'delay' }, settings, async (workers) => {
    for (let round = 1; round <= settings.rounds; round++) {
      for (const worker of workers) {
        const title = `delay, round ${round} of ${settings.rounds}, ${worker.name}`
        const measured = await step(title, () => runOnce(lab, producer, worker, settings))
        delays[worker.name] = [...(delays[worker.name] ?? []), ...measured]
      }
    }
  }).finally(() => producer.disconnect())
  return table(
    'Delay on an idle pipeline, from handing a transfer to Kafka to reading all of it in Postgres:',
    ['Worker', ...percentileHeadings],
    Object.entries(delays).map(([worker, ms]) => [worker === 'peer' ? 'Peer' : 'Penstock', ...percentileCells(ms)]),
  )
}

/** The first quarter of the transfers only warms the connector up. */
async function runOnce(lab: Lab, producer: Producer, worker: Worker, settings: Settings): Promise<number[]> {
  const name = `delay_${randomUUID().slice(0, 8)}`
  const database = await newDatabase(lab, bankSetup(accounts, false))
  await createTopics(lab.admin, bankTopics(name, 'separate'))
  const config = bankConfigs(database, name, 'separate')[worker.name]
  await worker.api.create(name, worker.name === 'penstock' ? { ...config, ...settings.connectorConfig } : config)

  const writer = new DebeziumWriter(name, 'separate', bankTables)
  const count = Math.max(20, Math.ceil(200 * Math.min(settings.scale, 1)))
  const delays: number[] = []
  await withConnection(database.url, async (reader) => {
    for (const transfer of transfers(accounts, count)) {
      const topicMessages = byTopic(writer.transaction(transfer.changes, Date.now()))
      await sleep(idleMs)
      const sent = performance.now()
      const [readable] = await Promise.all([
        timeOfFirstRow(reader, whenReadable([transfer])),
        producer.sendBatch({ topicMessages }),
      ])
      if (readable === undefined) throw new Error((await worker.api.failure(name)) ?? 'A transfer never arrived')
      delays.push(readable - sent)
    }
  })
  await worker.api.remove(name)
  await dropDatabase(lab.postgres, database.name)
  return delays.slice(count / 4)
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
