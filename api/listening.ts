import { once } from 'node:events'
import { createServer, type RequestListener, type Server } from 'node:http'
import type { AddressInfo } from 'node:net'
import { parseListeners, type Listener } from '../runtime/worker/listeners.ts'
import type { WorkerSetup } from '../runtime/worker/setup.ts'
import { FatalError, messageOf } from '../sdk/index.ts'
import { serverTls } from './tls.ts'

/** Longer than the idle timeout of the usual load balancers, so that they are the ones to close a connection. */
const KEEP_ALIVE_MS = 72_000
const CLOSING_MS = 500

/** The open ports of the REST API. They are bound first, since a worker is named after one; requests wait for `serve`. */
export class Listening {
  /** As bound, so with real ports in place of 0. */
  readonly main: Listener[] = []
  readonly admin: Listener[] = []
  readonly #servers: Server[] = []
  readonly #handler: Promise<RequestListener>
  #provideHandler: (handler: RequestListener) => void = () => undefined

  private constructor() {
    this.#handler = new Promise((resolve) => (this.#provideHandler = resolve))
  }

  static async open(setup: WorkerSetup): Promise<Listening> {
    const listening = new Listening()
    const { listeners, 'admin.listeners': adminListeners } = setup.settings
    try {
      for (const listener of parseListeners(listeners)) listening.main.push(await listening.#bind(listener, setup))
      if (adminListeners === 'listeners') listening.admin.push(...listening.main)
      else
        for (const listener of parseListeners(adminListeners))
          listening.admin.push(await listening.#bind(listener, setup))
      return listening
    } catch (error) {
      await listening.close()
      throw error
    }
  }

  serves(port: number | undefined, isAdmin: boolean): boolean {
    return (isAdmin ? this.admin : this.main).some((listener) => listener.port === port)
  }

  serve(handler: RequestListener): void {
    this.#provideHandler(handler)
  }

  /** Lets answers that are on their way get out, then breaks what is left. */
  async close(): Promise<void> {
    const closeOne = async (server: Server): Promise<void> => {
      const timer = setTimeout(() => server.closeAllConnections(), CLOSING_MS)
      await new Promise((resolve) => server.close(resolve))
      clearTimeout(timer)
    }
    await Promise.all(this.#servers.map(closeOne))
  }

  async #bind(listener: Listener, { properties }: WorkerSetup): Promise<Listener> {
    const { protocol, host, port } = listener
    const handle: RequestListener = (request, response) => void this.#handler.then((serve) => serve(request, response))
    const server =
      protocol === 'https'
        ? (await import('node:https')).createServer(await serverTls(properties), handle)
        : createServer(handle)
    server.keepAliveTimeout = KEEP_ALIVE_MS
    try {
      await once(server.listen({ port, ...(host !== '' && { host }) }), 'listening')
    } catch (error) {
      const hint = 'Set listeners to an address of this machine and a port that is free.'
      throw new FatalError(`Cannot listen on ${protocol}://${host}:${port}: ${messageOf(error)}`, { hint })
    }
    this.#servers.push(server)
    return { ...listener, port: (server.address() as AddressInfo).port }
  }
}
