import { setMaxListeners } from 'node:events'
import http from 'node:http'
import https from 'node:https'
import type { SecureContextOptions } from 'node:tls'
import { BadRecordError, FatalError, isUntrustedCertificate, messageOf, RetriableError } from '../../../sdk/index.ts'
import { ACCESS_HINT, DeniedError, headlineOf, MissingSchemaError, refusesCell } from './faults.ts'

export interface GatewayOptions {
  /** It may have a path, such as `/hbaserest`. */
  readonly url: string
  readonly credentials: { readonly user: string; readonly password: string } | null
  readonly tls: SecureContextOptions
  readonly timeoutMs: number
  /** Called just before each request leaves, which it stops by throwing. */
  readonly checkOwnership: () => void
}

export interface GatewayRequest {
  readonly method: 'GET' | 'POST' | 'PUT' | 'DELETE'
  readonly path: string
  /** Of the request's body and of the answer's. */
  readonly format: 'application/json' | 'application/x-protobuf'
  readonly body?: string | Uint8Array
  /** A status outside 2xx that is an answer, and no failure. */
  readonly also?: number
}

interface GatewayAnswer {
  readonly status: number
  readonly body: Buffer
  readonly location: string | undefined
}

export const GATEWAY_CONNECTIONS = 8
const MAX_ANSWER_BYTES = 64 * 1024 * 1024

/** The gateway's statuses say little: 503 stands for most failures, passing or not. */
export function classifyStatus(status: number, text: string): Error {
  const message = `The HBase gateway answered ${status}: ${headlineOf(text)}`
  if (status === 403) return new DeniedError(message, { hint: ACCESS_HINT })
  if (status === 401) return new FatalError(message, { hint: ACCESS_HINT })
  if (status === 413 || refusesCell(text)) return new BadRecordError(message)
  if (status === 404) return new MissingSchemaError(message)
  return status >= 500 || status === 408 || status === 429 ? new RetriableError(message) : new FatalError(message)
}

/**
 * Requests to the REST gateway, with its failures turned into the SDK's. It uses Node's client, because the gateway's 304
 * has a length and no body, which undici takes for a broken answer.
 */
export class GatewayHttp {
  readonly #url: URL
  readonly #agent: http.Agent
  readonly #timeoutMs: number
  readonly #checkOwnership: () => void
  readonly #closing = new AbortController()
  readonly #headers: Readonly<Record<string, string>>

  constructor({ url, credentials, tls, timeoutMs, checkOwnership }: GatewayOptions) {
    this.#url = new URL(url)
    const pooling = { keepAlive: true, maxSockets: GATEWAY_CONNECTIONS }
    this.#agent = this.#url.protocol === 'https:' ? new https.Agent({ ...pooling, ...tls }) : new http.Agent(pooling)
    this.#timeoutMs = timeoutMs
    this.#checkOwnership = checkOwnership
    setMaxListeners(0, this.#closing.signal)
    const basic = credentials && Buffer.from(`${credentials.user}:${credentials.password}`).toString('base64')
    // A gateway with its CSRF filter on wants this header, with any value.
    this.#headers = { 'x-xsrf-header': 'penstock', ...(basic && { authorization: `Basic ${basic}` }) }
  }

  async request(request: GatewayRequest): Promise<GatewayAnswer> {
    this.#checkOwnership()
    const answer = await this.#exchange(request).catch((error: unknown) => {
      const message = `Cannot reach the HBase gateway at ${this.#url.host}: ${messageOf(error)}`
      if (!isUntrustedCertificate(error)) throw new RetriableError(message)
      throw new FatalError(message, { hint: 'Check hbase.rest.url and hbase.rest.ssl.*.' })
    })
    if (answer.status < 300 || answer.status === request.also) return answer
    throw classifyStatus(answer.status, answer.body.toString())
  }

  close(): void {
    this.#closing.abort()
    this.#agent.destroy()
  }

  async #exchange({ method, path, format, body }: GatewayRequest): Promise<GatewayAnswer> {
    const { signal } = this.#closing
    signal.throwIfAborted()
    const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
      const options = {
        method,
        path: this.#url.pathname.replace(/\/+$/, '') + path,
        headers: { ...this.#headers, accept: format, ...(body !== undefined && { 'content-type': format }) },
        agent: this.#agent,
        timeout: this.#timeoutMs,
        signal,
      }
      const request = (this.#agent instanceof https.Agent ? https : http).request(this.#url, options, resolve)
      request.on('timeout', () => request.destroy(new Error(`it did not answer within ${this.#timeoutMs} ms`)))
      request.on('error', reject).end(body)
    })
    const chunks: Buffer[] = []
    let length = 0
    for await (const chunk of response as AsyncIterable<Buffer>) {
      if ((length += chunk.length) > MAX_ANSWER_BYTES) throw new Error('its answer is too large')
      chunks.push(chunk)
    }
    return { status: response.statusCode ?? 0, body: Buffer.concat(chunks), location: response.headers.location }
  }
}
