import { setTimeout as sleep } from 'node:timers/promises'
import { pathOf } from '../api/overview.ts'
import { basicAuthorization, FatalError, messageOf, urlCredentials, type RawConfig } from '../sdk/index.ts'

const TIMEOUT_MS = 100_000
const REBALANCE_RETRIES = 20
const REBALANCE_DELAY_MS = 500
/** How Java's refusals during a rebalance start. Other messages can hold any word, as they quote names. */
const REBALANCING = /^(Cannot complete request|Request cannot be completed)/

export interface RemoteStatus {
  readonly connector: { readonly state: string }
  readonly tasks: readonly { readonly state: string; readonly trace?: string }[]
}

export interface RemoteConnector {
  readonly info: { readonly name: string; readonly type: string; readonly config: RawConfig }
  readonly status: RemoteStatus
}

/** The options of a command that talks to one worker. */
export interface Remote {
  readonly url: string
}

export class RemoteError extends FatalError {
  readonly status: number
  /** What the worker said. */
  readonly reason: string

  constructor(request: string, status: number, reason: string) {
    super(`${request} was answered with ${status}: ${reason}`)
    this.status = status
    this.reason = reason
  }
}

/** The worker could not be reached, or took too long. */
export class Unanswered extends FatalError {}

function parseOrKeep(text: string): unknown {
  try {
    return JSON.parse(text)
  } catch {
    return text
  }
}

/** A client of Connect's REST API. `user:password@` in the URL is Basic authentication; `:token@` is a bearer token. */
export class ConnectClient {
  /** Without the credentials. */
  readonly url: string
  readonly #headers: Record<string, string> = { accept: 'application/json' }

  constructor(address: string, flag: string) {
    if (!/^https?:\/\//i.test(address) || !URL.canParse(address)) {
      throw new FatalError(`${flag} must be a URL such as http://localhost:8083`)
    }
    const url = new URL(address)
    this.url = url.origin + url.pathname.replace(/\/$/, '')
    const { user, password } = urlCredentials(url)
    if (user !== '') this.#headers.authorization = basicAuthorization(user, password)
    else if (password !== '') this.#headers.authorization = `Bearer ${password}`
  }

  /** Asks again while a Java cluster refuses because it is rebalancing. */
  async call<Body>(method: string, path: string, body?: object): Promise<Body> {
    const request = `${method} ${this.url}${path}`
    for (let retriesLeft = REBALANCE_RETRIES; ; retriesLeft--) {
      const response = await fetch(this.url + path, {
        method,
        headers: { ...this.#headers, ...(body && { 'content-type': 'application/json' }) },
        body: body ? JSON.stringify(body) : null,
        signal: AbortSignal.timeout(TIMEOUT_MS),
      }).catch((error: unknown) => {
        throw new Unanswered(`${request} has failed: ${messageOf((error as Error).cause ?? error)}`)
      })
      const answer = parseOrKeep(await response.text())
      if (response.ok) return answer as Body
      const reason = (answer as { message?: string } | null)?.message ?? response.statusText
      if (retriesLeft === 0 || !REBALANCING.test(reason)) {
        throw new RemoteError(request, response.status, reason)
      }
      await sleep(REBALANCE_DELAY_MS)
    }
  }

  async kafkaClusterId(): Promise<string> {
    const { kafka_cluster_id: id } = await this.call<{ kafka_cluster_id?: string }>('GET', '/')
    if (id === undefined) throw new FatalError(`${this.url} does not answer like Kafka Connect.`)
    return id
  }

  async connectors(): Promise<RemoteConnector[]> {
    const byName = await this.call<Record<string, RemoteConnector>>('GET', '/connectors?expand=info&expand=status')
    return Object.values(byName).sort((a, b) => a.info.name.localeCompare(b.info.name))
  }

  status(connector: string): Promise<RemoteStatus> {
    return this.call('GET', `${pathOf(connector)}/status`)
  }
}
