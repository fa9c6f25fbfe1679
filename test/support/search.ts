import { once } from 'node:events'
import http from 'node:http'
import https from 'node:https'
import type { AddressInfo } from 'node:net'
import { randomUUID } from 'node:crypto'
import type { Test } from 'tap'
import type { SearchAddress } from '../../dev/services/servers/opensearch.ts'
import { runConnector } from './connector.ts'

// eslint-disable-next-line @typescript-eslint/no-explicit-any -- the servers' answers have many shapes
type Json = any

/** A test's own view of a search server, through plain `fetch`. */
export class TestSearch {
  readonly address: SearchAddress

  constructor(address: SearchAddress) {
    this.address = address
  }

  async text(method: string, path: string, body?: unknown) {
    const content = body === undefined ? {} : { body: JSON.stringify(body) }
    const headers = { 'content-type': 'application/json' }
    const response = await fetch(`${this.address.url}/${path}`, { method, headers, ...content })
    const text = await response.text()
    if (!response.ok && response.status !== 404) throw new Error(`${method} ${path}: ${text}`)
    return response.ok ? text : undefined
  }

  /** `undefined` for a 404. */
  async call(method: string, path: string, body?: unknown): Promise<Json> {
    const text = await this.text(method, path, body)
    return text && JSON.parse(text)
  }

  async hits(index: string, query: object = { match_all: {} }): Promise<Json[]> {
    await this.call('POST', `${index}/_refresh`)
    return (await this.call('POST', `${index}/_search`, { query, size: 10_000 }))?.hits.hits ?? []
  }

  async byId(index: string, query?: object): Promise<Record<string, Json>> {
    return Object.fromEntries((await this.hits(index, query)).map((hit) => [hit._id, hit._source]))
  }

  async properties(index: string): Promise<Json> {
    return Object.values<Json>(await this.call('GET', `${index}/_mapping`))[0].mappings.properties
  }

  /** Runs a connector on this server. Unless told otherwise it is a SearchSink that reads text keys and plain JSON. */
  connector(t: Test, config: Record<string, string>) {
    const worker = { 'key.converter': 'StringConverter', 'value.converter': 'JsonConverter' }
    return runConnector(
      t,
      { 'connector.class': 'SearchSink', 'connection.url': this.address.url, 'read.timeout.ms': '60000', ...config },
      { plugins: ['connectors/search/index.ts'], worker: { ...worker, 'value.converter.schemas.enable': 'false' } },
    )
  }
}

export interface SeenRequest {
  method: string
  url: string
  headers: http.IncomingHttpHeaders
  body: Buffer
}

type Reply = { status: number; body: string }

/** An HTTP front for a server. `handle` may answer by itself, or pass the request on, with its own body or another. */
export async function startFront(
  t: Test,
  { url }: SearchAddress,
  handle: (request: SeenRequest, pass: (body?: Buffer) => Promise<Reply>) => Promise<Reply> | Reply,
  tls?: https.ServerOptions,
) {
  const serve = async (incoming: http.IncomingMessage, response: http.ServerResponse) => {
    const { method = 'GET', url: path = '/', headers } = incoming
    const request = { method, url: path, headers, body: Buffer.concat(await incoming.toArray()) }
    const pass = async (body: Buffer = request.body) => {
      const passed = Object.entries(headers).filter(([name]) => /^content-(type|encoding)$/.test(name))
      const options = { method, headers: passed as [string, string][], ...(body.length > 0 && { body }) }
      const answer = await fetch(url + path.replace(/^http:\/\/[^/]+/, ''), options)
      return { status: answer.status, body: await answer.text() }
    }
    const { status, body } = await handle(request, pass)
    response.writeHead(status, { 'content-type': 'application/json' }).end(body)
  }
  const listener: http.RequestListener = (request, response) =>
    void serve(request, response).catch(() => response.destroy())
  const server = tls ? https.createServer(tls, listener) : http.createServer(listener)
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.teardown(() => server.close().closeAllConnections())
  return `${tls ? 'https' : 'http'}://127.0.0.1:${(server.address() as AddressInfo).port}`
}

type Values = Record<string, unknown>

/** Makes the bodies of Fabric's messages, and transactions of them. */
export const fabric = {
  row(iid: string, table: string, before: Values | null, after: Values | null, pk: string[] = []) {
    const type = before && after ? 'UPDATE' : after ? 'INSERT' : 'DELETE'
    const [oldValues, newValues] = [before, after].map((image) => Object.values(image ?? {}))
    const dataChange = { type, table, names: Object.keys(after ?? before ?? {}), oldValues, newValues }
    return { iid, dataType: 'DATA_CHANGE', tblChange: { pk, dataChange } }
  },
  republish: (iid: string, table: string, row: Values) => ({
    ...fabric.row(iid, table, null, row),
    dataType: 'DATA_REPUBLISH',
  }),
  deleteTables: (iid: string, ...tables: string[]) => ({ iid, dataType: 'DELETE_TABLES', deleteTables: { tables } }),
  schema(table: string, tags: Record<string, string>) {
    const columns = Object.entries(tags).map(([name, tag]) => ({ name, type: 'TEXT', tags: [tag], isPk: false }))
    return { dataType: 'SCHEMA', schema: { tables: [{ name: table, columns }] } }
  },
  schemaUpdate: (...tables: object[]) => ({ dataType: 'SCHEMA_UPDATE', schemaUpdate: { tables } }),
  transaction(
    luName: string,
    bodies: object[],
    { ts = Date.now(), partition = 0, trxId = randomUUID() as string } = {},
  ) {
    return bodies.map((body, index) => ({
      partition,
      key: (body as { iid?: string }).iid ?? null,
      value: JSON.stringify({ info: { trxId, ts, msgNo: index + 1, msgCount: bodies.length }, luName, ...body }),
    }))
  },
}
