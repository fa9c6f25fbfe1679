import { randomUUID } from 'node:crypto'
import mqtt, { type MqttClient } from 'mqtt'
import { startServer } from '../../services/server.ts'
import mosquitto from '../../services/servers/mosquitto.ts'
import { bankStream, transfers } from '../streams/bank.ts'
import { defineWorkload } from '../workload.ts'

/** What Mosquitto announces as its Receive Maximum. */
const inFlight = 20

type Message = readonly [path: string, payload: string]

function publishAll(client: MqttClient, messages: readonly Message[]): Promise<void> {
  return new Promise((resolve, reject) => {
    let [sent, acknowledged] = [0, 0]
    const sendNext = (): void => {
      const message = messages[sent++]
      if (!message) return
      client.publish(...message, { qos: 1, retain: true }, (error) => {
        if (error) reject(error)
        else if (++acknowledged === messages.length) resolve()
        else sendNext()
      })
    }
    for (let started = 0; started < inFlight; started++) sendNext()
  })
}

/** Asks for each topic by its name, as a broker may drop part of its answer to a wildcard. */
async function verify(client: MqttClient, expected: ReadonlyMap<string, string>): Promise<void> {
  const missing = new Map(expected)
  client.on('message', (path, payload) => missing.get(path) === payload.toString() && missing.delete(path))
  const paths = [...expected.keys()]
  for (let at = 0; at < paths.length; at += 500) {
    await client.subscribeAsync(paths.slice(at, at + 500))
    await client.unsubscribeAsync(paths.slice(at, at + 500))
  }
  if (missing.size > 0) throw new Error(`${missing.size} topics do not hold their last row`)
}

export default defineWorkload({
  description: 'Debezium transfers to a topic for each row, on Mosquitto; the floor is a bare MQTT.js publisher',
  prepare(_lab, scale) {
    const stream = bankStream(scale, 'separate')
    const messages = [...transfers(stream.accounts, stream.transfers)].flatMap(({ changes }) =>
      changes.map(({ table, row }): Message => [`bank/${table}/${String(row.id)}`, JSON.stringify(row)]),
    )
    return Promise.resolve({
      stream,
      async newTarget() {
        const server = await startServer('mosquitto', mosquitto)
        const client = await mqtt.connectAsync(server.address.url, { protocolVersion: 5, clientId: randomUUID() })
        ;(client.stream as { setNoDelay?: (on: boolean) => void }).setNoDelay?.(true)
        let isComplete = false
        const lastPath = `bank/transfers/${stream.transfers}`
        await client.once('message', () => (isComplete = true)).subscribeAsync(lastPath)
        const penstock = {
          'connector.class': 'TopicTreeSink',
          'mqtt.url': server.address.url,
          'topic.mapping': 'ROW',
          'topic.pattern': 'bank/${table}',
          'topics.regex': `${stream.prefix}\\.public\\..*`,
          'transaction.topic': `${stream.prefix}.transaction`,
        }
        return {
          configs: { penstock },
          floor: () => publishAll(client, messages),
          isComplete: () => Promise.resolve(isComplete),
          // MQTT.js leaves out a subscription that it already has, and its retained message would not come.
          verify: () => client.unsubscribeAsync(lastPath).then(() => verify(client, new Map(messages))),
          close: () => client.endAsync(true).then(() => server.close()),
        }
      },
    })
  },
})
