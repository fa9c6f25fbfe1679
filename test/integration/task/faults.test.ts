import { rmSync } from 'node:fs'
import t from 'tap'
import { BadRecordError, FatalError, RetriableError } from '../../../sdk/index.ts'
import { connectKafka, uniqueName } from '../../support/kafka.ts'
import { Probe, runProbe } from '../../support/probe-sink.ts'
import { startProxy } from '../../support/proxy.ts'
import { sharedKafka } from '../../support/services.ts'

const kafka = await connectKafka(t)

async function topicWith(...values: string[]) {
  const topic = await kafka.topic()
  await kafka.produce(
    topic,
    values.map((value, index) => ({ key: `k${index}`, value, timestamp: 1000 + index, headers: { own: 'header' } })),
  )
  return topic
}

const deadLettersTo = (topic: string) => ({
  'errors.tolerance': 'all',
  'errors.deadletterqueue.topic.name': topic,
  'errors.deadletterqueue.context.headers.enable': 'true',
})
const misbehave = { transforms: 'm', 'transforms.m.type': 'Misbehave' }

function probeThat(beforeWrite) {
  return Object.assign(new Probe(), { beforeWrite })
}
const rejectsBad = async (batch) => {
  for (const record of batch.records) if (record.value === 'bad') await batch.reject(record, new Error('too long'))
}
const refusesBatchWithBad = async (batch) => {
  if (batch.records.some(({ value }) => value === 'bad')) throw new BadRecordError('too long')
}

for (const [how, beforeWrite] of Object.entries({ rejectsBad, refusesBatchWithBad })) {
  t.test(`${how}: only the bad records are dead-lettered, with their bytes and reason`, async (t) => {
    const [topic, dlq] = [await topicWith('a', 'bad', 'b', 'throw', 'bad', 'c'), uniqueName('dlq')]
    const config = { topics: topic, ...misbehave, ...deadLettersTo(dlq) }
    const { connector, probe } = await runProbe(t, 'ExactProbe', config, probeThat(beforeWrite))
    await connector.untilCommitted(6)
    t.same(probe.values, ['a', 'b', 'c'])
    const letters = (await kafka.read(dlq)).sort((a, b) => a.timestamp - b.timestamp)
    const header = (letter, name) => String(letter.headers[`__connect.errors.${name}`])
    t.same(
      letters.map((letter) => [
        `${letter.key} ${letter.value} ${letter.timestamp} ${letter.headers.own}`,
        ...['topic', 'offset', 'stage', 'class.name', 'exception.message'].map((name) => header(letter, name)),
      ]),
      [
        ['k1 bad 1001 header', topic, '1', 'TASK_PUT', 'ExactProbe', 'too long'],
        ['k3 throw 1003 header', topic, '3', 'TRANSFORMATION', 'Misbehave', 'told to throw'],
        ['k4 bad 1004 header', topic, '4', 'TASK_PUT', 'ExactProbe', 'too long'],
      ],
    )
  })

  t.test(`${how}: with no tolerance the task fails at the record, and goes on from it`, async (t) => {
    const topic = await topicWith('a', 'b', 'bad', 'c')
    const { connector, probe } = await runProbe(t, 'ExactProbe', { topics: topic }, probeThat(beforeWrite))
    t.match(
      await connector.failure(),
      new RegExp(`^Remove the cause[^]*topic ${topic}, partition 0, offset 2.*too long`),
    )
    t.same([probe.values, await connector.offsets()], [['a', 'b'], { [`${topic}:0`]: 2 }])
    probe.beforeWrite = async () => {}
    await connector.restart()
    await connector.untilCommitted(4)
    t.same(probe.values, ['a', 'b', 'bad', 'c'])
  })
}

t.test('a record that cannot be converted fails the task after those before it, and is logged', async (t) => {
  const topic = await topicWith('1', '{"secret', '3')
  const { connector, probe } = await runProbe(t, 'PlainProbe', {
    topics: topic,
    'value.converter': 'JsonConverter',
    'value.converter.schemas.enable': 'false',
    'errors.log.enable': 'true',
    'errors.log.include.messages': 'true',
  })
  t.match(await connector.failure(), /partition 0, offset 1 failed at VALUE_CONVERTER/)
  t.same([probe.values, await connector.offsets()], [[1n], { [`${topic}:0`]: 1 }])
  t.match(connector.logged.join('\n'), /VALUE_CONVERTER.*"offset":"1".*Bad record/)
})

t.test('G1: no offset passes a record while the dead-letter topic refuses it', async (t) => {
  const topic = await topicWith('bad', 'a')
  const dlq = await kafka.topic(1, { 'max.message.bytes': '100' })
  // This sink neither waits for the rejection nor lets its error through.
  const careless = probeThat(async (batch) => void batch.reject(batch.records[0], new Error('no')).catch(() => {}))
  const { connector } = await runProbe(t, 'PlainProbe', { topics: topic, ...deadLettersTo(dlq) }, careless)
  t.match(await connector.failure(), new RegExp(`dead-letter topic ${dlq} does not take the record at topic ${topic}`))
  t.same(await connector.offsets(), {})
})

t.test('G1, G7: an outage shows in the trace, dead-letters nothing, and ends by itself', async (t) => {
  const [topic, dlq] = [await topicWith('a', 'b'), uniqueName('dlq')]
  const probe = probeThat((batch) => batch.reject(batch.records[0], new RetriableError('the disk is full')))
  const { connector } = await runProbe(t, 'PlainProbe', { topics: topic, ...deadLettersTo(dlq) }, probe)
  await connector.untilTrace(/^Waiting since \d{4}-.*the disk is full/)
  await connector.until(() => connector.counter('retries') >= 3)
  t.same([await connector.offsets(), await kafka.read(dlq)], [{}, []])
  probe.beforeWrite = async () => {}
  await connector.untilCommitted(2)
  await connector.until(() => connector.status.trace === undefined)
  t.same(probe.values, ['a', 'b'])
})

t.test('a task that uses up its retries fails with the cause', async (t) => {
  const probe = probeThat(() => Promise.reject(new RetriableError('no route')))
  const { connector } = await runProbe(t, 'PlainProbe', { topics: await topicWith('a'), 'max.retries': '2' }, probe)
  t.match(await connector.failure(), /Gave up after 2 retries: no route/)
  t.equal(probe.opened, 3)
})

t.test('a fatal error starts the trace with its hint, whatever the tolerance', async (t) => {
  const probe = probeThat(() => Promise.reject(new FatalError('denied', { hint: 'Grant INSERT.' })))
  const { connector } = await runProbe(
    t,
    'PlainProbe',
    { topics: await topicWith('a'), 'errors.tolerance': 'all' },
    probe,
  )
  t.match(await connector.failure(), /^Grant INSERT\.\nFatalError: denied/)
})

t.test('a sink that never answers is reopened once, then fails its task', async (t) => {
  const config = { topics: await topicWith('a'), 'consumer.override.max.poll.interval.ms': '500' }
  const { connector, probe } = await runProbe(
    t,
    'PlainProbe',
    config,
    probeThat(() => new Promise(() => {})),
  )
  t.match(await connector.failure(), /PlainProbe timed out: no answer to write\(\)/)
  t.same([probe.opened, probe.closed], [2, 2])
})

t.test('a sink that says what it waits for may wait longer, with no rebalance', async (t) => {
  let release
  const probe = probeThat((_, context) => (context.waitingFor('a lock'), new Promise((resolve) => (release = resolve))))
  const config = { topics: await topicWith('a'), 'consumer.override.max.poll.interval.ms': '1' }
  const { connector } = await runProbe(t, 'PlainProbe', config, probe)
  await connector.until(() => Date.now() - (connector.tasks[0].progress().waiting?.since ?? Infinity) > 2000)
  t.match(connector.status.trace, /a lock/)
  const rebalances = connector.counter('rebalances')
  release()
  await connector.untilCommitted(1)
  t.same([probe.values, connector.counter('retries'), connector.counter('rebalances')], [['a'], 0, rebalances])
})

t.test('a shape that the sink refuses makes its records bad', async (t) => {
  const probe = Object.assign(new Probe(), { plan: () => Promise.reject(new BadRecordError('no such table')) })
  const { connector } = await runProbe(t, 'EncodingProbe', { topics: await topicWith('a') }, probe)
  t.match(await connector.failure(), /offset 0 failed at TASK_PUT in EncodingProbe: no such table/)
})

t.test("an outage of the dead-letter topic moves no offset, and uses none of the sink's retries", async (t) => {
  const proxy = await startProxy(t, { port: sharedKafka().port })
  await proxy.refuse()
  const [topic, dlq] = [await topicWith('bad', 'a'), await kafka.topic()]
  const config = {
    topics: topic,
    'max.retries': '0',
    'producer.override.bootstrap.servers': `127.0.0.1:${proxy.port}`,
    'producer.override.default.api.timeout.ms': '100',
    ...deadLettersTo(dlq),
  }
  const { connector, probe } = await runProbe(t, 'ExactProbe', config, probeThat(rejectsBad))
  await connector.untilTrace(/dead-letter topic .* does not take/)
  t.same([probe.values, await connector.offsets()], [[], {}])
  await proxy.restore()
  await connector.untilCommitted(2)
  t.same([probe.values, (await kafka.read(dlq)).map(({ value }) => String(value))], [['a'], ['bad']])
})

const debezium = { 'value.converter': 'JsonConverter', 'value.converter.schemas.enable': 'false' }

function insertion(name: string, txId: number) {
  const lsn = txId * 10
  const source = { connector: 'postgresql', name, db: 'd', schema: 'public', table: 'notes', txId, lsn, ts_ms: 1 }
  const transaction = { id: `${txId}:${lsn}`, total_order: 1, data_collection_order: 1 }
  return { op: 'c', after: { id: 1 }, source: { ...source, sequence: `[null,"${lsn}"]` }, transaction }
}

t.test('retries run out also when each write comes only after a wait for the order', async (t) => {
  const topic = await kafka.topic(2)
  const counts = { event_count: 1, data_collections: [{ data_collection: 'public.notes', event_count: 1 }] }
  const events = [{ status: 'BEGIN', id: '7:70' }, insertion(topic, 7), { status: 'END', id: '7:71', ...counts }]
  await kafka.produce(
    topic,
    events.map((event) => ({ partition: 0, value: JSON.stringify({ ts_ms: 1, ...event }) })),
  )
  const config = { topics: topic, 'transaction.topic': topic, 'transaction.order.wait.ms': '1500', 'max.retries': '1' }
  const probe = probeThat((batch) => batch.records.length > 0 && Promise.reject(new RetriableError('no route')))
  const { connector } = await runProbe(t, 'PlainProbe', { ...config, ...debezium }, probe)
  t.match(await connector.failure(), /Gave up after 1 retries: no route/)
})

t.test('a task that cannot spill waits without reading its transaction again, until there is room', async (t) => {
  const [topic, rows] = [await kafka.topic(), 600]
  const first = insertion(topic, 7)
  const changes = Array.from({ length: rows }, (_, at) => ({
    ...first,
    after: { id: at, body: 'x'.repeat(6000) },
    source: { ...first.source, lsn: 70 + at, sequence: `[null,"${70 + at}"]` },
    transaction: { id: `7:${70 + at}`, total_order: at + 1, data_collection_order: at + 1 },
  }))
  const counts = { event_count: rows, data_collections: [{ data_collection: 'public.notes', event_count: rows }] }
  for (const event of [{ status: 'BEGIN', id: '7:70' }, ...changes, { status: 'END', id: '7:700', ...counts }]) {
    await kafka.produce(topic, [{ value: JSON.stringify({ ts_ms: 1, ...event }) }])
  }
  const config = { topics: topic, 'transaction.topic': topic, 'errors.retry.delay.max.ms': '100', ...debezium }
  const inTheWay = `${t.testdir({ spill: 'a file' })}/spill`
  const waitsFor = async (reason: RegExp, worker) => {
    const run = await runProbe(t, 'PlainProbe', config, new Probe(), { 'buffer.memory.bytes': '1048576', ...worker })
    await run.connector.untilTrace(reason)
    const read = run.connector.counter('records_read')
    await run.connector.until(() => run.connector.counter('retries') >= 6)
    t.same([run.connector.counter('records_read'), run.probe.opened], [read, 1])
    t.match(run.connector.status.trace, reason)
    return run
  }
  await waitsFor(/cannot be spilled.*spill\.max\.bytes/, { 'spill.max.bytes': '1500000' })
  const { connector, probe } = await waitsFor(/cannot be spilled.*EEXIST/, { 'spill.dir': inTheWay })
  rmSync(inTheWay)
  await connector.untilCommitted(rows + 2)
  t.equal(probe.records.length, rows)
})
