import { once } from 'node:events'
import fastify from 'fastify'
import t from 'tap'
import { Dispatcher } from '../../api/dispatcher.ts'

// Two workers with one address need two machines, so the cluster is a stand-in.
t.test('a request is never forwarded to the address of this very worker', async (t) => {
  const app = fastify()
  t.teardown(() => app.close())
  app.get('/', (_request, reply) => dispatcher.atLeader(reply, () => Promise.resolve('answered here')))
  const url = await app.listen({ host: '127.0.0.1', port: 0 })
  const plan = { leader: { id: 'other', url, isSelf: false } }
  const until = async (choose, signal) => choose(plan) || once(signal, 'abort')
  const dispatcher = new Dispatcher({ group: { until } }, { ownUrl: url, unreachableMs: 0 })

  const answer = await fetch(url)
  t.equal(answer.status, 500)
  t.match(await answer.text(), /advertises the same address.*rest\.advertised\.host\.name/)
})
