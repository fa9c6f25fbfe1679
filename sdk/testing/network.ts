import { once } from 'node:events'
import { connect, createServer, type AddressInfo, type Server, type Socket } from 'node:net'
import type { Address } from './driver.ts'

const LOOPBACK = '127.0.0.1'

/** The TCP relays between a sink and its servers, and the faults that they can stage. */
export class Network {
  readonly #relays: Server[] = []
  readonly #sockets = new Set<Socket>()
  #mode: 'up' | 'down' | 'stalled' = 'up'
  #repliesUntilLoss = Infinity
  /** Whether the sink has sent anything since the stall began. */
  swallowedRequest = false
  /** Whether the reply that {@link loseReply} named has been lost. */
  lostReply = false

  get isUsed(): boolean {
    return this.#relays.length > 0
  }

  async relay(server: Address): Promise<Address> {
    const relay = createServer({ noDelay: true }, (client) => this.#accept(client, server))
    this.#relays.push(relay)
    await once(relay.listen(0, LOOPBACK), 'listening')
    return { host: LOOPBACK, port: (relay.address() as AddressInfo).port }
  }

  /** Cuts every connection, and each new one. */
  goDown(): void {
    this.#mode = 'down'
    this.#cut()
  }

  /** Keeps connections open, and lets no request through. */
  stall(): void {
    this.#mode = 'stalled'
    this.swallowedRequest = false
  }

  /** Cuts every connection in place of the nth reply from now: the server has acted, and the sink cannot know. */
  loseReply(nth: number): void {
    this.#repliesUntilLoss = nth
    this.lostReply = false
  }

  heal(): void {
    // A stalled connection has a gap in its stream.
    if (this.#mode === 'stalled') this.#cut()
    this.#mode = 'up'
    this.#repliesUntilLoss = Infinity
  }

  async close(): Promise<void> {
    this.goDown()
    await Promise.all(this.#relays.map((relay) => once(relay.close(), 'close')))
  }

  #accept(client: Socket, address: Address): void {
    if (this.#mode === 'down') {
      client.destroy()
      return
    }
    const server = connect({ host: address.host, port: address.port, noDelay: true })
    this.#tie(client, server)
    this.#tie(server, client)
    let awaitsReply = false
    client.on('data', (bytes) => {
      if (this.#mode === 'stalled') this.swallowedRequest = true
      else server.write(bytes)
      awaitsReply = true
    })
    server.on('data', (bytes) => {
      if (awaitsReply && --this.#repliesUntilLoss === 0) {
        this.lostReply = true
        this.#cut()
      } else {
        client.write(bytes)
      }
      awaitsReply = false
    })
  }

  #tie(socket: Socket, peer: Socket): void {
    this.#sockets.add(socket)
    socket.on('error', () => peer.destroy())
    socket.on('close', () => {
      this.#sockets.delete(socket)
      peer.end()
    })
  }

  #cut(): void {
    for (const socket of this.#sockets) socket.destroy()
  }
}
