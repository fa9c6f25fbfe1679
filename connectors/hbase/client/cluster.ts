import { setMaxListeners } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import { faultKind, messageOf, RetriableError } from '../../../sdk/index.ts'
import { addressOf, type Address } from './address.ts'
import { Connection, type ConnectionOptions, type Reply } from './connection.ts'
import { MissingSchemaError } from './faults.ts'
import { METHODS, type Method, type Replies } from './protocol.ts'
import { readServerNode } from './zookeeper.ts'

export interface ClusterOptions extends ConnectionOptions {
  /** Where to ask for the master and for `hbase:meta`. */
  readonly seeds: readonly Address[]
  /** HBase's node in ZooKeeper, if the seeds are a quorum; `null` if they are HBase's own servers. */
  readonly znodeParent: string | null
  /** Where to connect in place of an address that the cluster gives. */
  readonly rewrites: ReadonlyMap<Address, Address>
  readonly operationTimeoutMs: number
  /** Told why, each time something is about to be tried again. */
  onRetry(reason: string): void
}

type Role = 'master' | 'meta'

const ZNODES = { master: 'master', meta: 'meta-region-server' }
const [FIRST_PAUSE_MS, LONGEST_PAUSE_MS] = [20, 2000]

/** Whether the same request may succeed later. */
export function mayPass(error: unknown): error is Error {
  return faultKind(error) === 'retriable' && !(error instanceof MissingSchemaError)
}

/** The connections to one cluster, and the way to its master and its `hbase:meta`. */
export class Cluster {
  readonly #options: ClusterOptions
  readonly #connections = new Map<string, Connection>()
  readonly #holders = new Map<Role, Promise<Address>>()
  readonly #closing = new AbortController()
  #seedIndex = 0

  constructor(options: ClusterOptions) {
    this.#options = options
    setMaxListeners(0, this.#closing.signal)
  }

  async call<M extends Method>(
    server: Address,
    method: M,
    request: object,
    cells: readonly Uint8Array[] = [],
  ): Promise<Reply<Replies[M]>> {
    this.#closing.signal.throwIfAborted()
    const [service] = METHODS[method]
    const key = `${service}@${server}`
    let connection = this.#connections.get(key)
    if (!connection || connection.hasFailed) {
      connection = new Connection(this.#options.rewrites.get(server) ?? server, service, this.#options)
      this.#connections.set(key, connection)
    }
    return connection.call(method, request, cells)
  }

  findHolder(role: Role): Promise<Address> {
    const holder = this.#holders.get(role) ?? this.#find(role)
    this.#holders.set(role, holder)
    return holder
  }

  /** Calls whichever server has the role. After a failure, the next call finds out afresh which that is. */
  async callHolder<M extends Method>(role: Role, method: M, request: object): Promise<Reply<Replies[M]>> {
    try {
      return await this.call(await this.findHolder(role), method, request)
    } catch (error) {
      this.#holders.delete(role)
      throw error
    }
  }

  /** Repeats an attempt through faults that may pass, until the operation timeout. */
  async retrying<T>(attempt: () => Promise<T>): Promise<T> {
    const deadline = performance.now() + this.#options.operationTimeoutMs
    for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE_MS)) {
      try {
        return await attempt()
      } catch (error) {
        this.#closing.signal.throwIfAborted()
        if (!mayPass(error) || performance.now() + pauseMs > deadline) throw error
        this.#options.onRetry(error.message)
        await this.pause(pauseMs)
      }
    }
  }

  /** Rejects if the cluster is closed meanwhile. */
  async pause(ms: number): Promise<void> {
    const { signal } = this.#closing
    await sleep(ms, undefined, { signal }).catch(() => signal.throwIfAborted())
  }

  close(): void {
    this.#closing.abort(new RetriableError('The HBase client was closed'))
    for (const connection of this.#connections.values()) connection.close()
  }

  /** Asks the seeds in turn, starting with the one that last answered. */
  async #find(role: Role): Promise<Address> {
    const { seeds } = this.#options
    const reasons: string[] = []
    for (const seed of [...seeds.slice(this.#seedIndex), ...seeds.slice(0, this.#seedIndex)]) {
      try {
        const holder = await this.#ask(seed, role)
        this.#seedIndex = seeds.indexOf(seed)
        return holder
      } catch (error) {
        if (!mayPass(error)) throw error
        reasons.push(messageOf(error))
      }
    }
    throw new RetriableError(`Cannot find HBase's ${role} server. ${reasons.join('. ')}`)
  }

  async #ask(seed: Address, role: Role): Promise<Address> {
    const { znodeParent } = this.#options
    if (znodeParent !== null) return readServerNode(seed, `${znodeParent}/${ZNODES[role]}`, this.#closing.signal)
    const server =
      role === 'master'
        ? (await this.call(seed, 'GetActiveMaster', {})).body.server
        : (await this.call(seed, 'GetMetaRegionLocations', {})).body.locations[0]?.server
    if (!server) throw new RetriableError(`${seed} knows of none`)
    return addressOf(server)
  }
}
