import type { Test } from 'tap'
import type { HBaseAddress } from '../../../dev/services/servers/hbase.ts'
import { readerOf } from '../../../dev/services/servers/hbase/reader.ts'
import type { JavaClient } from '../../../dev/services/servers/hbase/java-client.ts'
import { uniqueName } from '../../support/kafka.ts'
import { freePort } from '../../support/services.ts'
import { until } from '../../support/wait.ts'
import { openSink } from './direct.ts'

export function clusterChanges(t: Test, hbase: HBaseAddress, java: JavaClient, link: Record<string, string>) {
  const reader = readerOf(hbase)

  void t.test('one open sink writes on through moves and a split, and a dropped table is an outage', async (t) => {
    const topic = uniqueName('moving')
    await java.ask('create', topic, '3', '6')
    const { write, counters } = await openSink(t, link)
    let [written, isChanging] = [0, true]
    const writeMore = () =>
      write(...Array.from({ length: 50 }, () => ({ topic, key: `${written % 10}/${written++}`, value: 'v' })))
    await writeMore()

    const changing = (async () => {
      for (const table of [topic, 'hbase:meta', 'k2hb:ingest-topic', topic]) await java.ask('move', table)
      await java.ask('split', topic, '8')
      await until(async () => (await reader.regions(topic)).length === 4, 'the split')
    })().finally(() => (isChanging = false))
    while (isChanging && written < 20_000) await writeMore()
    await changing
    await writeMore()

    t.ok(counters.hbase_retries! > 0, 'the changes were felt')
    t.equal(await java.ask('count', topic), `${written} ${written}`)
    t.equal((await reader.count(topic))?.count, written)

    await java.ask('drop', topic)
    await t.rejects(writeMore(), { name: 'RetriableError' })
  })

  void t.test('skips a seed that is down, and says when HBase is not where it was told', async (t) => {
    const down = `${hbase.host}:${await freePort()}`
    const quorum = `${down},${hbase.host}:${hbase.zooKeeperPort}`
    await t.resolves(openSink(t, { 'hbase.zookeeper.quorum': quorum }))
    await t.rejects(openSink(t, { 'hbase.zookeeper.quorum': quorum, 'zookeeper.znode.parent': '/other' }), {
      name: 'RetriableError',
      message: /ECONNREFUSED.*no \/other\/meta-region-server/,
    })
    const [regionServer = ''] = (await java.ask('servers')).split(' ')
    await t.resolves(openSink(t, { 'hbase.client.bootstrap.servers': `${down},${regionServer}` }))
  })
  t.end()
}
