import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync, writeFileSync } from 'node:fs'
import { connect, createServer } from 'node:net'
import { join } from 'node:path'
import mqtt from 'mqtt'
import mqttPacket from 'mqtt-packet'
import t from 'tap'
import topicTreeSink from '../../../connectors/topic-tree/index.ts'
import { mosquittoTool } from '../../../dev/services/servers/mosquitto.ts'
import { changeChecks, sinkChecks } from '../../../sdk/testing/index.ts'
import { runConnector } from '../../support/connector.ts'
import { freezeAndWake } from '../../support/freeze.ts'
import { connectKafka, uniqueName } from '../../support/kafka.ts'
import { listen, retained } from '../../support/mqtt.ts'
import { privateServer } from '../../support/services.ts'

const kafka = await connectKafka(t)
const { address: broker } = await privateServer(t, 'mosquitto', { settings: ['max_packet_size 200000'] })
const TOAST = '__debezium_unavailable_value'
const schemaless = Object.fromEntries(
  ['key', 'value'].flatMap((part) => [
    [`${part}.converter`, 'JsonConverter'],
    [`${part}.converter.schemas.enable`, 'false'],
  ]),
)

for (const mapping of ['OBJECT', 'ROW']) {
  const checks = sinkChecks({
    sink: topicTreeSink,
    guarantee: 'converges',
    keeps: 'latest-by-key',
    async createTarget({ topic, relay }) {
      const { host, port } = await relay(broker)
      const config = { 'mqtt.url': `mqtt://${host}:${port}`, 'topic.mapping': mapping, 'topic.pattern': topic }
      const read = async () => {
        const values = Object.values(await retained(broker.url, `${topic}/#`)).map((text) => JSON.parse(text))
        return mapping === 'ROW' ? values : Object.values(values[0] ?? {})
      }
      return { config: { ...config, 'mqtt.read.wait.ms': '0' }, read }
    },
    record: (_, { id, text }) => ({
      valueSchema: null,
      value: {
        source: { db: 'db', table: 't' },
        ...(text === null ? { op: 'd', before: { id } } : { op: 'u', after: { id, text } }),
      },
    }),
    badRecord: ({ value }) => ({ value: { ...value, after: { ...value.after, text: 'x'.repeat(200_000) } } }),
  })
  for (const check of checks) t.test(`${mapping}: ${check.name}`, (t) => t.resolves(check.run()))
}

for (const mapping of ['OBJECT', 'ROW']) {
  const checks = changeChecks({
    sink: topicTreeSink,
    guarantee: 'converges',
    keyedBy: (column) => ({ 'primary.key.fields': column }),
    createTarget: () => ({
      config: { 'mqtt.url': broker.url, 'topic.mapping': mapping, 'mqtt.read.wait.ms': '0' },
      async read({ database, table }) {
        const values = Object.values(await retained(broker.url, `${database}/${table}/#`)).map((text) =>
          JSON.parse(text),
        )
        return mapping === 'ROW' ? values : Object.values(values[0] ?? {})
      },
    }),
  })
  for (const check of checks) t.test(`${mapping}: ${check.name}`, (t) => t.resolves(check.run()))
}

/** Runs a connector on schemaless changes, in a database of its own. */
async function publishing(t, config, url = broker.url) {
  const [topic, db] = [await kafka.topic(), uniqueName('db')]
  const connector = await runConnector(
    t,
    { 'connector.class': 'TopicTreeSink', 'mqtt.url': url, topics: topic, ...schemaless, ...config },
    { plugins: ['connectors/topic-tree/index.ts'] },
  )
  let count = 0
  const change = (op, key, row, { table = 'bin', schema = 'public', headers = {} } = {}) => ({
    key: key && JSON.stringify(key),
    value: JSON.stringify({ op, [op === 'd' ? 'before' : 'after']: row, source: { db, schema, table } }),
    headers,
  })
  const send = (...records) => ((count += records.length), kafka.produce(topic, records))
  const apply = async (...records) => (await send(...records), connector.untilCommitted(count))
  /** The rows of `bin` by key, in either mapping. */
  const rows = async () => {
    const topics = Object.entries(await retained(broker.url, `${db}/bin/#`))
    if (config['topic.mapping'] === 'OBJECT') return JSON.parse(topics[0][1])
    return Object.fromEntries(topics.map(([path, text]) => [path.slice(`${db}/bin/`.length), JSON.parse(text)]))
  }
  return { connector, db, change, send, apply, rows }
}

for (const mapping of ['OBJECT', 'ROW']) {
  t.test(`${mapping}: large values are kept, keys move and tables empty, across restarts`, async (t) => {
    const config = { 'topic.mapping': mapping, 'unavailable.value.missing': 'omit' }
    const { connector, change, apply, rows } = await publishing(t, config)
    await apply(
      change('r', { id: 1 }, { id: 1, n: 1, body: 'large' }),
      change('c', { id: 2 }, { id: 2, n: 1, body: '' }),
    )
    await connector.restart()
    await apply(
      change('u', { id: 1 }, { id: 1, n: 2, body: TOAST }),
      change('u', { id: 9 }, { id: 9, n: 1, body: TOAST }),
    )
    t.same(await rows(), { 1: { id: 1, n: 2, body: 'large' }, 2: { id: 2, n: 1, body: '' }, 9: { id: 9, n: 1 } })
    t.equal(connector.counter('unavailable_values'), 1)

    await apply(change('d', { id: 1 }, { id: 1 }, { headers: { '__debezium.newkey': '{"id":3}' } }), {
      key: '{"id":1}',
      value: null,
    })
    await apply(
      change('c', { id: 3 }, { id: 3, n: 2, body: TOAST }, { headers: { '__debezium.oldkey': '{"id":1}' } }),
      change('d', { id: 2 }, { id: 2 }),
      change('d', { id: 9 }, { id: 9 }),
    )
    t.same(await rows(), { 3: { id: 3, n: 2, body: 'large' } })

    await apply(...Array.from({ length: 1500 }, (_, id) => change('c', { id }, { id })))
    await connector.restart()
    await apply(change('t', null, null), change('c', { a: 'x,/#', b: '' }, { a: 'x,/#', b: '' }))
    t.same(await rows(), { 'x%2C%2F%23,%': { a: 'x,/#', b: '' } })
  })
}

for (const mapping of ['OBJECT', 'ROW']) {
  t.test(`${mapping}: an update of one of primary.key.fields moves the row`, async (t) => {
    const { connector, db, apply, rows } = await publishing(t, {
      'topic.mapping': mapping,
      'primary.key.fields': 'code',
    })
    const event = (op, before, after) => ({
      value: JSON.stringify({ op, before, after, source: { db, table: 'bin' } }),
    })
    const moves = [
      event('u', { code: 'a' }, { code: 'b', body: TOAST }),
      event('u', { code: 'b' }, { code: 'c', body: TOAST }),
    ]
    await apply(
      event('c', null, { code: 'a', body: 'large' }),
      ...moves,
      event('c', null, { code: 'x', body: '1' }),
      event('u', { other: 1 }, { code: 'x', body: '2' }),
      event('u', { code: 'x' }, { code: 'y', body: '3' }),
    )
    const expected = { c: { code: 'c', body: 'large' }, y: { code: 'y', body: '3' } }
    t.same(await rows(), expected)
    await connector.restart()
    await apply(...moves)
    t.same(await rows(), expected, 'a replay of the moves keeps the large value')
  })
}

t.test('a worker that freezes with writes in hand leaves no old value on top when it wakes', async (t) => {
  const record = (n) => ({
    key: '{"id":1}',
    value: JSON.stringify({ op: 'u', after: { id: 1, n }, source: { db: 'db', table: 'bin' } }),
  })
  // The broker alone must turn the woken worker away.
  const shared = { ...schemaless, 'mqtt.url': broker.url, 'freezing.unchecked': 'true' }
  const [row, object] = [uniqueName('row'), uniqueName('object')]
  const configs = [
    { ...shared, 'topic.mapping': 'ROW', 'topic.pattern': row },
    { ...shared, 'topic.mapping': 'OBJECT', 'topic.pattern': object, 'tasks.max': '2' },
  ]
  await freezeAndWake(t, { sink: 'topic-tree', configs, records: [record('first'), record('old'), record('new')] })
  t.same(await retained(broker.url, `${row}/#`), { [`${row}/1`]: '{"id":1,"n":"new"}' })
  t.same(await retained(broker.url, object), { [object]: '{"1":{"id":1,"n":"new"}}' })
})

t.test('RAW gives live subscribers every event as it was, and new ones no deleted row', async (t) => {
  const { db, change, apply } = await publishing(t, { 'topic.mapping': 'RAW' })
  const heard = await listen(t, broker.url, `${db}/#`)
  const events = [
    change('c', { id: 1 }, { id: 1 }),
    change('d', { id: 1 }, { id: 1 }),
    change('c', { id: 2 }, { id: 2 }),
  ]
  await apply(...events)
  const [one, two] = [`${db}/bin/1`, `${db}/bin/2`]
  t.same(heard, [
    [one, events[0].value],
    [one, events[1].value],
    [one, ''],
    [two, events[2].value],
  ])
  t.same(await retained(broker.url, `${db}/#`), { [two]: events[2].value })
})

t.test('schemas, snapshots, keyless tables and tables of one name', async (t) => {
  const config = { 'topic.mapping': 'ROW', 'include.schema': 'true', snapshot: 'false', 'keyless.tables': 'ignore' }
  const { connector, db, change, send, apply, rows } = await publishing(t, config)
  const schemas = await listen(t, broker.url, `_schema/${db}/#`)
  await apply(
    change('r', { id: 1 }, { id: 1 }),
    ...[2, 3].map((id) => change('c', { id }, { id })),
    change('c', { id: 4 }, { id: 4, added: true }),
    ...[1, 2].map((n) => change('c', null, { n }, { table: 'log' })),
  )
  t.same(Object.keys(await rows()), ['2', '3', '4'])
  t.same(
    schemas.map(([path, text]) => [path, JSON.parse(text).key, JSON.parse(text).columns.length]),
    [1, 2].map((columns) => [`_schema/${db}/bin`, ['id'], columns]),
  )
  t.equal(connector.counter('keyless_rows_ignored'), 2)
  t.equal(connector.logged.filter((line) => line.includes('no primary key')).length, 1)
  await send(change('c', { id: 2 }, { id: 2 }, { schema: 'archive' }))
  t.match(await connector.failure(), /^Add \$\{schema\}/)
})

t.test('a keyless table is copied, until a change would have to find its row', async (t) => {
  for (const [mapping, op] of [
    ['ROW', 'u'],
    ['RAW', 'd'],
  ]) {
    const { connector, change, send, apply, rows } = await publishing(t, {
      'topic.mapping': mapping,
      'errors.tolerance': 'all',
    })
    await apply(change('r', null, { n: 1 }), change('c', null, { n: 1 }))
    t.match(Object.keys(await rows()).sort(), [/%2B0%2B0$/, /%2B0%2B1$/])
    await send(change(op, null, { n: 1 }))
    t.match(await connector.failure(), /keyless\.tables=ignore[^]*bin.* has no key/)
  }
})

t.test('OBJECT refuses a table that is too large, and advises ROW', async (t) => {
  const { connector, change, send } = await publishing(t, { 'object.max.bytes': '100' })
  await send(...[1, 2, 3].map((id) => change('c', { id }, { id, text: 'x'.repeat(30) })))
  t.match(await connector.failure(), /^Use topic\.mapping=ROW/)
})

t.test('TLS, passwords, and publishes that the user may not make', async (t) => {
  const folder = t.testdir()
  const [key, cert, passwords, acl] = ['key.pem', 'cert.pem', 'passwords', 'acl'].map((name) => join(folder, name))
  const subject = ['-subj', '/CN=localhost', '-addext', 'subjectAltName=IP:127.0.0.1']
  execFileSync('openssl', ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', ...subject, '-keyout', key, '-out', cert], {
    stdio: 'ignore',
  })
  execFileSync(await mosquittoTool('mosquitto_passwd'), ['-c', '-b', passwords, 'app', 's3cret'])
  writeFileSync(acl, 'user app\ntopic +/bin/#\ntopic marker/#\ntopic _penstock/#\n', { mode: 0o600 })
  const settings = [`certfile ${cert}`, `keyfile ${key}`, `password_file ${passwords}`, `acl_file ${acl}`]
  const server = await privateServer(t, 'mosquitto', { settings, persists: true })
  const { address } = server
  const url = `mqtts://${address.host}:${address.port}`

  const dlq = await kafka.topic()
  const errors = { 'errors.tolerance': 'all', 'errors.deadletterqueue.topic.name': dlq }
  const login = { 'mqtt.username': 'app', 'mqtt.password': 'wr0ng' }
  const { connector, db, change, send } = await publishing(t, { 'topic.mapping': 'ROW', ...errors, ...login }, url)
  t.match(await connector.failure(), /^Set mqtt\.ssl\.ca\.location/)
  await connector.restart({ 'mqtt.ssl.ca.location': cert })
  const trace = await connector.failure()
  t.match(trace, /^Correct mqtt\.username/)
  t.notMatch(trace, /wr0ng/)
  await connector.restart({ 'mqtt.password': 's3cret' })
  await send(change('c', { id: 1 }, { id: 1 }, { table: 'secret' }), change('c', { id: 2 }, { id: 2 }))
  t.match(await connector.failure(), /^Let the user publish[^]*not authorized/)
  await server.stop()
  writeFileSync(acl, 'user app\ntopic #\n')
  await server.start()
  await connector.restart()
  await connector.untilCommitted(2)
  t.same(await kafka.read(dlq), [], 'no good record is a dead letter')
  t.same(await retained(url, `${db}/#`, { username: 'app', password: 's3cret', ca: readFileSync(cert) }), {
    [`${db}/secret/1`]: '{"id":1}',
    [`${db}/bin/2`]: '{"id":2}',
  })
})

t.test('a table that the user may not read back is not taken to be empty', async (t) => {
  const acl = join(t.testdir(), 'acl')
  writeFileSync(acl, 'topic write #\ntopic _penstock/#\n', { mode: 0o600 })
  const { address } = await privateServer(t, 'mosquitto', { settings: [`acl_file ${acl}`] })
  const object = await publishing(t, {}, address.url)
  await object.apply(object.change('c', { id: 1 }, { id: 1 }))
  await object.connector.restart()
  await object.send(object.change('c', { id: 2 }, { id: 2 }))
  t.match(await object.connector.failure(), /^Let the user subscribe[^]*does not give it back/)
  const rows = await publishing(t, { 'topic.mapping': 'ROW' }, address.url)
  await rows.send(rows.change('c', { id: 1 }, { id: 1 }), rows.change('t', null, null))
  t.match(await rows.connector.failure(), /^Let the user subscribe[^]*cannot be removed/)
})

t.test('an object that someone has cleared stops the task, until the offsets are reset', async (t) => {
  const { connector, db, change, send, apply, rows } = await publishing(t, { 'topic.mapping': 'OBJECT' })
  await apply(change('c', { id: 1 }, { id: 1 }))
  await connector.stop()
  const client = await mqtt.connectAsync(broker.url)
  await client.publishAsync(`${db}/bin`, '', { retain: true, qos: 1 }).finally(() => client.endAsync())
  connector.start()
  await send(change('c', { id: 2 }, { id: 2 }))
  t.match(await connector.failure(), /reset the connector's offsets/)
  await connector.stop()
  await connector.resetOffsets()
  connector.start()
  await connector.untilCommitted(2)
  t.same(await rows(), { 1: { id: 1 }, 2: { id: 2 } })
})

t.test('a broker that has lost what it retained stops the task, until the offsets are reset', async (t) => {
  const server = await privateServer(t, 'mosquitto')
  const { connector, db, change, send, apply } = await publishing(t, {}, server.address.url)
  await apply(...[1, 2, 3].map((id) => change('c', { id }, { id })))
  await server.kill()
  await server.start()
  await send(change('u', { id: 3 }, { id: 3, n: 1 }))
  t.match(await connector.failure(), /broker loses its retained messages/)
  await connector.stop()
  await connector.resetOffsets()
  connector.start()
  await connector.untilCommitted(4)
  const rows = { 1: { id: 1 }, 2: { id: 2 }, 3: { id: 3, n: 1 } }
  t.same(await retained(server.address.url, `${db}/#`), { [`${db}/bin`]: JSON.stringify(rows) })
})

t.test('ROW reads left-out values back many at a time', async (t) => {
  let subscriptions = 0
  const front = await frontFor(t, (packet) => void (subscriptions += Number(packet.cmd === 'subscribe')))
  const { change, apply, rows } = await publishing(t, { 'topic.mapping': 'ROW' }, front)
  const [ids, body] = [Array.from({ length: 1000 }, (_, id) => id), 'a'.repeat(3000)]
  await apply(...ids.map((id) => change('c', { id }, { id, n: 1, body })))
  await apply(...ids.map((id) => change('u', { id }, { id, n: 2, body: TOAST })))
  t.equal(Object.values(await rows()).filter((row) => row.n === 2 && row.body === body).length, 1000)
  t.ok(subscriptions < 100, `${subscriptions} round trips, each of which some brokers delay by 40 ms`)
})

t.test('a broker that turns MQTT 5 down, or hangs up on it, is refused by name', async (t) => {
  const refusing = await frontFor(t, (_packet, client) => void client.end(Buffer.of(0x20, 2, 0, 1)))
  t.match(await (await publishing(t, {}, refusing)).connector.failure(), /MQTT 3\.1\.1/)
  const front = await frontFor(t, (packet) => packet.cmd === 'connect' && packet.protocolVersion === 5)
  const { connector } = await publishing(t, {}, front)
  t.match(await connector.failure(), /speaks only MQTT 3\.1\.1/)
})

/** A relay to the broker that sees the client's packets, and hangs up if told to. */
async function frontFor(t, hangsUp) {
  const front = createServer((client) => {
    const [server, parser] = [connect(broker.port, broker.host), mqttPacket.parser()]
    for (const socket of [client, server])
      socket.on('error', () => {}).on('close', () => (client.destroy(), server.destroy()))
    parser.on('packet', (packet) => hangsUp(packet, client) && client.destroy())
    client.on('data', (bytes) => (parser.parse(bytes), client.destroyed || server.write(bytes)))
    server.pipe(client)
  })
  await once(front.listen(0, '127.0.0.1'), 'listening')
  t.teardown(() => void front.close())
  return `mqtt://127.0.0.1:${front.address().port}`
}
