import { randomUUID } from 'node:crypto'
import kafkajs, { type EachMessagePayload } from 'kafkajs'
import { until } from '../services/wait.ts'

/** Reads all that the source has sent so far, with a client that is not Penstock's. */
export async function readTopics(bootstrap: string, visit: (record: EachMessagePayload) => void): Promise<void> {
  const client = new kafkajs.Kafka({ brokers: bootstrap.split(','), logLevel: kafkajs.logLevel.NOTHING })
  const [admin, consumer] = [client.admin(), client.consumer({ groupId: `auditor-${randomUUID()}` })]
  const topics = (await admin.listTopics()).filter((topic) => topic.startsWith('bank.'))
  // While a leader moves, kafkajs leaves a topic out of its answer and then fails on that.
  const ends = []
  for (const topic of topics) ends.push(await until(() => admin.fetchTopicOffsets(topic), `the end of ${topic}`))
  let unread = ends.flat().reduce((sum, { high }) => sum + Number(high), 0)
  await consumer.subscribe({ topics, fromBeginning: true })
  await consumer.run({
    autoCommit: false,
    eachMessage(record) {
      visit(record)
      unread--
      return Promise.resolve()
    },
  })
  await until(() => unread <= 0, { what: 'the end of the topics', timeoutMs: 600_000, intervalMs: 500 })
  await Promise.all([consumer.disconnect(), admin.disconnect()])
}
