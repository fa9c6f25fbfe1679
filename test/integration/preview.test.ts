import { spawnSync } from 'node:child_process'
import { join } from 'node:path'
import t from 'tap'
import { connectKafka, uniqueName } from '../support/kafka.ts'
import { freshDatabase } from '../support/postgres.ts'
import { startPreviewer } from '../support/preview.ts'
import { Probe } from '../support/probe-sink.ts'
import { sharedKafka } from '../support/services.ts'
import { penstockCommand, startWorker } from '../support/worker.ts'

const STRINGS = { 'key.converter': 'StringConverter', 'value.converter': 'StringConverter' }
const ROUTED = {
  ...STRINGS,
  transforms: 'route',
  'transforms.route.type': 'RegexRouter',
  'transforms.route.regex': 'raw-(.*)',
  'transforms.route.replacement': '$1',
}
const MISBEHAVING = { ...STRINGS, transforms: 'm', 'transforms.m.type': 'Misbehave' }

const withProbes = (t, options = {}) =>
  startPreviewer(t, {
    modules: ['test/support/probe-sink.ts'],
    properties: { 'bootstrap.servers': sharedKafka().bootstrap },
    ...options,
  })

const payload = (envelope) => JSON.parse(envelope).payload

t.test('given records', async (t) => {
  const preview = await withProbes(t)
  const values = ['drop', 'throw', { base64: 'w6k=' }]
  const [dropped, failed, passed] = await preview({ config: MISBEHAVING, records: values.map((value) => ({ value })) })
  t.strictSame([dropped, failed], [{ dropped: true }, { error: 'transform', message: 'told to throw' }])
  t.equal(payload(passed.record.value), 'é', 'each has a result of its own')
  t.strictSame(await preview({ config: {}, records: [] }), [])

  const refused = [
    [{ records: [] }, /"config" must be a JSON object/],
    [{ config: {}, record: [] }, /has the field "record"/],
    [{ config: {} }, /Give "records", or a whole connector config/],
    [{ config: {}, limit: 101 }, /"limit" must be a whole number from 1 to 100/],
    [{ config: {}, records: {} }, /"records" must be a list/],
    [{ config: {}, records: Array(1001).fill({}) }, /at most 1000 records/],
    [{ config: {}, records: [{}, null] }, /records\[1\] must be a JSON object/],
    [{ config: {}, records: [{ value: { id: 1 } }] }, /records\[0\].value must be text, null or/],
    [{ config: {}, records: [{ key: { base64: '!!' } }] }, /records\[0\].key is not valid base64/],
    [{ config: {}, records: [{ offset: 1.5 }] }, /records\[0\].offset must be a whole number/],
    [{ config: {}, records: [{ headers: [['a']] }] }, /records\[0\].headers\[0\] must be \[name, value\]/],
    [{ config: { ...ROUTED, 'transforms.route.regex': '(' }, records: [] }, /Unclosed group.*transforms.route.regex/],
  ]
  for (const [body, message] of refused) await t.rejects(preview(body), message, String(message))

  const schema = { type: 'string', optional: true, default: 'basic' }
  const records = [{ value: JSON.stringify({ schema, payload: null }) }]
  const valueUnder = async (config) => payload((await preview({ config, records }))[0].record.value)
  t.equal(await valueUnder({}), 'basic', "the defaults are Java's")
  t.equal(await valueUnder({ 'connector.class': 'PlainProbe' }), null, 'or those of the sink that is named')
})

t.test('a resolved placeholder is not shown', async (t) => {
  const preview = await startPreviewer(t, {
    properties: { 'config.providers': 'env', 'config.providers.env.class': 'EnvVarConfigProvider' },
    variables: { TOKEN: 'open-sesame' },
  })
  const config = { ...ROUTED, 'transforms.route.replacement': '${env:TOKEN}' }
  t.match(await preview({ config, records: [{ topic: 'raw-a' }] }), [{ record: { topic: '[hidden]' } }])
})

t.test('a transform that spins is stopped', async (t) => {
  const preview = await withProbes(t, { timeoutMs: 1000 })
  await t.rejects(preview({ config: MISBEHAVING, records: [{ value: 'spin' }] }), /timed out after 1000 ms/)
})

t.test('a sample', async (t) => {
  const [kafka, preview, probe] = [await connectKafka(t), await withProbes(t), new Probe()]
  const topic = await kafka.topic(3)
  const long = Array.from({ length: 20 }, (_, index) => ({ partition: 0, value: `v${index}` }))
  await kafka.produce(topic, [...long, { partition: 2, value: 'drop' }])
  const name = uniqueName('preview')
  const config = { ...MISBEHAVING, name, 'connector.class': 'EncodingProbe', probe: probe.id, topics: topic }

  const results = await preview({ config, limit: 4 })
  const places = results.map(({ source }) => `${source.partition}@${source.offset}`)
  t.strictSame(places, ['0@17', '0@18', '0@19', '2@0'], 'holds the newest records of each partition')
  t.strictSame(results[0].writes, [{ target: { topic }, key: `${topic}/17`, data: { base64: btoa('v17') } }])
  t.equal(results[3].dropped, true)
  t.strictSame([probe.opened, probe.closed, probe.batches], [1, 1, []], 'the sink is asked for its plan, and closed')
  t.strictSame(await kafka.admin.fetchOffsets({ groupId: `connect-${name}` }), [], 'nothing is committed')

  probe.plan = () => Promise.reject(new Error('The target is away'))
  const [unplanned] = await preview({ config, limit: 1 })
  t.match(
    unplanned,
    { record: { topic }, error: 'write', message: 'The target is away' },
    'shows records without a plan',
  )
  await t.rejects(preview({ config: { ...config, topics: uniqueName() } }), /None of the connector's topics exists/)

  const transactional = await kafka.topic()
  const producer = kafka.client.producer({ transactionalId: uniqueName(), idempotent: true, maxInFlightRequests: 1 })
  await producer.connect()
  for (const ending of ['commit', 'abort']) {
    const transaction = await producer.transaction()
    await transaction.send({ topic: transactional, messages: [{ value: ending }] })
    await transaction[ending]()
  }
  await producer.disconnect()
  const [committed] = await preview({ config: { ...config, topics: transactional }, limit: 1 })
  t.equal(payload(committed.record.value), 'commit', 'looks back past markers and aborted records')
})

t.test('POST /preview', async (t) => {
  const [kafka, db, worker] = [await connectKafka(t), await freshDatabase(t), await startWorker(t)]
  const offset = '9223372036854775807'
  const stamped = { 'value.converter': 'JsonConverter', 'value.converter.schemas.enable': 'false', transforms: 'o' }
  const config = { ...stamped, 'transforms.o.type': 'InsertField$Value', 'transforms.o.offset.field': 'o' }
  const given = await worker.call('POST', '/preview', { config, records: [{ offset, value: '{}' }] })
  const value = `{"schema":null,"payload":{"o":${offset}}}`
  t.strictSame(given, { results: [{ record: { topic: 'preview', timestamp: null, key: null, value, headers: [] } }] })
  t.match(await worker.request('POST', '/preview', { config: stamped, records: [] }), { status: 400 })
  t.match(await worker.request('POST', '/preview', { config, records: [7] }), { status: 400 })

  const topic = await kafka.topic()
  await db.query(`CREATE TABLE ${topic} (id bigint PRIMARY KEY, o bigint)`)
  await kafka.produce(topic, [{ key: '{"id":9007199254740993}', value: '{"id":9007199254740993}' }])
  const sink = { 'connector.class': 'PostgresSink', 'connection.url': db.url, topics: topic }
  const keys = { 'key.converter': 'JsonConverter', 'key.converter.schemas.enable': 'false' }
  const { results } = await worker.call('POST', '/preview', { config: { ...config, ...keys, ...sink } })
  t.match(JSON.stringify(results[0].writes), new RegExp(`${topic}.*9007199254740993`), 'shows the row for Postgres')
  t.equal(await db.value(`SELECT count(*)::int FROM ${topic}`), 0, 'which is not written')
  t.equal(await db.value("SELECT count(*)::int FROM pg_tables WHERE tablename LIKE '%penstock%'"), 0, 'or claimed')
})

t.test('penstock preview', async (t) => {
  const properties = Object.entries(ROUTED).map(([key, value]) => `${key} = ${value} `)
  const folder = t.testdir({
    'connector.properties': `\uFEFF${properties.join('\r\n')}`,
    'request.json': JSON.stringify({ config: ROUTED, records: [{ topic: 'raw-a' }] }),
    'records.jsonl': '\uFEFF{"topic":"raw-a"}\r\n\r\n{"topic":"b"}\r\n',
    'broken.jsonl': '{}\n{"topic":\n',
  })
  function run(file, records?: string) {
    const options = records ? ['--records', join(folder, records)] : []
    const [program, ...args] = [...penstockCommand, 'preview', join(folder, file), ...options]
    return spawnSync(program, args, { encoding: 'utf8' })
  }
  const topics = ({ stdout }) => JSON.parse(stdout).results.map(({ record }) => record.topic)
  t.strictSame(topics(run('request.json')), ['a'])
  t.strictSame(topics(run('connector.properties', 'records.jsonl')), ['a', 'b'])
  t.match(run('request.json', 'broken.jsonl'), { status: 1, stderr: /broken.jsonl: Invalid JSON at line 2,/ })
})
