import type { Logger } from '../../../sdk/index.ts'
import type { ClientProperties } from '../contract.ts'
import type { Call } from '../protocol/kafkajs.ts'
import { createSecurity } from '../security/index.ts'
import { type Address, clientSettings } from '../settings.ts'
import { abortable } from '../waiting.ts'
import { Cluster } from './cluster.ts'
import type { ClusterView } from './cluster-view.ts'
import type { SharedLink } from './link.ts'

interface Hub {
  readonly cluster: Cluster
  users: number
}

/** By their properties. */
const hubs = new Map<string, Hub>()

/**
 * A cluster that shares metadata, logins and the connections for prompt requests with every other that has the same
 * properties. Fetches, writes and group membership keep connections of their own, under `clientId`.
 */
export class SharingCluster extends Cluster {
  readonly #hub: Cluster

  /** @param clientId Stands in for `client.id`, unless the properties have one. */
  constructor(properties: ClientProperties, clientId: string, log: Logger) {
    const key = JSON.stringify(Object.entries(properties).sort())
    const hub = hubs.get(key) ?? {
      cluster: new Cluster(clientSettings(properties), createSecurity(properties), log),
      users: 0,
    }
    super(clientSettings({ 'client.id': clientId, ...properties }), hub.cluster.security, log)
    this.#hub = hub.cluster
    hubs.set(key, hub)
    hub.users++
    this.closed.addEventListener('abort', () => {
      if (--hub.users > 0) return
      hubs.delete(key)
      hub.cluster.close()
    })
  }

  override sharedLink(address: Address): SharedLink {
    return { send: (...request) => this.#whileOpen(() => this.#hub.sharedLink(address).send(...request)) }
  }

  override askAny<Reply>(call: Call<Reply>, signal: AbortSignal): Promise<Reply> {
    return this.#whileOpen(() => this.#hub.askAny(call, signal))
  }

  override view(topics: readonly string[] | null, signal: AbortSignal): Promise<ClusterView> {
    return this.#whileOpen(() => this.#hub.view(topics, signal))
  }

  override nextView(topics: readonly string[] | null, signal: AbortSignal): Promise<ClusterView> {
    return this.#hub.nextView(topics, signal)
  }

  async #whileOpen<Result>(ask: () => Promise<Result>): Promise<Result> {
    this.closed.throwIfAborted()
    return abortable(ask(), this.closed)
  }
}
