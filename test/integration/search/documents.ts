import type { Test } from 'tap'
import search from '../../../connectors/search/index.ts'
import { sinkChecks } from '../../../sdk/testing/index.ts'
import { loadScenario, stageScenario } from '../../support/fixtures.ts'
import { uniqueName, type TestKafka } from '../../support/kafka.ts'
import type { TestSearch } from '../../support/search.ts'

export const CONFLUENT = 'io.confluent.connect.elasticsearch.ElasticsearchSinkConnector'
const AIVEN = 'io.aiven.kafka.connect.opensearch.OpensearchSinkConnector'

export const keyed = (key: string, value: object | null) => ({ key, value: value && JSON.stringify(value) })

const withSchemas = { 'key.converter': 'JsonConverter', 'value.converter': 'JsonConverter' }

export function acceptance(t: Test, server: TestSearch) {
  const checks = sinkChecks({
    sink: search[0]!,
    guarantee: 'converges',
    keeps: 'latest-by-key',
    async createTarget({ topic, relay }) {
      const { host, port } = await relay(server.address)
      return {
        config: { 'connection.url': `${host}:${port}` },
        read: async () => Object.values(await server.byId(topic)).map(({ id, text }) => ({ id, text })),
        close: () => server.call('DELETE', topic),
      }
    },
    badRecord: ({ value }) => ({ value: { ...(value as object), id: 'no number' } }),
    timeoutMs: 120_000,
  })
  for (const check of checks) t.test(check.name, (t) => t.resolves(check.run()))
}

export function debeziumStreams(t: Test, server: TestSearch, kafka: TestKafka) {
  async function play(t: Test, name: string, config: Record<string, string> = {}) {
    const scenario = loadScenario(name)
    const staged = await stageScenario(kafka, scenario)
    const settings = { ...withSchemas, ...staged.subscription, 'index.name': `${staged.prefix}-\${table}`, ...config }
    const connector = await server.connector(t, settings)
    await staged.play(4)
    const untilDone = () =>
      connector.until(async () => (await kafka.lag(connector.groupId, staged.subscribedTopics)) === 0)
    await untilDone()
    const replay = async () => {
      await connector.stop()
      await connector.resetOffsets()
      connector.start()
      await untilDone()
    }
    const column = (table: string, name: string) => {
      const { columns, rows } = scenario.expected[table]!
      return Object.fromEntries(rows.map((row) => [row[0], row[columns.indexOf(name)]]))
    }
    const field = async (table: string, name: string) => {
      const documents = Object.entries(await server.byId(`${staged.prefix}-${table}`))
      return Object.fromEntries(
        documents.map(([id, source]) => [id, source[name] === null ? null : String(source[name])]),
      )
    }
    return { index: (table: string) => `${staged.prefix}-${table}`, column, field, replay }
  }

  t.test('every type keeps its value, and is mapped by its schema', async (t) => {
    const { index, column, field } = await play(t, 'types')
    const source = await server.text('GET', `${index('numbers')}/_source/1`)
    t.match(source, '"i8":-9223372036854775808')
    t.match(source, '"fixed":-1234567890123456789012.12345678,"free":-0.000000000000000000012')
    t.strictSame(await field('texts', 'body'), column('texts', 'body'))
    t.strictSame(Object.keys(await field('times', 'id')), Object.keys(column('times', 'id')))
    t.strictSame(Object.keys(await field('lists', 'id')), Object.keys(column('lists', 'id')))
    t.match(await server.properties(index('times')), {
      d: { type: 'date' },
      ts: { type: 'date' },
      t: { type: 'keyword' },
    })
    const leapDay = await server.byId(index('times'), { range: { d: { gte: '2024-02-29', lte: '2024-02-29' } } })
    t.match(leapDay['1'], { ts: '2024-02-29T12:34:56.789012' })
  })

  t.test('a TOAST placeholder keeps the stored value, also through a replay', async (t) => {
    const { column, field, replay } = await play(t, 'toast')
    for (const pass of ['first', 'replayed']) {
      t.strictSame(await field('documents', 'title'), column('documents', 'title'), pass)
      t.ok(JSON.stringify(await field('documents', 'body')) === JSON.stringify(column('documents', 'body')), pass)
      if (pass === 'first') await replay()
    }
  })

  t.test('a truncate empties the index, and a replay of it spares what followed', async (t) => {
    const { column, field, replay } = await play(t, 'table-shapes', { 'id.fields': 'sightings:bird,sightings:seen' })
    t.strictSame(await field('drafts', 'body'), column('drafts', 'body'))
    await replay()
    t.strictSame(await field('drafts', 'body'), column('drafts', 'body'))
    t.strictSame(await field('seats', 'label'), column('seats', 'label'))
    t.match(await field('sightings', 'bird'), { 'wren|2': 'wren', '\\N|\\N': null })
  })

  t.test('in a topic keyed by transaction, rows go by id.fields', async (t) => {
    const { column, field } = await play(t, 'bank-keyed-by-transaction', {
      'id.fields': 'id',
      'key.converter': 'StringConverter',
    })
    t.strictSame(await field('accounts', 'balance'), column('accounts', 'balance'))
    t.strictSame(await field('entries', 'amount'), column('entries', 'amount'))
  })
}

export function plainRecords(t: Test, server: TestSearch, kafka: TestKafka) {
  t.test('a document with a higher version stays and is counted, unless version.source is none', async (t) => {
    const topic = await kafka.topic()
    await server.call('PUT', `${topic}/_doc/k1?version=900&version_type=external`, { step: 'old' })
    await kafka.produce(topic, [keyed('k1', { step: 'new' })])
    const connector = await server.connector(t, { topics: topic })
    await connector.untilCommitted(1)
    t.equal(connector.counter('version_conflicts'), 1)
    t.strictSame(await server.byId(topic), { k1: { step: 'old' } })

    await connector.restart({ 'version.source': 'none' })
    await kafka.produce(topic, [keyed('k1', { step: 'newer' })])
    await connector.untilCommitted(2)
    t.strictSame(await server.byId(topic), { k1: { step: 'newer' } })
  })

  t.test('upserts merge through an alias with routing, and a tombstone deletes whatever the version', async (t) => {
    const [topic, index] = [await kafka.topic(), uniqueName('real')]
    await server.call('PUT', index, { aliases: { [topic]: {} } })
    await server.call('PUT', `${index}/_doc/k1?version=80&version_type=external&routing=k1`, { a: 0 })
    await kafka.produce(topic, [keyed('k2', { a: 1, b: 1 }), keyed('k2', { b: 2 }), keyed('k1', null)])
    const connector = await server.connector(t, {
      'connector.class': AIVEN,
      topics: topic,
      'index.write.method': 'upsert',
      'behavior.on.null.values': 'delete',
      'routing.type': 'key',
      'connection.compression': 'true',
    })
    await connector.untilCommitted(3)
    const hits = await server.hits(index)
    t.strictSame(
      hits.map(({ _id, _routing, _source }) => [_id, _routing, _source]),
      [['k2', 'k2', { a: 1, b: 2 }]],
    )
  })

  t.test("Confluent's config: a renamed topic, exact decimals, and a malformed document skipped", async (t) => {
    const [topic, index] = [await kafka.topic(), uniqueName('clicks')]
    const decimal = { type: 'bytes', name: 'org.apache.kafka.connect.data.Decimal', parameters: { scale: '2' } }
    const schema = {
      type: 'struct',
      fields: [
        { ...decimal, field: 'total' },
        { type: 'string', field: 'count' },
      ],
    }
    const total = Buffer.from(`00${9876543210987654321n.toString(16)}`, 'hex').toString('base64')
    await server.call('PUT', index, { mappings: { properties: { count: { type: 'integer' } } } })
    await kafka.produce(
      topic,
      ['1', 'many', '3'].map((count) => keyed(count, { schema, payload: { total, count } })),
    )
    const connector = await server.connector(t, {
      'connector.class': CONFLUENT,
      topics: topic,
      'type.name': '_doc',
      'value.converter': 'JsonConverter',
      'behavior.on.malformed.documents': 'IGNORE',
      transforms: 'rename',
      'transforms.rename.type': 'org.apache.kafka.connect.transforms.RegexRouter',
      'transforms.rename.regex': '.*',
      'transforms.rename.replacement': index,
    })
    await connector.untilCommitted(3)
    t.strictSame(await connector.offsets(), { [`${topic}:0`]: 3 })
    t.strictSame(Object.keys(await server.byId(index)), ['1', '3'])
    t.equal(await server.text('GET', `${index}/_source/1`), '{"total":98765432109876543.21,"count":"1"}')
    t.equal(connector.counter('documents_rejected'), 1)
    t.match(connector.logged.join(), /offset 1 of .*parsing_exception/)
  })

  t.test('a rejected document is a dead letter, while a closed or blocked index is an outage', async (t) => {
    const [topic, deadLetters] = [await kafka.topic(), await kafka.topic()]
    await server.call('PUT', topic, { mappings: { properties: { n: { type: 'long' } } } })
    const tolerance = { 'errors.tolerance': 'all', 'errors.deadletterqueue.topic.name': deadLetters }
    const connector = await server.connector(t, { topics: topic, ...tolerance })
    const longKey = 'é'.repeat(300)
    await kafka.produce(topic, [keyed(longKey, { n: 0 }), keyed('bad', { n: 'x' })])
    await connector.untilCommitted(2)

    const block = (name: string, is: true | null) =>
      server.call('PUT', `${topic}/_settings`, { [`index.blocks.${name}`]: is })
    const outages = [
      [/index_closed/, () => server.call('POST', `${topic}/_close`), () => server.call('POST', `${topic}/_open`)],
      [/403 cluster_block/, () => block('write', true), () => block('write', null)],
      [/429 cluster_block/, () => block('read_only_allow_delete', true), () => block('read_only_allow_delete', null)],
    ] as const
    for (const [at, [trace, begin, end]] of outages.entries()) {
      await begin()
      await kafka.produce(topic, [keyed(`k${at}`, { n: at })])
      await connector.untilTrace(trace)
      await end()
      await connector.untilCommitted(3 + at)
    }
    t.match(Object.keys(await server.byId(topic)).sort(), ['k0', 'k1', 'k2', /^sha256:/])
    t.strictSame(
      (await kafka.read(deadLetters)).map(({ key }) => String(key)),
      ['bad'],
    )
  })
}

export function dataStreams(t: Test, server: TestSearch, kafka: TestKafka) {
  t.test('a data stream is created, and takes a replay without doubling', async (t) => {
    const topic = await kafka.topic()
    const records = [{ at: '2031-05-10T00:00:00Z' }, {}, { n: 3 }].map((value) => ({
      ...keyed('k', value),
      timestamp: 1e12,
    }))
    await kafka.produce(topic, records)
    const config = { topics: topic, 'write.method': 'data_stream', 'data.stream.timestamp.field': 'at' }
    const connector = await server.connector(t, config)
    await connector.untilCommitted(3)
    await connector.stop()
    await connector.resetOffsets()
    connector.start({ 'connector.class': AIVEN, 'data.stream.enabled': 'true', 'key.ignore': 'true' })
    await connector.untilCommitted(3)
    t.strictSame(await server.byId(topic), {
      [`${topic}+0+0`]: { '@timestamp': '2031-05-10T00:00:00Z', at: '2031-05-10T00:00:00Z' },
      [`${topic}+0+1`]: { '@timestamp': 1e12 },
      [`${topic}+0+2`]: { '@timestamp': 1e12, n: 3 },
    })
    t.match((await server.hits(topic))[0]._index, /^\.ds-/)
  })
}
