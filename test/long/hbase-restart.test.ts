import t from 'tap'
import type { HBaseAddress } from '../../dev/services/servers/hbase.ts'
import { readerOf } from '../../dev/services/servers/hbase/reader.ts'
import { runConnector } from '../support/connector.ts'
import { connectKafka } from '../support/kafka.ts'
import { privateServer } from '../support/services.ts'

void t.test('a task waits out a restart of HBase, whose region servers come back on other ports', async (t) => {
  const server = await privateServer<HBaseAddress>(t, 'hbase')
  const { host, zooKeeperPort } = server.address
  const reader = readerOf(server.address)
  const kafka = await connectKafka(t)
  const topic = await kafka.topic()
  const produce = (from: number) =>
    kafka.produce(
      topic,
      Array.from({ length: 500 }, (_, index) => ({ key: `k${from + index}`, value: `v${from + index}` })),
    )
  const config = {
    'connector.class': 'HBaseSink',
    topics: topic,
    'hbase.zookeeper.quorum': `${host}:${zooKeeperPort}`,
    'errors.tolerance': 'all',
  }
  const connector = await runConnector(t, config, { plugins: ['connectors/hbase/index.ts'] })
  await produce(0)
  await connector.untilCommitted(500)

  await Promise.all([server.stop(), produce(500)])
  await produce(1000)
  // The outage may meet a put, which the sink tries again, or a read, after which the task does.
  await connector.until(() => connector.counter('hbase_retries') > 0 || /retrying/.test(connector.status?.trace ?? ''))
  t.ok((await connector.offsets())[`${topic}:0`]! <= 1000, 'nothing is committed while HBase is down')
  await server.start()
  await connector.untilCommitted(1500)

  const held = (await reader.cells(topic)).filter(({ row, value }) => String(value) === row.replace('k', 'v'))
  t.equal(held.length, 1500)
  t.equal((await reader.count(topic))?.count, 1500)
})
