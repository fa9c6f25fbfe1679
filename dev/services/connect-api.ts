export type ConnectorConfig = Readonly<Record<string, string | number | boolean>>

export interface Reply<Body> {
  status: number
  headers: Headers
  /** Parsed if it is JSON, else the text. */
  body: Body
}

export interface TaskStatus {
  id: number
  state: string
  worker_id: string
  trace?: string
}

export interface ConnectorStatus {
  name: string
  connector: Omit<TaskStatus, 'id'>
  tasks: TaskStatus[]
}

/** A client of Connect's REST API, for Penstock and for Java Connect alike. */
export class ConnectApi {
  readonly url: string

  constructor(url: string) {
    this.url = url
  }

  /** Any status is a reply; only a failure to get one throws. */
  async request<Body = unknown>(method: string, path: string, body?: unknown): Promise<Reply<Body>> {
    const response = await fetch(this.url + path, {
      method,
      signal: AbortSignal.timeout(120_000),
      ...(body !== undefined && { headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) }),
    })
    const text = await response.text()
    const isJson = text !== '' && response.headers.get('content-type')?.includes('json')
    return { status: response.status, headers: response.headers, body: (isJson ? JSON.parse(text) : text) as Body }
  }

  /** The body of a successful reply. Any other reply throws. */
  async call<Body = unknown>(method: string, path: string, body?: unknown): Promise<Body> {
    const reply = await this.request<Body>(method, path, body)
    if (reply.status >= 300) throw new Error(`${method} ${path} gave ${reply.status}: ${JSON.stringify(reply.body)}`)
    return reply.body
  }

  async create(name: string, config: ConnectorConfig): Promise<void> {
    const texts = Object.entries(config).map(([key, value]) => [key, String(value)] as const)
    await this.call('POST', '/connectors', { name, config: Object.fromEntries(texts) })
  }

  async remove(name: string): Promise<void> {
    await this.call('DELETE', `/connectors/${encodeURIComponent(name)}`)
  }

  status(name: string): Promise<ConnectorStatus> {
    return this.call('GET', `/connectors/${encodeURIComponent(name)}/status`)
  }

  /** The trace of the connector or of a task, if one has failed. A worker that cannot say has no failure to report. */
  async failure(name: string): Promise<string | undefined> {
    const status = await this.status(name).catch(() => undefined)
    const failed = status && [status.connector, ...status.tasks].find(({ state }) => state === 'FAILED')
    return failed && `${name} has failed: ${failed.trace ?? 'no trace'}`
  }
}
