// Stands in for Fabric: publishes messages.jsonl, keyed by instance. Usage: publish.mjs BOOTSTRAP_SERVER [TOPIC]
import { readFileSync } from 'node:fs'
import kafkajs from 'kafkajs'

const [bootstrap = 'localhost:9092', topic = 'Search'] = process.argv.slice(2)
const lines = readFileSync(new URL('messages.jsonl', import.meta.url), 'utf8')
  .trim()
  .split('\n')

const kafka = new kafkajs.Kafka({ brokers: [bootstrap], logLevel: kafkajs.logLevel.NOTHING, connectionTimeout: 30_000 })
const producer = kafka.producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner })
await producer.connect()
await producer.send({ topic, messages: lines.map((value) => ({ key: JSON.parse(value).iid, value })) })
await producer.disconnect()
console.log(`Published ${lines.length} messages to ${topic}`)
