import { once } from 'node:events'
import { connect, createServer, type Socket } from 'node:net'
import { freePort, loopback } from './ports.ts'

/** Text that a request contains, or a test of its bytes as one read delivered them. */
export type RequestMatch = string | RegExp | ((request: Buffer) => boolean)

interface Trap {
  match: RequestMatch
  deliver: boolean
  sprung: () => void
}

/**
 * A TCP proxy that fails on demand. Kafka's clients go on to the address that the broker advertises, so to keep them
 * on the proxy start a private broker with `advertised.listeners` set to it.
 */
export class TcpProxy {
  readonly host = loopback
  readonly port: number
  /** How many connections it has let through. */
  accepted = 0
  readonly #targetPort: number
  readonly #server = createServer((client) => this.#relay(client))
  readonly #sockets = new Set<Socket>()
  readonly #traps: Trap[] = []
  #stalled = false

  constructor(port: number, targetPort: number) {
    this.port = port
    this.#targetPort = targetPort
  }

  get address(): string {
    return `${this.host}:${this.port}`
  }

  /** How many connections are open through it. */
  get open(): number {
    return Math.ceil(this.#sockets.size / 2)
  }

  /** Breaks the open connections. New ones work. */
  cut(): void {
    for (const socket of this.#sockets) socket.destroy()
  }

  /** Breaks the open connections and refuses new ones, until `restore`. */
  async refuse(): Promise<void> {
    const closed = new Promise((resolve) => this.#server.close(resolve))
    this.cut()
    await closed
  }

  /** Keeps connections open but passes nothing on, until `restore`. */
  stall(): void {
    this.#stalled = true
    for (const socket of this.#sockets) socket.pause()
  }

  async restore(): Promise<void> {
    this.#stalled = false
    for (const socket of this.#sockets) socket.resume()
    if (!this.#server.listening) await once(this.#server.listen(this.port, this.host), 'listening')
  }

  /** Delivers the next matching request, then breaks its connection in place of the reply. Resolves when it has. */
  dropReplyTo(match: RequestMatch): Promise<void> {
    return new Promise<void>((sprung) => this.#traps.push({ match, deliver: true, sprung }))
  }

  /** Breaks the connection in place of delivering the next matching request. Resolves when it has. */
  dropRequest(match: RequestMatch): Promise<void> {
    return new Promise<void>((sprung) => this.#traps.push({ match, deliver: false, sprung }))
  }

  #relay(client: Socket): void {
    this.accepted++
    const server = connect(this.#targetPort, loopback)
    let trap: Trap | undefined
    const spring = (): void => {
      client.destroy()
      server.destroy()
      trap?.sprung()
    }
    client.on('data', (request) => {
      trap ??= this.#takeTrap(request)
      if (trap?.deliver === false) spring()
      else server.write(request)
    })
    server.on('data', (reply) => {
      if (trap) spring()
      else client.write(reply)
    })
    this.#track(client, server)
    this.#track(server, client)
  }

  #track(socket: Socket, peer: Socket): void {
    this.#sockets.add(socket.setNoDelay())
    if (this.#stalled) socket.pause()
    socket.on('error', () => peer.destroy())
    socket.on('close', () => {
      this.#sockets.delete(socket)
      peer.destroySoon()
    })
  }

  #takeTrap(request: Buffer): Trap | undefined {
    const index = this.#traps.findIndex(({ match }) => {
      if (typeof match === 'function') return match(request)
      return typeof match === 'string' ? request.includes(match) : match.test(request.toString('latin1'))
    })
    return index < 0 ? undefined : this.#traps.splice(index, 1)[0]
  }
}

/** Starts a proxy to a port on loopback. It listens on `port`, or on a free one. */
export async function openProxy(targetPort: number, port?: number): Promise<TcpProxy> {
  const proxy = new TcpProxy(port ?? (await freePort()), targetPort)
  await proxy.restore()
  return proxy
}
