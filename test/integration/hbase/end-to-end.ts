import type { Test } from 'tap'
import { translateK2hb } from '../../../cli/migrate/k2hb.ts'
import type { HBaseAddress } from '../../../dev/services/servers/hbase.ts'
import { readerOf } from '../../../dev/services/servers/hbase/reader.ts'
import { runConnector } from '../../support/connector.ts'
import { freezeAndWake } from '../../support/freeze.ts'
import { connectKafka, uniqueName } from '../../support/kafka.ts'
import { recordedChanges } from '../../support/recorded-changes.ts'
import { startWorker } from '../../support/worker.ts'
import * as changes from '../drop-in/records.ts'
import { k2hbMessage } from './k2hb-message.ts'

export function endToEnd(t: Test, hbase: HBaseAddress) {
  const reader = readerOf(hbase)
  const quorum = `${hbase.host}:${hbase.zooKeeperPort}`

  void t.test("kafka-to-hbase's variables give its layout, and bad messages become dead letters", async (t) => {
    const kafka = await connectKafka(t)
    const namespace = uniqueName('k2hb')
    const [topic, excluded, deadLetters] = [`db.${namespace}.item`, `db.${namespace}.not`, await kafka.topic()]
    await kafka.createTopics({ [topic]: 1, [excluded]: 1 })
    const good = k2hbMessage({ _id: 'abc-123' })
    const values = [k2hbMessage({ dbObject: '{"plain":1}' }), 'no JSON', k2hbMessage({ _id: 2 ** 31 }), good]
    await kafka.produce(excluded, [{ value: good }])
    await kafka.produce(
      topic,
      values.map((value) => ({ value })),
    )
    const { config } = translateK2hb({
      K2HB_HBASE_ZOOKEEPER_QUORUM: quorum,
      K2HB_KAFKA_TOPIC_REGEX: `^db\\.${namespace}\\..*$`,
      K2HB_KAFKA_TOPIC_EXCLUSION_REGEX: '.*\\.not',
      K2HB_KAFKA_CONSUMER_GROUP: namespace,
      K2HB_KAFKA_DLQ_TOPIC: deadLetters,
    })
    const connector = await runConnector(t, config, { plugins: ['connectors/hbase/index.ts'] })
    await connector.untilCommitted(values.length)

    const table = `${namespace}:item`
    const cells = await reader.cells(table)
    const held = cells.map(({ row, column, version }) => [row, column, version])
    t.strictSame(held, [['\x61\x11\xda\x88{"id":"abc-123"}', 'cf:record', 1_709_288_130_123]])
    t.match(JSON.parse(String(cells[0]?.value)), { message: { timestamp_created_from: '_lastModifiedDateTime' } })
    t.match(await reader.schema(table), { REGION_REPLICATION: '3', ColumnSchema: [{ COMPRESSION: 'GZ' }] })
    const starts = (await reader.regions(table)).map(({ startKey }) => Buffer.from(startKey, 'base64').toString('hex'))
    t.strictSame([...new Set(starts)].sort(), ['', '8000'])
    t.equal(await reader.schema(`${namespace}:not`), undefined)
    const reasons = (await kafka.read(deadLetters)).map(({ headers }) =>
      String(headers['__connect.errors.exception.message']),
    )
    t.match(reasons, [/\/message\/dbObject/, /Invalid JSON/, /message\._id/])
  })

  void t.test('changes in every format reach their rows', async (t) => {
    const [kafka, worker] = await Promise.all([connectKafka(t), startWorker(t)])
    const mongodb = recordedChanges('mongodb-partial').filter((_, index) => index === 1 || index === 2 || index === 7)
    const cases = [
      ['debezium', changes.flink, { 'row.key.definition': 'id' }, { 1: { 'cf:id': '1', 'cf:v': 'c' } }],
      ['debezium', changes.cloudEvents, {}, { 1: { 'cf:id': '1', 'cf:v': 'c' } }],
      ['goldengate', changes.compressed, {}, { 1: { 'cf:ID': '1', 'cf:V': 'c', 'cf:W': 'y' } }],
      ['maxwell', changes.maxwell, {}, { 1: { 'cf:id': '1', 'cf:v': 'c' } }],
      ['canal', changes.canal, {}, { 1: { 'cf:id': '1', 'cf:v': 'c' } }],
      [
        'mongodb',
        mongodb,
        {},
        { '65f0aaaaaaaaaaaaaaaaaaa2': { 'cf:_id': '65f0aaaaaaaaaaaaaaaaaaa2', 'cf:v': 'green' } },
      ],
    ]
    const tryFormat = async ([format, records, config, rows]) => {
      const topic = await kafka.topic()
      await kafka.produce(topic, records)
      await worker.create(topic, {
        ...{ 'connector.class': 'HBaseSink', topics: topic, 'hbase.zookeeper.quorum': quorum, layout: 'columns' },
        ...{ 'key.converter': 'JsonConverter', 'key.converter.schemas.enable': false, 'table.name.format': '${topic}' },
        ...{ 'value.converter': 'JsonConverter', 'value.converter.schemas.enable': false, 'change.format': format },
        ...config,
      })
      await worker.untilApplied(topic, async () => (await kafka.lag(`connect-${topic}`, [topic])) === 0)
      t.strictSame(await reader.rows(topic), rows, format)
    }
    await Promise.all(cases.map(tryFormat))
  })

  void t.test('a killed worker loses nothing, and counts nothing twice', async (t) => {
    const kafka = await connectKafka(t)
    const topic = await kafka.topic(2)
    const produce = (from: number, count: number) =>
      kafka.produce(
        topic,
        Array.from({ length: count }, (_, index) => from + index).map((n) => {
          return { key: `k${n % 100}`, value: Buffer.from(`\xff${n}`, 'latin1'), partition: n % 2, timestamp: 1e12 + n }
        }),
      )
    const worker = await startWorker(t)
    await produce(0, 1000)
    await worker.create(topic, { 'connector.class': 'HBaseSink', topics: topic, 'hbase.zookeeper.quorum': quorum })
    const counted = (least: number) =>
      worker.untilApplied(topic, async () => ((await reader.count(topic))?.count ?? 0) >= least, { intervalMs: 10 })
    await counted(1000)
    const producing = produce(1000, 5000)
    await counted(1001)
    await worker.restart()
    await producing
    await produce(6000, 2)
    await worker.untilApplied(topic, async () => (await kafka.lag(`connect-${topic}`, [topic])) === 0)

    const cells = await reader.cells(topic)
    const isRight = ({ row, version, value }: (typeof cells)[number]) =>
      row === `k${(version - 1e12) % 100}` && value.toString('latin1') === `\xff${version - 1e12}`
    t.strictSame([cells.length, cells.filter(isRight).length], [6002, 6002])
    t.equal((await reader.count(topic))?.count, 6002)
  })

  void t.test('a worker that freezes with writes in hand leaves no old value on top when it wakes', async (t) => {
    const links = [{ 'hbase.zookeeper.quorum': quorum }, { 'hbase.rest.url': hbase.gatewayUrl }]
    const configs = links.flatMap((link) =>
      ['archive', 'columns'].map((layout) => ({
        ...link,
        layout,
        'table.name.format': uniqueName('frozen'),
        'column.qualifier': 'value',
        'column.family': 'cf',
        'counter.enabled': 'false',
        'key.converter': 'StringConverter',
        'value.converter': 'StringConverter',
      })),
    )
    // With one timestamp, the archive's versions cannot tell the records apart.
    const record = (value: string) => ({ key: 'k', value, timestamp: 1e12 })
    await freezeAndWake(t, { sink: 'hbase', configs, records: [record('first'), record('old'), record('new')] })
    for (const config of configs) {
      const earlier = config.layout === 'archive' && { 'cf:value:before:0:1': 'first', 'cf:value:before:0:2': 'old' }
      t.strictSame(
        await reader.rows(config['table.name.format']),
        { k: { 'cf:value': 'new', ...earlier } },
        JSON.stringify(config),
      )
    }
  })
  t.end()
}
