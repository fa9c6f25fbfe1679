import mqtt from 'mqtt'
import type { Test } from 'tap'
import { uniqueName } from './kafka.ts'
import { until } from './wait.ts'

/** Subscribes, and resolves once the retained messages are in. Mosquitto sends those before any later message. */
export async function subscribe(url: string, filter: string, options = {}) {
  const client = await mqtt.connectAsync(url, { protocolVersion: 5, reconnectPeriod: 0, ...options })
  const [marker, messages] = [`marker/${uniqueName()}`, [] as [string, string][]]
  let isMarked = false
  client.on('error', () => {})
  client.on('message', (topic, payload) =>
    topic === marker ? (isMarked = true) : messages.push([topic, String(payload)]),
  )
  await client.subscribeAsync([filter, marker], { qos: 0 })
  await client.publishAsync(marker, 'end')
  await until(() => isMarked, 'the retained messages')
  return { messages, close: () => client.endAsync(true) }
}

/** What a new subscriber gets, by topic. */
export async function retained(url: string, filter: string, options = {}): Promise<Record<string, string>> {
  const { messages, close } = await subscribe(url, filter, options)
  await close()
  return Object.fromEntries(messages.filter(([, payload]) => payload !== ''))
}

/** Every message from now until the test ends. */
export async function listen(t: Test, url: string, filter: string) {
  const { messages, close } = await subscribe(url, filter)
  t.teardown(close)
  return messages
}
