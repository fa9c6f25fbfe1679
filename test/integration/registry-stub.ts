import { once } from 'node:events'
import http from 'node:http'
import https from 'node:https'
import type { AddressInfo } from 'node:net'
import avro from 'avsc'
import type { Test } from 'tap'

export interface StubReply {
  status?: number
  body?: unknown
}

/** A schema registry for what the real one here cannot do: references, GUIDs, authentication, TLS, and faults. */
export async function startRegistryStub(t: Test, tls?: https.ServerOptions) {
  const routes = new Map<string, unknown>()
  const requests: { url: string; headers: http.IncomingHttpHeaders; body: string }[] = []
  const stub = {
    url: '',
    routes,
    requests,
    /** May answer in the registry's place. */
    intercept: (() => undefined) as (request: (typeof requests)[0]) => StubReply | 'hang' | 'cut' | undefined,
    /** Gives the schema's id. */
    register(schema: unknown, others = {}) {
      const id = routes.size + 1
      routes.set(`/schemas/ids/${id}`, {
        schema: typeof schema === 'string' ? schema : JSON.stringify(schema),
        ...others,
      })
      return id
    },
    /** Gives a reference to the schema. */
    reference(name: string, schema: unknown, references = []) {
      const text = typeof schema === 'string' ? schema : JSON.stringify(schema)
      routes.set(`/subjects/${encodeURIComponent(name)}/versions/1`, { schema: text, references })
      return { name, subject: name, version: 1 }
    },
  }
  const answer: http.RequestListener = async (incoming, response) => {
    const request = { url: incoming.url!, headers: incoming.headers, body: (await incoming.toArray()).join('') }
    requests.push(request)
    const known = routes.get(request.url.replace(/\?.*/, ''))
    const reply = stub.intercept(request) ?? (known ? { body: known } : { status: 404, body: { error_code: 40403 } })
    if (reply === 'hang') return
    if (reply === 'cut') return response.writeHead(200, { 'content-length': 99 }).write('{', () => response.destroy())
    response
      .writeHead(reply.status ?? 200)
      .end(typeof reply.body === 'string' ? reply.body : JSON.stringify(reply.body))
  }
  const server = tls ? https.createServer(tls, answer) : http.createServer(answer)
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.teardown(() => {
    server.close()
    server.closeAllConnections()
  })
  stub.url = `${tls ? 'https' : 'http'}://127.0.0.1:${(server.address() as AddressInfo).port}`
  return stub
}

/** A record in Confluent's framing. */
export function framed(id: number, ...body: (Uint8Array | number[] | string)[]) {
  const frame = Buffer.alloc(5)
  frame.writeInt32BE(id, 1)
  return Buffer.concat([frame, ...body.map((part) => Buffer.from(part))])
}

/** An independent reader and writer of Avro, which has a `bigint` for a long. */
export function avroType(schema, options = {}) {
  const long = avro.types.LongType.__with({
    fromBuffer: (bytes) => bytes.readBigInt64LE(),
    toBuffer: (value) => Buffer.from(BigInt64Array.of(value).buffer),
    fromJSON: BigInt,
    toJSON: Number,
    isValid: (value) => typeof value === 'bigint',
    compare: (one, other) => Number(one - other),
  })
  const typeHook = (node) => (node === 'long' || node?.type === 'long' ? long : undefined)
  return avro.Type.forSchema(schema, { typeHook, ...options })
}

export function avroWriter(schema, options = {}) {
  const type = avroType(schema, options)
  return (value) => type.toBuffer(value)
}
