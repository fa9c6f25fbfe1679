// Keeps two clients busy in every way, closes them, and prints what still holds the process.
import { setImmediate } from 'node:timers/promises'
import { createKafkaClient } from '../../../runtime/kafka/index.ts'
import { until } from '../../support/wait.ts'
import { signal, silent, watchConsumer, watchFetcher, write } from './support.ts'

const [bootstrap, nobody, topic] = process.argv.slice(2)
const [live, cutOff] = [bootstrap, nobody].map((servers) => {
  const client = createKafkaClient({ 'bootstrap.servers': servers, 'default.api.timeout.ms': '100000' }, silent)
  const reading = watchFetcher(client)
  reading.fetcher.add({ topic, partition: 0 }, 0n)
  client.follow({ topic, isolation: 'read_committed', onRecord() {}, onFailed() {} })
  return { client, reading, consumer: watchConsumer(client, { groupId: topic, subscription: [topic] }) }
})
const pendingCall = cutOff.client.clusterId(signal).catch((error) => error.message)
await write(live.client, topic, ['x'])
await until(() => live.reading.reached(1) && live.consumer.assignment && cutOff.reading.waits[0], 'work to start')

live.client.close()
cutOff.client.close()
for (let turn = 0; turn < 3; turn++) await setImmediate()
const left = process.getActiveResourcesInfo().filter((name) => /TCP|Timeout/.test(name))
console.log(JSON.stringify({ left, pendingCall: await pendingCall }))
