// Plain HTTP with plain media types suits Elasticsearch and OpenSearch alike, which neither vendor's client does.
import type { Readable } from 'node:stream'
import { promisify } from 'node:util'
import { gzip } from 'node:zlib'
import { Agent, ProxyAgent, type Dispatcher } from 'undici'
import { FatalError, faultKind, isUntrustedCertificate, messageOf, readTlsOptions } from '../../../sdk/index.ts'
import { awsSigner, RetriableError, urlCredentials, type AwsSigner, type SinkContext } from '../../../sdk/index.ts'
import type { ConnectionOptions } from '../options.ts'
import { basic, withScheme } from './access.ts'

type Headers = Record<string, string>

export interface Reply {
  readonly status: number
  readonly body: string
  readonly retryAfterMs: number
}

interface Node {
  readonly base: string
  readonly authorization: string | null
  /** Until then, the others are tried first. */
  shunnedUntil: number
}

const SHUN_MS = 30_000
const GATEWAY_FAILURES = new Set([502, 503, 504])

const compress = promisify(gzip)

function nodeAt(address: string, authorization: string | null): Node {
  const url = new URL(withScheme(address))
  const { user, password } = urlCredentials(url)
  const own = basic(user || null, password)
  return { base: url.origin + url.pathname.replace(/\/+$/, ''), authorization: authorization ?? own, shunnedUntil: 0 }
}

async function createDispatcher(options: ConnectionOptions): Promise<Dispatcher> {
  const skipsHostName = options.tls['ssl.endpoint.identification.algorithm']?.trim() === ''
  const connect = {
    ...(await readTlsOptions(options.tls)),
    ...(skipsHostName && { checkServerIdentity: () => undefined }),
    rejectUnauthorized: options.checksCertificate,
    timeout: options.connectTimeoutMs,
  }
  const limits = { headersTimeout: options.readTimeoutMs, bodyTimeout: options.readTimeoutMs }
  if (!options.proxy) return new Agent({ ...limits, connect })
  const { url: uri, authorization: token } = options.proxy
  return new ProxyAgent({ ...limits, uri, ...(token !== null && { token }), requestTls: connect, proxyTunnel: false })
}

type Owner = Pick<SinkContext, 'checkOwnership'>

/**
 * G5: a server acts only on a whole request, so a worker that froze while it was connecting or sending leaves the last
 * byte unsent when it wakes, and with it any old value.
 */
function* whileOwned(body: Buffer, owner: Owner): Generator<Buffer> {
  yield body.subarray(0, -1)
  owner.checkOwnership()
  yield body.subarray(-1)
}

/** Sends each request to the next node, and on to another if that one is away. */
export class SearchClient {
  readonly #nodes: readonly Node[]
  readonly #dispatcher: Dispatcher
  readonly #signer: AwsSigner | null
  readonly #compresses: boolean
  readonly #owner: Owner
  #turn = 0

  private constructor(options: ConnectionOptions, dispatcher: Dispatcher, signer: AwsSigner | null, owner: Owner) {
    this.#owner = owner
    this.#nodes = options.urls.map((url) => nodeAt(url, signer ? null : options.authorization))
    this.#dispatcher = dispatcher
    this.#signer = signer
    this.#compresses = options.compresses
  }

  static async create(options: ConnectionOptions, owner: Owner): Promise<SearchClient> {
    const signer = options.aws && (await awsSigner(options.aws))
    return new SearchClient(options, await createDispatcher(options), signer, owner)
  }

  /** Gives whatever the server answers. Throws a `RetriableError` if no node does. */
  async send(method: string, path: string, content: string | Buffer | undefined, signal: AbortSignal): Promise<Reply> {
    const headers: Headers = { accept: 'application/json' }
    let body = typeof content === 'string' ? Buffer.from(content) : content
    if (body) {
      headers['content-type'] = path.startsWith('/_bulk') ? 'application/x-ndjson' : 'application/json'
      if (this.#compresses) [body, headers['content-encoding']] = [await compress(body, { level: 1 }), 'gzip']
    }
    const failures: string[] = []
    for (const node of this.#inTurn()) {
      try {
        const reply = await this.#ask(node, method, path, headers, body, signal)
        if (!GATEWAY_FAILURES.has(reply.status) || failures.length === this.#nodes.length - 1) return reply
        failures.push(`${node.base} (status ${reply.status})`)
      } catch (error) {
        signal.throwIfAborted()
        if (faultKind(error) !== undefined) throw error
        if (isUntrustedCertificate(error) || (error as NodeJS.ErrnoException).code === 'ERR_SSL_WRONG_VERSION_NUMBER') {
          const hint = "Check the URL's scheme and host, and the connector's trust store."
          throw new FatalError(`TLS to ${node.base} failed: ${messageOf(error)}`, { hint })
        }
        failures.push(`${node.base} (${messageOf(error)})`)
      }
      node.shunnedUntil = Date.now() + SHUN_MS
    }
    throw new RetriableError(`Cannot reach the search server at ${failures.join(' or ')}`)
  }

  close(): Promise<void> {
    return this.#dispatcher.destroy()
  }

  #inTurn(): Node[] {
    const first = this.#turn++ % this.#nodes.length
    const now = Date.now()
    const nodes = [...this.#nodes.slice(first), ...this.#nodes.slice(0, first)]
    return nodes.sort((one, other) => Number(one.shunnedUntil > now) - Number(other.shunnedUntil > now))
  }

  async #ask(
    { base, authorization }: Node,
    method: string,
    path: string,
    plain: Headers,
    body: Buffer | undefined,
    signal: AbortSignal,
  ): Promise<Reply> {
    const url = new URL(base + path)
    const headers = (await this.#signer?.signedHeaders({ method, url, headers: plain, body })) ?? {
      ...plain,
      ...(authorization && { authorization }),
    }
    this.#owner.checkOwnership()
    const request = { origin: url.origin, path: url.pathname + url.search, method, headers, signal }
    const response = await this.#dispatcher.request(
      body
        ? {
            ...request,
            headers: { ...headers, 'content-length': String(body.length) },
            // undici takes any iterable, although its types leave that out.
            body: whileOwned(body, this.#owner) as unknown as Readable,
          }
        : request,
    )
    const retryAfterMs = Number(response.headers['retry-after']) * 1000 || 0
    return { status: response.statusCode, body: await response.body.text(), retryAfterMs }
  }
}
