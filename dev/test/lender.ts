import { once } from 'node:events'
import { createServer } from 'node:http'
import { freePort, loopback } from '../services/ports.ts'
import { step } from '../services/progress.ts'
import { loadServer, startServer, type Server } from '../services/server.ts'
import type { KafkaAddress } from '../services/servers/kafka.ts'
import { sharedAddress } from '../services/shared.ts'

/** Starts a server when the first test file asks for it, with `GET /NAME`, and lends it to all the later ones. */
export class ServerLender {
  readonly url: string
  readonly #servers = new Map<string, Promise<Server>>()
  readonly #listener = createServer(({ url = '' }, response) => {
    this.addressOf(url.slice(1)).then(
      (address) => response.end(JSON.stringify(address)),
      (error: unknown) => response.writeHead(500).end(String(error)),
    )
  })

  private constructor(port: number) {
    this.url = `http://${loopback}:${port}`
  }

  static async open(): Promise<ServerLender> {
    const port = await freePort()
    const lender = new ServerLender(port)
    await once(lender.#listener.listen(port, loopback), 'listening')
    return lender
  }

  /** A server that `npm run services` has left up will do. */
  async addressOf(name: string): Promise<unknown> {
    const kept = sharedAddress(name)
    if (kept) return kept
    const server = this.#servers.get(name) ?? this.#start(name)
    this.#servers.set(name, server)
    return (await server).address
  }

  async close(): Promise<void> {
    this.#listener.close().closeAllConnections()
    await Promise.allSettled([...this.#servers.values()].map(async (server) => (await server).close()))
  }

  async #start(name: string): Promise<Server> {
    const [definition, options] = [await loadServer(name), await this.#optionsFor(name)]
    await definition.install?.()
    return step(`Starting ${name}`, () => startServer(name, definition, options))
  }

  async #optionsFor(name: string): Promise<unknown> {
    if (name === 'connect') return { bootstrap: ((await this.addressOf('kafka')) as KafkaAddress).bootstrap }
    // Each test's database is dropped at its end, which forces a checkpoint.
    return name === 'postgres' ? { settings: { fsync: 'off' } } : undefined
  }
}
