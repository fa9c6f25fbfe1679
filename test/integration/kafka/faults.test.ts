import t from 'tap'
import type { KafkaAddress } from '../../../dev/services/servers/kafka.ts'
import { createKafkaClient } from '../../../runtime/kafka/index.ts'
import { API_KEYS } from '../../../runtime/kafka/protocol/kafkajs.ts'
import { connectKafka, uniqueName } from '../../support/kafka.ts'
import { startProxy } from '../../support/proxy.ts'
import { freePort, privateServer } from '../../support/services.ts'
import { until } from '../../support/wait.ts'
import { capVersions, startRelay } from './relay.ts'
import { connect, newTopic, numbers, readAll, signal, silent, texts, valuesOf } from './support.ts'
import { watchConsumer, watchFetcher, write } from './support.ts'

const [proxied, proxyPort, relayed, relayPort] = [
  await freePort(),
  await freePort(),
  await freePort(),
  await freePort(),
]
const listen = (ports: Record<string, number>) =>
  `${Object.entries(ports).map(([name, n]) => `${name}://127.0.0.1:${n}`)}`
const broker = await privateServer<KafkaAddress>(t, 'kafka', {
  properties: ({ port, controllerPort }) => ({
    listeners: listen({ PLAINTEXT: port, PROXIED: proxied, RELAYED: relayed, CONTROLLER: controllerPort }),
    'advertised.listeners': listen({ PLAINTEXT: port, PROXIED: proxyPort, RELAYED: relayPort }),
    'listener.security.protocol.map': 'PLAINTEXT:PLAINTEXT,PROXIED:PLAINTEXT,RELAYED:PLAINTEXT,CONTROLLER:PLAINTEXT',
    'log.cleaner.backoff.ms': 100,
  }),
})
const direct = { 'bootstrap.servers': broker.address.bootstrap }

for (const fault of ['refuse', 'stall'] as const) {
  t.test(`readers and members wait out a broker that does not answer (${fault}), and say so`, async (t) => {
    const proxy = await startProxy(t, { port: proxied }, proxyPort)
    const timeouts = { 'request.timeout.ms': '1500', 'socket.connection.setup.timeout.ms': '1500' }
    const [client, writer] = [connect(t, { 'bootstrap.servers': proxy.address, ...timeouts }), connect(t, direct)]
    const topic = await newTopic(writer)
    const reading = watchFetcher(client)
    reading.fetcher.add({ topic, partition: 0 }, 0n)
    const followed: string[] = []
    const onRecord = ({ value }) => followed.push(String(value))
    const follower = client.follow({ topic, isolation: 'read_committed', onRecord, onFailed: t.error })
    const consumer = watchConsumer(client, { groupId: topic, subscription: [topic], sessionTimeoutMs: 4000 })
    await write(writer, topic, numbers(2))
    await until(() => reading.reached(2) && consumer.held())

    await proxy[fault]()
    await write(writer, topic, numbers(2, 2))
    const caughtUp = follower.readToEnd(signal)
    await until(() => reading.waits.at(-1) && consumer.waits.at(-1) && consumer.events.at(-1) === 'lost')
    t.match(reading.waits.at(-1), `Kafka at ${proxy.address}`)
    t.match(consumer.waits.at(-1), `Kafka at ${proxy.address}`)
    t.equal(await consumer.group.confirm(signal), false)

    await proxy.restore()
    await caughtUp
    await until(() => reading.reached(4) && consumer.held() && !reading.waits.at(-1) && !consumer.waits.at(-1))
    t.same([await valuesOf(reading.chunks), followed], [numbers(4), numbers(4)])
    t.same([reading.failures, reading.lost, consumer.failure], [[], [], null])
  })
}

t.test('a member that is cut off in the middle of a rebalance learns that its assignment is lost', async (t) => {
  const proxy = await startProxy(t, { port: proxied }, proxyPort)
  const [cutOff, client] = [connect(t, { 'bootstrap.servers': proxy.address }), connect(t, direct)]
  const options = { groupId: uniqueName('group'), subscription: [await newTopic(client, 2)] }
  let hold = Promise.resolve()
  let release: () => void
  const slow = watchConsumer(client, { ...options, onRevoke: () => hold })
  const victim = watchConsumer(cutOff, { ...options, sessionTimeoutMs: 4000 })
  await until(() => slow.held()?.length === 1 && victim.held()?.length === 1)
  hold = new Promise((resolve) => (release = resolve))
  victim.group.rejoin()
  await until(() => slow.events.at(-1) === 'revoke')
  proxy.stall()
  release()
  await until(() => slow.held()?.length === 2)
  t.equal(victim.events.at(-1), 'lost', 'by the time that its partition is given away')
})

t.test('a write whose reply is lost is sent again, ahead of later ones', async (t) => {
  const proxy = await startProxy(t, { port: proxied }, proxyPort)
  const client = connect(t, { 'bootstrap.servers': proxy.address })
  const topic = await newTopic(client)
  await write(client, topic, ['before'])
  const dropped = proxy.dropReplyTo('doubtful')
  await Promise.all([write(client, topic, ['doubtful']), write(client, topic, ['after']), dropped])
  t.same(texts(await readAll(client, topic)), ['before', 'doubtful', 'doubtful', 'after'])
})

t.test('a fetch that holds only a batch that compaction emptied moves on', async (t) => {
  const [client, kafka] = [connect(t, direct), await connectKafka(t, broker.address.bootstrap)]
  const config = { 'cleanup.policy': 'compact', 'segment.ms': '10', 'min.cleanable.dirty.ratio': '0' }
  const topic = await newTopic(client, 1, config)
  // The cleaner keeps the header of an idempotent producer's last batch.
  const idempotent = kafka.client.producer({ idempotent: true })
  t.teardown(() => idempotent.disconnect())
  await idempotent.connect()
  await idempotent.send({ topic, messages: ['a', 'b'].map((key) => ({ key, value: 'old' })) })
  const put = (key: string, value: string) =>
    client.produce([{ topic, key: Buffer.from(key), value: Buffer.from(value) }], signal)
  await put('a', 'new a')
  await put('b', 'new b')
  await until(async () => (await put('filler', '')) && !texts(await readAll(client, topic)).includes('old'))

  const { fetcher, chunks, reached } = watchFetcher(client, { maxPartitionBytes: 1 })
  fetcher.add({ topic, partition: 0 }, 0n)
  await until(() => reached(4))
  t.match(chunks[0], { firstOffset: 0n, nextOffset: 2n, byteLength: 61 }, 'a header with no records')
  t.same((await valuesOf(chunks)).slice(0, 2), ['new a', 'new b'])
})

t.test('versions are agreed with the broker', async (t) => {
  const { Fetch: FETCH, Metadata: METADATA, JoinGroup: JOIN_GROUP } = API_KEYS
  let newest: Record<number, number>
  const asked = new Set<string>()
  await startRelay(t, relayPort, relayed, {
    onRequest: ({ apiKey, version }) => void asked.add(`${apiKey}v${version}`),
    onVersions: (reply) => capVersions(reply, newest),
  })
  const viaRelay = { 'bootstrap.servers': `127.0.0.1:${relayPort}` }

  const oldest = {
    ListOffsets: 2,
    Produce: 5,
    FindCoordinator: 1,
    OffsetCommit: 3,
    OffsetFetch: 3,
    DeleteGroups: 0,
    DescribeConfigs: 1,
    OffsetForLeaderEpoch: 3,
  }
  for (const [step, fetch] of [11, 12, 12, 13, 14, 15, 18].entries()) {
    const metadata = 7 + step
    const others = step === 0 ? Object.entries(oldest).map(([name, version]) => [API_KEYS[name], version]) : []
    newest = { [FETCH]: fetch, [METADATA]: metadata, ...Object.fromEntries(others) }
    asked.clear()
    const client = connect(t, viaRelay)
    const topic = await newTopic(client, 2)
    await write(client, topic, numbers(3), 1)
    const { fetcher, chunks, reached } = watchFetcher(client)
    for (const partition of [0, 1]) fetcher.add({ topic, partition }, BigInt(partition))
    await until(() => reached(3, 1))
    t.same(await valuesOf(chunks), ['1', '2'], `Fetch ${fetch} and Metadata ${metadata}`)
    t.match(await client.topics([topic], signal), [{ partitionCount: 2, id: metadata < 10 ? null : String }])
    const end = { topic, partition: 1, offset: 3n }
    t.strictSame(await client.listOffsets([end], { at: 'latest', isolation: 'read_committed' }, signal), [end])
    t.same(await client.truncations([{ ...end, readTo: { offset: 3n, epoch: 0 } }], signal), [])
    t.equal((await client.topicConfig(topic, signal)).get('cleanup.policy'), 'delete')
    await client.commitOffsets(topic, [{ ...end, metadata: 'm' }], signal)
    t.strictSame(await client.committedOffsets(topic, signal), [{ ...end, metadata: 'm' }])
    await client.deleteGroup(topic, signal)
    const unasked = Object.entries(newest).filter(([apiKey, version]) => !asked.has(`${apiKey}v${version}`))
    t.same(unasked, [], 'each in the newest version that the broker takes')
    client.close()
  }

  newest = { [JOIN_GROUP]: 4 }
  const consumer = watchConsumer(connect(t, viaRelay), { groupId: uniqueName('group'), subscription: [] })
  t.match(await until(() => consumer.failure), { message: /version 5 of JoinGroup/, hint: /2\.8 or later/ })
})

t.test('clients with the same properties share metadata, and outlive each other', async (t) => {
  let [lookups, connections] = [0, 0]
  await startRelay(t, relayPort, relayed, {
    onRequest: ({ apiKey }) => void (apiKey === API_KEYS.Metadata && lookups++),
    onVersions: () => connections++,
  })
  const properties = { 'bootstrap.servers': `127.0.0.1:${relayPort}`, 'metadata.max.age.ms': '1000' }
  const topics = numbers(20).map(() => uniqueName('shared'))
  const clients = topics.map((topic) => createKafkaClient(properties, silent, topic))
  t.teardown(() => clients.map((client) => client.close()))
  await Promise.all(clients.map((client) => client.clusterId(signal)))
  t.equal(connections, 1)

  const consumers = clients.map((client, n) => watchConsumer(client, { groupId: topics[n], subscription: [topics[n]] }))
  await until(() => consumers.every(({ held }) => held()))
  t.match(await clients[1].describeGroup(topics[1], signal), { members: [{ clientId: topics[1] }] })
  clients[0].close()
  const [lookupsBefore, startedAt] = [lookups, performance.now()]
  await newTopic(connect(t, direct), 1, {}, topics[1])
  await until(() => consumers[1].held()?.length === 1)
  const rounds = Math.ceil((performance.now() - startedAt) / 1000)
  t.ok(lookups - lookupsBefore <= rounds + 3, `${lookups - lookupsBefore} lookups in ${rounds} rounds`)

  await t.rejects(clients[0].clusterId(signal), /closed/)
  t.same(
    consumers.flatMap(({ failure }) => failure ?? []),
    [],
  )
})
