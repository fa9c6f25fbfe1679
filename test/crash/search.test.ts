import { execFile } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { promisify } from 'node:util'
import t from 'tap'
import type { SearchAddress } from '../../dev/services/servers/opensearch.ts'
import { connectKafka } from '../support/kafka.ts'
import { fabric, TestSearch } from '../support/search.ts'
import { privateServer } from '../support/services.ts'
import { startWorker } from '../support/worker.ts'

const settings = { 'http.max_content_length': '100kb' }
const [node, worker, kafka] = await Promise.all([
  privateServer<SearchAddress>(t, process.env.SEARCH_SERVER ?? 'elasticsearch', { settings }),
  startWorker(t),
  connectKafka(t),
])
const server = new TestSearch(node.address)
const sink = { 'connector.class': 'SearchSink', 'connection.url': node.address.url }
const plain = { 'key.converter': 'StringConverter', 'value.converter': 'StringConverter' }

const untilCaughtUp = (name: string, topic: string) =>
  worker.untilApplied(name, async () => (await kafka.lag(`connect-${name}`, [topic])) === 0)

t.test('the example prints what its page says', async (t) => {
  const file = (name: string) => `examples/fabric-search/${name}`
  const run = async (script: string, ...args: string[]) => {
    return (await promisify(execFile)(process.execPath, [file(script), ...args])).stdout
  }
  const topic = await kafka.topic(3)
  await run('publish.mjs', kafka.bootstrap, topic)
  await worker.create(topic, {
    ...JSON.parse(readFileSync(file('connector.json'), 'utf8')).config,
    ...sink,
    topics: topic,
  })
  await untilCaughtUp(topic, topic)
  await server.call('POST', '_refresh')
  const printed = /```text\n([^`]+)```/.exec(readFileSync(file('README.md'), 'utf8'))?.[1]
  t.equal(await run('search.mjs', node.address.url, 'lisbon'), printed)
  await worker.remove(topic)
})

t.test('a 413 splits the bulk, and only a document that is too large by itself is bad', async (t) => {
  const topic = await kafka.topic()
  const sizes = [30, 30, 30, 200, 30, 30, 30, 30]
  await kafka.produce(
    topic,
    sizes.map((kb, at) => ({ key: `${at}`, value: JSON.stringify({ text: 'x '.repeat(kb * 500) }) })),
  )
  await worker.create(topic, { ...sink, ...plain, topics: topic, 'errors.tolerance': 'all' })
  await untilCaughtUp(topic, topic)
  t.strictSame(Object.keys(await server.byId(topic)).sort(), ['0', '1', '2', '4', '5', '6', '7'])
  await worker.remove(topic)
})

t.test('documents end as the source left them, through a killed worker and a killed server', async (t) => {
  const [changes, records] = [await kafka.topic(3), await kafka.topic()]
  const instances = Array.from({ length: 60 }, (_, at) => String(at))
  const { row, republish, deleteTables } = fabric
  /** Leaves each instance with two equal rows that hold the round's number. */
  const play = (round: number) => {
    const [before, after] = [{ N: round - 1 }, { N: round }]
    const bodies = (iid: string) =>
      round % 3 === 0
        ? [deleteTables(iid, 'BIN'), republish(iid, 'BIN', after), republish(iid, 'BIN', after)]
        : [row(iid, 'BIN', before, after), row(iid, 'BIN', null, after), row(iid, 'BIN', before, null)]
    return kafka.produce(
      changes,
      instances.flatMap((iid, at) => fabric.transaction('DEPOT', bodies(iid), { partition: at % 3 })),
    )
  }
  await worker.create(changes, {
    ...sink,
    topics: changes,
    'transaction.format': 'fabric',
    'tasks.max': '2',
    'batch.size': '5',
  })
  for (const round of [0, 1, 2]) await play(round)
  await worker.untilApplied(changes, async () => (await server.hits('depot_bin').catch(() => [])).length > 0)
  for (const round of [3, 4]) await play(round)
  await worker.restart()

  await worker.create(records, { ...sink, ...plain, topics: records })
  await worker.untilTasks(records)
  await play(5)
  await node.kill()
  await kafka.produce(
    records,
    Array.from({ length: 20 }, (_, at) => ({ key: `${at}`, value: '{}' })),
  )
  await worker.create(`${records}-impatient`, { ...sink, ...plain, topics: records, 'max.retries': '2' })
  const [failed] = await worker.untilTasks(`${records}-impatient`, 'FAILED')
  t.match(failed?.trace, /Gave up after 2 retries: Cannot reach the search server.*ECONNREFUSED/)
  await worker.remove(`${records}-impatient`)
  t.equal(await kafka.lag(`connect-${records}`, [records]), 20, 'nothing is committed during the outage')

  await node.start()
  await untilCaughtUp(changes, changes)
  await untilCaughtUp(records, records)
  const rows = (await server.hits('depot_bin')).map(({ _source: { iid, N } }) => `${iid} ${N}`)
  t.strictSame(rows.sort(), instances.flatMap((iid) => [`${iid} 5`, `${iid} 5`]).sort())
  t.equal((await server.hits(records)).length, 20)
})
