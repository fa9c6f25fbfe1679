import { randomUUID } from 'node:crypto'
import mqtt, { type IClientOptions } from 'mqtt'
import { until } from './wait.ts'

export interface Subscription {
  /** Topics and payloads, as they arrive. */
  messages: [string, string][]
  close: () => Promise<void>
}

/** Subscribes, and resolves once the retained messages are in. Mosquitto sends those before any later message. */
export async function subscribe(url: string, filter: string, options: IClientOptions = {}): Promise<Subscription> {
  const client = await mqtt.connectAsync(url, { protocolVersion: 5, reconnectPeriod: 0, ...options })
  const [marker, messages] = [`marker/${randomUUID()}`, [] as [string, string][]]
  let isMarked = false
  client.on('error', () => undefined)
  client.on('message', (topic, payload) => {
    if (topic === marker) isMarked = true
    else messages.push([topic, String(payload)])
  })
  await client.subscribeAsync([filter, marker], { qos: 0 })
  await client.publishAsync(marker, 'end')
  await until(() => isMarked, 'the retained messages')
  return { messages, close: () => client.endAsync(true) }
}

/** What a new subscriber gets, by topic. */
export async function retained(url: string, filter: string, options?: IClientOptions): Promise<Record<string, string>> {
  const { messages, close } = await subscribe(url, filter, options)
  await close()
  return Object.fromEntries(messages.filter(([, payload]) => payload !== ''))
}
