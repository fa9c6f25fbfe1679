import type { IPublishPacket } from 'mqtt'
import { FatalError, RetriableError } from '../../sdk/index.ts'
import type { Broker, OnRefused } from './broker.ts'
import { NOT_AUTHORIZED } from './faults.ts'
import { pathProblem } from './paths.ts'
import { versionOf } from './publish-packet.ts'

const [FILTER_OVERHEAD, REQUEST_OVERHEAD] = [3, 8]

/** Reads back what a broker retains. MQTT can only do that by subscribing, and marks no end to the answer. */
export class RetainedReader {
  readonly #broker: Broker
  readonly #quietMs: number
  readonly #filtersPerRequest: number

  constructor(broker: Broker, quietMs: number, filtersPerRequest: number) {
    this.#filtersPerRequest = filtersPerRequest
    this.#broker = broker
    this.#quietMs = quietMs
  }

  /** By path. It sees everything that was queued before it. Calls must not overlap. */
  async read(paths: readonly string[]): Promise<Map<string, IPublishPacket>> {
    const wanted = new Set(paths.filter((path) => pathProblem(path) === undefined))
    const found = new Map<string, IPublishPacket>()
    const keep = (packet: IPublishPacket): unknown => wanted.has(packet.topic) && found.set(packet.topic, packet)
    await this.#listen([...wanted], keep, () => found.size === wanted.size)
    return found
  }

  /** The topics one level below `path`. A broker may drop part of a long answer. */
  async children(path: string): Promise<IPublishPacket[]> {
    const children: IPublishPacket[] = []
    await this.#listenBelow(path, (packet) => children.push(packet))
    return children
  }

  /** Clears the topics one level below `path`, but for those with a version above `highest`. */
  async removeChildren(path: string, onRefused: OnRefused, highest?: bigint): Promise<void> {
    const removed = new Set<string>()
    let heard = 0
    // The broker is asked until it has nothing new to say.
    for (let known = -1; known < removed.size;) {
      known = removed.size
      const children: string[] = []
      await this.#listenBelow(path, (packet) => {
        heard++
        const isNewer = highest !== undefined && (versionOf(packet) ?? 0n) > highest
        if (!isNewer && !removed.has(packet.topic)) children.push(packet.topic)
      })
      for (const child of children) {
        removed.add(child)
        this.#broker.remove(child, onRefused)
      }
    }
    if (heard === 0) await this.#requireReadable(path, onRefused)
  }

  /** A broker may answer a forbidden subscription with silence. An empty message under no row's key shows whether it has. */
  async #requireReadable(path: string, onRefused: OnRefused): Promise<void> {
    if (pathProblem(path) !== undefined) return
    const { client } = this.#broker.connection
    const [filter, probe] = [`${path}/+`, `${path}/%probe`]
    const heard = new Set<string>()
    const listener = (topic: string): void => {
      heard.add(topic)
      this.#broker.notify()
    }
    client.on('message', listener)
    try {
      await this.#ask(filter, (answer) => client.subscribe(filter, { qos: 0 }, answer))
      this.#broker.publish(probe, '', { retain: false }, onRefused)
      await this.#broker.settled()
      await this.#pause(() => heard.has(probe))
      await this.#ask(filter, (answer) => client.unsubscribe(filter, answer))
    } finally {
      client.off('message', listener)
    }
    if (heard.has(probe)) return
    throw new FatalError(`The rows below ${path} cannot be removed, since the MQTT broker does not give them back`, {
      hint: `Let the user subscribe to ${filter}, or raise mqtt.read.wait.ms if the broker is slow.`,
    })
  }

  async #listenBelow(path: string, onPacket: (packet: IPublishPacket) => void): Promise<void> {
    if (pathProblem(path) !== undefined) return
    await this.#listen(
      [`${path}/+`],
      (packet) => packet.topic.startsWith(`${path}/`) && onPacket(packet),
      () => false,
    )
  }

  /** Many filters share a request, since a broker that delays small packets makes each round trip cost 40 ms. */
  #requests(filters: readonly string[]): string[][] {
    const requests: string[][] = []
    let bytes = Infinity
    for (const filter of filters) {
      const size = Buffer.byteLength(filter) + FILTER_OVERHEAD
      if (
        (bytes += size) > this.#broker.connection.maxPacketBytes ||
        requests.at(-1)?.length === this.#filtersPerRequest
      ) {
        requests.push([])
        bytes = size + REQUEST_OVERHEAD
      }
      requests.at(-1)?.push(filter)
    }
    return requests
  }

  async #listen(
    filters: readonly string[],
    onPacket: (packet: IPublishPacket) => unknown,
    isDone: () => boolean,
  ): Promise<void> {
    const requests = this.#requests(filters)
    const [filter = ''] = filters
    const broker = this.#broker
    const { client } = broker.connection
    await broker.settled()
    let messages = 0
    const listener = (_topic: string, _payload: Buffer, packet: IPublishPacket): void => {
      if (!packet.retain) return
      messages++
      onPacket(packet)
      if (isDone()) broker.notify()
    }
    client.on('message', listener)
    try {
      // At QoS 1 a broker queues only so many of the retained messages, and drops the rest without a word.
      for (const some of requests) await this.#ask(filter, (answer) => client.subscribe(some, { qos: 0 }, answer))
      for (let heard = -1; heard < messages && !isDone();) {
        heard = messages
        await this.#pause(isDone)
        // After a round trip, nothing that was sent during the pause can still be waiting in our own socket.
        if (!isDone()) await this.#ask(filter, (answer) => client.unsubscribe('penstock/round-trip', answer))
      }
      await Promise.all(requests.map((some) => this.#ask(filter, (answer) => client.unsubscribe(some, answer))))
    } finally {
      client.off('message', listener)
    }
  }

  async #pause(isDone: () => boolean): Promise<void> {
    let isOver = false
    const timer = setTimeout(() => {
      isOver = true
      this.#broker.notify()
    }, this.#quietMs)
    await this.#broker.until(() => isOver || isDone()).finally(() => clearTimeout(timer))
  }

  async #ask(filter: string, send: (answer: (error?: Error | null) => void) => void): Promise<void> {
    const answers: (Error | null | undefined)[] = []
    send((error) => {
      answers.push(error)
      this.#broker.notify()
    })
    await this.#broker.until(() => answers.length > 0)
    const [error] = answers
    if (!error) return
    const message = `Cannot read ${filter} back from the MQTT broker: ${error.message}`
    if ((error as { code?: unknown }).code !== NOT_AUTHORIZED) throw new RetriableError(message)
    throw new FatalError(message, { hint: 'Let the user subscribe to the topics that it publishes to.' })
  }
}
