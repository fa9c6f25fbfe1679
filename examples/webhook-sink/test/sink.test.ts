import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { json } from 'node:stream/consumers'
import { test } from 'node:test'
import { sinkChecks, type Row } from 'penstock/sdk/testing'
import sink from '../src/index.ts'

interface Body {
  records: { key: { id: number }; value: { text: string } | null }[]
}

/** A receiver that drops repeats by their key, as a real one should, and refuses a record with no text. */
async function startReceiver() {
  const deliveries = new Map<unknown, Row[]>()
  const server = createServer(async (request, response) => {
    const body = (await json(request).catch(() => undefined)) as Body | undefined
    if (!body || body.records.some(({ value }) => value && value.text === undefined)) {
      response.writeHead(422).end()
      return
    }
    const rows = body.records.map(({ key, value }) => ({ id: key.id, text: value?.text ?? null }))
    deliveries.set(request.headers['idempotency-key'], rows)
    response.end()
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return { server, port: (server.address() as AddressInfo).port, read: () => [...deliveries.values()].flat() }
}

const checks = sinkChecks({
  sink,
  guarantee: 'converges',
  keeps: 'every-record',
  badRecord: () => ({ value: {}, valueSchema: null }),
  async createTarget({ relay }) {
    const receiver = await startReceiver()
    const { host, port } = await relay({ host: '127.0.0.1', port: receiver.port })
    return {
      config: { 'webhook.url': `http://${host}:${port}/changes` },
      read: receiver.read,
      close: () => receiver.server.close().closeAllConnections(),
    }
  },
})

for (const check of checks) test(check.name, check.run)
