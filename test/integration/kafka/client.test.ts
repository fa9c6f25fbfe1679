import { createHook } from 'node:async_hooks'
import { execFile } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import dns from 'node:dns'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { setTimeout as sleep } from 'node:timers/promises'
import { promisify } from 'node:util'
import t from 'tap'
import { KafkaRefusal, type StoredRecord } from '../../../runtime/kafka/index.ts'
import { FatalError, RetriableError } from '../../../sdk/index.ts'
import { uniqueName } from '../../support/kafka.ts'
import { freePort, sharedKafka } from '../../support/services.ts'
import { until } from '../../support/wait.ts'
import { connect, newTopic, numbers, readAll, signal, texts, write } from './support.ts'

const isolation = 'read_committed'

t.test('an idle client runs no timers', async (t) => {
  await connect(t).clusterId(signal)
  let timers = 0
  const hook = createHook({ init: (_, type) => void (type === 'Timeout' && timers++) }).enable()
  await sleep(300)
  hook.disable()
  t.ok(timers <= 3, `${timers} timers were set`)
})

t.test('a closed client lets the process end, whatever it was doing', async (t) => {
  const topic = await newTopic(connect(t))
  const args = [sharedKafka().bootstrap, `127.0.0.1:${await freePort()}`, topic]
  const program = ['--import', './dev/typescript.mjs', `${import.meta.dirname}/close-and-count.ts`, ...args]
  const { stdout } = await promisify(execFile)(process.execPath, program, { timeout: 120_000 })
  t.same(JSON.parse(stdout), { left: [], pendingCall: 'The Kafka client is closed' })
})

t.test('topics', async (t) => {
  const client = connect(t)
  const name = uniqueName('kafka')
  t.match(await client.clusterId(signal), /^[\w-]{22}$/)
  t.equal(await client.brokerCount(signal), 1)
  t.same(await client.topics([name], signal), [])
  const topic = { name, partitions: 3, replicationFactor: 1, configs: { 'cleanup.policy': 'compact' } }
  t.equal(await client.createTopic(topic, signal), true, 'looking for it did not create it')
  t.equal(await client.createTopic(topic, signal), false)
  t.match(await client.topics([name], signal), [{ name, partitionCount: 3, internal: false, id: /^[\w-]{22}$/ }])
  t.ok((await client.topics('all', signal)).some((found) => found.name === name))
  t.equal((await client.topicConfig(name, signal)).get('cleanup.policy'), 'compact')

  const tooMany = client.createTopic({ name: uniqueName('kafka'), partitions: 1, replicationFactor: 3 }, signal)
  await t.rejects(tooMany, { name: 'KafkaRefusal', code: 'INVALID_REPLICATION_FACTOR', hint: /number of brokers/ })
  await t.rejects(client.topics(['no spaces'], signal), { code: 'INVALID_TOPIC_EXCEPTION', message: /no spaces/ })

  await t.rejects(client.topics(['x'.repeat(40_000)], signal), { code: 'INVALID_TOPIC_EXCEPTION', message: /too long/ })
  const [overlong, beside] = [client.committedOffsets('x'.repeat(40_000), signal), client.clusterId(signal)]
  await t.rejects(overlong, { name: 'FatalError', hint: /too long/ })
  await t.resolves(beside)

  const missing = uniqueName('kafka')
  const hasty = connect(t, { 'default.api.timeout.ms': '200' })
  await t.rejects(write(hasty, missing, ['x']), { name: 'RetriableError', message: `Topic ${missing} does not exist` })
  t.same(await client.topics([missing], signal), [], 'writing to it did not create it')
})

t.test('records keep null parts, timestamps, and the order and repeats of headers', async (t) => {
  const client = connect(t)
  const topic = await newTopic(client)
  const headers = [
    { key: 'z', value: Buffer.from('1') },
    { key: 'constructor', value: null },
    { key: 'z', value: Buffer.alloc(0) },
    { key: 'é', value: Buffer.from([0, 255]) },
  ]
  const records = [
    { topic, key: null, value: null, headers, timestamp: 1_700_000_000_000 },
    { topic, key: Buffer.alloc(0), value: Buffer.alloc(0), headers: [], timestamp: 5 },
  ]
  const places = [0n, 1n].map((offset) => ({ topic, partition: 0, offset }))
  t.strictSame(await client.produce(records, signal), places)
  t.strictSame(
    await readAll(client, topic),
    records.map((record, index) => ({ ...record, ...places[index] })),
  )
})

t.test("LogAppendTime replaces the producer's timestamp", async (t) => {
  const client = connect(t)
  const topic = await newTopic(client, 1, { 'message.timestamp.type': 'LogAppendTime' })
  const before = Date.now()
  await client.produce([{ topic, key: null, value: null, timestamp: 5 }], signal)
  t.ok((await readAll(client, topic))[0].timestamp >= before)
})

t.test('overlapping calls keep their order, and big ones are split', async (t) => {
  const client = connect(t)
  const topic = await newTopic(client, 1, { 'max.message.bytes': '20000' })
  const values = numbers(300).map((number) => number.padEnd(1000))
  await Promise.all([values.slice(0, 250), ...values.slice(250).map((v) => [v])].map((v) => write(client, topic, v)))
  t.same(texts(await readAll(client, topic)), values)
  await t.rejects(write(client, topic, [randomBytes(30_000).toString('hex')]), {
    code: 'MESSAGE_TOO_LARGE',
    hint: /max.message.bytes/,
  })
  const huge = { topic, key: null, value: Buffer.alloc(100 << 20) }
  await t.rejects(client.produce([huge], signal), { code: 'MESSAGE_TOO_LARGE', message: /over 99 MiB/ })
  t.match(await write(client, topic, ['next']), [{ offset: 300n }], 'a refusal holds up nothing')
})

t.test('offsets by position and time, and ranges', async (t) => {
  const client = connect(t)
  const topic = await newTopic(client, 2)
  const records = numbers(5).map((n) => ({
    topic,
    partition: 1,
    key: null,
    value: Buffer.from(n),
    timestamp: 100 * +n,
  }))
  await client.produce(records, signal)
  const partitions = [1, 0].map((partition) => ({ topic, partition }))
  const offsets = async (query) => (await client.listOffsets(partitions, query, signal)).map(({ offset }) => offset)
  t.strictSame(await offsets({ at: 'earliest' }), [0n, 0n])
  t.strictSame(await offsets({ at: 'latest', isolation }), [5n, 0n])
  t.strictSame(await offsets({ at: 150, isolation }), [2n, 0n])
  t.strictSame(await offsets({ at: 9999, isolation }), [5n, 0n])

  const read = async (from: bigint, to: bigint) => {
    const found = []
    for await (const record of client.read({ topic, partition: 1, from, to, isolation }, signal)) found.push(record)
    return texts(found)
  }
  t.same(await read(1n, 3n), ['1', '2'])
  t.same(await read(4n, 99n), ['4'])
  t.same(await read(50n, 99n), [])
})

t.test("a group's offsets from outside", async (t) => {
  const client = connect(t)
  const topic = await newTopic(client, 2)
  const group = uniqueName('group')
  t.same(await client.committedOffsets(group, signal), [])
  t.match(await client.describeGroup(group, signal), { state: 'Dead', members: { length: 0 } })
  await client.deleteOffsets(group, [{ topic, partition: 0 }], signal)
  await client.deleteGroup(group, signal)

  const offsets = [
    { topic, partition: 0, offset: 2n ** 60n + 1n, metadata: 'é tag' },
    { topic, partition: 1, offset: 0n, metadata: '' },
  ]
  await client.commitOffsets(group, offsets, signal)
  t.strictSame(await client.committedOffsets(group, signal), offsets)
  await client.deleteOffsets(group, [offsets[0], { topic: uniqueName('gone'), partition: 0 }], signal)
  t.strictSame(await client.committedOffsets(group, signal), [offsets[1]])
  await client.deleteGroup(group, signal)
  t.same(await client.committedOffsets(group, signal), [])
})

t.test('a follower waits for its topic, reads all of it and stays at its end', async (t) => {
  const client = connect(t)
  const topic = uniqueName('kafka')
  const records: StoredRecord[] = []
  const waits: (string | null)[] = []
  const follower = client.follow({
    topic,
    isolation,
    onRecord: (record) => records.push(record),
    onWaiting: (reason) => waits.push(reason),
    onFailed: t.error,
  })
  await until(() => waits.length > 0, 'a reason')
  t.equal(waits[0], `Topic ${topic} does not exist`)
  await newTopic(client, 3, {}, topic)
  await follower.readToEnd(signal)
  for (let round = 0; round < 6; round++) {
    await write(client, topic, numbers(10, round * 10), round % 3)
    await follower.readToEnd(signal)
    t.same(texts(records), numbers(round * 10 + 10))
  }
  await write(client, topic, ['unasked'])
  await until(() => records.length === 61 && waits.at(-1) === null, 'the last record')
  follower.close()
  await t.rejects(follower.readToEnd(signal), /no longer being followed/)
})

t.test('faults have our own classes', async (t) => {
  const nobody = `127.0.0.1:${await freePort()}`
  const outage = await connect(t, { 'bootstrap.servers': nobody, 'default.api.timeout.ms': '100' })
    .clusterId(signal)
    .catch((error) => error)
  t.type(outage, RetriableError)
  t.match(outage.message, `Kafka at ${nobody} cannot be reached`)

  const oneAlive = connect(t, { 'bootstrap.servers': ` ${nobody} , PLAINTEXT://${sharedKafka().bootstrap}` })
  t.ok(await oneAlive.clusterId(signal))

  const abort = new AbortController()
  const waiting = connect(t, { 'bootstrap.servers': nobody }).topics('all', abort.signal)
  abort.abort(new Error('enough'))
  await t.rejects(waiting, { message: 'enough' })

  const port = await freePort()
  const web = createServer().listen(port, '127.0.0.1')
  t.teardown(() => web.close())
  await once(web, 'listening')
  const wrong = await connect(t, { 'bootstrap.servers': `127.0.0.1:${port}` })
    .clusterId(signal)
    .catch((error) => error)
  t.ok(wrong instanceof FatalError && !(wrong instanceof KafkaRefusal))
  t.match(wrong.message, 'does not answer as a Kafka broker')
})

t.test('a bootstrap server that does not resolve, or is no broker, is skipped', async (t) => {
  const { lookup } = dns
  t.teardown(() => (dns.lookup = lookup))
  const unknown = Object.assign(new Error('getaddrinfo ENOTFOUND gone.invalid'), { code: 'ENOTFOUND' })
  dns.lookup = ((host, ...rest) =>
    host === 'gone.invalid' ? setImmediate(rest.at(-1), unknown) : Reflect.apply(lookup, dns, [host, ...rest])) as never
  const port = await freePort()
  const web = createServer().listen(port, '127.0.0.1')
  t.teardown(() => web.close())
  await once(web, 'listening')
  const servers = ['gone.invalid:9092', `127.0.0.1:${port}`, sharedKafka().bootstrap]
  t.ok(await connect(t, { 'bootstrap.servers': servers.join() }).clusterId(signal))
  const alone = connect(t, { 'bootstrap.servers': servers[0], 'default.api.timeout.ms': '1' })
  await t.rejects(alone.clusterId(signal), { name: 'RetriableError', message: /ENOTFOUND/ })
})

t.test('a record that fits its topic only when it is compressed is written so', async (t) => {
  const client = connect(t)
  for (const [bytes, configs] of [
    [2_400_000, {}],
    [50_000, { 'max.message.bytes': '5000' }],
  ] as const) {
    const topic = await newTopic(client, 1, configs)
    const values = ['before', 'text '.repeat(bytes / 5), 'after']
    await write(client, topic, values)
    t.ok(texts(await readAll(client, topic)).join() === values.join(), `${bytes} bytes`)
  }
})
