import { FatalError, type Logger, RetriableError, type TopicPartition } from '../../../sdk/index.ts'
import { partitionName } from '../partitions.ts'
import { brokerError, Code, isPassing } from '../protocol/error-codes.ts'
import type { Call } from '../protocol/kafkajs.ts'
import { metadata, type MetadataReply, type TopicMetadata, type VersionedCall } from '../protocol/topic-calls.ts'
import type { Security } from '../security/index.ts'
import { type Address, addressText, type ClientSettings } from '../settings.ts'
import { backoffMs, isOutage, sleep } from '../waiting.ts'
import { Connection } from './connection.ts'
import { GivenUp } from './connection-faults.ts'
import { Link } from './link.ts'

const MAX_TOPIC_NAME = 249

export interface Leader {
  readonly address: Address
  readonly epoch: number
  readonly topicId: string | null
}

/** What one metadata reply said. */
export class ClusterView {
  readonly clusterId: string
  readonly controller: Address | undefined
  /** The topics that exist. */
  readonly topics = new Map<string, TopicMetadata>()
  readonly #brokers: ReadonlyMap<number, Address>

  constructor(reply: MetadataReply) {
    this.clusterId = reply.clusterId
    this.#brokers = new Map(reply.brokers.map((broker) => [broker.nodeId, broker]))
    this.controller = this.#brokers.get(reply.controllerId)
    for (const topic of reply.topics) {
      if (topic.errorCode === Code.UNKNOWN_TOPIC_OR_PARTITION) continue
      if (topic.errorCode !== Code.NONE && !isPassing(topic.errorCode)) {
        throw brokerError(topic.errorCode, `look up topic ${topic.name}`)
      }
      if (topic.leaders.length > 0) this.topics.set(topic.name, topic)
    }
  }

  get brokerCount(): number {
    return this.#brokers.size
  }

  /** Throws a `RetriableError` if there is no such topic. */
  topic(name: string): TopicMetadata {
    const topic = this.topics.get(name)
    if (!topic) throw new RetriableError(`Topic ${name} does not exist`)
    return topic
  }

  /** Throws a `RetriableError` if there is none. */
  leaderOf(partition: TopicPartition): Leader {
    const topic = this.topic(partition.topic)
    const leader = topic.leaders[partition.partition]
    const address = leader && this.#brokers.get(leader.nodeId)
    if (leader && address) return { address, epoch: leader.epoch, topicId: topic.id }
    throw new RetriableError(`Partition ${partitionName(partition)} ${leader ? 'has no leader' : 'does not exist'}`)
  }
}

/** Finds brokers, and owns every connection of a client. */
export class Cluster {
  readonly settings: ClientSettings
  readonly log: Logger
  readonly #security: Security
  readonly #closed = new AbortController()
  readonly #connections = new Set<Connection>()
  readonly #shared = new Map<string, Link>()
  #brokers: readonly Address[] = []
  #lastToAnswer: Address | undefined
  /** Brokers that failed, the most recent last. */
  readonly #suspects = new Set<string>()

  constructor(settings: ClientSettings, security: Security, log: Logger) {
    this.settings = settings
    this.#security = security
    this.log = log
  }

  get closed(): AbortSignal {
    return this.#closed.signal
  }

  /** A link for the caller alone, who disconnects it. */
  newLink(address: Address): Link {
    return new Link(() => this.#connect(address), this.settings.requestTimeoutMs)
  }

  /** The link for requests that a broker answers promptly. */
  sharedLink(address: Address): Link {
    const link = this.#shared.get(addressText(address)) ?? this.newLink(address)
    this.#shared.set(addressText(address), link)
    return link
  }

  /** Asks one broker after another until one answers. */
  async askAny<Reply>(call: Call<Reply> | VersionedCall<Reply>, signal: AbortSignal): Promise<Reply> {
    const faults = new Map<string, Error>()
    for (const [name, address] of this.#candidates()) {
      try {
        const reply = await this.sharedLink(address).send(call, signal)
        this.#lastToAnswer = address
        this.#suspects.delete(name)
        return reply
      } catch (error) {
        if (signal.aborted || !isOutage(error)) throw error
        faults.set(name, error)
      }
    }
    // Always the same broker's fault, so that the reason for a long wait stays the same.
    throw [...faults].sort(([a], [b]) => a.localeCompare(b))[0]?.[1] ?? new RetriableError('No Kafka broker is known')
  }

  /** One attempt at fresh metadata. `null` asks for every topic. */
  async view(topics: readonly string[] | null, signal: AbortSignal): Promise<ClusterView> {
    // A broker hangs up on a very long name, which would look like an outage.
    const overlong = topics?.find((topic) => topic.length > MAX_TOPIC_NAME)
    if (overlong)
      throw brokerError(Code.INVALID_TOPIC, `look up topic ${overlong.slice(0, 40)}...`, 'Its name is too long')
    const reply = await this.askAny(metadata(topics && [...new Set(topics)]), signal)
    if (reply.brokers.length === 0) throw new RetriableError('Kafka is starting, and lists no broker yet')
    this.#brokers = reply.brokers
    return new ClusterView(reply)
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

  /** The broker that last answered comes first, and those that failed last. */
  #candidates(): [string, Address][] {
    const known = [...(this.#lastToAnswer ? [this.#lastToAnswer] : []), ...this.#brokers, ...this.settings.bootstrap]
    const suspects = [...this.#suspects]
    const byName = new Map(known.map((address) => [addressText(address), address]))
    return [...byName].sort(([a], [b]) => suspects.indexOf(a) - suspects.indexOf(b))
  }

  #connect(address: Address): Connection {
    this.closed.throwIfAborted()
    const connection = new Connection(address, this.settings, this.#security)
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
