import { FatalError, type Logger, RetriableError } from '../../../sdk/index.ts'
import { brokerError, check, Code } from '../protocol/error-codes.ts'
import type { Call } from '../protocol/kafkajs.ts'
import { metadata } from '../protocol/topic-calls.ts'
import type { Security } from '../security/index.ts'
import { type Address, addressText, type ClientSettings } from '../settings.ts'
import { asError, backoffMs, isOutage, sleep } from '../waiting.ts'
import { ClusterView } from './cluster-view.ts'
import { Connection } from './connection.ts'
import { GivenUp } from './connection-faults.ts'
import { Link, type SharedLink } from './link.ts'
import { MetadataWatch } from './metadata-watch.ts'

const MAX_TOPIC_NAME = 249

/** Finds brokers, and owns every connection of a client. */
export class Cluster {
  readonly settings: ClientSettings
  readonly log: Logger
  readonly security: Security
  readonly #closed = new AbortController()
  readonly #connections = new Set<Connection>()
  readonly #watch: MetadataWatch
  readonly #shared = new Map<string, Link>()
  #brokers: readonly Address[] = []
  #lastToAnswer: Address | undefined
  #turn = 0
  /** Brokers that failed, the most recent last. */
  readonly #suspects = new Set<string>()

  constructor(settings: ClientSettings, security: Security, log: Logger) {
    this.settings = settings
    this.security = security
    this.log = log
    // Each broker in turn, since one that is cut off from its controller goes on answering from what it last knew.
    const inTurn = (): Address | undefined => this.#brokers[this.#turn++ % this.#brokers.length]
    const lookUp = (topics: readonly string[] | null, signal: AbortSignal): Promise<ClusterView> =>
      this.view(topics, signal, inTurn())
    this.#watch = new MetadataWatch(lookUp, settings.metadataMaxAgeMs, this.closed)
  }

  get closed(): AbortSignal {
    return this.#closed.signal
  }

  /** A link for the caller alone, who disconnects it. */
  newLink(address: Address): Link {
    return new Link(() => this.#connect(address), this.settings.requestTimeoutMs)
  }

  /** The link for requests that a broker answers promptly. */
  sharedLink(address: Address): SharedLink {
    return this.recordLink(address)
  }

  /** The link for writes and single reads. It is never another client's, as quotas go by the client id. */
  recordLink(address: Address): SharedLink {
    const link = this.#shared.get(addressText(address)) ?? this.newLink(address)
    this.#shared.set(addressText(address), link)
    return link
  }

  /** Asks one broker after another until one answers. */
  async askAny<Reply>(call: Call<Reply>, signal: AbortSignal, first?: Address): Promise<Reply> {
    const faults = new Map<string, Error>()
    for (const [name, address] of this.#candidates(first)) {
      try {
        const reply = await this.sharedLink(address).send(call, signal)
        this.#lastToAnswer = address
        this.#suspects.delete(name)
        return reply
      } catch (error) {
        if (signal.aborted || this.closed.aborted) throw error
        faults.set(name, asError(error))
      }
    }
    // Always the same broker's fault, so that the reason for a long wait stays the same.
    const sorted = [...faults].sort(([a], [b]) => a.localeCompare(b)).map(([, fault]) => fault)
    throw (
      sorted.find((fault): boolean => !isOutage(fault)) ?? sorted[0] ?? new RetriableError('No Kafka broker is known')
    )
  }

  /** One attempt at fresh metadata. `null` asks for every topic. */
  async view(topics: readonly string[] | null, signal: AbortSignal, first?: Address): Promise<ClusterView> {
    // A broker hangs up on a very long name, which would look like an outage.
    const overlong = topics?.find((topic) => topic.length > MAX_TOPIC_NAME)
    if (overlong) {
      const action = `look up topic ${overlong.slice(0, 40)}...`
      throw brokerError(Code.INVALID_TOPIC_EXCEPTION, action, 'Its name is too long')
    }
    const reply = await this.askAny(metadata(topics && [...new Set(topics)]), signal, first)
    if (reply.errorCode === Code.REBOOTSTRAP_REQUIRED) [this.#brokers, this.#lastToAnswer] = [[], undefined]
    check(reply.errorCode, 'look up the cluster')
    if (reply.brokers.length === 0) throw new RetriableError('Kafka is starting, and lists no broker yet')
    this.#brokers = reply.brokers.toSorted((a, b) => a.nodeId - b.nodeId)
    return new ClusterView(reply)
  }

  /**
   * The metadata of the next periodic refresh, which all who wait for it share. It may hold other topics too.
   *
   * @param signal Must fire when `closed` does.
   */
  nextView(topics: readonly string[] | null, signal: AbortSignal): Promise<ClusterView> {
    return this.#watch.next(topics, signal)
  }

  /** Repeats an attempt that meets an outage, until the client's patience ends. */
  async retry<T>(attempt: (failures: number) => Promise<T>, signal: AbortSignal): Promise<T> {
    const deadline = performance.now() + this.settings.patienceMs
    for (let failures = 0; ;) {
      try {
        return await attempt(failures)
      } catch (error) {
        if (signal.aborted || !isOutage(error) || performance.now() >= deadline) throw error
        await sleep(backoffMs(++failures), signal, this.closed)
      }
    }
  }

  close(): void {
    const fault = new FatalError('The Kafka client is closed')
    this.#closed.abort(fault)
    for (const connection of this.#connections) connection.end(fault)
  }

  /** After `first` comes the broker that last answered, and those that failed come last. */
  #candidates(first: Address | undefined): [string, Address][] {
    const known = [...(this.#lastToAnswer ? [this.#lastToAnswer] : []), ...this.#brokers, ...this.settings.bootstrap]
    const suspects = [...this.#suspects]
    const byName = new Map(known.map((address) => [addressText(address), address]))
    const rank = (name: string): number => (first && name === addressText(first) ? -2 : suspects.indexOf(name))
    return [...byName].sort(([a], [b]) => rank(a) - rank(b))
  }

  #connect(address: Address): Connection {
    this.closed.throwIfAborted()
    const connection = new Connection(address, this.settings, this.security)
    this.#connections.add(connection)
    connection.ended.addEventListener('abort', () => {
      this.#connections.delete(connection)
      if (this.closed.aborted || connection.ended.reason instanceof GivenUp) return
      const broker = addressText(address)
      this.#suspects.delete(broker)
      this.#suspects.add(broker)
      this.log.debug({ broker, reason: (connection.ended.reason as Error).message }, 'A connection to Kafka ended')
    })
    return connection
  }
}
