import { BadRecordError, faultKind, RetriableError, type PublishProperties } from '../../sdk/index.ts'
import type { Connection } from './connect.ts'
import { refusalFault } from './faults.ts'
import { pathProblem } from './paths.ts'
import { PublishPacket } from './publish-packet.ts'

export const RETAINED: PublishProperties = Object.freeze({ retain: true })

/** Lower reason codes are successes. */
const FIRST_FAILURE = 0x80

/** Gets a `BadRecordError` for a message that the broker will never take. */
export type OnRefused = (error: Error) => void

interface Message {
  readonly packet: PublishPacket
  readonly onRefused: OnRefused
}

/** Publishes in order over one connection, with as many messages in flight as the broker allows. */
export class Broker {
  readonly connection: Connection
  /** Why the connection is of no more use. A `BadRecordError` says that the broker dropped it over a message. */
  failure: Error | undefined
  readonly #checkOwnership: () => void
  readonly #queue: Message[] = []
  #sent = 0
  #overdue: NodeJS.Timeout | undefined
  /** By packet id. */
  readonly #inFlight = new Map<number, Message>()
  readonly #waiters = new Set<() => void>()

  constructor(connection: Connection, checkOwnership: () => void) {
    this.connection = connection
    this.#checkOwnership = checkOwnership
    const { client, broker } = connection
    const lost = (reason: string): void =>
      this.#fail(new RetriableError(`Lost the connection to the MQTT broker at ${broker}: ${reason}`))
    client.on('error', (error) => lost(error.message)).on('close', () => lost('it was closed'))
    client.on('disconnect', ({ reasonCode }) => {
      if (this.#inFlight.size === 0) lost('it disconnected')
      else this.#fail(refusalFault(reasonCode, 'a message and disconnected'))
    })
    client.on('packetreceive', (packet) => {
      if (packet.cmd === 'puback') this.#acknowledge(packet.messageId ?? 0, packet.reasonCode ?? 0)
    })
  }

  /** Queues a message. */
  publish(
    path: string,
    payload: string | Uint8Array,
    properties: PublishProperties,
    onRefused: OnRefused,
    version?: bigint,
  ): void {
    const packet = this.#packetOrProblem(path, payload, properties, version)
    if (typeof packet === 'string') {
      onRefused(new BadRecordError(`Cannot publish to ${JSON.stringify(path.slice(0, 200))}: ${packet}`))
      return
    }
    this.#queue.push({ packet, onRefused })
    this.#send()
  }

  remove(path: string, onRefused: OnRefused): void {
    this.publish(path, '', RETAINED, onRefused)
  }

  /** Resolves when every queued message has been acknowledged or refused. */
  settled(): Promise<void> {
    return this.until(() => this.#inFlight.size === 0)
  }

  /** Waits for a condition, which is checked when the last message is acknowledged and at every {@link notify}. */
  async until(condition: () => boolean): Promise<void> {
    while (!this.failure && !condition()) await new Promise<void>((resolve) => this.#waiters.add(resolve))
    if (this.failure) throw this.failure
  }

  readonly notify = (): void => {
    for (const wake of this.#waiters) wake()
    this.#waiters.clear()
  }

  close(): void {
    this.#fail(new RetriableError('The connection to the MQTT broker was closed'))
  }

  /** Any of these problems would make the broker drop the connection, again at every retry. */
  #packetOrProblem(
    path: string,
    payload: string | Uint8Array,
    properties: PublishProperties,
    version?: bigint,
  ): PublishPacket | string {
    const { maxPacketBytes } = this.connection
    try {
      const packet = new PublishPacket(path, payload, properties, version)
      if (packet.size > maxPacketBytes) return `the message is over the broker's limit of ${maxPacketBytes} bytes`
      return pathProblem(path) ?? packet
    } catch (error) {
      if (error instanceof RangeError) return error.message
      throw error
    }
  }

  /**
   * Waits until half of the window is free, so that one write to the socket carries many messages. It does not wait
   * long: Mosquitto by default holds its further answers back until it hears from us, or for 40 ms.
   */
  #send(isOverdue = false): void {
    const { client, maxInFlight } = this.connection
    if (this.failure || this.#sent === this.#queue.length || this.#inFlight.size === maxInFlight) return
    if (!isOverdue && 2 * this.#inFlight.size > maxInFlight) {
      this.#overdue ??= setTimeout(() => {
        this.#overdue = undefined
        this.#send(true)
      }, 1)
      return
    }
    const messages = this.#queue.slice(this.#sent, this.#sent + maxInFlight - this.#inFlight.size)
    this.#sent += messages.length
    if (this.#sent === this.#queue.length) this.#queue.length = this.#sent = 0
    const block = Buffer.allocUnsafe(messages.reduce((size, { packet }) => size + packet.size, 0))
    let at = 0
    for (const message of messages) {
      const id = client.messageIdProvider.allocate() as number
      this.#inFlight.set(id, message)
      at = message.packet.writeTo(block, at, id)
    }
    try {
      this.#checkOwnership()
      client.stream.write(block)
    } catch (error) {
      this.#fail(error as Error)
    }
  }

  #acknowledge(id: number, reasonCode: number): void {
    const message = this.#inFlight.get(id)
    if (!message) return
    this.#inFlight.delete(id)
    if (reasonCode >= FIRST_FAILURE) {
      const fault = refusalFault(reasonCode, `the message for ${message.packet.path}`)
      if (faultKind(fault) === 'bad-record') message.onRefused(fault)
      else this.#fail(fault)
    }
    this.#send()
    if (this.#inFlight.size === 0) this.notify()
  }

  #fail(error: Error): void {
    if (this.failure) return
    this.failure = error
    clearTimeout(this.#overdue)
    this.connection.client.end(true)
    this.notify()
  }
}
