import { readFile } from 'node:fs/promises'
import type { Socket } from 'node:net'
import type { IClientOptions, IConnackPacket, MqttClient } from 'mqtt'
import { FatalError, faultKind, messageOf, type SinkContext } from '../../sdk/index.ts'
import { type TopicTreeConfig } from './config.ts'
import { connectFault, oldBroker } from './faults.ts'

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

/** Resolves with the broker's answer. The client is ended unless that is a welcome. */
async function handshake(client: MqttClient, signal: AbortSignal): Promise<IConnackPacket> {
  const giveUp = (): void => void client.stream.destroy()
  signal.addEventListener('abort', giveUp)
  try {
    return await new Promise<IConnackPacket>((resolve, reject) => {
      client.on('connect', resolve).on('error', reject)
      client.on('close', () => reject(new Error('it closed the connection')))
      // MQTT.js passes on only a few kinds of socket error, and a bad certificate is not among them.
      client.stream.on('error', reject)
    })
  } catch (error) {
    client.end(true)
    throw error
  } finally {
    signal.removeEventListener('abort', giveUp)
  }
}

async function clientOptions(config: TopicTreeConfig, { connector, topics }: SinkContext): Promise<IClientOptions> {
  const [ca, cert, key] = await Promise.all(
    (['ca', 'certificate', 'key'] as const).map((part) => pemFile(config, `mqtt.ssl.${part}.location`)),
  )
  return {
    // G5: a broker drops the older of two clients with one id, so a writer's successor cuts it off. A preview must not.
    clientId: `${config['mqtt.client.id'] ?? `penstock-${connector}`}-${topics ? '0' : 'aside'}`,
    // Resending after a reconnection could put old values over a successor's. The runtime starts afresh instead.
    reconnectPeriod: 0,
    connectTimeout: 10_000,
    keepalive: 15,
    ...(config['mqtt.username'] !== null && { username: config['mqtt.username'] }),
    ...(config['mqtt.password'] !== null && { password: config['mqtt.password'] }),
    ...(ca && { ca }),
    ...(cert && key && { cert, key }),
  }
}

export async function connect(config: TopicTreeConfig, context: SinkContext): Promise<Connection> {
  const { default: mqtt } = await import('mqtt')
  const broker = new URL(config['mqtt.url']).host
  const options = await clientOptions(config, context)
  const attempt = async (
    protocolVersion: 4 | 5,
  ): Promise<{ client: MqttClient; welcome: IConnackPacket } | { error: unknown }> => {
    // A worker that was frozen must not cut its successor off.
    context.checkOwnership()
    const client = mqtt.connect(config['mqtt.url'], { ...options, protocolVersion })
    return handshake(client, context.signal).then(
      (welcome) => ({ client, welcome }),
      (error: unknown) => ({ error }),
    )
  }

  let outcome = await attempt(5)
  // Some older brokers hang up on MQTT 5 without a word. So does one that is just starting, which is why it is asked again.
  if (
    'error' in outcome &&
    faultKind(connectFault(outcome.error, broker)) === 'retriable' &&
    !isNoHangUp(outcome.error)
  ) {
    const older = await attempt(4)
    if ('client' in older) {
      older.client.end(true)
      outcome = await attempt(5)
      if ('error' in outcome && !isNoHangUp(outcome.error)) throw oldBroker(broker)
    }
  }
  if ('error' in outcome) throw connectFault(outcome.error, broker)

  const {
    client,
    welcome: { properties = {} },
  } = outcome
  if (properties.retainAvailable === false || properties.maximumQoS === 0) {
    client.end(true)
    const hint = 'Turn on retained messages and QoS 1 in the broker.'
    throw new FatalError(`The MQTT broker at ${broker} does not keep or acknowledge messages`, { hint })
  }
  ;(client.stream as Partial<Socket>).setNoDelay?.(true)
  const maxInFlight = Math.min(properties.receiveMaximum ?? MAX_IN_FLIGHT, MAX_IN_FLIGHT)
  return { client, broker, maxInFlight, maxPacketBytes: properties.maximumPacketSize ?? MAX_PACKET_BYTES }
}

/** Whether the broker never got to see the protocol's version, or has answered in MQTT 5. */
function isNoHangUp(error: unknown): boolean {
  const { code } = error as { code?: unknown }
  return (code !== undefined && code !== 'ECONNRESET' && code !== 'EPIPE') || /timeout/i.test(messageOf(error))
}
