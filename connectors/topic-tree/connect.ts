import { readFile } from 'node:fs/promises'
import type { Socket } from 'node:net'
import type { IConnackPacket, MqttClient } from 'mqtt'
import { FatalError, messageOf, type SinkContext } from '../../sdk/index.ts'
import { needsOneWriter, type TopicTreeConfig } from './config.ts'
import { connectFault } from './faults.ts'

const MAX_IN_FLIGHT = 1000
const MAX_PACKET_BYTES = 268_435_455

export interface Connection {
  readonly client: MqttClient
  /** The broker's host and port, which unlike its URL hold no secret. */
  readonly broker: string
  readonly maxInFlight: number
  readonly maxPacketBytes: number
}

async function pemFile(
  config: TopicTreeConfig,
  key: keyof TopicTreeConfig & `mqtt.ssl.${string}`,
): Promise<Buffer | undefined> {
  const path = config[key]
  try {
    return path === null ? undefined : await readFile(path)
  } catch (error) {
    throw new FatalError(`Cannot read ${key}: ${messageOf(error)}`, { hint: 'Put the file on every worker.' })
  }
}

/** G5: a broker drops the older of two clients with one id, so a writer's successor cuts it off. */
export function clientId(
  config: TopicTreeConfig,
  { connector, taskId, transactionFormat }: Pick<SinkContext, 'connector' | 'taskId' | 'transactionFormat'>,
): string {
  // Any of the tasks may be the next to get all partitions.
  const hasOneWriter = needsOneWriter(config) || transactionFormat === 'debezium'
  return `${config['mqtt.client.id'] ?? `penstock-${connector}`}-${hasOneWriter ? 0 : taskId}`
}

export async function connect(config: TopicTreeConfig, context: SinkContext): Promise<Connection> {
  const { signal } = context
  const { default: mqtt } = await import('mqtt')
  const broker = new URL(config['mqtt.url']).host
  const [ca, cert, key] = await Promise.all(
    (['ca', 'certificate', 'key'] as const).map((part) => pemFile(config, `mqtt.ssl.${part}.location`)),
  )
  signal.throwIfAborted()
  // A worker that was frozen must not cut its successor off.
  context.checkOwnership()
  const client = mqtt.connect(config['mqtt.url'], {
    protocolVersion: 5,
    clientId: clientId(config, context),
    // Resending after a reconnection could put old values over a successor's. The runtime starts afresh instead.
    reconnectPeriod: 0,
    connectTimeout: 10_000,
    keepalive: 15,
    ...(config['mqtt.username'] !== null && { username: config['mqtt.username'] }),
    ...(config['mqtt.password'] !== null && { password: config['mqtt.password'] }),
    ...(ca && { ca }),
    ...(cert && key && { cert, key }),
  })
  const giveUp = (): void => void client.stream.destroy()
  signal.addEventListener('abort', giveUp)
  try {
    const { properties = {} } = await new Promise<IConnackPacket>((resolve, reject) => {
      client.on('connect', resolve).on('error', reject)
      client.on('close', () => reject(new Error('it closed the connection')))
      // MQTT.js passes on only a few kinds of socket error, and a bad certificate is not among them.
      client.stream.on('error', reject)
    })
    if (properties.retainAvailable === false || properties.maximumQoS === 0) {
      const hint = 'Turn on retained messages and QoS 1 in the broker.'
      throw new FatalError(`The MQTT broker at ${broker} does not keep or acknowledge messages`, { hint })
    }
    ;(client.stream as Partial<Socket>).setNoDelay?.(true)
    const maxInFlight = Math.min(properties.receiveMaximum ?? MAX_IN_FLIGHT, MAX_IN_FLIGHT)
    return { client, broker, maxInFlight, maxPacketBytes: properties.maximumPacketSize ?? MAX_PACKET_BYTES }
  } catch (error) {
    client.end(true)
    throw error instanceof FatalError ? error : connectFault(error, broker)
  } finally {
    signal.removeEventListener('abort', giveUp)
  }
}
