import { randomUUID } from 'node:crypto'
import kafkajs, { type EachMessagePayload } from 'kafkajs'
import { until } from '../services/wait.ts'

/** Reads all that the source has sent so far, with a client that is not Penstock's. */
export async function readTopics(bootstrap: string, visit: (record: EachMessagePayload) => void): Promise<void> {
  const client = new kafkajs.Kafka({ brokers: bootstrap.split(','), logLevel: kafkajs.logLevel.NOTHING })
  const [admin, consumer] = [client.admin(), client.consumer({ groupId: `auditor-${randomUUID()}` })]
  const topics = (await admin.listTopics()).filter((topic) => topic.startsWith('bank.'))
  // While a leader moves, kafkajs leaves a topic out of its answer and then fails on that.
  const ends = new Map<string, number>()
  for (const topic of topics) {
    const offsets = await until(() => admin.fetchTopicOffsets(topic), `the end of ${topic}`)
    for (const { partition, high } of offsets) if (Number(high) > 0) ends.set(`${topic} ${partition}`, Number(high))
  }
  await consumer.subscribe({ topics, fromBeginning: true })
  await consumer.run({
    autoCommit: false,
    eachMessage(record) {
      visit(record)
      const name = `${record.topic} ${record.partition}`
      if (Number(record.message.offset) + 1 === ends.get(name)) ends.delete(name)
      return Promise.resolve()
    },
  })
  await until(() => ends.size === 0, { what: 'the end of the topics', timeoutMs: 600_000, intervalMs: 500 })
  await Promise.all([consumer.disconnect(), admin.disconnect()])
}
