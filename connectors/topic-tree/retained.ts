import type { IPublishPacket } from 'mqtt'
import { FatalError, RetriableError } from '../../sdk/index.ts'
import type { Broker, OnRefused } from './broker.ts'
import { pathProblem } from './paths.ts'

const NOT_AUTHORIZED = 0x87

/** Reads back what a broker retains. MQTT can only do that by subscribing, and marks no end to the answer. */
export class RetainedReader {
  readonly #broker: Broker
  readonly #quietMs: number

  constructor(broker: Broker, quietMs: number) {
    this.#broker = broker
    this.#quietMs = quietMs
  }

  /** Sees everything that was queued before it. Calls must not overlap. */
  async read(path: string): Promise<IPublishPacket | undefined> {
    let found: IPublishPacket | undefined
    if (pathProblem(path) !== undefined) return undefined
    await this.#listen(
      path,
      (packet) => {
        if (packet.topic === path) found = packet
      },
      () => found !== undefined,
    )
    return found
  }

  /** Clears the topics one level below `path`. */
  async removeChildren(path: string, onRefused: OnRefused): Promise<void> {
    if (pathProblem(path) !== undefined) return
    const removed = new Set<string>()
    // A broker may drop part of a long answer, so it is asked until it has nothing new to say.
    for (let known = -1; known < removed.size;) {
      known = removed.size
      const children: string[] = []
      await this.#listen(
        `${path}/+`,
        ({ topic }) => {
          if (topic.startsWith(`${path}/`) && !removed.has(topic)) children.push(topic)
        },
        () => false,
      )
      for (const child of children) {
        removed.add(child)
        this.#broker.remove(child, onRefused)
      }
    }
  }

  async #listen(filter: string, onPacket: (packet: IPublishPacket) => void, isDone: () => boolean): Promise<void> {
    const broker = this.#broker
    const { client } = broker.connection
    await broker.settled()
    let messages = 0
    const listener = (_topic: string, _payload: Buffer, packet: IPublishPacket): void => {
      if (!packet.retain) return
      messages++
      onPacket(packet)
      broker.notify()
    }
    client.on('message', listener)
    try {
      // At QoS 1 a broker queues only so many of the retained messages, and drops the rest without a word.
      await this.#ask(filter, (answer) => client.subscribe(filter, { qos: 0 }, answer))
      for (let heard = -1; heard < messages && !isDone();) {
        heard = messages
        await this.#pause(isDone)
        // After a round trip, nothing that was sent during the pause can still be waiting in our own socket.
        if (!isDone()) await this.#ask(filter, (answer) => client.unsubscribe('penstock/round-trip', answer))
      }
      await this.#ask(filter, (answer) => client.unsubscribe(filter, answer))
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
