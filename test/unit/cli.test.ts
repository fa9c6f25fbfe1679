import { once } from 'node:events'
import { createServer, type IncomingMessage } from 'node:http'
import type { AddressInfo } from 'node:net'
import t, { type Test } from 'tap'
import { replayInPages } from '../../api/overview.ts'
import { ConnectClient } from '../../cli/connect-client.ts'
import { parseVariables } from '../../cli/migrate/k2hb.ts'
import { move } from '../../cli/migrate/move.ts'

/** A worker that gives the answers that no real one gives on demand. */
async function scriptedWorker(t: Test, answer: (request: IncomingMessage) => [number, unknown], credentials = '') {
  const requests: string[] = []
  const server = createServer((request, response) => {
    requests.push(`${request.method} ${request.url}`)
    const [status, body] = answer(request)
    response.writeHead(status, { connection: 'close' }).end(JSON.stringify(body))
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.teardown(() => void server.close())
  const { port } = server.address() as AddressInfo
  return { requests, client: new ConnectClient(`http://${credentials}127.0.0.1:${port}`, '--url') }
}

t.test("only Java's refusals during a rebalance are asked again", async (t) => {
  const answers: [number, unknown][] = [
    [500, { message: 'Request cannot be completed because a rebalance is expected' }],
    [409, { message: 'Cannot complete request because of a conflicting operation (e.g. worker rebalance)' }],
    [404, { message: 'Connector leaderboard not found' }],
  ]
  const { client, requests } = await scriptedWorker(t, () => answers.shift() ?? [200, {}])
  await t.rejects(client.status('leaderboard'), { status: 404 })
  t.equal(requests.length, 3)
})

t.test('a password in the URL may hold a bare percent sign', async (t) => {
  const { client } = await scriptedWorker(t, ({ headers }) => [200, headers.authorization], 'ada:100%sure%40@')
  t.equal(await client.call('GET', '/'), `Basic ${btoa('ada:100%sure@')}`)
})

t.test('a sink does not move until its new tasks read, however long they say RUNNING', async (t) => {
  const from = await scriptedWorker(t, () => [200, { connector: { state: 'STOPPED' }, tasks: [] }])
  let pollsLeft = 20
  const to = await scriptedWorker(t, ({ url }) => {
    if (url?.endsWith('/status')) return [200, { tasks: [{ state: pollsLeft-- > 0 ? 'RUNNING' : 'FAILED' }] }]
    return [200, { lag: { records: 1 }, partitions: [{ task: null }], tasks: [], unavailable: [] }]
  })
  const connector = {
    info: { name: 'a', type: 'sink', config: {} },
    status: { connector: { state: 'RUNNING' }, tasks: [] },
  }
  await t.rejects(move(connector, from.client, to.client), /It is back on/)
  t.strictSame([from.requests.at(-1), to.requests.at(-1)], ['PUT /connectors/a/resume', 'DELETE /connectors/a'])
})

t.test('a comment after a variable is not part of its value', async (t) => {
  t.strictSame(parseVariables('A=db.+  # all\nB="a # b" # quoted\nC=a#b\nD= # none'), {
    A: 'db.+',
    B: 'a # b',
    C: 'a#b',
    D: '',
  })
})

t.test('many named letters are replayed in several requests, and a transaction once', async (t) => {
  const ids = Array.from({ length: 2100 }, (_, offset) => `0-${offset}`)
  const transaction = ids.slice(990, 1500)
  const asked: number[] = []
  const post = async (body) => {
    asked.push(body.ids.length)
    const loose = body.ids.filter((id) => !transaction.includes(id)).map((id) => [id])
    const parcels = loose.length < body.ids.length ? [...loose, transaction] : loose
    return { results: parcels.map((ids) => ({ ids, outcome: 'replayed' as const })), next: null }
  }
  const done: string[] = []
  for await (const results of replayInPages({ ids }, post)) done.push(...results.flatMap((result) => result.ids))
  t.strictSame([asked, done], [[1000, 600], ids])
})
