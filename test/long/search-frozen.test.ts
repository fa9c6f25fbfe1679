import t from 'tap'
import { connectKafka } from '../support/kafka.ts'
import { fabric, TestSearch } from '../support/search.ts'
import { anyServer } from '../support/services.ts'
import { until } from '../support/wait.ts'
import { startWorker } from '../support/worker.ts'

const [address, kafka] = await Promise.all([anyServer(t, 'elasticsearch'), connectKafka(t)])
const server = new TestSearch(address)
const sink = { 'connector.class': 'SearchSink', 'connection.url': address.url }
const plain = { 'key.converter': 'StringConverter', 'value.converter': 'StringConverter' }

t.test('a worker that freezes with a write in hand leaves no old value on top when it wakes', async (t) => {
  const [old, newer] = [1, 2].map((n) => ({ key: 'a', value: JSON.stringify({ id: 'a', N: n }) }))
  const inFabric = (body: object) => fabric.transaction('FROZEN', [body])
  const modes = [
    { config: { 'write.method': 'upsert' }, expected: [2] },
    { config: { 'version.source': 'none' }, expected: [2] },
    { config: { 'id.fields': 'id' }, expected: [2] },
    { config: { 'write.method': 'data_stream' }, expected: [1, 2] },
    // Versions are no help once the server has forgotten a delete.
    { config: {}, later: [{ key: 'a', value: null }], expected: [] },
    {
      config: { 'transaction.format': 'fabric' },
      index: 'frozen_bin',
      first: inFabric(fabric.row('7', 'BIN', null, { N: 1 })),
      later: inFabric(fabric.deleteTables('7', 'BIN')),
      expected: [],
    },
  ]
  const env = { NODE_OPTIONS: `--import ${new URL('freeze-at-bulk.mjs', import.meta.url).href}` }
  const joins = (log: string) => log.split('Joined the worker group').length

  await Promise.all(
    modes.map(async ({ config, index, first = [old], later = [newer], expected }) => {
      const [topic, frozen] = await Promise.all([kafka.topic(), startWorker(t, { env })])
      await kafka.produce(topic, first)
      await frozen.create(topic, { ...sink, ...plain, ...config, topics: topic })
      await until(() => frozen.log().includes('Freezing'))
      await server.call('PUT', `${index ?? topic}/_settings`, { 'index.gc_deletes': '0s' })

      const successor = await startWorker(t, { groupId: frozen.groupId })
      await kafka.produce(topic, later)
      await until(async () => (await kafka.lag(`connect-${topic}`, [topic])) === 0, { intervalMs: 250 })
      const joinsBefore = joins(frozen.log())
      frozen.thaw()
      await until(() => joins(frozen.log()) > joinsBefore)

      const values = (await server.hits(index ?? topic)).map(({ _source }) => _source.N)
      t.strictSame(values.sort(), expected, JSON.stringify(config))
      await Promise.all([frozen.kill(), successor.kill()])
    }),
  )
})
