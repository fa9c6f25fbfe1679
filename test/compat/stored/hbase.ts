// A topic's count, with the offsets that it has reached. The sample holds the row's cells, so opening it needs no server.
import type { Test } from 'tap'
import { OffsetSpans } from '../../../connectors/hbase/offset-spans.ts'
import { TopicCounter } from '../../../connectors/hbase/topic-counter.ts'
import type { HBaseAddress } from '../../../dev/services/servers/hbase.ts'
import { readerOf } from '../../../dev/services/servers/hbase/reader.ts'
import { runConnector } from '../../support/connector.ts'
import { connectKafka } from '../../support/kafka.ts'
import { anyServer } from '../../support/services.ts'

const TABLE = 'k2hb:ingest-topic'

export async function record(t: Test) {
  const [kafka, hbase] = [await connectKafka(t), await anyServer<HBaseAddress>(t, 'hbase')]
  const topic = await kafka.topic(2)
  await kafka.produce(
    topic,
    [0, 0, 1].map((partition, index) => ({ partition, key: `key ${index}`, value: 'text' })),
  )
  const config = { 'connector.class': 'HBaseSink', topics: topic, 'hbase.rest.url': hbase.gatewayUrl }
  await (await runConnector(t, config, { plugins: ['connectors/hbase/index.ts'] })).untilCommitted(3)
  const cells = (await readerOf(hbase).cells(TABLE, 1)).filter(({ row }) => row === topic)
  return { topic, cells: Object.fromEntries(cells.map(({ column, value }) => [column, value.toString('hex')])) }
}

export async function open(t: Test, { topic, cells }) {
  const row = Object.entries<string>(cells).map(([column, hex]) => {
    const [family, qualifier] = column.split(':')
    return { family, qualifier, value: Buffer.from(hex, 'hex') }
  })
  const counts = []
  const store = {
    readRows: async () => [row],
    compareAndPut: async (_table, [count]) => counts.push(count.value.readBigInt64BE()) > 0,
  }
  const at = (partition: number, offset: bigint) => ({ origin: { topic, partition }, offset, transaction: null })
  await new TopicCounter(store, { table: TABLE, family: 'c', qualifier: 'msg' }).count(
    new OffsetSpans().add([at(0, 1n), at(1, 0n), at(1, 1n)]),
    () => 1000,
  )
  t.strictSame(counts, [4n], 'of two replayed records and a new one, one is counted')
}
