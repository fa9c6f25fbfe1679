// One random stream into all four sinks on real servers. `SEED=7` runs one seed alone.
import t from 'tap'
import { seededRandom } from '../../dev/bench/streams/random.ts'
import { stringifyJson } from '../../sdk/index.ts'
import { TestSource } from '../../sdk/testing/changes/source.ts'
import { fieldRows } from '../integration/hbase/changes.ts'
import { runConnector } from '../support/connector.ts'
import { connectKafka, uniqueName } from '../support/kafka.ts'
import { retained } from '../support/mqtt.ts'
import { freshDatabase } from '../support/postgres.ts'
import { TestSearch } from '../support/search.ts'
import { anyServer } from '../support/services.ts'
import { until } from '../support/wait.ts'

const [kafka, db] = [await connectKafka(t), await freshDatabase(t)]
const search = new TestSearch(await anyServer(t, 'opensearch'))
const [hbase, broker] = [await anyServer(t, 'hbase'), await anyServer(t, 'mosquitto')]
const [SERVERS, STATEMENTS] = [['east', 'west'], 120]

const nameOf = ({ server, namespace, table }) => `${server}_${namespace}_${table}`
const sinks = {
  postgres: {
    config: {
      'connector.class': 'PostgresSink',
      'connection.url': db.url,
      'table.name.format': '${source.name}_${source.schema}_${source.table}',
    },
    read: (table) => db.query(`SELECT * FROM ${nameOf(table)}`),
  },
  search: {
    config: { 'connector.class': 'SearchSink', 'connection.url': search.address.url },
    read: async ({ topic }) => Object.values(await search.byId(topic)),
  },
  hbase: {
    config: {
      'connector.class': 'HBaseSink',
      layout: 'columns',
      'hbase.zookeeper.quorum': `${hbase.host}:${hbase.zooKeeperPort}`,
      'table.name.format': '${prefix}_${database}_${collection}',
    },
    read: (table) => fieldRows(hbase, nameOf(table)),
  },
  'topic-tree': {
    config: {
      'connector.class': 'TopicTreeSink',
      'mqtt.url': broker.url,
      'topic.mapping': 'ROW',
      'topic.pattern': '${source}_${schema}_${table}',
    },
    read: async (table) =>
      Object.values(await retained(broker.url, `${nameOf(table)}/+`)).map((text) => JSON.parse(text)),
  },
}

const fieldsOf = (types) =>
  Object.entries(types).map(([field, type]) => ({
    field,
    optional: true,
    ...(typeof type === 'string' ? { type } : type),
  }))
const struct = (types) => ({ type: 'struct', fields: fieldsOf(types) })
const wireSchema = ({ type, optional, fields }) => ({
  type,
  optional,
  ...(fields && { fields: fields.map(({ name, schema }) => ({ field: name, ...wireSchema(schema) })) }),
})
const wire = (schema, payload) => payload && stringifyJson({ schema, payload })
const BLOCK = struct({ id: 'string', total_order: 'int64', data_collection_order: 'int64' })
const MARKER = struct({
  ...{ status: 'string', id: 'string', event_count: 'int64', ts_ms: 'int64' },
  data_collections: { type: 'array', items: struct({ data_collection: 'string', event_count: 'int64' }) },
})

/** Two sources, each with a table `orders` in two schemas. Each statement is a transaction. */
function randomStream(random) {
  const name = uniqueName('s')
  const source = new TestSource(name)
  const tables = SERVERS.flatMap((server) =>
    ['public', 'sales'].map((namespace) => source.table({ server, namespace })),
  )
  const markersOf = (server) => `${server}.transaction_${name}`
  const [statements, lastCommits] = [[], {}]

  function run(table, statement) {
    const first = source.log.length
    statement()
    const { server, namespace, table: own } = table.name
    const [xid, { lsn, time }] = [statements.length + 1, source]
    let count = 0
    const events = source.log.slice(first).map(({ changes: [{ record }] }) => {
      const { topic, partition, key, keySchema, value, valueSchema } = record
      const headers = Object.fromEntries(record.headers.map((header) => [header.key, header.value]))
      const parts = { topic, partition, headers, key: wire(keySchema && wireSchema(keySchema), key), value: null }
      if (!value) return parts
      const schema = wireSchema(valueSchema)
      schema.fields
        .find(({ field }) => field === 'source')
        .fields.push(...fieldsOf({ txId: 'int64', sequence: 'string' }))
      schema.fields.push(...fieldsOf({ transaction: BLOCK }))
      const sequence = JSON.stringify([lastCommits[server] ?? null, `${lsn}`])
      const transaction = { id: `${xid}:${lsn}`, total_order: ++count, data_collection_order: count }
      return {
        ...parts,
        value: wire(schema, { ...value, source: { ...value.source, txId: xid, sequence }, transaction }),
      }
    })
    lastCommits[server] = `${lsn + 50n}`
    const marker = (status, at, event_count, data_collections) => ({
      topic: markersOf(server),
      partition: 0,
      value: wire(MARKER, { status, id: `${xid}:${at}`, event_count, data_collections, ts_ms: time }),
    })
    const counts = [{ data_collection: `${namespace}.${own}`, event_count: count }]
    statements.push([marker('BEGIN', lsn, null, null), ...events, marker('END', lsn + 50n, count, counts)])
  }

  const large = () => `${statements.length} `.padEnd(3000, 'x')
  for (const table of tables) run(table, () => table.insert(0, { body: large() }))
  while (statements.length < STATEMENTS) {
    if (statements.length === STATEMENTS / 2)
      for (const table of tables) table.partitionOf = (id) => (id ?? random(2)) % 2
    const [table, id, other, choice] = [tables[random(4)], random(5), random(5), random(16)]
    const has = (wanted) => table.rows.some((row) => row.id === wanted)
    const title = `title ${statements.length}`
    run(table, () => {
      if (choice === 0) table.truncate()
      else if (!has(id)) table.insert(id, { body: large() })
      else if (choice < 3) table.delete(id)
      else if (choice < 5) table.update(id, { body: large() })
      else table.update(id, choice < 11 && !has(other) ? { id: other, title } : { title })
    })
  }
  return { tables, statements, markersOf }
}

const textOf = (rows) =>
  rows.map(({ id, title, body, code }) => `${id} ${title} ${body?.slice(0, 4)}${body?.length} ${code}`).sort()

async function play(t, seed: number, isSequenced: boolean) {
  const random = seededRandom(seed)
  const { tables, statements, markersOf } = randomStream(random)
  const topics = tables.map(({ name }) => name.topic)
  await kafka.createTopics(Object.fromEntries([...topics, ...SERVERS.map(markersOf)].map((topic) => [topic, 1])))
  t.teardown(() => Promise.all(topics.map((topic) => search.call('DELETE', topic))))
  // A transaction topic is one source's, so each source then has a connector of its own.
  const subscriptions = isSequenced
    ? SERVERS.map((server) => ({
        topics: topics.filter((topic) => topic.startsWith(server)).join(),
        'transaction.topic': markersOf(server),
      }))
    : [{ topics: topics.join() }]
  const converters = { 'key.converter': 'JsonConverter', 'value.converter': 'JsonConverter' }
  let running = []
  for (const [sink, { config }] of Object.entries(sinks)) {
    for (const subscription of subscriptions) {
      const plugins = [`connectors/${sink}/index.ts`]
      const connector = await runConnector(t, { ...config, ...converters, ...subscription }, { plugins })
      running.push({ sink, connector, topics: Object.values(subscription).join().split(',') })
    }
  }

  async function send(some, producer = kafka) {
    const records = some.flat()
    for (const topic of new Set(records.map((record) => record.topic))) {
      await producer.produce(
        topic,
        records.filter((record) => record.topic === topic),
      )
    }
  }
  async function settle() {
    for (const { sink, connector, topics } of running) {
      const hasFailed = () => connector.tasks.length > 0 && connector.status?.state === 'FAILED'
      const what = async () => [sink, connector.status]
      await until(async () => hasFailed() || (await kafka.lag(connector.groupId, topics)) === 0, {
        what,
        intervalMs: 500,
      })
      if (!hasFailed()) continue
      // Where nothing orders the partitions, a left-out value may be unknowable. A sink must then say so.
      const { trace } = connector.status
      t.ok(!isSequenced && /transaction\.topic[^]*body/.test(trace), `${sink} stops: ${trace.slice(0, 400)}`)
      running = running.filter((one) => one.sink !== sink)
    }
  }
  async function compare(when: string) {
    await settle()
    for (const sink of new Set(running.map((one) => one.sink))) {
      const held = await Promise.all(tables.map(async ({ name }) => textOf(await sinks[sink].read(name))))
      t.strictSame(
        held,
        tables.map(({ rows }) => textOf(rows)),
        `${sink} is equal ${when}`,
      )
    }
  }
  const stopAll = () => Promise.all(running.map(({ connector }) => connector.stop()))

  await send(statements.slice(0, STATEMENTS / 2))
  await settle()
  await stopAll()
  await kafka.admin.createPartitions({ topicPartitions: topics.map((topic) => ({ topic, count: 2 })) })
  for (const topic of topics) await until(async () => (await kafka.admin.fetchTopicOffsets(topic)).length === 2)
  for (const { connector } of running) connector.start()
  // kafkajs silently drops a record for a partition that it does not know of yet.
  const producer = await connectKafka(t)
  for (let at = STATEMENTS / 2; at < STATEMENTS; at += 3) await send(statements.slice(at, at + 3), producer)
  await compare('at the end')

  const from = random(STATEMENTS)
  const applied = statements.slice(0, from).flat()
  await stopAll()
  for (const { connector, topics: own } of running) {
    const partitions = own.flatMap((topic) =>
      (topics.includes(topic) ? [0, 1] : [0]).map((partition) => ({ topic, partition })),
    )
    const offsetOf = ({ topic, partition }) =>
      applied.filter((one) => one.topic === topic && one.partition === partition).length
    await connector.alterOffsets(partitions.map((partition) => ({ ...partition, offset: BigInt(offsetOf(partition)) })))
    connector.start()
  }
  await compare(`after a replay from statement ${from}`)
}

for (const seed of process.env.SEED ? [Number(process.env.SEED)] : [1, 2]) {
  t.test(`seed ${seed}, in the sources' order`, (t) => play(t, seed, true))
  t.test(`seed ${seed}, as the partitions come`, (t) => play(t, seed, false))
}
