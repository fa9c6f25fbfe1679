import { connect, isIP, type Socket } from 'node:net'
import { FatalError, faultKind, messageOf, RetriableError } from '../../../sdk/index.ts'
import { check } from '../protocol/error-codes.ts'
import { API_KEYS, type Call, type KafkaJsConnection, newConnection, type VersionRange } from '../protocol/kafkajs.ts'
import { apiVersions } from '../protocol/topic-calls.ts'
import type { Security } from '../security/index.ts'
import { type Address, addressText, type ClientSettings } from '../settings.ts'
import { abortable } from '../waiting.ts'
import { closedByBroker, notKafka, refusedLogin, socketFault } from './connection-faults.ts'
import { FrameReader } from './frame-reader.ts'

const MAX_FIRST_FRAME_BYTES = 64 * 1024
const MAX_FRAME_BYTES = 1024 * 1024 * 1024
const KEEP_ALIVE_MS = 60_000

/** One socket to one broker. Any fault ends it, and fails every request on it with that fault. */
export class Connection {
  readonly #address: Address
  readonly #settings: ClientSettings
  readonly #ended = new AbortController()
  readonly #frames: FrameReader
  readonly #ready: Promise<KafkaJsConnection>
  #socket: Socket | undefined
  #inner: KafkaJsConnection | undefined
  #versions: Record<number, VersionRange> | undefined
  #served = false

  constructor(address: Address, settings: ClientSettings, security: Security) {
    this.#address = address
    this.#settings = settings
    this.#frames = new FrameReader({
      accepts: (size) => this.#believes(size),
      onFrame: (frame) => {
        const reply = { correlationId: frame.readInt32BE(0), size: frame.length, payload: frame.subarray(4) }
        this.#inner?.requestQueue.fulfillRequest(reply)
      },
    })
    this.#ready = this.#guard(this.#open(security), settings.connectTimeoutMs)
    this.#ready.catch(() => undefined) // Each request gets the fault.
  }

  /** Fires with the fault that ended the connection. */
  get ended(): AbortSignal {
    return this.#ended.signal
  }

  /** The connection ends if the broker is silent for `timeoutMs`. */
  async send<Reply>(call: Call<Reply>, timeoutMs: number): Promise<Reply> {
    const inner = await this.#ready
    const exchange = await prepare(call, this.#agree(call))
    const reply = await this.#guard(exchange(inner), timeoutMs)
    this.#served = true
    return reply
  }

  end(fault: Error): void {
    if (this.ended.aborted) return
    this.#ended.abort(fault)
    this.#socket?.destroy()
    this.#inner?.requestQueue.rejectAll(fault)
    this.#inner?.requestQueue.destroy()
  }

  get #name(): string {
    return addressText(this.#address)
  }

  /** The newest version of a request that both sides know. */
  #agree({ apiName, minVersion, maxVersion }: Call<unknown>): number {
    const theirs = this.#versions?.[API_KEYS[apiName]] ?? { minVersion: 0, maxVersion: -1 }
    const version = Math.min(maxVersion, theirs.maxVersion)
    if (version >= Math.max(minVersion, theirs.minVersion)) return version
    const ours = minVersion === maxVersion ? `version ${minVersion}` : `versions ${minVersion} to ${maxVersion}`
    throw new FatalError(`Kafka at ${this.#name} does not take ${ours} of ${apiName} requests`, {
      hint: version < minVersion ? 'Use brokers of Kafka 2.8 or later.' : 'Use a later release of Penstock.',
    })
  }

  async #open(security: Security): Promise<KafkaJsConnection> {
    const { host, port } = this.#address
    const connectTls = await security.tls()
    const sasl = await security.sasl(this.ended)
    this.ended.throwIfAborted()
    const socketFactory = ({ onConnect }: { onConnect: () => void }): Socket => {
      const options = { host, port, onread: this.#frames }
      const socket = connectTls
        ? connectTls({ ...options, ...(isIP(host) === 0 && { servername: host }) }, onConnect)
        : connect(options, onConnect)
      socket.setNoDelay(true).setKeepAlive(true, KEEP_ALIVE_MS)
      socket.on('error', (error) => this.end(socketFault(this.#name, error, this.#versions !== undefined)))
      socket.on('end', () => this.end(closedByBroker(this.#name, this.#served)))
      // kafkajs clears its connect timer only on these two events.
      socket.on('close', () => socket.emit('end'))
      return (this.#socket = socket)
    }
    const { clientId, connectTimeoutMs } = this.#settings
    const inner = newConnection({ host, port, clientId, sasl, connectionTimeout: 2 * connectTimeoutMs, socketFactory })
    this.#inner = inner
    await inner.connect()
    const offered = await (await prepare(apiVersions(), 0))(inner)
    check(offered.errorCode, `ask Kafka at ${this.#name} for its versions`)
    this.#versions = Object.fromEntries(offered.apiVersions.map((range) => [range.apiKey, range]))
    inner.setVersions(this.#versions)
    inner.setSupportAuthenticationProtocol(true)
    await inner.authenticate()
    return inner
  }

  /** Bounds a wait on the broker, and lets no kafkajs error out. */
  async #guard<T>(work: Promise<T>, timeoutMs: number): Promise<T> {
    let bytesRead = this.#frames.bytesRead
    const timer = setTimeout(() => {
      const throttled = (this.#inner?.requestQueue.throttledUntil ?? 0) > Date.now() - timeoutMs
      if (throttled || bytesRead !== this.#frames.bytesRead) timer.refresh()
      else this.end(new RetriableError(`Kafka at ${this.#name} has not answered for ${timeoutMs} ms`))
      bytesRead = this.#frames.bytesRead
    }, timeoutMs)
    try {
      return await abortable(work, this.ended)
    } catch (error) {
      this.end(this.#translate(error))
      throw this.ended.reason
    } finally {
      clearTimeout(timer)
    }
  }

  #translate(error: unknown): Error {
    if (faultKind(error)) return error as Error
    const cause = `The exchange with Kafka at ${this.#name} failed: ${messageOf(error)}`
    if (error instanceof Error && error.name === 'KafkaJSConnectionError') return new RetriableError(cause)
    return refusedLogin(this.#name, error) ?? new FatalError(cause, { hint: 'Check that this is a Kafka broker.' })
  }

  #believes(size: number): boolean {
    if (size >= 4 && size <= (this.#versions ? MAX_FRAME_BYTES : MAX_FIRST_FRAME_BYTES)) return true
    this.end(notKafka(this.#name, size))
    return false
  }
}

/** Encodes ahead of sending, so that a request that cannot be encoded does not fail the others on its connection. */
async function prepare<Reply>(
  { apiName, inVersion }: Call<Reply>,
  apiVersion: number,
): Promise<(inner: KafkaJsConnection) => Promise<Reply>> {
  try {
    const { encode, decode } = inVersion(apiVersion)
    const body = await encode()
    const request = { apiName, apiKey: API_KEYS[apiName], apiVersion, encode: () => Promise.resolve(body) }
    return (inner) => inner.send({ request, response: { decode, parse: (reply) => reply } })
  } catch (error) {
    const message = `Cannot encode the ${apiName} request: ${messageOf(error)}`
    throw new FatalError(message, { hint: 'A name in it may be too long. Kafka takes 32,767 bytes at most.' })
  }
}
