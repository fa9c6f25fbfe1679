import { BadRecordError, faultKind, RetriableError, type PublishProperties } from '../../sdk/index.ts'
import type { Connection } from './connect.ts'
import { publishFault, refusalFault } from './faults.ts'
import { pathProblem } from './paths.ts'

/** The fixed header, the packet id and the lengths of a PUBLISH, at their largest. */
const PACKET_OVERHEAD = 16
const RETAIN: PublishProperties = { retain: true }

interface Message {
  readonly path: string
  readonly payload: string | Buffer
  readonly properties: PublishProperties
  readonly onRefused: (error: Error) => void
}

function packetSize({ path, payload, properties: { contentType = '', userProperties } }: Message): number {
  const propertyBytes = userProperties ? Buffer.byteLength(JSON.stringify(userProperties)) : 0
  return PACKET_OVERHEAD + Buffer.byteLength(path) + Buffer.byteLength(payload) + contentType.length + propertyBytes
}

/** Publishes in order over one connection, with as many messages in flight as the broker allows. */
export class Broker {
  readonly connection: Connection
  /** Why the connection is of no more use. A `BadRecordError` says that the broker dropped it over a message. */
  failure: Error | undefined
  readonly #queue: Message[] = []
  #sent = 0
  #inFlight = 0
  readonly #waiters = new Set<() => void>()

  constructor(connection: Connection) {
    this.connection = connection
    const { client, broker } = connection
    const lost = (reason: string): void =>
      this.#fail(new RetriableError(`Lost the connection to the MQTT broker at ${broker}: ${reason}`))
    client.on('error', (error) => lost(error.message)).on('close', () => lost('it was closed'))
    client.on('disconnect', ({ reasonCode }) =>
      this.#inFlight > 0 ? this.#fail(refusalFault(reasonCode, 'a message and disconnected')) : lost('it disconnected'),
    )
  }

  /** Queues a message. If the broker will never take it, `onRefused` gets a `BadRecordError`. */
  publish(
    path: string,
    content: string | Uint8Array,
    properties: PublishProperties,
    onRefused: (error: Error) => void,
  ): void {
    const payload =
      typeof content === 'string' ? content : Buffer.from(content.buffer, content.byteOffset, content.length)
    const message = { path, payload, properties, onRefused }
    const { maxPacketBytes } = this.connection
    // Either would make the broker drop the connection, again at every retry.
    const problem =
      pathProblem(path) ??
      (packetSize(message) > maxPacketBytes
        ? `the message is over the broker's limit of ${maxPacketBytes} bytes`
        : undefined)
    if (problem !== undefined) {
      onRefused(new BadRecordError(`Cannot publish to ${JSON.stringify(path.slice(0, 200))}: ${problem}`))
      return
    }
    this.#queue.push(message)
    this.#send()
  }

  remove(path: string, onRefused: (error: Error) => void): void {
    this.publish(path, '', RETAIN, onRefused)
  }

  /** Resolves when every queued message has been acknowledged or refused. */
  settled(): Promise<void> {
    return this.until(() => this.#inFlight === 0)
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

  #send(): void {
    const { client, maxInFlight } = this.connection
    while (!this.failure && this.#inFlight < maxInFlight && this.#sent < this.#queue.length) {
      const { path, payload, properties, onRefused } = this.#queue[this.#sent++] as Message
      const { retain, ...rest } = properties
      this.#inFlight++
      client.publish(path, payload, { qos: 1, retain, properties: rest }, (error) => {
        const fault = error && publishFault(error, path)
        if (fault && faultKind(fault) === 'bad-record') onRefused(fault)
        else if (fault) this.#fail(fault)
        this.#inFlight--
        this.#send()
        if (this.#inFlight === 0) this.notify()
      })
    }
    if (this.#sent === this.#queue.length) this.#queue.length = this.#sent = 0
  }

  #fail(error: Error): void {
    if (this.failure) return
    this.failure = error
    this.connection.client.end(true)
    this.notify()
  }
}
