import { randomUUID } from 'node:crypto'
import mqtt, { type MqttClient } from 'mqtt'
import { startServer } from '../services/server.ts'
import mosquitto from '../services/servers/mosquitto.ts'
import type { Stream } from './stream.ts'
import type { Change } from './streams/debezium.ts'
import type { Course } from './workload.ts'

/** What Mosquitto announces as its Receive Maximum. */
const inFlight = 20

type Message = readonly [path: string, payload: string]

export function messageOf({ table, row }: Pick<Change, 'table' | 'row'>): Message {
  return [`bank/${table}/${String(row.id)}`, JSON.stringify(row)]
}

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

/**
 * @param messages What the stream comes to. The last is the first of its topic.
 * @param opening What the broker holds at the start.
 */
export function topicTreeCourse(
  stream: Stream,
  messages: readonly Message[],
  opening: readonly Message[] = [],
): Course {
  const [lastPath = ''] = messages.at(-1) ?? []
  return {
    stream,
    async newTarget() {
      const server = await startServer('mosquitto', mosquitto)
      const client = await mqtt.connectAsync(server.address.url, { protocolVersion: 5, clientId: randomUUID() })
      ;(client.stream as { setNoDelay?: (on: boolean) => void }).setNoDelay?.(true)
      if (opening.length > 0) await publishAll(client, opening)
      let isComplete = false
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
  }
}
