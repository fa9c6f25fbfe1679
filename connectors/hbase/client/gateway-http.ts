import { setMaxListeners } from 'node:events'
import http from 'node:http'
import https from 'node:https'
import type { SecureContextOptions } from 'node:tls'
import { BadRecordError, FatalError, isUntrustedCertificate, RetriableError } from '../../../sdk/index.ts'
import { basicAuthorization, httpRequest, type HttpReply } from '../../../sdk/index.ts'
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

export const GATEWAY_CONNECTIONS = 8
const MAX_ANSWER_BYTES = 64 * 1024 * 1024

/** The gateway's statuses say little: 503 stands for most failures, passing or not. */
function classifyStatus(status: number, text: string): Error {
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
    const authorization = credentials && basicAuthorization(credentials.user, credentials.password)
    // A gateway with its CSRF filter on wants this header, with any value.
    this.#headers = { 'x-xsrf-header': 'penstock', ...(authorization && { authorization }) }
  }

  async request({ method, path, format, body, also }: GatewayRequest): Promise<HttpReply> {
    this.#checkOwnership()
    const answer = await httpRequest(this.#url, {
      method,
      path: this.#url.pathname.replace(/\/+$/, '') + path,
      headers: { ...this.#headers, accept: format, ...(body !== undefined && { 'content-type': format }) },
      body,
      agent: this.#agent,
      signal: this.#closing.signal,
      timeoutMs: this.#timeoutMs,
      maxReplyBytes: MAX_ANSWER_BYTES,
      serverName: `the HBase gateway at ${this.#url.host}`,
    }).catch((error: unknown) => {
      if (!(error instanceof RetriableError && isUntrustedCertificate(error.cause))) throw error
      throw new FatalError(error.message, { hint: 'Check hbase.rest.url and hbase.rest.ssl.*.' })
    })
    if (answer.status < 300 || answer.status === also) return answer
    throw classifyStatus(answer.status, answer.body.toString())
  }

  close(): void {
    this.#closing.abort()
    this.#agent.destroy()
  }
}
